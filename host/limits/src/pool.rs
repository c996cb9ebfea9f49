//! An amount of something, bytes or slots, that orgs share fairly.
//!
//! An org that is alone may take nearly all of it. The last part is for orgs that hold little, and what is given
//! back goes first to the waiting org that would then hold least.

mod books;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use toolbay_model::OrgId;

use self::books::{Ancestor, Books, Place, Wish};
pub(crate) use self::books::{PoolSize, Shortage};

pub(crate) struct Pool {
    name: &'static str,
    books: Mutex<Books>,
    next_share: AtomicU64,
    refusals: AtomicU64,
}

/// A pool at one moment, for the metrics.
pub struct PoolGauge {
    pub name: &'static str,
    pub total: usize,
    pub in_use: usize,
    /// What the org that holds most holds.
    pub largest_share: usize,
    pub waiting: usize,
    pub refusals: u64,
}

/// What one piece of work holds of a pool. It is given back when this is dropped.
pub(crate) struct Share {
    pool: Arc<Pool>,
    org: OrgId,
    id: u64,
    /// The work that waits for this work, from the outermost inward.
    ancestors: Vec<Ancestor>,
    amount: AtomicUsize,
}

impl Pool {
    pub fn new(name: &'static str, size: PoolSize) -> Arc<Self> {
        Arc::new(Self {
            name,
            books: Mutex::new(Books::new(size)),
            next_share: AtomicU64::new(0),
            refusals: AtomicU64::new(0),
        })
    }

    /// It holds nothing yet.
    pub fn share(self: &Arc<Self>, org: &OrgId) -> Share {
        Share {
            pool: Arc::clone(self),
            org: org.clone(),
            id: self.next_share.fetch_add(1, Relaxed),
            ancestors: Vec::new(),
            amount: AtomicUsize::new(0),
        }
    }

    pub fn size(&self) -> PoolSize {
        self.books.lock().size
    }

    /// Nothing that is held is taken back.
    pub fn set_total(&self, total: usize) {
        let mut books = self.books.lock();
        books.size.total = total;
        books.serve_waiters();
    }

    pub fn gauge(&self) -> PoolGauge {
        let books = self.books.lock();
        PoolGauge {
            name: self.name,
            total: books.size.total,
            in_use: books.used(),
            largest_share: books.largest_share(),
            waiting: books.waiting(),
            refusals: self.refusals.load(Relaxed),
        }
    }
}

impl Share {
    pub fn org(&self) -> &OrgId {
        &self.org
    }

    pub fn amount(&self) -> usize {
        self.amount.load(Relaxed)
    }

    /// For work that this work will wait for.
    pub fn child(&self) -> Self {
        let mut child = self.pool.share(&self.org);
        let parent = Ancestor {
            share: self.id,
            held: self.amount(),
        };
        child.ancestors = self.ancestors.iter().copied().chain([parent]).collect();
        child
    }

    /// Gives what its org held before, unless it would have to wait.
    pub fn try_grow(&self, amount: usize) -> Option<usize> {
        let held_before = self
            .pool
            .books
            .lock()
            .take_now(&self.org, &self.wish(amount))?;
        self.amount.fetch_add(amount, Relaxed);
        Some(held_before)
    }

    pub async fn grow(&self, amount: usize, max_wait: Duration) -> Result<(), Shortage> {
        if self.try_grow(amount).is_some() {
            return Ok(());
        }
        let outcome = Box::pin(self.wait_for(amount, max_wait)).await;
        if outcome.is_err() {
            self.pool.refusals.fetch_add(1, Relaxed);
        }
        outcome
    }

    /// As [`Self::try_grow`], but it also gets what the queue would give it at once.
    pub fn grow_without_waiting(&self, amount: usize) -> bool {
        self.grow(amount, Duration::ZERO).now_or_never() == Some(Ok(()))
    }

    /// For what is in use already, whether or not there is room.
    pub fn overdraw(&self, amount: usize) {
        self.pool.books.lock().take(&self.org, amount);
        self.amount.fetch_add(amount, Relaxed);
    }

    pub fn shrink(&self, amount: usize) {
        if amount > 0 {
            self.amount.fetch_sub(amount, Relaxed);
            self.pool.books.lock().give_back(&self.org, amount, None);
        }
    }

    /// It will ask for no more, so other work may use the finishing room.
    pub fn stop_growing(&self) {
        self.pool
            .books
            .lock()
            .give_back(&self.org, 0, Some(self.id));
    }

    fn wish(&self, amount: usize) -> Wish {
        Wish {
            share: self.id,
            ancestors: self.ancestors.clone(),
            held: self.amount(),
            amount,
        }
    }

    async fn wait_for(&self, amount: usize, max_wait: Duration) -> Result<(), Shortage> {
        let (place, woken) = self
            .pool
            .books
            .lock()
            .join_queue(&self.org, self.wish(amount))?;
        let waiting = Waiting {
            share: self,
            place: Some(place),
            amount,
        };
        if !max_wait.is_zero() {
            drop(tokio::time::timeout(max_wait, woken).await);
        }
        waiting.end()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.pool
            .books
            .lock()
            .give_back(&self.org, self.amount(), Some(self.id));
    }
}

/// A place in the queue. A wait that is given up leaves it, and gives back a grant that has just come.
struct Waiting<'a> {
    share: &'a Share,
    place: Option<Place>,
    amount: usize,
}

impl Waiting<'_> {
    fn end(mut self) -> Result<(), Shortage> {
        self.leave()
    }

    fn leave(&mut self) -> Result<(), Shortage> {
        if let Some(place) = self.place.take() {
            self.share
                .pool
                .books
                .lock()
                .leave_queue(&self.share.org, place)?;
            self.share.amount.fetch_add(self.amount, Relaxed);
        }
        Ok(())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.place.is_some() && self.leave().is_ok() {
            self.share.shrink(self.amount);
        }
    }
}
