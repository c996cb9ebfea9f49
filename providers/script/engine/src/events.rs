//! The host's events, in the order in which they came.

use std::cell::RefCell;
use std::collections::VecDeque;

use toolbay_sdk::Result;
use toolbay_sdk::bindings::toolbay::provider::events::{self, Event};

thread_local! {
    /// What came during a `sleep`.
    static BACKLOG: RefCell<VecDeque<(u32, Event)>> = const { RefCell::new(VecDeque::new()) };
}

pub fn next() -> Option<(u32, Event)> {
    BACKLOG
        .with_borrow_mut(VecDeque::pop_front)
        .or_else(events::wait)
}

/// Runs no JavaScript meanwhile. It fails when the call is cancelled.
pub fn sleep(milliseconds: u64) -> Result<()> {
    let timer = events::start_timer(milliseconds)?;
    while let Some((operation, event)) = events::wait() {
        match event {
            Event::Failed(failure) if operation == timer => return Err(failure),
            _ if operation == timer => break,
            event => BACKLOG.with_borrow_mut(|backlog| backlog.push_back((operation, event))),
        }
    }
    Ok(())
}
