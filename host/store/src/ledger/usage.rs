//! Sums of the metered records, by UTC day.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_model::policy::Budget;
use toolbay_model::{OrgId, ProjectId, Record, Scope, UserId, time};

use super::Ledger;
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::Rows;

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
}

impl Unit {
    pub fn of(record: &Record) -> Option<Self> {
        record.metered.then(|| Self {
            scope: record.scope.clone(),
            day: record.time_ms / DAY_MS,
            tool: record.resource.clone(),
            user: record.actor.clone(),
            cents: record.cents,
        })
    }
}

/// Org, dimension, day, project and name. Being sorted, two writers never take the same rows in opposite orders.
pub struct Sums<'a>(BTreeMap<(&'a OrgId, &'static str, i64, &'a ProjectId, &'a str), Tally>);

impl<'a> Sums<'a> {
    pub fn of(units: impl Iterator<Item = &'a Unit>) -> Self {
        let mut sums = BTreeMap::<_, Tally>::new();
        for Unit {
            scope,
            day,
            tool,
            user,
            cents,
        } in units
        {
            for (dimension, name) in [("project", ""), ("tool", tool), ("user", user.as_str())] {
                let sum = sums
                    .entry((&scope.org, dimension, *day, &scope.project, name))
                    .or_default();
                *sum = Tally {
                    calls: sum.calls + 1,
                    cents: sum.cents + cents,
                };
            }
        }
        Self(sums)
    }

    pub fn statements(self) -> Vec<Statement> {
        let text =
            "INSERT INTO usage (org, dimension, day, project, name, calls, cents) VALUES ($1, $2, $3, $4, $5, $6, $7)
                    ON CONFLICT (org, dimension, day, project, name)
                    DO UPDATE SET calls = usage.calls + $6, cents = usage.cents + $7";
        let add = |((org, dimension, day, project, name), sum): ((_, _, i64, _, _), Tally)| {
            sql!(
                text,
                org,
                dimension,
                time::utc_day(day * DAY_MS),
                project,
                name,
                sum.calls,
                sum.cents
            )
        };
        self.0.into_iter().map(add).collect()
    }
}

/// Adds the condition that a budget can take this call and those in flight.
pub(super) fn and_has_room(
    statement: &mut Statement,
    record: &Record,
    budget: &Budget,
    fee_cents: i64,
) {
    let (org, project) = (
        statement.bind(&record.scope.org),
        statement.bind(&budget.project),
    );
    let first_day = statement.bind(budget.period.first_day(record.time_ms));
    let in_project = format!("project = COALESCE({project}, project)");
    for (column, limit, each) in [
        ("calls", budget.calls, 1),
        ("cents", budget.cents, fee_cents),
    ] {
        let Some(limit) = limit else { continue };
        let (limit, each) = (statement.bind(limit), statement.bind(each));
        // `|| ''` keeps a planner from reading all of the org's records in place of the few in flight.
        statement.append(&format!(
            " AND (SELECT COALESCE(SUM({column}), 0) FROM usage
                   WHERE org = {org} AND dimension = 'project' AND day >= {first_day} AND {in_project})
                + (SELECT (COUNT(*) + 1) * {each} FROM records
                   WHERE in_flight = 1 AND org || '' = {org} AND action = 'tools.call' AND {in_project}) <= {limit}"
        ));
    }
}

impl Ledger {
    /// Whether that budget has room for the record's call at this moment.
    pub async fn has_room(&self, record: &Record, budget: &Budget, fee_cents: i64) -> Result<bool> {
        let mut statement = sql!("SELECT 1 WHERE 1 = 1");
        and_has_room(&mut statement, record, budget, fee_cents);
        Ok(!self.database.scan(statement).await?.is_empty())
    }

    /// By name.
    pub async fn usage(
        &self,
        org: &OrgId,
        filter: &UsageFilter,
        grouping: Grouping,
    ) -> Result<Vec<(String, Tally)>> {
        let (dimension, column) = match grouping {
            Grouping::Tool => ("tool", "name"),
            Grouping::User => ("user", "name"),
            Grouping::Project => ("project", "project"),
            Grouping::Day => ("project", "day"),
        };
        let text = format!(
            "SELECT {column}, CAST(SUM(calls) AS BIGINT), CAST(SUM(cents) AS BIGINT) FROM usage
             WHERE org = $1 AND dimension = $2 AND day >= $3 AND day <= $4 AND project = COALESCE($5, project)
             GROUP BY {column} ORDER BY {column}"
        );
        let statement = sql!(
            text,
            org,
            dimension,
            time::utc_day(filter.from_ms),
            time::utc_day(filter.to_ms),
            filter.project
        );
        self.database.scan(statement).await?.read_all(|row| {
            Ok((
                row.take()?,
                Tally {
                    calls: row.take()?,
                    cents: row.take()?,
                },
            ))
        })
    }
}
