//! Gathers the records that arrive during one commit, so that their sums are written once for all of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::{mpsc, oneshot};

use super::usage::{Sums, Unit};
use crate::database::{Database, Statement};
use crate::{Result, StoreError};

const MAX_BATCH: usize = 512;

struct Write {
    statements: Vec<Statement>,
    unit: Option<Unit>,
    done: oneshot::Sender<Result<()>>,
}

/// The calls in flight bound its queue.
#[derive(Clone)]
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
            let mut writes = Vec::new();
            while queue.recv_many(&mut writes, MAX_BATCH).await > 0 {
                commit(&*database, &mut writes, &latest).await;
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

    /// Returns once the statements and the unit are durable together. Writes keep their order.
    pub async fn write(&self, statements: Vec<Statement>, unit: Option<Unit>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        drop(self.queue.send(Write {
            statements,
            unit,
            done,
        }));
        outcome
            .await
            .unwrap_or_else(|_| Err(StoreError::Failed("the ledger has stopped".to_owned())))
    }
}

async fn commit(database: &dyn Database, writes: &mut Vec<Write>, has_failed: &AtomicBool) {
    let sums = Sums::of(writes.iter().filter_map(|write| write.unit.as_ref())).statements();
    let statements = writes
        .iter_mut()
        .flat_map(|write| write.statements.drain(..))
        .chain(sums)
        .collect();
    let outcome = database.write_all(statements).await.map(drop);
    has_failed.store(outcome.is_err(), Relaxed);
    for write in writes.drain(..) {
        drop(write.done.send(outcome.clone()));
    }
}
