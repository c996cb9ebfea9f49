//! Sums of the metered records, by UTC day.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_model::policy::Budget;
use toolbay_model::{OrgId, ProjectId, Record, Scope, UserId, boxed, time};

use super::RecordStore;
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Row, Rows};

const DAY_MS: i64 = 86_400_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    Tool,
    Project,
    User,
    Day,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub calls: i64,
    pub cents: i64,
    pub tokens: i64,
}

#[derive(Debug)]
pub struct UsageGroup {
    pub name: String,
    pub tally: Tally,
}

#[derive(Debug)]
pub struct UsageFilter {
    pub project: Option<ProjectId>,
    /// The days that hold these two times are included whole.
    pub from_ms: i64,
    pub to_ms: i64,
}

/// What the sums need of a metered record.
pub struct Unit {
    scope: Scope,
    day: i64,
    tool: String,
    user: UserId,
    cents: i64,
    tokens: i64,
}

impl Unit {
    pub fn of(record: &Record) -> Option<Self> {
        record.metered.then(|| Self {
            scope: record.scope.clone(),
            day: record.time_ms / DAY_MS,
            tool: record.resource.clone(),
            user: record.actor.clone(),
            cents: record.cents,
            tokens: record.tokens(),
        })
    }
}

/// The key of one row of sums.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SumKey<'a> {
    org: &'a OrgId,
    dimension: &'static str,
    day: i64,
    project: &'a ProjectId,
    name: &'a str,
}

/// Being sorted, two writers never take the same rows in opposite orders.
pub struct Sums<'a>(BTreeMap<SumKey<'a>, Tally>);

impl<'a> Sums<'a> {
    pub fn of(units: impl Iterator<Item = &'a Unit>) -> Self {
        let mut sums = BTreeMap::<_, Tally>::new();
        for unit in units {
            for (dimension, name) in [
                ("project", ""),
                ("tool", &unit.tool),
                ("user", unit.user.as_str()),
            ] {
                let key = SumKey {
                    org: &unit.scope.org,
                    dimension,
                    day: unit.day,
                    project: &unit.scope.project,
                    name,
                };
                let sum = sums.entry(key).or_default();
                sum.calls += 1;
                sum.cents += unit.cents;
                sum.tokens += unit.tokens;
            }
        }
        Self(sums)
    }

    pub fn statements(self) -> impl Iterator<Item = Statement> {
        self.0.into_iter().map(|(key, sum)| {
            sql!(
                "INSERT INTO usage (org, dimension, day, project, name, calls, cents, tokens) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                 ON CONFLICT (org, dimension, day, project, name)
                 DO UPDATE SET calls = usage.calls + $6, cents = usage.cents + $7, tokens = usage.tokens + $8",
                key.org,
                key.dimension,
                time::utc_day(key.day * DAY_MS),
                key.project,
                key.name,
                sum.calls,
                sum.cents,
                sum.tokens,
            )
        })
    }
}

/// Adds the condition that a budget can take this call and those in flight.
pub(super) fn and_has_room(
    statement: &mut Statement,
    record: &Record,
    budget: &Budget,
    fee_cents: i64,
) {
    let org = statement.bind(&record.scope.org);
    let project = statement.bind(&budget.project);
    let first_day = statement.bind(budget.period.first_day(record.time_ms));
    let in_project = format!("project = COALESCE({project}, project)");
    for (column, limit, each) in [
        ("calls", budget.calls, 1),
        ("cents", budget.cents, fee_cents),
    ] {
        let Some(limit) = limit else { continue };
        let limit = statement.bind(limit);
        let each = statement.bind(each);
        // `|| ''` keeps a planner from reading all of the org's records in place of the few in flight.
        statement.append(&format!(
            " AND (SELECT COALESCE(SUM({column}), 0) FROM usage
                   WHERE org = {org} AND dimension = 'project' AND day >= {first_day} AND {in_project})
                + (SELECT (COUNT(*) + 1) * {each} FROM records
                   WHERE in_flight = 1 AND org || '' = {org} AND action = 'tools.call' AND {in_project}) <= {limit}"
        ));
    }
}

fn read_tally(row: &mut Row) -> Result<Tally> {
    Ok(Tally {
        calls: row.take()?,
        cents: row.take()?,
        tokens: row.take()?,
    })
}

impl RecordStore {
    /// Whether that budget has room for the record's call at this moment.
    #[boxed]
    pub async fn has_room(&self, record: &Record, budget: &Budget, fee_cents: i64) -> Result<bool> {
        let mut statement = sql!("SELECT 1 WHERE 1 = 1");
        and_has_room(&mut statement, record, budget, fee_cents);
        Ok(!self.store.database.scan(statement).await?.is_empty())
    }

    #[boxed]
    pub async fn spent(&self, org: &OrgId, budget: &Budget) -> Result<Tally> {
        let statement = sql!(
            "SELECT CAST(SUM(calls) AS BIGINT), CAST(SUM(cents) AS BIGINT), CAST(SUM(tokens) AS BIGINT) FROM usage
             WHERE org = $1 AND dimension = 'project' AND day >= $2 AND project = COALESCE($3, project) GROUP BY org",
            org,
            budget.period.first_day(time::now_ms()),
            budget.project,
        );
        let rows = self.store.database.scan(statement).await?;
        Ok(rows.read_first(read_tally)?.unwrap_or_default())
    }

    /// Every org that has ever made a call, with what it used in those days.
    #[boxed]
    pub async fn usage_of_orgs(&self, from_ms: i64, to_ms: i64) -> Result<Vec<(OrgId, Tally)>> {
        let sum = |column| {
            format!(
                "CAST(SUM(CASE WHEN day >= $1 AND day <= $2 THEN {column} ELSE 0 END) AS BIGINT)"
            )
        };
        let text = format!(
            "SELECT org, {} FROM usage WHERE dimension = 'project' GROUP BY org",
            ["calls", "cents", "tokens"].map(sum).join(", ")
        );
        let statement = sql!(text, time::utc_day(from_ms), time::utc_day(to_ms));
        let rows = self.store.database.scan(statement).await?;
        rows.read_all(|row| Ok((row.take()?, read_tally(row)?)))
    }

    /// By name.
    #[boxed]
    pub async fn usage(
        &self,
        org: &OrgId,
        filter: &UsageFilter,
        grouping: Grouping,
    ) -> Result<Vec<UsageGroup>> {
        let (dimension, column) = match grouping {
            Grouping::Tool => ("tool", "name"),
            Grouping::User => ("user", "name"),
            Grouping::Project => ("project", "project"),
            Grouping::Day => ("project", "day"),
        };
        let text = format!("SELECT {column}, CAST(SUM(calls) AS BIGINT), CAST(SUM(cents) AS BIGINT), CAST(SUM(tokens) AS BIGINT) FROM usage
             WHERE org = $1 AND dimension = $2 AND day >= $3 AND day <= $4 AND project = COALESCE($5, project)
             GROUP BY {column} ORDER BY {column}");
        let statement = sql!(
            text,
            org,
            dimension,
            time::utc_day(filter.from_ms),
            time::utc_day(filter.to_ms),
            filter.project
        );
        self.store.database.scan(statement).await?.read_all(|row| {
            Ok(UsageGroup {
                name: row.take()?,
                tally: read_tally(row)?,
            })
        })
    }
}
