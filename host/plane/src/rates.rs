//! Rate limits, as buckets that hold `calls` and refill evenly over `seconds`.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_model::policy::{Per, Policy, RateLimit};
use toolbay_model::{Code, Digest, Error, Identity, OrgId, Result, ToolName};

/// The org, the rule, and the key or tool that the rule counts apart.
type Bucket = (OrgId, RateLimit, Option<Digest>);

/// When each bucket will be full again. One that is full takes no lasting room.
#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<Bucket, Instant>>);

impl Rates {
    fn buckets(
        policy: &Policy,
        identity: &Identity,
        tool: &ToolName,
    ) -> impl Iterator<Item = Bucket> {
        let limits = policy
            .rate_limits
            .iter()
            .map(|rule| &rule.limit)
            .filter(|limit| limit.covers(identity, tool));
        limits.map(|limit| {
            let counted_apart = match limit.per {
                Per::Org => None,
                Per::Key => Some(identity.holder()),
                Per::Tool => Some(Digest::of(tool.as_str())),
            };
            (identity.org.clone(), limit.clone(), counted_apart)
        })
    }

    /// Being asked to pay is the first half of one call.
    pub fn give_back(&self, policy: &Policy, identity: &Identity, tool: &ToolName) {
        for bucket in Self::buckets(policy, identity, tool).collect::<HashSet<_>>() {
            let one = Duration::from_secs(bucket.1.seconds.into()) / bucket.1.calls;
            self.0
                .lock()
                .entry(bucket)
                .and_modify(|full| *full = full.checked_sub(one).unwrap_or(*full));
        }
    }

    /// Takes one call from every bucket that applies, or from none.
    pub fn spend(
        &self,
        policy: &Policy,
        identity: &Identity,
        tool: &ToolName,
        now: Instant,
    ) -> Result<()> {
        let mut buckets: Vec<_> = Self::buckets(policy, identity, tool)
            .map(|bucket| (bucket, now))
            .collect();
        if buckets.is_empty() {
            return Ok(());
        }

        let mut full_at = self.0.lock();
        let mut longest_wait = None;
        for (bucket, next) in &mut buckets {
            let window = Duration::from_secs(bucket.1.seconds.into());
            *next =
                full_at.get(bucket).map_or(now, |full| now.max(*full)) + window / bucket.1.calls;
            let wait = next.saturating_duration_since(now + window);
            if wait > longest_wait.map_or(Duration::ZERO, |(longest, _)| longest) {
                longest_wait = Some((wait, &bucket.1));
            }
        }
        if let Some((wait, limit)) = longest_wait {
            return Err(refusal(limit, tool, wait));
        }
        if full_at.len() + buckets.len() > full_at.capacity() {
            full_at.retain(|_, full| *full > now);
        }
        full_at.extend(buckets);
        Ok(())
    }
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
    let (RateLimit { calls, seconds, .. }, wait) =
        (limit, wait.as_secs() + u64::from(wait.subsec_nanos() > 0));
    Code::RateLimited
        .because(format!(
            "{who} is at its limit of {calls} calls{what} in {seconds} s: nothing ran, so try again in {wait} s"
        ))
        .with(Error::RETRY_AFTER, wait)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use toolbay_model::policy::Rule;

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn no_limit_is_passed_and_waiting_as_told_is_enough(
            limits in prop::collection::vec((1..6u32, 1..5u32), 1..4),
            gaps in prop::collection::vec(0..700u64, 1..60),
        ) {
            let rule = |&(calls, seconds)| Rule { limit: RateLimit { per: Per::Org, tool: None, key: None, calls, seconds }, imposed: None };
            let policy = Policy { rate_limits: limits.iter().map(rule).collect(), ..Policy::default() };
            let (rates, identity, tool) = (Rates::default(), crate::keys::first_admin_identity()?, ToolName::parse("t")?);
            let (mut now, mut passed) = (Instant::now(), Vec::new());
            for gap in gaps {
                now += Duration::from_millis(gap);
                if let Err(refusal) = rates.spend(&policy, &identity, &tool, now) {
                    prop_assert!(limits.iter().any(|(calls, _)| passed.len() >= *calls as usize));
                    now += Duration::from_secs(refusal.extra[Error::RETRY_AFTER].as_u64().unwrap_or(0));
                    rates.spend(&policy, &identity, &tool, now)?;
                }
                passed.push(now);
                for ((calls, seconds), (index, since)) in limits.iter().flat_map(|limit| std::iter::repeat(limit).zip(passed.iter().enumerate())) {
                    let refilled = (now - *since).as_millis() * u128::from(*calls) / (u128::from(*seconds) * 1000);
                    prop_assert!((passed.len() - index) as u128 <= u128::from(*calls) + refilled);
                }
            }
        }
    }
}
