//! How much may be held, and by whom: slots, locks, caches, and the tasks that outlive a request.
//!
//! Depends on `toolbay-model` alone.

mod cache;
mod keyed_lock;
mod slots;
mod tasks;

pub use cache::{Cache, Weigh};
pub use keyed_lock::{Claim, KeyedLock};
pub use slots::{Slot, SlotPool, SlotPools};
pub use tasks::{Tasks, off_thread};
