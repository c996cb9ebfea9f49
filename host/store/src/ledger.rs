//! The audit log, which is also the meter, and what must agree with it: payments and idempotency keys.

mod batch;
mod guest_logs;
mod payments;
mod records;
mod repeats;
mod replicas;
mod usage;

use std::sync::Arc;

pub use guest_logs::LogLine;
pub use payments::PaymentFilter;
pub use records::AuditFilter;
pub use repeats::{Claimed, Repeat, RepeatEnding};
pub use replicas::Whose;
pub use usage::{Grouping, Tally, UsageFilter};

use self::batch::Batcher;
use crate::Result;
use crate::database::{Database, sql};

#[derive(Clone)]
pub struct Ledger {
    database: Arc<dyn Database>,
    batcher: Batcher,
}

impl Ledger {
    pub(crate) fn new(database: Box<dyn Database>) -> Self {
        let database: Arc<dyn Database> = database.into();
        Self {
            batcher: Batcher::start(Arc::clone(&database)),
            database,
        }
    }

    /// Fails while the latest records could not be written, and nothing can be.
    pub async fn check_writable(&self) -> Result<()> {
        if self.batcher.has_failed() {
            let text = "INSERT INTO leases (name, holder, expires_at) VALUES ('probe', '', 0) ON CONFLICT (name) DO UPDATE SET expires_at = leases.expires_at + 1";
            self.batcher.write(vec![sql!(text)], None).await?;
        }
        Ok(())
    }
}
