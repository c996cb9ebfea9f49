//! The audit log, which is also the meter, and what must agree with it: payments and idempotency keys.

mod batch;
mod guest_logs;
mod health;
mod idempotency;
mod payments;
mod period;
mod records;
mod recovery;
mod replicas;
mod sealed_texts;
mod tasks;
mod usage;

use std::sync::Arc;

pub use batch::{WriteChain, WriteOptions};
pub use guest_logs::{LogLine, LogStore};
pub use health::{CallCount, CountKey, HealthChanges};
pub use idempotency::{ClaimedKey, IdempotencyClaim, IdempotencyEnding, IdempotencyStore};
pub use payments::{PaymentFilter, PaymentStore};
pub use period::Period;
pub use records::{AuditFilter, RecordStore};
pub use recovery::{RecoveryScope, recover};
pub use replicas::{Heartbeat, ReplicaStore};
pub use sealed_texts::SealedTextStore;
pub use tasks::{TaskRow, TaskStore};
pub use usage::{Grouping, Tally, UsageFilter, UsageGroup};

use self::batch::Batcher;
use crate::database::Database;

pub struct LedgerDatabase {
    database: Arc<dyn Database>,
    batcher: Batcher,
}

impl LedgerDatabase {
    pub fn new(database: Arc<dyn Database>) -> Arc<Self> {
        Arc::new(Self {
            batcher: Batcher::start(Arc::clone(&database)),
            database,
        })
    }
}
