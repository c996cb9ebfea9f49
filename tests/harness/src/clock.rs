//! Times, in the forms that the host shows and stores.

use std::time::{Duration, SystemTime};

pub fn now_ms() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    elapsed.as_millis().try_into().unwrap()
}

pub fn now_seconds() -> i64 {
    now_ms() / 1000
}

/// As `2026-01-31`.
pub fn utc_day(seconds: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    humantime::format_rfc3339_seconds(time).to_string()[..10].to_owned()
}

/// A stored record's id counts microseconds since 2025 began, with room in each for every replica.
pub fn first_record_id_at(ms: i64) -> i64 {
    const START_OF_2025_MS: i64 = 1_735_689_600_000;
    const REPLICAS: i64 = 1 << 12;
    (ms - START_OF_2025_MS) * 1000 * REPLICAS
}
