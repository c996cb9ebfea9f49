//! A record's first write, which its own call and any of that call's children may ask for.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use toolbay_model::{Code, Result};

/// Any holder can see it end, so a child that is busy holds up no other.
pub type Opened = Shared<BoxFuture<'static, Result<()>>>;

#[derive(Default)]
pub struct Opening(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    NotBegun,
    Begun(Opened),
    /// Nothing would close a record that was opened now.
    TooLate,
}

impl Opening {
    /// Runs `queue_write` only the first time.
    pub fn begin(
        &self,
        queue_write: impl FnOnce() -> Result<BoxFuture<'static, Result<()>>>,
    ) -> Result<Opened> {
        let mut state = self.0.lock();
        match &*state {
            State::NotBegun => {
                let opened = queue_write()?.shared();
                *state = State::Begun(opened.clone());
                Ok(opened)
            }
            State::Begun(opened) => Ok(opened.clone()),
            State::TooLate => Err(Code::Cancelled.because("the call has ended")),
        }
    }

    /// Comes before the record's last write, and gives whether it had a first.
    pub fn end(&self) -> bool {
        let mut state = self.0.lock();
        let has_begun = matches!(*state, State::Begun(_));
        if !has_begun {
            *state = State::TooLate;
        }
        has_begun
    }

    /// Of a write that somebody has seen end.
    pub fn outcome(&self) -> Option<Result<()>> {
        match &*self.0.lock() {
            State::Begun(opened) => opened.peek().cloned(),
            State::NotBegun | State::TooLate => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn a_record_that_has_ended_is_not_opened() {
        let opening = Opening::default();
        assert!(!opening.end());

        let late = opening.begin(|| panic!("it was written"));

        assert_eq!(late.err().unwrap().code, Code::Cancelled);
    }

    #[test]
    fn a_second_child_goes_on_while_the_first_is_busy() {
        let opening = Opening::default();
        let (commit, committed) = oneshot::channel();
        let write = Box::pin(async { committed.await.unwrap() });
        let mut first = opening.begin(|| Ok(write)).unwrap();
        assert!((&mut first).now_or_never().is_none());
        commit.send(Ok(())).unwrap();

        let second = opening.begin(|| panic!("it was written twice")).unwrap();

        assert!(matches!(second.now_or_never(), Some(Ok(()))));
    }
}
