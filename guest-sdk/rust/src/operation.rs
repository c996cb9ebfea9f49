//! Sorts the host's one stream of events by operation, so that blocking code can have several open.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use crate::bindings::toolbay::provider::events::Event;
use crate::{Failure, Result, host};

thread_local! {
    /// Events that came while another operation was being waited for.
    static QUEUED: RefCell<BTreeMap<u32, VecDeque<Event>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Something that [`first_with_news`] can wait for.
pub trait Pending {
    /// `None` when it can go on without waiting.
    #[doc(hidden)]
    fn operation(&self) -> Option<u32>;
}

/// Waits until one of them can go on, and gives its position.
pub fn first_with_news(all: &[&dyn Pending]) -> usize {
    let has_news = |pending: &&dyn Pending| {
        pending.operation().is_none_or(|number| {
            QUEUED
                .with_borrow(|queued| queued.get(&number).is_some_and(|events| !events.is_empty()))
        })
    };
    loop {
        if let Some(position) = all.iter().position(has_news) {
            return position;
        }
        let Some((owner, event)) = host::wait() else {
            return 0;
        };
        QUEUED.with_borrow_mut(|queued| queued.entry(owner).or_default().push_back(event));
    }
}

/// An open operation. Dropping it cancels it.
#[derive(Debug)]
pub(crate) struct Operation(pub u32);

impl Operation {
    pub fn next(&mut self) -> Result<Event> {
        let queued = QUEUED.with_borrow_mut(|queued| queued.get_mut(&self.0)?.pop_front());
        let event = match queued {
            Some(event) => event,
            None => self.wait()?,
        };
        match event {
            Event::Failed(failure) => Err(failure),
            event => Ok(event),
        }
    }

    fn wait(&self) -> Result<Event> {
        while let Some((owner, event)) = host::wait() {
            if owner == self.0 {
                return Ok(event);
            }
            QUEUED.with_borrow_mut(|queued| queued.entry(owner).or_default().push_back(event));
        }
        Err(Failure::new(
            "operation_over",
            "this operation has already ended",
        ))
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
        QUEUED.with_borrow_mut(|queued| queued.remove(&self.0));
    }
}
