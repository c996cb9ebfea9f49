//! Keeps one org's guests from slowing the others'.
//!
//! A guest starts on the thread that has its request, which is fastest. Those of an org that has lately been
//! greedy run on threads of lower priority, which the kernel sets aside for anybody else, and take turns there by org.
//! The rest of a call runs at the usual priority. So an org that floods the host also starts only a few guests at a
//! time, or its calls would fill every queue that another org's call has to pass.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::poll_immediate;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use toolbay_limits::{KeyedLock, SideThreads, counted_in_current_job, metered};
use toolbay_model::{OrgId, Result};

/// The CPU time of one run, past which its org is greedy.
const ALLOWANCE: Duration = Duration::from_millis(5);
const GREEDY_FOR: Duration = Duration::from_secs(2);
const SUSPECT_FOR: Duration = Duration::from_millis(50);
/// With more calls in flight an org can keep every thread busy, so it is greedy too while another org is calling.
const CROWD_A_CORE: usize = 2;
const STARTS_A_CORE: usize = 4;

type Work<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

pub(crate) struct Cpu {
    side_threads: SideThreads,
    crowd: usize,
    /// The turns of crowding orgs to start a guest.
    starts: KeyedLock<OrgId>,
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
            crowd: CROWD_A_CORE * cores,
            starts: KeyedLock::shared_by(STARTS_A_CORE * cores),
            greedy_since: quick_cache::sync::Cache::new(1024),
            suspect_since: quick_cache::sync::Cache::new(1024),
            latest: Mutex::default(),
        })
    }

    fn is_crowding(&self, org: &OrgId, calls_in_flight: usize) -> bool {
        let mut latest = self.latest.lock();
        if latest.org != *org {
            latest.org = org.clone();
            latest.switched_at = Some(Instant::now());
        }
        calls_in_flight >= self.crowd && latest.switched_at.is_some_and(is_recent)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        org: &OrgId,
        calls_in_flight: usize,
        mut work: Work<T>,
    ) -> Result<T> {
        if self.is_crowding(org, calls_in_flight) {
            return Box::pin(self.run_in_turn(org, work)).await;
        }
        if !self.greedy_since.get(org).is_some_and(is_recent)
            && let Some(outcome) = self.run_here(org, &mut work).await
        {
            return outcome;
        }
        self.run_aside(org, work).await
    }

    /// The turn ends when the guest has to wait or, if it never does, when its outcome has been taken up here.
    async fn run_in_turn<T: Send + 'static>(&self, org: &OrgId, mut work: Work<T>) -> Result<T> {
        let turn = self.starts.lock(org).await;
        let with_turn = async move {
            if let Some(outcome) = poll_immediate(&mut work).await {
                return (outcome, Some(turn));
            }
            drop(turn);
            (work.await, None)
        };
        let (outcome, _turn) = self.run_aside(org, with_turn).await;
        outcome
    }

    async fn run_aside<T: Send + 'static>(
        &self,
        org: &OrgId,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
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

fn is_recent(since: Instant) -> bool {
    since.elapsed() < GREEDY_FOR
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::future::{join_all, try_join_all};
    use tokio::sync::{Barrier, Semaphore};

    use super::*;

    const FLOOD: usize = 100;

    #[tokio::test]
    async fn a_flood_starts_no_guest_without_a_turn() {
        let cpu = Cpu::new().unwrap();
        let org = OrgId::parse("flood").unwrap();
        let started = Arc::new(Semaphore::new(0));
        let run = |_| {
            let started = Arc::clone(&started);
            let work = async move {
                started.add_permits(1);
                Ok(())
            };
            Box::pin(cpu.run(&org, FLOOD, Box::pin(work)))
        };
        let mut runs: Vec<_> = (0..FLOOD).map(run).collect();

        let turns = join_all((0..STARTS_A_CORE).map(|_| cpu.starts.lock(&org))).await;
        for run in &mut runs {
            assert!(poll_immediate(run).await.is_none());
        }
        assert_eq!(started.available_permits(), 0);

        drop(turns);
        try_join_all(runs).await.unwrap();
        assert_eq!(started.available_permits(), FLOOD);
    }

    #[tokio::test]
    async fn a_guest_that_waits_holds_no_turn() {
        let cpu = Cpu::new().unwrap();
        let org = OrgId::parse("flood").unwrap();
        let all_started = Arc::new(Barrier::new(FLOOD));
        let run = |_| {
            let all_started = Arc::clone(&all_started);
            let work = async move { Ok(all_started.wait().await) };
            cpu.run(&org, FLOOD, Box::pin(work))
        };
        assert_eq!(
            try_join_all((0..FLOOD).map(run)).await.unwrap().len(),
            FLOOD
        );
    }
}
