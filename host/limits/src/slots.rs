//! Fair queues for what is counted: instances, compiles, connections. Every instance needs a slot, so the sandbox
//! never runs out.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use toolbay_model::{Code, Limits, OrgId, Result};

use crate::pool::{Pool, PoolGauge, PoolSize, Share, Shortage};

/// Slots for one kind of work, of which no org can hold all.
pub struct SlotPool {
    work: &'static str,
    max_wait: Duration,
    pool: Arc<Pool>,
}

/// Freed when dropped.
pub struct Slot {
    /// How many slots its org held when it asked or, if it had to wait, the most that an org may hold.
    pub ahead: usize,
    _share: Share,
}

impl SlotPool {
    /// The last eighth is for orgs that hold few, so that several busy ones cannot shut the others out.
    pub fn new(work: &'static str, total: usize, per_org: usize, max_wait: Duration) -> Arc<Self> {
        let headroom = total / 8;
        let size = PoolSize {
            total,
            per_org,
            headroom,
            small_share: headroom.div_ceil(16),
            modest_share: 0,
            finishing_room: 0,
        };
        Arc::new(Self {
            work,
            max_wait,
            pool: Pool::new(work, size),
        })
    }

    pub fn gauge(&self) -> PoolGauge {
        self.pool.gauge()
    }

    pub fn max_wait(&self) -> Duration {
        self.max_wait
    }

    pub async fn take(&self, org: &OrgId) -> Result<Slot> {
        self.take_within(org, self.max_wait).await
    }

    pub async fn take_within(&self, org: &OrgId, max_wait: Duration) -> Result<Slot> {
        let share = self.pool.share(org);
        if let Some(ahead) = share.try_grow(1) {
            return Ok(Slot {
                ahead,
                _share: share,
            });
        }
        let size = self.pool.size();
        let full = match share.grow(1, max_wait).await {
            Ok(()) => {
                return Ok(Slot {
                    ahead: size.per_org,
                    _share: share,
                });
            }
            Err(Shortage::Org) => format!("your org is at its limit of {}", size.per_org),
            Err(Shortage::Host | Shortage::Always) => {
                format!("this host is at its limit of {}", size.total)
            }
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
    pub guards: Arc<SlotPool>,
    /// For reading from registries of packages, which need no instance.
    pub pulls: Arc<SlotPool>,
    pub refreshes: Arc<SlotPool>,
    /// For refreshes of installs whose last listing failed, which may each hang until their limit.
    pub retries: Arc<SlotPool>,
    /// For open streams of notices, which need no instance.
    pub listeners: Arc<SlotPool>,
    /// For requests that have a body, each of which has a client's connection.
    pub requests: Arc<SlotPool>,
    /// For guests' HTTP requests, each of which may have a connection of its own.
    pub upstream_requests: Arc<SlotPool>,
    /// For the child processes that bundle or compile tenants' code. Built-in providers need none.
    pub compiles: Arc<SlotPool>,
    /// For parsing large JSON, checking it against a schema, and searching.
    pub computations: Arc<SlotPool>,
    /// For calls that run as tasks, which hold their calls' slots for long.
    pub tasks: Arc<SlotPool>,
    /// For calls that wait for an answer, which do so too.
    pub questions: Arc<SlotPool>,
    /// For searches that wait for the embeddings endpoint.
    pub embeddings: Arc<SlotPool>,
}

impl SlotPools {
    pub fn new(limits: &Limits) -> Self {
        const MINUTE: Duration = Duration::from_mins(1);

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
                total / 2,
                limits.queue_wait,
            ));
        }
        let half_each =
            |work, total: usize, max_wait| SlotPool::new(work, total, total.div_ceil(2), max_wait);
        let part_of_calls = |work, divisor| {
            SlotPool::new(
                work,
                limits.calls.div_ceil(divisor),
                limits.calls_per_org.div_ceil(divisor),
                Duration::ZERO,
            )
        };
        let cores = Handle::current().metrics().num_workers();
        let compiles_an_org = cores.div_ceil(8);
        Self {
            calls,
            edits: SlotPool::new("changes to installs", 128, 32, MINUTE / 2),
            guards: SlotPool::new("guards", 64, 16, MINUTE / 2),
            pulls: SlotPool::new("pulls of packages", 64, 4, MINUTE),
            refreshes: SlotPool::new("refreshes", 256, 128, MINUTE / 6),
            retries: SlotPool::new("retries of listings", 128, 64, MINUTE / 6),
            listeners: SlotPool::new(
                "notice streams",
                limits.listeners,
                limits.listeners.div_ceil(4),
                Duration::ZERO,
            ),
            requests: half_each("requests", limits.connections.max(2), Duration::ZERO),
            upstream_requests: half_each(
                "requests to upstreams",
                limits.upstream_requests,
                MINUTE / 2,
            ),
            compiles: SlotPool::new(
                "compiles",
                3 * compiles_an_org,
                compiles_an_org,
                10 * MINUTE,
            ),
            embeddings: SlotPool::new("searches by meaning", 64, 16, Duration::from_secs(1)),
            tasks: part_of_calls("tasks", 2),
            questions: part_of_calls("calls that wait for an answer", 4),
            computations: SlotPool::new("large parses and searches", 8 * cores, cores, MINUTE / 2),
        }
    }

    /// The most instances that can run at once.
    pub fn instances(&self) -> usize {
        let pools =
            self.calls
                .iter()
                .chain([&self.guards, &self.edits, &self.refreshes, &self.retries]);
        pools.map(|pool| pool.gauge().total).sum()
    }

    pub fn all(&self) -> Vec<Arc<SlotPool>> {
        let others = [
            &self.edits,
            &self.refreshes,
            &self.retries,
            &self.guards,
            &self.embeddings,
            &self.tasks,
            &self.questions,
            &self.pulls,
            &self.listeners,
            &self.requests,
            &self.upstream_requests,
            &self.compiles,
            &self.computations,
        ];
        self.calls.iter().chain(others).cloned().collect()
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
