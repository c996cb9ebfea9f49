//! This host among those that share the store: its number, its leases, and the calls that nobody will finish.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolbay_limits::Tasks;
use toolbay_model::{Code, RecordId, RecordIds, Result, boxed, random_hex};
use toolbay_store::{Heartbeat, RecoveryScope, ReplicaStore};

const BEAT: Duration = Duration::from_secs(1);
/// Counted in this host's own unbroken beats, and on no clock, so an outage of the store makes nobody look dead.
const BEATS_MISSED_BY_THE_DEAD: u32 = 10;
const LEASE: Duration = Duration::from_secs(10);
const MAX_ABANDONED: usize = 1 << 16;
const CLOSED_A_BEAT: usize = 256;

pub struct Replica {
    store: ReplicaStore,
    ids: Arc<RecordIds>,
    token: String,
    /// This host's calls that the store failed under.
    abandoned: Mutex<Vec<RecordId>>,
    /// By the other host's number.
    others: Mutex<HashMap<i64, LastSeen>>,
}

struct LastSeen {
    beat: i64,
    /// For how many of our beats it has stood still.
    missed: u32,
}

impl Replica {
    #[boxed]
    pub async fn join(store: ReplicaStore, tasks: &Tasks) -> Result<Arc<Self>> {
        let replica = Arc::new(Self {
            store,
            ids: Arc::default(),
            token: random_hex(16),
            abandoned: Mutex::default(),
            others: Mutex::default(),
        });
        if replica.store.is_shared() {
            replica.ids.set_replica(random_number());
            replica.hold_a_number().await?;
            tasks.repeat(
                BEAT,
                &replica,
                |replica| async move { replica.beat().await },
            );
        } else {
            replica.recover(RecoveryScope::Everybody).await?;
        }
        tasks.repeat(BEAT, &replica, |replica| async move {
            replica.close_abandoned().await
        });
        Ok(replica)
    }

    /// Makes ids that carry this host's number.
    pub fn ids(&self) -> &Arc<RecordIds> {
        &self.ids
    }

    /// Comes once no call is in flight.
    #[boxed]
    pub async fn leave(&self) -> Result<()> {
        if self.store.is_shared() {
            let number = self.ids.replica();
            self.recover(RecoveryScope::Replica(number)).await?;
            self.store.forget_replica(number, None).await?;
        }
        Ok(())
    }

    /// Runs `work` while no other host runs any of that name.
    pub async fn under_lease<T>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if !self.store.is_shared() {
            return work.await;
        }
        let hold = || self.store.lease(name, &self.token, LEASE);
        while !hold().await? {
            tokio::time::sleep(BEAT).await;
        }
        let keep = async {
            loop {
                tokio::time::sleep(LEASE / 4).await;
                if !hold().await? {
                    return Err(
                        Code::Conflict.because(format!("another host has taken over the {name}"))
                    );
                }
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            lost = keep => lost,
        };
        if let Err(error) = self.store.lease(name, &self.token, Duration::ZERO).await {
            tracing::warn!(%error, name, "cannot end a lease, so it will run out");
        }
        outcome
    }

    /// What the call holds is let go once the store is back.
    pub(crate) fn abandon(&self, call: RecordId) {
        let mut abandoned = self.abandoned.lock();
        if abandoned.len() < MAX_ABANDONED {
            abandoned.push(call);
        }
    }

    async fn recover(&self, scope: RecoveryScope) -> Result<()> {
        let calls = self.store.recover(scope).await?;
        if calls > 0 {
            tracing::warn!(
                calls,
                "calls were in flight when their host or the store stopped; their outcome is `unknown`"
            );
        }
        Ok(())
    }

    async fn hold_a_number(&self) -> Result<()> {
        let mut number = self.ids.replica();
        while !self.store.beat(number, &self.token).await? {
            number = random_number();
        }
        self.ids.set_replica(number);
        Ok(())
    }

    async fn beat(&self) -> Result<()> {
        // Taken, so that a failure starts the counts again.
        let before = std::mem::take(&mut *self.others.lock());
        self.hold_a_number().await?;
        for Heartbeat { replica, beat } in self.store.heartbeats().await? {
            let missed = match before.get(&replica) {
                Some(last) if last.beat == beat => last.missed + 1,
                _ => 0,
            };
            if missed < BEATS_MISSED_BY_THE_DEAD {
                self.others
                    .lock()
                    .insert(replica, LastSeen { beat, missed });
            } else {
                self.recover(RecoveryScope::Replica(replica)).await?;
                self.store.forget_replica(replica, Some(beat)).await?;
            }
        }
        Ok(())
    }

    async fn close_abandoned(&self) -> Result<()> {
        let calls: Vec<_> = self
            .abandoned
            .lock()
            .iter()
            .take(CLOSED_A_BEAT)
            .copied()
            .collect();
        for call in &calls {
            self.recover(RecoveryScope::Call(*call)).await?;
        }
        self.abandoned.lock().drain(..calls.len());
        Ok(())
    }
}

fn random_number() -> i64 {
    rand::random_range(1..RecordId::REPLICAS)
}
