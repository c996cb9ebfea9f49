//! Sorts the host's one stream of events by operation, so that blocking code can have several open.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use crate::bindings::toolbay::provider::events::Event;
use crate::{Failure, Result, host};

thread_local! {
    static EARLY: RefCell<BTreeMap<u32, VecDeque<Event>>> = const { RefCell::new(BTreeMap::new()) };
}

/// An open operation. Dropping it cancels it.
#[derive(Debug)]
pub(crate) struct Operation(pub u32);

impl Operation {
    pub fn next(&mut self) -> Result<Event> {
        let event = match EARLY.with_borrow_mut(|early| early.get_mut(&self.0)?.pop_front()) {
            Some(event) => event,
            None => loop {
                match host::wait() {
                    Some((owner, event)) if owner == self.0 => break event,
                    Some((owner, event)) => EARLY
                        .with_borrow_mut(|early| early.entry(owner).or_default().push_back(event)),
                    None => {
                        return Err(Failure::new(
                            "operation_over",
                            "this operation has already ended",
                        ));
                    }
                }
            },
        };
        match event {
            Event::Failed(failure) => Err(failure),
            event => Ok(event),
        }
    }

    /// Waits for the end, and gives what it carries.
    pub fn finish(mut self) -> Result<Option<String>> {
        loop {
            if let Event::Done(value) = self.next()? {
                return Ok(value);
            }
        }
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        host::cancel(self.0);
        EARLY.with_borrow_mut(|early| early.remove(&self.0));
    }
}
