//! How fast one org's guests may write to the logs.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_model::{ByteSize, OrgId};

/// An org may write this much of its rate at once.
const BURST: Duration = Duration::from_secs(30);
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);
/// The time, the names and the request's id.
const BYTES_A_LINE: usize = 128;

pub(crate) struct LogRate {
    bytes_a_second: usize,
    orgs: Mutex<HashMap<OrgId, Bucket>>,
    dropped: AtomicU64,
}

struct Bucket {
    full_at: Instant,
    /// By install, as each has a log of its own.
    next_notice_at: HashMap<String, Instant>,
}

pub(crate) enum Admission {
    Write,
    Drop,
    DropAndSaySo,
}

impl LogRate {
    pub fn new(bytes_a_second: usize) -> Self {
        Self {
            bytes_a_second,
            orgs: Mutex::default(),
            dropped: AtomicU64::new(0),
        }
    }

    pub fn admit(&self, org: &OrgId, install: &str, text: &str) -> Admission {
        let now = Instant::now();
        let mut orgs = self.orgs.lock();
        if orgs.len() == orgs.capacity() {
            orgs.retain(|_, bucket| bucket.full_at > now);
        }
        let bucket = orgs.entry(org.clone()).or_insert(Bucket {
            full_at: now,
            next_notice_at: HashMap::new(),
        });
        // The log writes such a character as an escape.
        let escapes = text
            .bytes()
            .filter(|byte| !(b' '..=b'~').contains(byte) || b"\"\\".contains(byte));
        let bytes = text.len() + 3 * escapes.count();
        let cost =
            Duration::from_secs_f64((BYTES_A_LINE + bytes) as f64 / self.bytes_a_second as f64);
        let full_at = bucket.full_at.max(now) + cost;
        if full_at <= now + BURST {
            bucket.full_at = full_at;
            return Admission::Write;
        }
        self.dropped.fetch_add(1, Relaxed);
        if bucket
            .next_notice_at
            .get(install)
            .is_some_and(|due| now < *due)
        {
            return Admission::Drop;
        }
        bucket.next_notice_at.retain(|_, due| now < *due);
        bucket
            .next_notice_at
            .insert(install.to_owned(), now + NOTICE_INTERVAL);
        Admission::DropAndSaySo
    }

    pub fn notice(&self) -> String {
        format!(
            "lines are being dropped: this org's guests log more than the limit of {} a second",
            ByteSize(self.bytes_a_second)
        )
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}
