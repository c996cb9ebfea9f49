//! Gathers the records that arrive during one commit, so that their sums are written once for all of them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::usage::{Sums, Unit};
use crate::database::{Database, Statement};
use crate::{Result, StoreError};

const MAX_BATCH: usize = 512;
const MAX_UNHURRIED_WAIT: Duration = Duration::from_millis(5);

/// Writes of which none is made once one has failed.
#[derive(Clone, Default)]
pub struct WriteChain {
    failure: Arc<OnceLock<StoreError>>,
}

#[derive(Default)]
pub struct WriteOptions {
    pub chain: Option<WriteChain>,
    /// Nobody waits for its end yet, so it can wait for another write to share its flush.
    pub is_unhurried: bool,
}

struct Write {
    statements: Vec<Statement>,
    unit: Option<Unit>,
    options: WriteOptions,
    done: oneshot::Sender<Result<()>>,
}

impl Write {
    fn keep_unless_chain_is_broken(self) -> Option<Self> {
        let chain = self.options.chain.as_ref();
        let Some(failure) = chain.and_then(|chain| chain.failure.get()).cloned() else {
            return Some(self);
        };
        self.end(Err(failure));
        None
    }

    fn end(self, outcome: Result<()>) {
        if let (Some(chain), Err(error)) = (&self.options.chain, &outcome) {
            chain.failure.get_or_init(|| error.clone());
        }
        drop(self.done.send(outcome));
    }
}

/// The calls in flight bound its queue.
pub struct Batcher {
    queue: mpsc::UnboundedSender<Write>,
    has_failed: Arc<AtomicBool>,
}

impl Batcher {
    pub fn start(database: Arc<dyn Database>) -> Self {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let has_failed = Arc::<AtomicBool>::default();
        let latest = Arc::clone(&has_failed);
        tokio::spawn(async move {
            let mut writes = Vec::<Write>::new();
            while queue.recv_many(&mut writes, MAX_BATCH).await > 0 {
                if writes.iter().all(|write| write.options.is_unhurried) {
                    let room = MAX_BATCH - writes.len();
                    _ = timeout(MAX_UNHURRIED_WAIT, queue.recv_many(&mut writes, room)).await;
                }
                commit(&*database, std::mem::take(&mut writes), &latest).await;
            }
        });
        Self {
            queue: sender,
            has_failed,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Queues at once, and writes keep that order. The future ends when the statements and the unit are durable together.
    pub fn write(
        &self,
        statements: Vec<Statement>,
        unit: Option<Unit>,
    ) -> impl Future<Output = Result<()>> + use<> {
        self.write_with(statements, unit, WriteOptions::default())
    }

    pub fn write_with(
        &self,
        statements: Vec<Statement>,
        unit: Option<Unit>,
        options: WriteOptions,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (done, outcome) = oneshot::channel();
        drop(self.queue.send(Write {
            statements,
            unit,
            options,
            done,
        }));
        async {
            outcome
                .await
                .unwrap_or_else(|_| Err(StoreError::Failed("the ledger has stopped".to_owned())))
        }
    }
}

/// A batch with a bad statement is tried again in halves, until only the write that holds it fails.
async fn commit(database: &dyn Database, writes: Vec<Write>, has_failed: &AtomicBool) {
    let mut batches = vec![writes];
    while let Some(batch) = batches.pop() {
        let mut batch: Vec<_> = batch
            .into_iter()
            .filter_map(Write::keep_unless_chain_is_broken)
            .collect();
        if batch.is_empty() {
            continue;
        }
        let outcome = database
            .write_all(statements_of(&mut batch))
            .await
            .map(drop);
        // After any other failure the batch may have been committed, and its sums must not be added twice.
        if batch.len() > 1 && matches!(outcome, Err(StoreError::BadStatement(_))) {
            batches.push(batch.split_off(batch.len() / 2));
            batches.push(batch);
            continue;
        }
        has_failed.store(outcome.is_err(), Relaxed);
        for write in batch {
            write.end(outcome.clone());
        }
    }
}

fn statements_of(batch: &mut [Write]) -> Vec<Statement> {
    let mut statements = match batch {
        // One that is alone is never tried again, so it needs no copy.
        [only] => std::mem::take(&mut only.statements),
        _ => batch
            .iter()
            .flat_map(|write| write.statements.iter().cloned())
            .collect(),
    };
    statements.extend(Sums::of(batch.iter().filter_map(|write| write.unit.as_ref())).statements());
    statements
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::database::tests::{TestDatabase, insert};

    #[tokio::test]
    async fn one_bad_write_in_a_full_batch_fails_alone() {
        const BAD: i64 = 300;
        let test = TestDatabase::of_numbers().await;
        let batcher = Batcher::start(Arc::clone(&test.database));
        let writes = (0..MAX_BATCH as i64).map(|number| match number {
            BAD => batcher.write(insert(&[BAD, BAD]), None),
            _ => batcher.write(insert(&[number]), None),
        });

        let outcomes = join_all(writes).await;

        let failed: Vec<i64> = (0..)
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.is_err())
            .map(|(number, _)| number)
            .collect();
        assert_eq!(failed, [BAD]);
        assert_eq!(test.numbers().await.len(), MAX_BATCH - 1);
    }

    #[tokio::test]
    async fn a_chain_ends_at_its_first_failure() {
        let test = TestDatabase::of_numbers().await;
        let batcher = Batcher::start(Arc::clone(&test.database));
        let chain = WriteChain::default();
        let chained = |numbers: &[i64]| {
            let options = WriteOptions {
                chain: Some(chain.clone()),
                is_unhurried: true,
            };
            batcher.write_with(insert(numbers), None, options)
        };

        let outcomes = tokio::join!(
            chained(&[1]),
            chained(&[2, 2]),
            chained(&[3]),
            batcher.write(insert(&[4]), None),
        );

        assert!(matches!(outcomes, (Ok(()), Err(_), Err(_), Ok(()))));
        assert_eq!(test.numbers().await, [1, 4]);
    }
}
