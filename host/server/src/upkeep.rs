//! Watches what the host holds: it keeps the memory budget true, gives back what is idle, and shows it all as metrics.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use toolbay_limits::{Caches, Jobs, PoolGauge, SlotPool, Tasks, heaps, off_thread};
use toolbay_model::{MIB, Result};
use toolbay_runner::{GuestLogs, Programs};
use toolbay_store::Disk;

use crate::metrics::Resident;

const COUNT_INTERVAL: Duration = Duration::from_millis(250);
const TRIM_INTERVAL: Duration = Duration::from_secs(15);
/// Instances that stay idle this long were made for a burst that is over.
const IDLE_FOR: Duration = Duration::from_secs(15);
/// Its buffers and its task, between the usual and the most.
const BYTES_A_CONNECTION: usize = 48 * 1024;

pub struct Upkeep {
    pub jobs: Arc<Jobs>,
    pub caches: Arc<Caches>,
    pub programs: Arc<Programs>,
    pub slots: Vec<Arc<SlotPool>>,
    pub logs: Arc<GuestLogs>,
    pub disk: Option<Disk>,
    pub connections: Gauge,
    pub stack_bytes: AtomicUsize,
    /// Since when more instances have been idle than are worth keeping.
    pub idle_since: Mutex<Option<Instant>>,
}

type Labels = [(&'static str, &'static str); 1];

impl Upkeep {
    pub fn start(self, tasks: &Tasks) -> Arc<Self> {
        heaps::limit_what_threads_keep();
        let upkeep = Arc::new(self);
        tasks.repeat(COUNT_INTERVAL, &upkeep, |upkeep| async move {
            heaps::set_thrifty(upkeep.programs.has_servers());
            upkeep.count_what_is_kept().await
        });
        tasks.repeat(TRIM_INTERVAL, &upkeep.caches, |caches| {
            off_thread(move || {
                caches.trim();
                heaps::give_back();
            })
        });
        upkeep
    }

    async fn count_what_is_kept(&self) -> Result<()> {
        let connection_bytes = self.connections.get() as usize * BYTES_A_CONNECTION;
        let in_use = self.caches.bytes() + connection_bytes;
        let pooled = self.programs.idle_bytes();
        let idle_bytes = pooled + self.estimate_stacks(in_use + pooled);
        self.jobs.set_kept_bytes(in_use + idle_bytes);

        let has_too_many = idle_bytes > (self.jobs.max_bytes() / 64).max(32 * MIB);
        let is_due = {
            let mut since = self.idle_since.lock();
            *since = has_too_many.then(|| since.unwrap_or_else(Instant::now));
            since.take_if(|since| since.elapsed() > IDLE_FOR).is_some()
        };
        if is_due {
            self.programs.free_idle_instances().await?;
        }
        Ok(())
    }

    /// Nothing says how deep guests have gone into their stacks. So what the process holds and nothing accounts for is
    /// put down to those, until the process no longer holds it.
    fn estimate_stacks(&self, kept_bytes: usize) -> usize {
        let allocated = Resident::now().map_or(0, |resident| resident.allocated_bytes);
        let beyond_kept = allocated.saturating_sub(Jobs::BASE_BYTES + kept_bytes);
        let unaccounted = beyond_kept.saturating_sub(self.jobs.memory_gauge().in_use);
        let estimate = unaccounted
            .max(self.stack_bytes.load(Relaxed))
            .min(beyond_kept)
            .min(self.programs.most_stack_bytes());
        self.stack_bytes.store(estimate, Relaxed);
        estimate
    }

    /// Adds the budgets and the queues, as they are at this moment, to the registry of one scrape.
    pub fn register_metrics(&self, registry: &mut Registry) {
        let memory = self.jobs.memory_gauge();
        let mut gauges = vec![
            (
                "memory_budget_bytes",
                "The setting --max-memory-mb",
                self.jobs.max_bytes(),
            ),
            (
                "memory_reservable_bytes",
                "What work may reserve: the budget, less what is kept",
                memory.total,
            ),
            (
                "memory_reserved_bytes",
                "By requests, calls and listings",
                memory.in_use,
            ),
            (
                "memory_largest_share_bytes",
                "Of the org that has reserved most",
                memory.largest_share,
            ),
            (
                "memory_waiting",
                "Reservations that wait for room",
                memory.waiting,
            ),
            (
                "idle_instance_bytes",
                "Kept of ended instances, for the next ones",
                self.programs.idle_bytes() + self.stack_bytes.load(Relaxed),
            ),
        ];
        if let Some(disk) = &self.disk {
            gauges.push((
                "disk_free_bytes",
                "On the disk of the data folder",
                disk.free_bytes(),
            ));
            gauges.push((
                "disk_reserve_bytes",
                "Below this, only records are stored",
                disk.reserve_bytes,
            ));
        }
        for (name, help, value) in gauges {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        registry.register(
            "memory_refusals",
            "Reservations that got no room",
            ConstCounter::new(memory.refusals),
        );
        registry.register(
            "guest_log_lines_dropped",
            "Over their org's rate",
            ConstCounter::new(self.logs.dropped_lines()),
        );
        self.register_queues(registry);
        self.register_caches(registry);
    }

    /// The queues of nested calls, one for each depth, are added up.
    fn register_queues(&self, registry: &mut Registry) {
        let queues: Vec<_> = self.slots.iter().map(|pool| pool.gauge()).collect();
        let mut register = |name, help, read: fn(&PoolGauge) -> usize| {
            let family = Family::<Labels, Gauge>::default();
            for queue in &queues {
                family
                    .get_or_create(&[("queue", queue.name)])
                    .inc_by(read(queue) as i64);
            }
            registry.register(name, help, family);
        };
        register("queue_slots", "How many may run at once", |queue| {
            queue.total
        });
        register("queue_running", "Slots that are taken", |queue| {
            queue.in_use
        });
        register(
            "queue_largest_share",
            "The slots of the org that has most",
            |queue| queue.largest_share,
        );
        register("queue_waiting", "Work that waits for a slot", |queue| {
            queue.waiting
        });

        let refusals = Family::<Labels, Counter>::default();
        for queue in &queues {
            refusals
                .get_or_create(&[("queue", queue.name)])
                .inc_by(queue.refusals);
        }
        registry.register("queue_refusals", "Work that got no slot", refusals);
    }

    fn register_caches(&self, registry: &mut Registry) {
        let held = Family::<Labels, Gauge>::default();
        let most = Family::<Labels, Gauge>::default();
        for cache in self.caches.gauges() {
            held.get_or_create(&[("cache", cache.name)])
                .set(cache.bytes as i64);
            most.get_or_create(&[("cache", cache.name)])
                .set(cache.max_bytes as i64);
        }
        registry.register("cache_bytes", "What a cache holds, with its keys", held);
        registry.register("cache_max_bytes", "The most that it may", most);
    }
}
