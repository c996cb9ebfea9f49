//! Work that does not end with the request that began it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolbay_model::{Error, Result};
use tracing::Instrument;

use crate::Job;

/// A handle to the host's tasks. Each service starts its own jobs with it.
#[derive(Clone, Default)]
pub struct Tasks {
    unfinished: TaskTracker,
    stopping: CancellationToken,
    failures: Arc<AtomicU64>,
}

impl Tasks {
    /// Runs `work` to its end even if the caller stops waiting. A stop waits for it too. It is part of the job that is running.
    pub fn run_to_end<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        self.run_to_end_as(Job::current(), work)
    }

    pub fn run_to_end_as<T, F>(
        &self,
        job: Option<Arc<Job>>,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let work = work.in_current_span();
        let task = match job {
            Some(job) => self.unfinished.spawn(job.run(work)),
            None => self.unfinished.spawn(work),
        };
        async { task.await.map_err(Error::internal) }
    }

    /// Runs `job` until it ends or the host stops.
    pub fn in_background(&self, job: impl Future<Output = Result<()>> + Send + 'static) {
        let tasks = self.clone();
        let job = async move { tasks.log_failure(job.await) };
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(job));
    }

    /// Runs a service's job now, and again after each `interval`, until the host stops.
    pub fn repeat<S, F>(&self, interval: Duration, service: &Arc<S>, job: fn(Arc<S>) -> F)
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let tasks = self.clone();
        let service = Arc::clone(service);
        self.in_background(async move {
            loop {
                tasks.log_failure(job(Arc::clone(&service)).await);
                tokio::time::sleep(interval).await;
            }
        });
    }

    pub fn log_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failures.fetch_add(1, Relaxed);
            tracing::warn!(%error, "background work failed");
        }
    }

    /// How many rounds of background work have failed.
    pub fn failures(&self) -> u64 {
        self.failures.load(Relaxed)
    }

    /// Waits for the work that has to end, and then stops the background jobs.
    pub async fn drain(&self) {
        self.unfinished.close();
        self.unfinished.wait().await;
        // Only now, as a host whose heartbeat has stopped is taken for dead.
        self.stopping.cancel();
    }
}
