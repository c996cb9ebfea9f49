//! Reads of any number of rows. Orgs take turns at them, and the rows count against the memory of the job that asked.

use std::sync::Arc;
use std::time::Duration;

use toolbay_limits::{Job, SlotPool};

use crate::value::Row;
use crate::{Result, StoreError};

/// The rows, what is made of them, and the reply that holds that.
const COPIES: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Scans(Arc<SlotPool>);

impl Scans {
    /// One org gets half of the turns.
    pub fn new(at_once: usize) -> Self {
        Self(SlotPool::new(
            "large reads",
            at_once,
            at_once.div_ceil(2),
            MAX_WAIT,
        ))
    }

    /// The size is known only afterwards. Rows that have no room are dropped, and read again once they have.
    pub async fn run<F: Future<Output = Result<Vec<Row>>>>(
        &self,
        read: impl Fn() -> F,
    ) -> Result<Vec<Row>> {
        let job = Job::current();
        let org = job
            .as_ref()
            .and_then(|job| job.org().cloned())
            .unwrap_or_default();
        let read_in_turn = async || {
            let _turn = self.0.take(&org).await.map_err(StoreError::OverBudget)?;
            read().await
        };

        let rows = read_in_turn().await?;
        let Some(job) = job else {
            return Ok(rows);
        };
        let bytes = COPIES * rows.iter().map(Row::bytes).sum::<usize>();
        if job.try_keep(bytes).await {
            return Ok(rows);
        }
        drop(rows);
        job.keep(bytes).await.map_err(StoreError::OverBudget)?;
        read_in_turn().await
    }
}
