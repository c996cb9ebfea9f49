//! Who may have an instance now. Every instance needs a slot, so the sandbox never runs out.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use toolbay_model::{Code, Limits, OrgId, Result};

use crate::{Claim, KeyedLock};

const MAX_WAITING_AN_ORG: usize = 512;

/// Slots for one kind of work, of which no org can hold all.
pub struct SlotPool {
    work: &'static str,
    total: usize,
    per_org: usize,
    max_wait: Duration,
    host: Arc<Semaphore>,
    orgs: KeyedLock<OrgId>,
}

/// Freed when dropped.
pub struct Slot {
    /// How many of its org held or awaited a slot when it asked.
    pub ahead: usize,
    _in_org: Claim,
    _in_host: Claim,
}

impl SlotPool {
    fn new(work: &'static str, total: usize, per_org: usize, max_wait: Duration) -> Arc<Self> {
        Arc::new(Self {
            work,
            total,
            per_org,
            max_wait,
            host: Arc::new(Semaphore::new(total)),
            orgs: KeyedLock::shared_by(per_org),
        })
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn in_use(&self) -> usize {
        self.total - self.host.available_permits()
    }

    pub fn max_wait(&self) -> Duration {
        self.max_wait
    }

    pub async fn take(&self, org: &OrgId) -> Result<Slot> {
        self.take_within(org, self.max_wait).await
    }

    pub async fn take_within(&self, org: &OrgId, max_wait: Duration) -> Result<Slot> {
        let ahead = self.orgs.demand(org);
        let queue_is_full = ahead >= self.per_org + MAX_WAITING_AN_ORG;
        let max_wait = if queue_is_full {
            Duration::ZERO
        } else {
            max_wait
        };

        let mut org_has_room = false;
        let wait = async {
            let in_org = self.orgs.lock(org).await;
            org_has_room = true;
            Slot {
                ahead,
                _in_org: in_org,
                _in_host: Claim::on(Arc::clone(&self.host)).await,
            }
        };
        if let Ok(slot) = tokio::time::timeout(max_wait, wait).await {
            return Ok(slot);
        }
        let full = if org_has_room {
            format!("this host is at its limit of {}", self.total)
        } else {
            format!("your org is at its limit of {}", self.per_org)
        };
        Err(Code::TooManyCalls.because(format!(
            "{full} {} in flight: nothing ran, so try again",
            self.work
        )))
    }
}

/// Every pool of the host. Each service is handed those that it takes from.
pub struct SlotPools {
    /// By depth of nesting. A parent waits only on a deeper pool, so parents cannot starve their children.
    pub calls: Vec<Arc<SlotPool>>,
    /// For listings that an admin is waiting for.
    pub edits: Arc<SlotPool>,
    pub refreshes: Arc<SlotPool>,
    /// For open streams of notices, which need no instance.
    pub listeners: Arc<SlotPool>,
}

impl SlotPools {
    pub fn new(limits: &Limits) -> Self {
        let mut calls = vec![SlotPool::new(
            "calls",
            limits.calls,
            limits.calls_per_org,
            limits.queue_wait,
        )];
        for _ in 0..limits.nested_depth {
            let total = limits.calls.div_ceil(4).max(2);
            calls.push(SlotPool::new(
                "nested calls",
                total,
                limits.calls.div_ceil(8),
                limits.queue_wait,
            ));
        }
        Self {
            calls,
            edits: SlotPool::new("changes to installs", 32, 8, Duration::from_secs(30)),
            refreshes: SlotPool::new("refreshes", 64, 16, Duration::from_secs(10)),
            listeners: SlotPool::new(
                "notice streams",
                limits.listeners,
                limits.listeners.div_ceil(4),
                Duration::ZERO,
            ),
        }
    }

    /// The most instances that can run at once.
    pub fn instances(&self) -> usize {
        let pools = self.calls.iter().chain([&self.edits, &self.refreshes]);
        pools.map(|pool| pool.total).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn take(pool: &SlotPool, org: &str) -> Result<Slot, String> {
        let slot = pool.take(&OrgId::parse(org).unwrap()).await;
        slot.map_err(|error| error.detail)
    }

    #[tokio::test]
    async fn one_org_cannot_take_every_slot() {
        let pool = SlotPool::new("calls", 2, 1, Duration::ZERO);
        let _held = take(&pool, "a").await.unwrap();
        let refusal = take(&pool, "a").await.err().unwrap();
        assert!(refusal.starts_with("your org is at its limit of 1 calls"));
        assert!(take(&pool, "b").await.is_ok());
    }

    #[tokio::test]
    async fn a_full_host_has_room_once_a_slot_is_dropped() {
        let pool = SlotPool::new("calls", 2, 1, Duration::ZERO);
        let first = take(&pool, "a").await.unwrap();
        let _second = take(&pool, "b").await.unwrap();
        let refusal = take(&pool, "c").await.err().unwrap();
        assert!(refusal.starts_with("this host is at its limit of 2 calls"));
        drop(first);
        assert!(take(&pool, "c").await.is_ok());
    }
}
