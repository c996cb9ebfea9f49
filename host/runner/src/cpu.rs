//! Keeps one org's guests from slowing the others'.
//!
//! A guest starts on the thread that has its request, which is fastest. Those of an org that has lately been
//! greedy run on threads of lower priority, which the kernel sets aside for anybody else, and take turns there by org.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use toolbay_limits::{SideThreads, counted_in_current_job, metered};
use toolbay_model::{OrgId, Result};

/// The CPU time of one run, past which its org is greedy.
const ALLOWANCE: Duration = Duration::from_millis(5);
const GREEDY_FOR: Duration = Duration::from_secs(2);
const SUSPECT_FOR: Duration = Duration::from_millis(50);
/// With this many calls in flight an org is greedy too, but only while another org is calling.
const CROWD: usize = 8;

type Work<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

pub(crate) struct Cpu {
    side_threads: SideThreads,
    greedy_since: quick_cache::sync::Cache<OrgId, Instant>,
    /// When a run of that org last took long by the wall clock. It may only have been waiting for a core.
    suspect_since: quick_cache::sync::Cache<OrgId, Instant>,
    latest: Mutex<LatestRun>,
}

#[derive(Default)]
struct LatestRun {
    org: OrgId,
    /// When a run last followed another org's.
    switched_at: Option<Instant>,
}

impl Cpu {
    pub fn new() -> Result<Self> {
        let cores = Handle::current().metrics().num_workers();
        Ok(Self {
            side_threads: SideThreads::new("greedy-guests", cores, cores)?,
            greedy_since: quick_cache::sync::Cache::new(1024),
            suspect_since: quick_cache::sync::Cache::new(1024),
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
        if !self.is_greedy(org, calls_in_flight)
            && let Some(outcome) = self.run_here(org, &mut work).await
        {
            return outcome;
        }
        let work = Box::pin(counted_in_current_job(work));
        let (outcome, spent) = self.side_threads.run(org, work).await;
        self.note(org, spent);
        outcome
    }

    /// Gives `None` once the work has used its allowance. Reading a thread's CPU time is a system call, so the wall
    /// clock does until it has made the org a suspect.
    async fn run_here<T>(&self, org: &OrgId, work: &mut Work<T>) -> Option<Result<T>> {
        let mut is_suspect = self
            .suspect_since
            .get(org)
            .is_some_and(|since| since.elapsed() < SUSPECT_FOR);
        let mut elapsed = Duration::ZERO;
        let mut spent = Duration::ZERO;
        let outcome = poll_fn(|context| {
            let polled = if is_suspect {
                metered(&mut spent, || work.as_mut().poll(context))
            } else {
                let started = Instant::now();
                let polled = work.as_mut().poll(context);
                elapsed += started.elapsed();
                polled
            };
            if !is_suspect && elapsed > ALLOWANCE {
                is_suspect = true;
                self.suspect_since.insert(org.clone(), Instant::now());
            }
            match polled {
                Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
                Poll::Pending if spent > ALLOWANCE => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            }
        })
        .await;
        self.note(org, spent);
        outcome
    }

    fn note(&self, org: &OrgId, spent: Duration) {
        if spent > ALLOWANCE {
            self.greedy_since.insert(org.clone(), Instant::now());
        }
    }
}
