//! The clock. Prefer it to `std::time`, which the fake host cannot move.

use std::time::Duration;

use crate::operation::Operation;
use crate::{Result, host};

/// The time since the Unix epoch.
pub fn now() -> Duration {
    host::since_epoch()
}

/// Open requests go on meanwhile. Fails when the call is cancelled.
pub fn sleep(duration: Duration) -> Result<()> {
    let timer = Operation(host::start_timer(milliseconds(duration))?);
    timer.finish()?;
    Ok(())
}

pub(crate) fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// To wait for beside other things, with [`crate::first_with_news`].
#[derive(Debug)]
pub struct Timer(Operation);

impl Timer {
    pub fn start(duration: Duration) -> Result<Self> {
        Ok(Self(Operation(host::start_timer(milliseconds(duration))?)))
    }
}

impl crate::Pending for Timer {
    fn operation(&self) -> Option<u32> {
        Some(self.0.0)
    }
}
