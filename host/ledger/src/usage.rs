//! What an org has used.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{Caller, ProjectId, Result, boxed};
use toolbay_store::{Grouping, Tally, UsageFilter, UsageGroup};

use crate::Records;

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
    pub groups: Vec<UsageGroup>,
}

impl Records {
    #[boxed]
    pub async fn usage(&self, caller: &Caller, query: UsageQuery) -> Result<UsageReport> {
        let filter = UsageFilter {
            project: caller.visible_project(query.project)?,
            from_ms: query.since.unwrap_or(0).saturating_mul(1000),
            to_ms: query.until.unwrap_or(i64::MAX).saturating_mul(1000),
        };
        let groups = self
            .store
            .usage(
                caller.org(),
                &filter,
                query.group_by.unwrap_or(Grouping::Project),
            )
            .await?;
        let mut total = Tally::default();
        for group in &groups {
            total.calls += group.tally.calls;
            total.cents += group.tally.cents;
            total.tokens += group.tally.tokens;
        }
        Ok(UsageReport { total, groups })
    }
}
