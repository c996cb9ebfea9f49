//! The clock that `Date` reads. It notes that it was read, and can be put forward.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::time::Duration;

use rquickjs::Object;
use rquickjs::function::Func;
use wasip2::clocks::wall_clock;

use crate::events;

thread_local! {
    static WAS_READ: Cell<bool> = const { Cell::new(false) };
    static SKIPPED_TO: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn register(native: &Object) -> rquickjs::Result<()> {
    let skip_to = |milliseconds: f64| SKIPPED_TO.set(Duration::from_millis(milliseconds as u64));
    native.set("skipTo", Func::from(skip_to))
}

/// Whether the clock has been read since this was last asked.
pub fn take_was_read() -> bool {
    WAS_READ.take()
}

fn real_time() -> Duration {
    let now = wall_clock::now();
    Duration::new(now.seconds, now.nanoseconds)
}

/// How far the clock is ahead of the real one.
pub fn lead() -> Duration {
    match SKIPPED_TO.get() {
        Duration::ZERO => Duration::ZERO,
        skipped_to => skipped_to.saturating_sub(real_time()),
    }
}

/// Comes before anything that the world can notice.
pub fn catch_up() -> toolbay_sdk::Result<()> {
    match lead().as_millis() {
        0 => Ok(()),
        milliseconds => events::sleep(milliseconds as u64),
    }
}

/// `struct timeval` of wasi-libc.
#[repr(C)]
pub struct TimeValue {
    seconds: i64,
    microseconds: i64,
}

/// QuickJS reads the time through this function of libc, and the linker takes ours in its place.
#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: Option<&mut TimeValue>, _zone: *mut c_void) -> c_int {
    WAS_READ.set(true);
    let now = real_time().max(SKIPPED_TO.get());
    if let Some(time) = time {
        time.seconds = now.as_secs() as i64;
        time.microseconds = now.subsec_micros().into();
    }
    0
}
