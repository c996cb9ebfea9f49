//! This host among those that share the store: its number, its leases, and the calls that nobody will finish.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use toolbay_model::{RecordId, Result, random_hex, time};
use toolbay_store::{Ledger, Stores, Whose};

pub(crate) const BEAT: Duration = Duration::from_secs(1);
/// Counted in this host's own unbroken beats, and on no clock, so an outage of the store makes nobody look dead.
const BEATS_MISSED_BY_THE_DEAD: u32 = 10;
const LEASE: Duration = Duration::from_secs(10);
const MAX_ABANDONED: usize = 1 << 16;

pub(crate) struct Replica {
    ledger: Ledger,
    is_shared: bool,
    number: AtomicI64,
    token: String,
    last_id: Mutex<RecordId>,
    /// This host's calls that the store failed under.
    abandoned: Mutex<Vec<RecordId>>,
    /// Each other host's beat, and for how many of ours it has stood still.
    others: Mutex<HashMap<i64, (i64, u32)>>,
}

impl Replica {
    pub async fn join(stores: &Stores) -> Result<Self> {
        let replica = Self {
            ledger: stores.ledger.clone(),
            is_shared: stores.are_shared(),
            number: AtomicI64::new(if stores.are_shared() {
                random_number()
            } else {
                0
            }),
            token: random_hex(16),
            last_id: Mutex::new(stores.ledger.newest().await?.unwrap_or(RecordId(0))),
            abandoned: Mutex::default(),
            others: Mutex::default(),
        };
        if replica.is_shared {
            replica.hold_a_number().await?
        } else {
            replica.recover(Whose::Everybody).await?
        }
        Ok(replica)
    }

    pub fn next_id(&self, since_epoch: Duration) -> RecordId {
        let mut last = self.last_id.lock();
        *last = last.next(
            i64::try_from(since_epoch.as_micros()).unwrap_or(i64::MAX),
            self.number.load(Relaxed),
        );
        *last
    }

    /// What it holds is let go once the store is back.
    pub fn abandon(&self, call: RecordId) {
        let mut abandoned = self.abandoned.lock();
        if abandoned.len() < MAX_ABANDONED {
            abandoned.push(call);
        }
    }

    async fn recover(&self, whose: Whose) -> Result<()> {
        let calls = self.ledger.recover(whose).await?;
        if calls > 0 {
            tracing::warn!(
                calls,
                "calls were in flight when their host or the store stopped; their outcome is `unknown`"
            );
        }
        Ok(())
    }

    async fn hold_a_number(&self) -> Result<()> {
        let mut number = self.number.load(Relaxed);
        while !self.ledger.beat(number, &self.token).await? {
            number = random_number();
        }
        self.number.store(number, Relaxed);
        Ok(())
    }

    /// Runs once a [`BEAT`].
    pub async fn beat(&self) -> Result<()> {
        if self.is_shared {
            // Taken, so that a failure starts the counts again.
            let before = std::mem::take(&mut *self.others.lock());
            self.hold_a_number().await?;
            for (number, beat) in self.ledger.replicas().await? {
                let missed = before
                    .get(&number)
                    .filter(|(last, _)| *last == beat)
                    .map_or(0, |(_, missed)| missed + 1);
                if missed < BEATS_MISSED_BY_THE_DEAD {
                    self.others.lock().insert(number, (beat, missed));
                } else {
                    self.recover(Whose::Replica(number)).await?;
                    self.ledger.forget_replica(number, Some(beat)).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn close_abandoned(&self) -> Result<()> {
        let calls: Vec<_> = self.abandoned.lock().iter().take(256).copied().collect();
        for call in &calls {
            self.recover(Whose::Call(*call)).await?;
        }
        self.abandoned.lock().drain(..calls.len());
        Ok(())
    }

    /// Once no call is in flight.
    pub async fn leave(&self) -> Result<()> {
        if self.is_shared {
            let number = self.number.load(Relaxed);
            self.recover(Whose::Replica(number)).await?;
            self.ledger.forget_replica(number, None).await?;
        }
        Ok(())
    }

    /// Runs `work` while no other host runs any of that name.
    pub async fn under_lease<T>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if !self.is_shared {
            return work.await;
        }
        let hold = || {
            self.ledger
                .lease(name, &self.token, time::ms_from_now(LEASE))
        };
        while !hold().await? {
            tokio::time::sleep(BEAT).await;
        }
        let keep = async {
            loop {
                tokio::time::sleep(LEASE / 4).await;
                if !hold().await? {
                    return Err(toolbay_model::Code::Conflict
                        .because(format!("another host has taken over the {name}")));
                }
            }
        };
        let outcome = tokio::select! { outcome = work => outcome, lost = keep => lost };
        self.ledger.lease(name, &self.token, 0).await?;
        outcome
    }
}

fn random_number() -> i64 {
    rand::random_range(1..RecordId::REPLICAS)
}
