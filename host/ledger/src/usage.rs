//! What an org has used.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::policy::Budget;
use toolbay_model::{Caller, OrgId, ProjectId, Result, SuperAdmin, boxed};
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
    /// Every org that has ever made a call. `since` and `until` are as in a [`UsageQuery`].
    #[boxed]
    pub async fn usage_of_orgs(
        &self,
        _: &SuperAdmin,
        since: Option<i64>,
        until: Option<i64>,
    ) -> Result<Vec<(OrgId, Tally)>> {
        let (from_ms, to_ms) = in_milliseconds(since, until);
        Ok(self.store.usage_of_orgs(from_ms, to_ms).await?)
    }

    /// What the calls that a budget covers have used in its current period.
    #[boxed]
    pub async fn spent(&self, org: &OrgId, budget: &Budget) -> Result<Tally> {
        Ok(self.store.spent(org, budget).await?)
    }

    #[boxed]
    pub async fn usage(&self, caller: &Caller, query: UsageQuery) -> Result<UsageReport> {
        let (from_ms, to_ms) = in_milliseconds(query.since, query.until);
        let filter = UsageFilter {
            project: caller.visible_project(query.project)?,
            from_ms,
            to_ms,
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

fn in_milliseconds(since: Option<i64>, until: Option<i64>) -> (i64, i64) {
    (
        since.unwrap_or(0).saturating_mul(1000),
        until.unwrap_or(i64::MAX).saturating_mul(1000),
    )
}
