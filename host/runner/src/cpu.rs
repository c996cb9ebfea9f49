//! Keeps one org's guests from slowing the others'.
//!
//! A guest starts on the thread that has its request, which is fastest. Those of an org that has lately been
//! greedy run on threads of lower priority, which the kernel sets aside for anybody else, and take turns there by org.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
use toolbay_limits::KeyedLock;
use toolbay_model::{Error, MIB, OrgId, Result};

/// The CPU time of one run, past which its org is greedy.
const ALLOWANCE: Duration = Duration::from_millis(5);
const GREEDY_FOR: Duration = Duration::from_secs(2);
/// With this many calls in flight an org is greedy too, but only while another org is calling.
const CROWD: usize = 8;
const LOWER_PRIORITY_BY: i32 = 10;

type Work<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

pub(crate) struct Cpu {
    runtime: Option<Runtime>,
    turns: Arc<KeyedLock<OrgId>>,
    greedy_since: quick_cache::sync::Cache<OrgId, Instant>,
    latest: Mutex<LatestRun>,
}

#[derive(Default)]
struct LatestRun {
    org: OrgId,
    /// When a run last followed another org's.
    switched_at: Option<Instant>,
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// On Linux this touches only the calling thread.
fn lower_priority() {
    let lowered = rustix::process::getpriority_process(None)
        .and_then(|own| rustix::process::setpriority_process(None, own + LOWER_PRIORITY_BY));
    if let Err(error) = lowered {
        tracing::warn!(%error, "cannot lower a thread's priority, so a busy org will slow the others more");
    }
}

impl Cpu {
    pub fn new() -> Result<Self> {
        let cores = Handle::current().metrics().num_workers();
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores)
            .thread_name("greedy-guests")
            .thread_stack_size(16 * MIB)
            .on_thread_start(lower_priority)
            .build();
        Ok(Self {
            runtime: Some(runtime.map_err(Error::internal)?),
            turns: Arc::new(KeyedLock::shared_by(cores)),
            greedy_since: quick_cache::sync::Cache::new(1024),
            latest: Mutex::default(),
        })
    }

    fn is_greedy(&self, org: &OrgId, calls_in_flight: usize) -> bool {
        let is_recent = |since: Instant| since.elapsed() < GREEDY_FOR;
        let mut latest = self.latest.lock();
        if latest.org != *org {
            latest.org = org.clone();
            latest.switched_at = Some(Instant::now());
        }
        (calls_in_flight >= CROWD && latest.switched_at.is_some_and(is_recent))
            || self.greedy_since.get(org).is_some_and(is_recent)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        org: &OrgId,
        calls_in_flight: usize,
        mut work: Work<T>,
    ) -> Result<T> {
        let mut spent = Duration::ZERO;
        if !self.is_greedy(org, calls_in_flight) {
            let here =
                poll_fn(
                    |context| match metered(&mut spent, || work.as_mut().poll(context)) {
                        Poll::Pending if spent <= ALLOWANCE => Poll::Pending,
                        polled => Poll::Ready(polled),
                    },
                );
            let polled = here.await;
            self.note(org, spent);
            if let Poll::Ready(outcome) = polled {
                return outcome;
            }
        }
        let runtime = self
            .runtime
            .as_ref()
            .ok_or_else(|| Error::internal("the guests' threads have stopped"))?;
        let aside = runtime.spawn(take_turns(
            Handle::current(),
            Arc::clone(&self.turns),
            org.clone(),
            work,
        ));
        let (outcome, spent) = AbortOnDropHandle::new(aside)
            .await
            .map_err(Error::internal)?;
        self.note(org, spent);
        outcome
    }

    fn note(&self, org: &OrgId, spent: Duration) {
        if spent > ALLOWANCE {
            self.greedy_since.insert(org.clone(), Instant::now());
        }
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn metered<T>(spent: &mut Duration, step: impl FnOnce() -> T) -> T {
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

/// A turn is held only while the guest runs, and not while it waits.
async fn take_turns<T>(
    home: Handle,
    turns: Arc<KeyedLock<OrgId>>,
    org: OrgId,
    mut work: Work<T>,
) -> (Result<T>, Duration) {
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
