//! The ends of a script's calls that are queued and may not be stored yet, though the script has their results.
//! A script reaches the world only by the effects of further calls and by its reply, and none of those gets ahead.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use toolbay_model::Result;
use toolbay_store::{WriteChain, WriteOptions};

type Write = BoxFuture<'static, Result<()>>;

#[derive(Default)]
pub struct LateEnds(Mutex<State>);

#[derive(Default)]
struct State {
    /// One that has failed stays, so that nothing follows it.
    unconfirmed: Vec<Shared<Write>>,
    chain: Option<WriteChain>,
    is_closed: bool,
}

impl LateEnds {
    /// Runs `queue_write` and gives true, unless the script has ended.
    pub fn add(&self, queue_write: impl FnOnce(WriteOptions) -> Write) -> bool {
        let mut state = self.0.lock();
        if !state.is_closed {
            let options = WriteOptions {
                chain: Some(state.chain.get_or_insert_default().clone()),
                is_unhurried: true,
            };
            state.unconfirmed.push(queue_write(options).shared());
        }
        !state.is_closed
    }

    /// Gives the options of the script's own end, which is not stored unless all of these are.
    pub fn close(&self) -> WriteOptions {
        let mut state = self.0.lock();
        state.is_closed = true;
        WriteOptions {
            chain: state.chain.take(),
            is_unhurried: false,
        }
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
