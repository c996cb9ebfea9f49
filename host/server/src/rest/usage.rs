use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolbay_model::{Caller, Code};
use toolbay_plane::{Grouping, Tally, UsageQuery, UsageReport};

use crate::extract::{Auth, Query};
use crate::reply::{Reply, Shown, show, view};
use crate::routes::AppState;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, JsonSchema)]
pub struct Form {
    #[serde(default)]
    format: Format,
}

view! {
    /// It also has the name of its group, under the word that `groupBy` gave.
    UsageGroup { #[serde(flatten)] name: Map<String, Value>, calls: i64, cents: i64 }
}

view! {
    #[schemars(extend("x-or-media-type" = "text/csv"))]
    Usage { kind: &'static str, calls: i64, cents: i64 } optional { groups: Vec<UsageGroup> }
}

/// A spreadsheet would run a cell that starts like a formula, and make a number or a date of `007` or `1-2`.
fn as_text(name: &str) -> String {
    if name.starts_with(char::is_alphabetic) {
        name.to_owned()
    } else {
        format!("'{name}")
    }
}

fn to_csv(grouping: Grouping, heading: &str, report: &UsageReport) -> csv::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(&mut text);
    table.write_record([heading, "calls", "cents"])?;
    for (name, Tally { calls, cents }) in &report.groups {
        table.serialize((
            if grouping == Grouping::Day {
                name.clone()
            } else {
                as_text(name)
            },
            calls,
            cents,
        ))?;
    }
    drop(table);
    Ok(text)
}

pub async fn report(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Query(query): Query<UsageQuery>,
    Query(form): Query<Form>,
) -> Reply<Shown<Usage>> {
    let asked = query.group_by;
    let (grouping, report) = (
        asked.unwrap_or(Grouping::Project),
        app.plane.usage(&caller, query).await?,
    );
    let heading = json!(grouping);
    let heading = heading.as_str().unwrap_or_default();
    if let Format::Csv = form.format {
        let text = to_csv(grouping, heading, &report)
            .map_err(|error| Code::Internal.because(error.to_string()))?;
        let headers = [
            (CONTENT_TYPE, "text/csv; charset=utf-8"),
            (CONTENT_DISPOSITION, "attachment; filename=usage.csv"),
        ];
        return Shown::of_response((headers, text));
    }
    let group = |(name, Tally { calls, cents }): (String, _)| UsageGroup {
        name: Map::from_iter([(heading.to_owned(), name.into())]),
        calls,
        cents,
    };
    let Tally { calls, cents } = report.total;
    show(&Usage {
        kind: "call",
        calls,
        cents,
        groups: asked.map(|_| report.groups.into_iter().map(group).collect()),
    })
}
