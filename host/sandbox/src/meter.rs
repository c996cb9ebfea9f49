//! Counts what an instance holds, in its own memory and in the host's, against the host's budget.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tokio::time::Instant;
use toolbay_limits::Held;
use toolbay_model::{Error, MIB, Result};

use crate::RunLimits;

/// What an open request may hold in its connection's buffers.
pub(crate) const BYTES_A_REQUEST: usize = 128 * 1024;

pub(crate) struct Meter {
    held: Option<Arc<Held>>,
    used: AtomicUsize,
    deadline: Instant,
    refusal: OnceLock<Error>,
}

impl Meter {
    pub fn new(limits: &RunLimits, stack_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            held: limits.held.clone(),
            used: AtomicUsize::new(stack_bytes),
            deadline: limits.deadline,
            refusal: OnceLock::new(),
        })
    }

    /// Nothing is given back before the run ends.
    pub async fn take(&self, bytes: usize) -> Result<()> {
        let used = self.used.fetch_add(bytes, Relaxed) + bytes;
        let Some(held) = self.held.as_ref().filter(|held| used > held.bytes()) else {
            return Ok(());
        };
        // Half of what is left, so that the run ends by this refusal and not by its time limit.
        let max_wait = self.deadline.saturating_duration_since(Instant::now()) / 2;
        let grown = held
            .grow((used - held.bytes()).next_multiple_of(MIB), max_wait)
            .await;
        grown.map_err(|refusal| self.refusal.get_or_init(|| refusal).clone())
    }

    pub fn refusal(&self) -> Option<&Error> {
        self.refusal.get()
    }
}
