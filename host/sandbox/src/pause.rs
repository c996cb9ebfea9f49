//! The time that a guest has spent waiting for a person, which its limit does not count.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Default)]
pub struct Pauses(Mutex<State>);

#[derive(Default)]
struct State {
    ended: Duration,
    current_since: Option<Instant>,
}

/// Ends when it is dropped.
pub(crate) struct Pause(Arc<Pauses>);

impl Pauses {
    pub fn so_far(&self) -> Duration {
        let state = self.0.lock();
        state.ended
            + state
                .current_since
                .map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn begin(self: &Arc<Self>) -> Pause {
        self.0.lock().current_since = Some(Instant::now());
        Pause(Arc::clone(self))
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        if let Some(since) = state.current_since.take() {
            state.ended += since.elapsed();
        }
    }
}
