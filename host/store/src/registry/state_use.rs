//! Holds guests' state to its quota, without counting an org's rows at each write.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use toolbay_model::quota::{Quota, QuotaExceeded};
use toolbay_model::{OrgId, boxed};

use super::{StateStore, quotas};
use crate::{Refusal, Result};

/// Other replicas write too, so a count is also made again after this long, or a sixteenth of the quota.
const COUNT_IS_GOOD_FOR: Duration = Duration::from_secs(10);
/// An org at its quota is counted again only after this many times the time that counting takes.
const RESTS_A_COUNT: u32 = 20;

pub struct StateUse(quick_cache::sync::Cache<OrgId, Arc<OfOrg>>);

#[derive(Default)]
struct OfOrg {
    latest: Mutex<Option<Count>>,
    /// Let through, and not yet written.
    in_flight: AtomicUsize,
}

/// Room for a write, to be kept until that has ended.
pub struct StateRoom {
    of_org: Arc<OfOrg>,
    bytes: usize,
}

impl Drop for StateRoom {
    fn drop(&mut self) {
        self.of_org.in_flight.fetch_sub(self.bytes, SeqCst);
    }
}

struct Count {
    bytes: usize,
    /// What this host has let through, and the count may not have seen.
    added: usize,
    made_at: Instant,
    took: Duration,
}

impl Default for StateUse {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(4096))
    }
}

impl Count {
    fn is_good_for(&self, bytes: usize, limit: usize) -> bool {
        let age = self.made_at.elapsed();
        if self.bytes + self.added + bytes > limit {
            return age < RESTS_A_COUNT * self.took && self.took > Duration::from_millis(5);
        }
        age < COUNT_IS_GOOD_FOR && self.added <= limit / 16
    }
}

impl StateStore {
    /// Comes before a write that makes the org's state larger by that much.
    #[boxed]
    pub async fn take_room(&self, org: &OrgId, bytes: usize) -> Result<StateRoom> {
        let store = &self.store;
        let set = quotas::read_quotas(store.database.lookup(quotas::select_quotas(org)).await?)?;
        let quota = Quota::StateBytes;
        let limit = store.limit_of(quota, &set);

        let Ok(of_org) = store
            .state_use
            .0
            .get_or_insert_with(org, || Ok::<_, std::convert::Infallible>(Arc::default()));
        let mut latest = of_org.latest.lock().await;
        let count = match latest
            .take()
            .filter(|count| count.is_good_for(bytes, limit))
        {
            Some(count) => latest.insert(count),
            None => {
                let mut count = self.count_state(org, &of_org).await?;
                if count.bytes + count.added + bytes > limit
                    && self.delete_expired_state(org).await?
                {
                    count = self.count_state(org, &of_org).await?;
                }
                latest.insert(count)
            }
        };
        if count.bytes + count.added + bytes > limit {
            return Err(Refusal::OverQuota(QuotaExceeded { quota, limit }).into());
        }
        if !store.has_disk_for(bytes).await? {
            return Err(Refusal::DiskFull.into());
        }
        count.added += bytes;
        of_org.in_flight.fetch_add(bytes, SeqCst);
        Ok(StateRoom {
            of_org: Arc::clone(&of_org),
            bytes,
        })
    }

    async fn count_state(&self, org: &OrgId, of_org: &OfOrg) -> Result<Count> {
        let in_flight = of_org.in_flight.load(SeqCst);
        let started = Instant::now();
        let rows = self
            .store
            .database
            .scan(quotas::select_use(org, &[Quota::StateBytes]))
            .await?;
        let bytes = quotas::read_use(rows, &[Quota::StateBytes])?
            .into_iter()
            .sum();
        Ok(Count {
            bytes,
            added: in_flight,
            made_at: Instant::now(),
            took: started.elapsed(),
        })
    }
}
