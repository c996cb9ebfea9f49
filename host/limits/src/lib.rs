//! How much may be held, and by whom: memory, slots, threads, locks and caches, and the tasks that outlive a request.
//!
//! Depends on `toolbay-model` alone.

mod cache;
pub mod heaps;
mod job;
mod jobs;
mod keyed_lock;
mod pool;
mod shared;
mod side_threads;
mod slots;
mod tasks;

pub use cache::{Cache, CacheGauge, Caches, Weigh};
pub use job::{
    Held, Job, LARGE_BYTES, briefly, counted_in_current_job, in_current_job, keep, off_thread,
    step_aside,
};
pub use jobs::Jobs;
pub use keyed_lock::{Claim, KeyedLock};
pub use pool::PoolGauge;
pub use shared::SharedWhileUsed;
pub use side_threads::{SideThreads, metered};
pub use slots::{Slot, SlotPool, SlotPools};
pub use tasks::Tasks;
