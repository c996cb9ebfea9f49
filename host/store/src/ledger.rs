//! The audit log, which is also the meter, and what must agree with it: payments and idempotency keys.

mod batch;
mod payments;
mod records;
mod repeats;
mod usage;

use std::sync::Arc;

pub use payments::PaymentFilter;
pub use records::AuditFilter;
pub use repeats::{Claimed, Repeat, RepeatEnding};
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
        Self { batcher: Batcher::start(Arc::clone(&database)), database }
    }

    /// Closes what a crash left in flight. Gives how many records it made `unknown`.
    pub async fn recover(&self) -> Result<usize> {
        let mut statements = [payments::recover(), repeats::recover()].into_iter().flatten().collect::<Vec<_>>();
        statements.push(sql!("UPDATE records SET in_flight = 0 WHERE in_flight = 1 RETURNING id"));
        Ok(self.database.write_all(statements).await?.len())
    }
}
