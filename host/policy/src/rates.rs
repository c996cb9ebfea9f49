//! Rate limits, as buckets that hold `calls` and refill evenly over `seconds`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_model::policy::{Per, Policy, RateLimit};
use toolbay_model::{Code, Digest, Error, Identity, OrgId, Result, ToolName};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Bucket {
    org: OrgId,
    limit: RateLimit,
    /// The key or the tool that the rule counts apart.
    counted_apart: Option<Digest>,
}

impl Bucket {
    fn window(&self) -> Duration {
        Duration::from_secs(self.limit.seconds.into())
    }

    /// How long one call takes to come back.
    fn refill(&self) -> Duration {
        self.window() / self.limit.calls
    }
}

/// When each bucket will be full again. One that is full takes no lasting room.
#[derive(Default)]
struct Levels(HashMap<Bucket, Instant>);

impl Levels {
    fn full_after_one_more(&self, bucket: &Bucket, now: Instant) -> Instant {
        self.0.get(bucket).map_or(now, |full| now.max(*full)) + bucket.refill()
    }

    fn check_room(&self, buckets: &HashSet<Bucket>, tool: &ToolName, now: Instant) -> Result<()> {
        let wait_for = |bucket: &Bucket| {
            self.full_after_one_more(bucket, now)
                .saturating_duration_since(now + bucket.window())
        };
        match buckets.iter().max_by_key(|bucket| wait_for(bucket)) {
            Some(emptiest) if !wait_for(emptiest).is_zero() => {
                Err(refusal(&emptiest.limit, tool, wait_for(emptiest)))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
pub struct Rates(Mutex<Levels>);

/// One call's share of its rate limits. It is given back when dropped, unless the call has spent it.
pub struct RateHold {
    rates: Arc<Rates>,
    buckets: HashSet<Bucket>,
}

impl Rates {
    /// Refuses a call that is over a limit, and takes nothing.
    pub fn check(
        &self,
        policy: &Policy,
        identity: &Identity,
        tool: &ToolName,
        now: Instant,
    ) -> Result<()> {
        let buckets = buckets(policy, identity, tool);
        if buckets.is_empty() {
            return Ok(());
        }
        self.0.lock().check_room(&buckets, tool, now)
    }

    /// Takes one call from every bucket that applies, or from none. `None` when no limit applies.
    pub fn take(
        self: &Arc<Self>,
        policy: &Policy,
        identity: &Identity,
        tool: &ToolName,
        now: Instant,
    ) -> Result<Option<RateHold>> {
        let buckets = buckets(policy, identity, tool);
        if buckets.is_empty() {
            return Ok(None);
        }
        let mut levels = self.0.lock();
        levels.check_room(&buckets, tool, now)?;
        if levels.0.len() + buckets.len() > levels.0.capacity() {
            levels.0.retain(|_, full| *full > now);
        }
        for bucket in &buckets {
            let full = levels.full_after_one_more(bucket, now);
            levels.0.insert(bucket.clone(), full);
        }
        Ok(Some(RateHold {
            rates: Arc::clone(self),
            buckets,
        }))
    }
}

impl RateHold {
    pub fn spend(mut self) {
        self.buckets.clear();
    }
}

impl Drop for RateHold {
    fn drop(&mut self) {
        for bucket in &self.buckets {
            if let Some(full) = self.rates.0.lock().0.get_mut(bucket) {
                *full = full.checked_sub(bucket.refill()).unwrap_or(*full);
            }
        }
    }
}

fn buckets(policy: &Policy, identity: &Identity, tool: &ToolName) -> HashSet<Bucket> {
    let limits = policy.rate_limits.iter().map(|rule| &rule.limit);
    let bucket = |limit: &RateLimit| Bucket {
        org: identity.org.clone(),
        limit: limit.clone(),
        counted_apart: match limit.per {
            Per::Org => None,
            Per::Key => Some(identity.holder()),
            Per::Tool => Some(Digest::of(tool.as_str())),
        },
    };
    limits
        .filter(|limit| limit.covers(identity, tool))
        .map(bucket)
        .collect()
}

fn refusal(limit: &RateLimit, tool: &ToolName, wait: Duration) -> Error {
    let who = if limit.per == Per::Key || limit.key.is_some() {
        "this key"
    } else {
        "your org"
    };
    let what = if limit.per == Per::Tool || limit.tool.is_some() {
        format!(" to `{tool}`")
    } else {
        String::new()
    };

    let RateLimit { calls, seconds, .. } = limit;
    let wait = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
    let detail = format!(
        "{who} is at its limit of {calls} calls{what} in {seconds} s: nothing ran, so try again in {wait} s"
    );
    Code::RateLimited.because(detail).retry_after(wait)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use toolbay_model::policy::Rule;

    use super::*;

    fn limit(calls: u32, seconds: u32) -> RateLimit {
        RateLimit {
            per: Per::Org,
            tool: None,
            key: None,
            calls,
            seconds,
        }
    }

    fn take(rates: &Arc<Rates>, limits: &[RateLimit], now: Instant) -> Result<RateHold> {
        let rules = limits.iter().cloned().map(|limit| Rule {
            limit,
            imposed: None,
        });
        let policy = Policy {
            rate_limits: rules.collect(),
            ..Policy::default()
        };
        let admin = toolbay_auth::first_admin()?;
        let hold = rates.take(&policy, admin.identity(), &ToolName::parse("t")?, now)?;
        Ok(hold.expect("a limit applies"))
    }

    #[test]
    fn a_hold_that_is_not_spent_comes_back() {
        let rates = Arc::default();
        let limits = [limit(1, 60)];
        let now = Instant::now();
        drop(take(&rates, &limits, now).unwrap());
        take(&rates, &limits, now).unwrap().spend();
        assert!(take(&rates, &limits, now).is_err());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn callers_who_wait_as_told_get_through_within_every_limit(
            limits in prop::collection::vec((1..6u32, 1..5u32).prop_map(|(calls, seconds)| limit(calls, seconds)), 1..4),
            gaps in prop::collection::vec(0..700u64, 1..60),
        ) {
            let rates = Arc::default();
            let mut now = Instant::now();
            let mut passed = Vec::new();
            for gap in gaps {
                now += Duration::from_millis(gap);
                if let Err(refusal) = take(&rates, &limits, now) {
                    prop_assert!(limits.iter().any(|limit| passed.len() >= limit.calls as usize));
                    now += Duration::from_secs(refusal.extra.retry_after.unwrap_or(0));
                }
                take(&rates, &limits, now)?.spend();
                passed.push(now);
                for limit in &limits {
                    for (index, since) in passed.iter().enumerate() {
                        let calls = u128::from(limit.calls);
                        let refilled = (now - *since).as_millis() * calls / (u128::from(limit.seconds) * 1000);
                        prop_assert!((passed.len() - index) as u128 <= calls + refilled);
                    }
                }
            }
        }
    }
}
