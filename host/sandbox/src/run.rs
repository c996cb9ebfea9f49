//! Holds a run to its limits, and says how it ended.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use toolbay_limits::Held;
use toolbay_model::excerpt_of_whole_words;
use wasmtime::{Store, Trap};

use crate::instance::Instance;
use crate::{Pauses, RunError};

/// How long a cancelled guest has to tell its upstream.
const GRACE: Duration = Duration::from_secs(1);
const GRACE_AT_DEADLINE: Duration = Duration::from_millis(150);

/// What one run may spend.
#[derive(Clone)]
pub struct RunLimits {
    pub deadline: Instant,
    /// The limit that `deadline` came from, for the error to name.
    pub timeout: Duration,
    pub memory_bytes: usize,
    /// Its part of the host's budget, which grows as it does. The compiler's process has none.
    pub held: Option<Arc<Held>>,
    /// The run's own: it is cancelled at the deadline too.
    pub cancel: CancellationToken,
    /// Set for a run that may wait for a person. They put the deadline back.
    pub pauses: Option<Arc<Pauses>>,
}

impl RunLimits {
    async fn until_time_is_up(&self) {
        let due = || {
            self.deadline
                + self
                    .pauses
                    .as_ref()
                    .map_or(Duration::ZERO, |pauses| pauses.so_far())
        };
        sleep_until(due()).await;
        while due() > Instant::now() {
            sleep_until(due() + GRACE_AT_DEADLINE).await;
        }
    }
}

/// A guest yields at each epoch tick and in each host call, and is then stopped by being dropped.
pub(crate) async fn within<T>(
    limits: &RunLimits,
    run: impl Future<Output = T>,
) -> Result<T, RunError> {
    let mut run = std::pin::pin!(run);
    tokio::select! {
        biased;
        answer = &mut run => Ok(answer),
        () = limits.until_time_is_up() => {
            limits.cancel.cancel();
            // An answer that comes after the deadline does not count.
            drop(timeout(GRACE_AT_DEADLINE, run).await);
            Err(RunError::Timeout { limit: limits.timeout })
        }
        () = limits.cancel.cancelled() => {
            timeout(GRACE, run).await.map_err(|_| RunError::Cancelled)
        }
    }
}

/// Logs what the guest wrote, and gives what it returned or why it did not return.
pub(crate) fn conclude<T>(
    store: &Store<Instance>,
    limits: &RunLimits,
    ending: Result<wasmtime::Result<T>, RunError>,
) -> Result<T, RunError> {
    let instance = store.data();
    let output = instance.output.text();
    if !output.is_empty() {
        instance.host.log("info", &output);
    }
    if let Some(refusal) = instance.meter.refusal() {
        return Err(RunError::NoRoom(refusal.clone()));
    }
    match ending? {
        Ok(returned) => Ok(returned),
        Err(error) if instance.limiter.exceeded() || handed_over_too_much(&error) => {
            Err(RunError::MemoryLimit {
                limit_bytes: limits.memory_bytes,
            })
        }
        Err(error) => Err(RunError::Trap(explain_trap(&error, &output))),
    }
}

/// Wasmtime keeps the type of this error to itself.
fn handed_over_too_much(error: &wasmtime::Error) -> bool {
    error
        .root_cause()
        .to_string()
        .contains("fuel allocated for hostcalls")
}

fn explain_trap(error: &wasmtime::Error, output: &str) -> String {
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => {
            "its stack overflowed, from recursion that went too deep".to_owned()
        }
        // Compiled languages keep a second stack in their memory, which ends this way.
        Some(Trap::MemoryOutOfBounds) => {
            "it went outside its memory, from a bad pointer or deep recursion".to_owned()
        }
        _ => error.root_cause().to_string(),
    };
    let mut last_lines: Vec<_> = output
        .lines()
        .rev()
        .filter(|line| !line.starts_with("note: run with"))
        .take(3)
        .collect();
    last_lines.reverse();
    let mut message = format!("the component trapped: {cause}");
    if !last_lines.is_empty() {
        message += &format!(". It wrote: {}", last_lines.join(" "));
    }
    excerpt_of_whole_words(&message, 2000)
}
