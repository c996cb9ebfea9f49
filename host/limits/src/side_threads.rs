//! Threads of lower priority, which the kernel sets aside for any other work. Orgs take turns on them.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Notify;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::AbortOnDropHandle;
use toolbay_model::{Error, MIB, OrgId, Result};

use crate::KeyedLock;

const NICENESS_ADDED: i32 = 10;

pub struct SideThreads {
    /// Taken only when this is dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    turns: Arc<KeyedLock<OrgId>>,
}

impl SideThreads {
    pub fn new(name: &str, threads: usize, threads_an_org: usize) -> Result<Self> {
        // Read here, as a thread starts with the priority of the one that made it.
        let niceness = rustix::process::getpriority_process(None).unwrap_or(0) + NICENESS_ADDED;
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name(name)
            .thread_stack_size(16 * MIB)
            .on_thread_start(move || lower_priority(niceness))
            .build()
            .map_err(Error::internal)?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            turns: Arc::new(KeyedLock::shared_by(threads_an_org)),
        })
    }

    /// Also gives the CPU time that it took. Dropping the future drops the work.
    pub async fn run<T, F>(&self, org: &OrgId, work: Pin<Box<F>>) -> (T, Duration)
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + ?Sized + 'static,
    {
        let turns = take_turns(
            Handle::current(),
            Arc::clone(&self.turns),
            org.clone(),
            work,
        );
        match AbortOnDropHandle::new(self.handle.spawn(turns))
            .await
            .map_err(JoinError::try_into_panic)
        {
            Ok(outcome) => outcome,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            Err(Err(_)) => {
                unreachable!("the threads outlive this borrow, and only dropping the handle aborts")
            }
        }
    }

    pub(crate) fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.handle.spawn_blocking(work)
    }
}

impl Drop for SideThreads {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// On Linux this touches only the calling thread.
fn lower_priority(niceness: i32) {
    if let Err(error) = rustix::process::setpriority_process(None, niceness) {
        tracing::warn!(%error, "cannot lower a thread's priority, so a busy org will slow the others more");
    }
}

/// Adds the CPU time of `step` to `spent`.
pub fn metered<T>(spent: &mut Duration, step: impl FnOnce() -> T) -> T {
    let thread_time =
        || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let before = thread_time();
    let outcome = step();
    *spent += thread_time().saturating_sub(before);
    outcome
}

struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// A turn is held only while the work runs, and not while it waits.
async fn take_turns<T, F: Future<Output = T> + ?Sized>(
    home: Handle,
    turns: Arc<KeyedLock<OrgId>>,
    org: OrgId,
    mut work: Pin<Box<F>>,
) -> (T, Duration) {
    let alarm = Arc::new(Alarm(Notify::new()));
    let mut spent = Duration::ZERO;
    let waker = Waker::from(Arc::clone(&alarm));
    loop {
        let turn = turns.lock(&org).await;
        let polled = metered(&mut spent, || {
            // The connections and timers that it starts are shared with other orgs, so they belong at home.
            let _home = home.enter();
            work.as_mut().poll(&mut Context::from_waker(&waker))
        });
        if let Poll::Ready(outcome) = polled {
            return (outcome, spent);
        }
        drop(turn);
        alarm.0.notified().await;
    }
}
