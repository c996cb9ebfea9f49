//! What an org has used, and the deployment's terms for counting it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{Caller, ProjectId, Result};
use toolbay_store::{Grouping, Tally, UsageFilter};

use crate::Plane;

pub struct Accounting {
    /// For each call that reaches its source.
    pub fee_cents: i64,
    /// How long audit records are kept. `None` is for ever.
    pub retention: Option<Duration>,
    pub idempotency_lifetime: Duration,
    pub idempotency_bytes_per_org: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageQuery {
    pub group_by: Option<Grouping>,
    pub project: Option<ProjectId>,
    /// Unix seconds. The UTC days that hold them are included whole.
    pub since: Option<i64>,
    pub until: Option<i64>,
}

pub struct UsageReport {
    pub total: Tally,
    /// By name. By project, when the query asks for no groups.
    pub groups: Vec<(String, Tally)>,
}

impl Plane {
    pub async fn usage(&self, caller: &Caller, query: UsageQuery) -> Result<UsageReport> {
        let filter = UsageFilter {
            project: caller.visible_project(query.project)?,
            from_ms: query.since.unwrap_or(0).saturating_mul(1000),
            to_ms: query.until.unwrap_or(i64::MAX).saturating_mul(1000),
        };
        let groups = self
            .stores
            .ledger
            .usage(
                caller.org(),
                &filter,
                query.group_by.unwrap_or(Grouping::Project),
            )
            .await?;
        let tallies = || groups.iter().map(|(_, tally)| tally);
        let total = Tally {
            calls: tallies().map(|tally| tally.calls).sum(),
            cents: tallies().map(|tally| tally.cents).sum(),
        };
        Ok(UsageReport { total, groups })
    }
}
