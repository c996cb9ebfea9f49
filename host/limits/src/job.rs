//! One piece of a tenant's work, such as a request or a refresh, and the memory that it holds.
//!
//! A job goes with its task, as a span of the log does. So whatever reads or builds something large can count it
//! against the right org, and no route can forget to.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use futures_util::future::Either;
use toolbay_model::{Error, OrgId, Result};

use crate::pool::{Share, Shortage};
use crate::{Jobs, Slot};

/// Less than this is not worth a reservation, or a move to another thread.
pub const LARGE_BYTES: usize = 32 * 1024;
/// A job that keeps this much at once will also take milliseconds to go through it.
const HEAVY_BYTES: usize = 512 * 1024;

tokio::task_local! {
    static CURRENT: Arc<Job>;
}

pub struct Job {
    jobs: Arc<Jobs>,
    /// Empty until the org is known. Nothing is counted before then.
    share: OnceLock<Share>,
    max_wait: Duration,
    request_slot: OnceLock<Slot>,
    /// The part of the share that no [`Held`] stands for.
    kept: AtomicUsize,
    is_aside: AtomicBool,
    has_committed: AtomicBool,
}

/// A part of a job's memory, which is given back when this is dropped.
pub struct Held {
    job: Arc<Job>,
    bytes: AtomicUsize,
}

impl Job {
    pub(crate) fn new(jobs: &Arc<Jobs>, share: Option<Share>, max_wait: Duration) -> Arc<Self> {
        Arc::new(Self {
            jobs: Arc::clone(jobs),
            share: share.map_or_else(OnceLock::new, OnceLock::from),
            max_wait,
            request_slot: OnceLock::new(),
            kept: AtomicUsize::new(0),
            is_aside: AtomicBool::new(false),
            has_committed: AtomicBool::new(false),
        })
    }

    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// Only the first word on it counts.
    pub fn belongs_to(&self, org: &OrgId) {
        self.share.get_or_init(|| self.jobs.memory.share(org));
    }

    pub fn org(&self) -> Option<&OrgId> {
        self.share.get().map(Share::org)
    }

    /// For work that this job will wait for. It is served before new work, so the two cannot wait for each other.
    pub fn child(&self, max_wait: Duration) -> Arc<Self> {
        Self::new(&self.jobs, self.share.get().map(Share::child), max_wait)
    }

    /// Runs `work` as this job. Once the job has stepped aside, the rest of it runs on threads of lower priority.
    pub fn run<T, F>(self: Arc<Self>, work: F) -> impl Future<Output = T> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let mut work = Box::pin(CURRENT.scope(Arc::clone(&self), work));
        async move {
            let here = poll_fn(|context| match self.org() {
                Some(org) if self.is_aside.load(Relaxed) => Poll::Ready(Err(org)),
                _ => work.as_mut().poll(context).map(Ok),
            });
            match here.await {
                Ok(outcome) => outcome,
                Err(org) => self.jobs.side_threads.run(org, work).await.0,
            }
        }
    }

    /// From now until it ends, it counts as one of its org's requests, each of which has a connection.
    pub async fn count_as_request(&self) -> Result<()> {
        if let Some(org) = self.org() {
            drop(self.request_slot.set(self.jobs.requests.take(org).await?));
        }
        Ok(())
    }

    /// Comes before work that would hold up other orgs' calls on this thread.
    pub async fn step_aside(&self) {
        if self.org().is_some() && !self.is_aside.swap(true, Relaxed) {
            tokio::task::yield_now().await;
        }
    }

    /// A change that is made must get its answer. So from now on a wait for memory ends in an overdraft.
    pub fn mark_committed(&self) {
        self.has_committed.store(true, Relaxed);
    }

    /// Waits for room, and holds it until the answer is dropped.
    pub async fn hold(self: &Arc<Self>, bytes: usize) -> Result<Held> {
        let held = self.hold_nothing();
        held.grow_to(bytes).await?;
        Ok(held)
    }

    pub fn hold_nothing(self: &Arc<Self>) -> Held {
        Held {
            job: Arc::clone(self),
            bytes: AtomicUsize::new(0),
        }
    }

    /// Its work is done, and it only holds the result for whoever waits for that.
    pub fn stop_growing(&self) {
        if let Some(share) = self.share.get() {
            share.stop_growing();
        }
    }

    pub fn max_wait(&self) -> Duration {
        self.max_wait
    }

    /// Waits for room for data that the job is about to go through, and holds it until the job ends.
    pub async fn keep(&self, bytes: usize) -> Result<()> {
        if bytes >= LARGE_BYTES {
            self.grow(bytes, self.max_wait).await?;
            self.note_kept(bytes).await;
        }
        Ok(())
    }

    /// As [`Self::keep`], if that needs no wait.
    pub async fn try_keep(&self, bytes: usize) -> bool {
        if bytes >= LARGE_BYTES {
            if self
                .share
                .get()
                .is_some_and(|share| share.try_grow(bytes).is_none())
            {
                return false;
            }
            self.note_kept(bytes).await;
        }
        true
    }

    /// Its reply is made, and all else that it kept is gone. Gives false if the reply is larger and has no room.
    /// That one is counted all the same, until the job is dropped.
    pub fn keep_only(&self, reply_bytes: usize) -> bool {
        let Some(share) = self.share.get() else {
            return true;
        };
        let bytes = if reply_bytes < LARGE_BYTES {
            0
        } else {
            reply_bytes
        };
        let before = self.kept.swap(bytes, Relaxed);
        if bytes <= before {
            share.shrink(before - bytes);
            return true;
        }
        let has_room = share.grow_without_waiting(bytes - before);
        if !has_room {
            share.overdraw(bytes - before);
        }
        has_room
    }

    /// What a job is told when it has waited for memory in vain.
    pub fn out_of_memory(&self) -> Error {
        self.jobs.refusal(Shortage::Host, 0)
    }

    async fn note_kept(&self, bytes: usize) {
        if self.share.get().is_some() {
            self.kept.fetch_add(bytes, Relaxed);
        }
        if bytes >= HEAVY_BYTES {
            self.step_aside().await;
        }
    }

    async fn grow(&self, bytes: usize, max_wait: Duration) -> Result<()> {
        let Some(share) = self.share.get() else {
            return Ok(());
        };
        match share.grow(bytes, max_wait).await {
            Ok(()) => Ok(()),
            Err(_) if self.has_committed.load(Relaxed) => {
                share.overdraw(bytes);
                Ok(())
            }
            Err(shortage) => Err(self.jobs.refusal(shortage, share.amount() + bytes)),
        }
    }

    fn shrink(&self, bytes: usize) {
        if let Some(share) = self.share.get() {
            share.shrink(bytes);
        }
    }
}

