//! Who may have an instance now. Every instance needs a slot, so the pool never runs out.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolbay_model::{Code, Limits, OrgId, Result};

use crate::internal;

const MAX_WAITING_AN_ORG: usize = 512;

/// A fixed number of turns for each key. A key that nobody holds or awaits takes no lasting room.
pub(crate) struct Turns<K> {
    per_key: usize,
    semaphores: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Clone + Eq + Hash> Turns<K> {
    pub fn new(per_key: usize) -> Self {
        Self {
            per_key,
            semaphores: Mutex::default(),
        }
    }

    pub async fn take(&self, key: &K) -> Result<OwnedSemaphorePermit> {
        self.semaphore(key).acquire_owned().await.map_err(internal)
    }

    /// How many hold or await one of that key's turns.
    pub fn demand(&self, key: &K) -> usize {
        self.semaphores
            .lock()
            .get(key)
            .map_or(0, Weak::strong_count)
    }

    fn semaphore(&self, key: &K) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        semaphores
            .get(key)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                if semaphores.len() == semaphores.capacity() {
                    semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
                }
                let semaphore = Arc::new(Semaphore::new(self.per_key));
                semaphores.insert(key.clone(), Arc::downgrade(&semaphore));
                semaphore
            })
    }
}

/// Slots for one kind of work, of which no org can hold all.
pub(crate) struct Lane {
    work: &'static str,
    total: usize,
    slots: Arc<Semaphore>,
    orgs: Turns<OrgId>,
}

/// Freed when dropped.
pub(crate) struct Slot {
    /// How many of its org held or awaited one when it asked.
    pub ahead: usize,
    _permits: [OwnedSemaphorePermit; 2],
}

impl Lane {
    fn new(work: &'static str, total: usize, per_org: usize) -> Self {
        Self {
            work,
            total,
            slots: Arc::new(Semaphore::new(total)),
            orgs: Turns::new(per_org),
        }
    }

    pub fn in_use(&self) -> usize {
        self.total - self.slots.available_permits()
    }

    pub async fn enter(&self, org: &OrgId, patience: Duration) -> Result<Slot> {
        let ahead = self.orgs.demand(org);
        let patience = if ahead >= self.orgs.per_key + MAX_WAITING_AN_ORG {
            Duration::ZERO
        } else {
            patience
        };
        let mut full = ("your org", self.orgs.per_key);
        let wait = async {
            let in_org = self.orgs.take(org).await?;
            full = ("this host", self.total);
            Ok(Slot {
                ahead,
                _permits: [
                    in_org,
                    Arc::clone(&self.slots)
                        .acquire_owned()
                        .await
                        .map_err(internal)?,
                ],
            })
        };
        let outcome = tokio::time::timeout(patience, wait).await;
        outcome.unwrap_or_else(|_| {
            let ((whose, limit), work) = (full, self.work);
            Err(Code::TooManyCalls.because(format!(
                "{whose} is at its limit of {limit} {work} in flight: nothing ran, so try again"
            )))
        })
    }
}

pub(crate) struct Admission {
    /// By depth of nesting. A parent waits only on a deeper lane, so parents cannot starve their children.
    pub calls: Vec<Lane>,
    /// Listings that an admin is waiting for.
    pub edits: Lane,
    pub refreshes: Lane,
    /// Open streams of notices. They need no instance.
    pub listeners: Lane,
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let outermost = Lane::new("calls", limits.calls, limits.calls_per_org);
        let nested = || {
            Lane::new(
                "nested calls",
                limits.calls.div_ceil(4).max(2),
                limits.calls.div_ceil(8),
            )
        };
        Self {
            calls: std::iter::once(outermost)
                .chain(std::iter::repeat_with(nested).take(limits.nested_depth))
                .collect(),
            edits: Lane::new("changes to installs", 32, 8),
            refreshes: Lane::new("refreshes", 64, 16),
            listeners: Lane::new(
                "notice streams",
                limits.listeners,
                limits.listeners.div_ceil(4),
            ),
        }
    }

    pub fn capacity(&self) -> usize {
        self.calls
            .iter()
            .chain([&self.edits, &self.refreshes])
            .map(|lane| lane.total)
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_org_cannot_take_every_slot_and_slots_come_back() {
        let lane = Lane::new("calls", 2, 1);
        let enter = async |org| {
            lane.enter(&OrgId::parse(org).unwrap(), Duration::ZERO)
                .await
                .map_err(|error| error.detail)
        };
        let first = enter("a").await.unwrap();
        assert!(
            enter("a")
                .await
                .err()
                .unwrap()
                .starts_with("your org is at its limit of 1 calls")
        );
        let _second = enter("b").await.unwrap();
        assert!(
            enter("c")
                .await
                .err()
                .unwrap()
                .starts_with("this host is at its limit of 2 calls")
        );
        drop(first);
        assert!(enter("c").await.is_ok());
    }

    #[tokio::test]
    async fn idle_keys_are_forgotten() {
        let turns = Turns::new(1);
        for key in 0..10_000 {
            drop(turns.take(&key).await.unwrap());
        }
        assert!(turns.semaphores.lock().len() < 16);
    }
}
