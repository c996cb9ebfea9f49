//! How each install's calls have gone in the last hour and the last day.
//!
//! Calls are counted in memory, and the counts reach the store within a second.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use toolbay_model::{Admin, InstallId, OrgId, Outcome, Record, Result, boxed, time};
use toolbay_store::{CallCount, CountKey, HealthChanges};

use crate::Records;

pub(crate) const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const SLOT_MS: i64 = 5 * 60_000;
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const STREAKS_KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// With this many failures in a row, an install is failing.
const FAILING_AFTER: i64 = 5;

#[derive(Default)]
pub(crate) struct UnwrittenHealth {
    changes: Mutex<HealthChanges>,
    /// Streaks are written in the order of their calls.
    flushing: tokio::sync::Mutex<()>,
}

/// The calls that reached an install's code.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallSummary {
    calls: i64,
    errors: i64,
    /// Half of them took no longer. It is rounded up to 1, 2 or 5 times a power of ten.
    #[serde(skip_serializing_if = "Option::is_none")]
    p50_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    p95_ms: Option<i64>,
}

#[derive(Default)]
pub struct InstallHealth {
    pub hour: CallSummary,
    pub day: CallSummary,
    /// Its latest calls have all failed.
    pub is_failing: bool,
    pub last_failure: Option<Record>,
}

impl UnwrittenHealth {
    /// `is_fault` says that the install is to blame, and not the caller.
    pub fn count(&self, record: &Record, is_fault: bool) {
        let Some(install) = record.install.as_ref().filter(|_| record.metered) else {
            return;
        };
        let org = &record.scope.org;
        let key = CountKey {
            org: org.clone(),
            since_ms: (record.time_ms + record.duration_ms) / SLOT_MS * SLOT_MS,
            install: install.clone(),
            project: record.scope.project.clone(),
            within_ms: rounded_up(record.duration_ms),
        };
        let mut changes = self.changes.lock();
        let count = changes.counts.entry(key).or_default();
        count.calls += 1;
        count.errors += i64::from(record.outcome != Outcome::Ok);

        let streak = changes
            .streaks
            .entry((org.clone(), install.clone()))
            .or_default();
        if is_fault {
            streak.failures += 1;
        } else if record.outcome == Outcome::Ok {
            streak.is_broken = true;
            streak.failures = 0;
        }
    }
}

fn rounded_up(duration_ms: i64) -> i64 {
    let mut bounds = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
    bounds
        .find(|bound| *bound >= duration_ms)
        .unwrap_or(i64::MAX)
}

impl CallSummary {
    /// From the calls by the most that they took, the quickest first.
    fn of(by_duration: &[(InstallId, i64, CallCount)]) -> Self {
        let calls: i64 = by_duration.iter().map(|(_, _, count)| count.calls).sum();
        let percentile = |percent: i64| {
            let mut quicker = 0;
            let reached = by_duration.iter().find(|(_, _, count)| {
                quicker += count.calls;
                100 * quicker >= percent * calls
            });
            reached.map(|(_, within_ms, _)| *within_ms)
        };
        Self {
            calls,
            errors: by_duration.iter().map(|(_, _, count)| count.errors).sum(),
            p50_ms: percentile(50),
            p95_ms: percentile(95),
        }
    }
}

impl Records {
    /// From the calls of the admin's org. An install that is missing has had none for a day.
    #[boxed]
    pub async fn health(&self, admin: &Admin) -> Result<BTreeMap<InstallId, InstallHealth>> {
        let org = admin.org();
        let project = admin.visible_project(None)?;
        let mut health = BTreeMap::<_, InstallHealth>::new();
        for install in self.failing_installs(org).await? {
            health.entry(install).or_default().is_failing = true;
        }
        for period in [HOUR, DAY] {
            let since_ms = (time::now_ms() - time::to_ms(period)) / SLOT_MS * SLOT_MS;
            let counts = self
                .store
                .call_counts(org, project.as_ref(), since_ms)
                .await?;
            for of_install in counts.chunk_by(|one, next| one.0 == next.0) {
                let install = health.entry(of_install[0].0.clone()).or_default();
                let summary = if period == HOUR {
                    &mut install.hour
                } else {
                    &mut install.day
                };
                *summary = CallSummary::of(of_install);
            }
        }
        for (id, install) in &mut health {
            if install.day.errors > 0 || install.is_failing {
                install.last_failure = self.store.last_failure(org, id, project.as_ref()).await?;
            }
        }
        Ok(health)
    }

    /// Those whose latest calls from that org have all failed.
    #[boxed]
    pub async fn failing_installs(&self, org: &OrgId) -> Result<Vec<InstallId>> {
        self.flush_health().await?;
        let mut streaks = self.store.failure_streaks(org).await?;
        streaks.retain(|_, failures| *failures >= FAILING_AFTER);
        Ok(streaks.into_keys().collect())
    }

    #[boxed]
    pub async fn last_failure(&self, org: &OrgId, install: &InstallId) -> Result<Option<Record>> {
        Ok(self.store.last_failure(org, install, None).await?)
    }

    #[boxed]
    pub async fn flush_health(&self) -> Result<()> {
        let _turn = self.health.flushing.lock().await;
        let changes = std::mem::take(&mut *self.health.changes.lock());
        if !changes.counts.is_empty() {
            self.store.add_health(&changes).await?;
        }
        Ok(())
    }

    pub(crate) async fn prune_health(&self) -> Result<()> {
        let ago = |age| time::now_ms() - time::to_ms(age);
        Ok(self
            .store
            .prune_health(ago(DAY) - SLOT_MS, ago(STREAKS_KEPT_FOR))
            .await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_bound_that_covers_that_share_of_the_calls() {
        let install = InstallId::parse(&"a".repeat(24)).unwrap();
        let rows = [(3, 50), (40, 44), (600, 5), (30_000, 1)].map(|(duration_ms, calls)| {
            (
                install.clone(),
                rounded_up(duration_ms),
                CallCount { calls, errors: 1 },
            )
        });
        let summary = CallSummary::of(&rows);
        assert_eq!((summary.calls, summary.errors), (100, 4));
        assert_eq!((summary.p50_ms, summary.p95_ms), (Some(5), Some(1000)));
    }
}
