//! Times are kept as milliseconds since the Unix epoch, and shown as seconds.

use std::time::{Duration, SystemTime};

pub fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn now_ms() -> i64 {
    to_ms(since_epoch())
}

pub fn ms_from_now(duration: Duration) -> i64 {
    now_ms().saturating_add(to_ms(duration))
}

/// Whether a time that was set at most `longest` ahead has come. One that is much further off was set while a
/// clock was wrong, and is not waited for.
pub fn is_due(at_ms: i64, longest: Duration) -> bool {
    !(now_ms() + 1..=latest_believable_ms(longest)).contains(&at_ms)
}

/// With room for replicas whose clocks differ a little.
pub fn latest_believable_ms(longest: Duration) -> i64 {
    ms_from_now(longest.saturating_add(Duration::from_mins(1)))
}

pub fn to_ms(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

pub fn to_seconds(ms: i64) -> i64 {
    ms / 1000
}

/// As `2026-01-31`. A time outside the years 1970 to 9999 is taken as the nearest within them.
pub fn utc_day(ms: i64) -> String {
    const LAST_MS: i64 = 253_402_300_799_999;
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(ms.clamp(0, LAST_MS).unsigned_abs());
    humantime::format_rfc3339_seconds(time).to_string()[..10].to_owned()
}
