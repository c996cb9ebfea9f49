//! Runs a guard. Whoever asks holds a slot for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolbay_model::{Caller, OrgId, Result, boxed};
use toolbay_sandbox::{GuardCheck, Program, RunLimits, Verdict};

use crate::Runner;
use crate::guest_host::{GuestHost, Purpose};

const TIMEOUT: Duration = Duration::from_secs(10);

impl Runner {
    /// Gives the kinds of value that it wants to see.
    #[boxed]
    pub async fn configure_guard(
        self: &Arc<Self>,
        org: &OrgId,
        program: Program,
        config: Arc<str>,
    ) -> Result<Vec<String>> {
        let host = GuestHost::new(self, Purpose::Describe, Arc::default());
        let limits = self.guard_limits(org, &program, 0).await?;
        let work = async move { Ok(program.configure_guard(host, &limits, &config).await?) };
        self.cpu.run(org, 0, Box::pin(work)).await
    }

    #[boxed]
    pub async fn guard(
        self: &Arc<Self>,
        caller: &Caller,
        program: Program,
        check: GuardCheck,
    ) -> Result<Verdict> {
        let host = GuestHost::new(self, Purpose::Guard(caller.clone()), Arc::default());
        let limits = self
            .guard_limits(caller.org(), &program, check.value.len())
            .await?;
        let work = async move { Ok(program.check(host, &limits, &check).await?) };
        self.cpu.run(caller.org(), 0, Box::pin(work)).await
    }

    async fn guard_limits(
        &self,
        org: &OrgId,
        program: &Program,
        value_bytes: usize,
    ) -> Result<RunLimits> {
        let memory_bytes = self.limits.call_memory_bytes;
        let held = self
            .jobs
            .job_for(org)
            .hold(program.bytes_at_start(memory_bytes) + 2 * value_bytes)
            .await?;
        let timeout = TIMEOUT.min(self.limits.call_timeout);
        Ok(RunLimits {
            deadline: Instant::now() + timeout,
            timeout,
            memory_bytes,
            held: Some(Arc::new(held)),
            cancel: CancellationToken::new(),
            pauses: None,
        })
    }
}
