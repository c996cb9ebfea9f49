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
/// With this many calls in flight an org is greedy too, but only while another org is calling.
const CROWD: usize = 8;

type Work<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

pub(crate) struct Cpu {
    side_threads: SideThreads,
    greedy_since: quick_cache::sync::Cache<OrgId, Instant>,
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
        let work = Box::pin(counted_in_current_job(work));
        let (outcome, spent) = self.side_threads.run(org, work).await;
        self.note(org, spent);
        outcome
    }

    fn note(&self, org: &OrgId, spent: Duration) {
        if spent > ALLOWANCE {
            self.greedy_since.insert(org.clone(), Instant::now());
        }
    }
}
