//! Counts of calls and of their fees, as JSON or CSV.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolbay_door::extract::{Query, Viewer};
use toolbay_door::reply::{Json, Reply};
use toolbay_ledger::{Records, UsageQuery, UsageReport};
use toolbay_model::Caller;
use toolbay_store::Grouping;

use super::csv;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    #[serde(default)]
    pub format: Format,
}

/// It also has the name of its group, under the word that `groupBy` gave.
#[derive(Serialize, JsonSchema)]
pub struct UsageGroup {
    #[serde(flatten)]
    name: Map<String, Value>,
    calls: i64,
    cents: i64,
    /// Of the deployment's model.
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(extend("x-or-media-type" = "text/csv"))]
pub struct Usage {
    kind: &'static str,
    calls: i64,
    cents: i64,
    /// Of the deployment's model.
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<UsageGroup>>,
}

pub async fn report(
    State(records): State<Arc<Records>>,
    Viewer(caller): Viewer<Caller>,
    Query(query): Query<UsageQuery>,
    Query(options): Query<Options>,
) -> Reply<Json<Usage>> {
    let grouping = query.group_by;
    let report = records.usage(&caller, query).await?;
    match options.format {
        Format::Json => Ok(Json::of(&Usage {
            kind: "call",
            calls: report.total.calls,
            cents: report.total.cents,
            tokens: unless_zero(report.total.tokens),
            groups: grouping.map(|grouping| groups(&report, grouping)),
        })),
        Format::Csv => {
            let table = to_csv(&report, grouping.unwrap_or(Grouping::Project));
            Ok(Json::of_response(csv::reply("usage.csv", table)?))
        }
    }
}

fn unless_zero(count: i64) -> Option<i64> {
    (count != 0).then_some(count)
}

fn heading(grouping: Grouping) -> &'static str {
    match grouping {
        Grouping::Tool => "tool",
        Grouping::Project => "project",
        Grouping::User => "user",
        Grouping::Day => "day",
    }
}

fn groups(report: &UsageReport, grouping: Grouping) -> Vec<UsageGroup> {
    let mut groups = Vec::new();
    for group in &report.groups {
        let mut name = Map::new();
        name.insert(heading(grouping).to_owned(), group.name.clone().into());
        groups.push(UsageGroup {
            name,
            calls: group.tally.calls,
            cents: group.tally.cents,
            tokens: unless_zero(group.tally.tokens),
        });
    }
    groups
}

fn to_csv(report: &UsageReport, grouping: Grouping) -> anyhow::Result<Vec<u8>> {
    let mut table = csv::writer();
    table.write_record([heading(grouping), "calls", "cents"])?;
    for group in &report.groups {
        let name = match grouping {
            Grouping::Day => group.name.clone(),
            _ => csv::text_cell(&group.name),
        };
        table.serialize((name, group.tally.calls, group.tally.cents))?;
    }
    Ok(table.into_inner()?)
}
