//! Where jobs come from: the host's one budget of memory, and the queues and threads that any job may need.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use toolbay_model::{ByteSize, Code, Error, Limits, MIB, OrgId, Result};

use crate::pool::{Pool, PoolGauge, PoolSize, Shortage};
use crate::{Job, SideThreads, SlotPool, SlotPools};

/// A parent and its child at the default limit, with their stacks and their open requests.
const FINISHING_BYTES: usize = 280 * MIB;

pub struct Jobs {
    max_bytes: usize,
    /// For work that has not begun.
    pub(crate) max_wait: Duration,
    pub(crate) memory: Arc<Pool>,
    pub(crate) requests: Arc<SlotPool>,
    pub(crate) computations: Arc<SlotPool>,
    pub(crate) side_threads: SideThreads,
}

impl Jobs {
    /// What a host holds before its first call: its code, its threads and its stores' own buffers.
    pub const BASE_BYTES: usize = 64 * MIB;

    pub fn new(limits: &Limits, slots: &SlotPools) -> Result<Arc<Self>> {
        let max_bytes = limits.memory_bytes;
        let total = max_bytes.saturating_sub(Self::BASE_BYTES);
        let headroom = total / 8;
        let size = PoolSize {
            total,
            per_org: usize::MAX,
            headroom,
            small_share: 12 * MIB,
            modest_share: headroom,
            finishing_room: FINISHING_BYTES.min(total / 4),
        };
        let cores = Handle::current().metrics().num_workers();
        Ok(Arc::new(Self {
            max_bytes,
            max_wait: limits.queue_wait,
            memory: Pool::new("memory", size),
            requests: Arc::clone(&slots.requests),
            computations: Arc::clone(&slots.computations),
            // A step there can take long, so one org's turns are not to take every thread.
            side_threads: SideThreads::new("large-requests", 3 * cores, cores)?,
        }))
    }

    /// For work whose org is not known yet.
    pub fn new_job(self: &Arc<Self>) -> Arc<Job> {
        Job::new(self, None, self.max_wait)
    }

    /// For work that no client waits for.
    pub fn background_job(self: &Arc<Self>, org: &OrgId, max_wait: Duration) -> Arc<Job> {
        Job::new(self, Some(self.memory.share(org)), max_wait)
    }

    /// The job that is running, or else a new one of that org.
    pub fn job_for(self: &Arc<Self>, org: &OrgId) -> Arc<Job> {
        let job = Job::current().unwrap_or_else(|| self.new_job());
        job.belongs_to(org);
        job
    }

    /// What caches and idle instances hold is not there for jobs to take.
    pub fn set_kept_bytes(&self, bytes: usize) {
        let total = self.max_bytes.saturating_sub(Self::BASE_BYTES);
        self.memory
            .set_total(total.saturating_sub(bytes).max(total / 2));
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    pub fn memory_gauge(&self) -> PoolGauge {
        self.memory.gauge()
    }

    pub(crate) fn refusal(&self, shortage: Shortage, bytes: usize) -> Error {
        let budget = ByteSize(self.max_bytes);
        if shortage == Shortage::Always {
            return Code::TooLarge.because(format!(
                "this needs about {} MiB of memory, which is more than one org gets of this host's {budget}: \
                 make it smaller, or have the operator raise --max-memory-mb",
                bytes.div_ceil(MIB)
            ));
        }
        Code::TooManyCalls.because(format!(
            "this host's memory budget of {budget} is spent, and your org has its share: send less at a time"
        ))
    }
}
