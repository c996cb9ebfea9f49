//! The ends of a script's calls that are queued and may not be stored yet, though the script has their results.
//! A script reaches the world only by further calls and by its reply, and each of those waits for these.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use toolbay_model::Result;

type Write = BoxFuture<'static, Result<()>>;

#[derive(Default)]
pub struct LateEnds(Mutex<State>);

#[derive(Default)]
struct State {
    /// One that has failed stays, so that nothing follows it.
    unconfirmed: Vec<Shared<Write>>,
    is_closed: bool,
}

impl LateEnds {
    /// Runs `queue_write` and gives true, unless the script has ended.
    pub fn add(&self, queue_write: impl FnOnce() -> Write) -> bool {
        let mut state = self.0.lock();
        if !state.is_closed {
            state.unconfirmed.push(queue_write().shared());
        }
        !state.is_closed
    }

    pub fn close(&self) {
        self.0.lock().is_closed = true;
    }

    /// Of those added so far. It sees each of them end, even after one has failed.
    pub fn stored(&self) -> impl Future<Output = Result<()>> + use<> {
        let mut state = self.0.lock();
        state
            .unconfirmed
            .retain(|write| !matches!(write.peek(), Some(Ok(()))));
        let writes = state.unconfirmed.clone();
        async {
            let mut outcome = Ok(());
            for write in writes {
                outcome = outcome.and(write.await);
            }
            outcome
        }
    }
}