impl Held {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub async fn grow(&self, bytes: usize, max_wait: Duration) -> Result<()> {
        self.job.grow(bytes, max_wait).await?;
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    pub async fn grow_to(&self, bytes: usize) -> Result<()> {
        match bytes.saturating_sub(self.bytes()) {
            0 => Ok(()),
            more => self.grow(more, self.job.max_wait).await,
        }
    }

    /// Becomes that many bytes, which the job then keeps to its end.
    pub async fn hand_over(&self, bytes: usize, max_wait: Duration) -> Result<()> {
        if bytes < LARGE_BYTES {
            return Ok(());
        }
        if bytes > self.bytes() {
            self.grow(bytes - self.bytes(), max_wait).await?;
        }
        self.bytes.fetch_sub(bytes, Relaxed);
        self.job.note_kept(bytes).await;
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.job.shrink(self.bytes());
    }
}

/// Keeps `work` a part of the job that is running, when another task is to poll it.
pub fn in_current_job<T, F>(work: F) -> impl Future<Output = T> + use<T, F>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    match Job::current() {
        Some(job) => Either::Left(job.run(work)),
        None => Either::Right(Box::pin(work)),
    }
}

/// As [`in_current_job`], for work that is put on threads of the caller's choice.
pub fn counted_in_current_job<F: Future>(work: F) -> impl Future<Output = F::Output> + use<F> {
    match Job::current() {
        Some(job) => Either::Left(CURRENT.scope(job, work)),
        None => Either::Right(work),
    }
}

/// [`Job::keep`] for the job that is running. The host's own work has none, and is not counted.
pub async fn keep(bytes: usize) -> Result<()> {
    match Job::current() {
        Some(job) => job.keep(bytes).await,
        None => Ok(()),
    }
}

/// [`Job::step_aside`] for the job that is running.
pub async fn step_aside() {
    if let Some(job) = Job::current() {
        job.step_aside().await;
    }
}

/// What `work` keeps is given back when it ends, and not only when its job does.
pub async fn briefly<T>(work: impl Future<Output = T>) -> T {
    let Some(job) = Job::current() else {
        return work.await;
    };
    let before = job.kept.load(Relaxed);
    let outcome = work.await;
    let after = job.kept.fetch_min(before, Relaxed);
    job.shrink(after.saturating_sub(before));
    outcome
}

/// Runs work that would hold up an async thread. That of a job takes its org's turn, and a lower priority.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let job = Job::current();
    let task = match job.as_ref().and_then(|job| Some((job, job.org()?))) {
        Some((job, org)) => {
            let slot = job.jobs.computations.take(org).await?;
            job.jobs.side_threads.spawn_blocking(move || {
                let _slot = slot;
                work()
            })
        }
        None => tokio::task::spawn_blocking(work),
    };
    task.await.map_err(Error::internal)
}
