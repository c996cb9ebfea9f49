//! `toolbay installs health`

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::{Client, with_query};
use crate::output::{Table, cell, items, print_data, print_text, text};

const TABLE: Table = Table {
    rows: "installs",
    columns: &[
        "install",
        "state",
        "errors/calls, 1h",
        "p50/p95 ms",
        "errors/calls, 24h",
        "lastErrorAt",
    ],
    when_empty: "There are none yet.",
};

/// The failing ones come first, and the cause of each error follows the table.
pub async fn print(client: &Client, org: Option<&str>) -> Result<()> {
    let report = client
        .get(&with_query("/installs/health", &[("org", org)]))
        .await?;
    if client.wants_json {
        return print_data(report);
    }
    let mut installs: Vec<_> = items(&report["installs"]).collect();
    installs.sort_by_key(|install| install["failing"] != true);
    let rows: Vec<_> = installs.iter().copied().map(row).collect();
    client.print_table(&json!({ "installs": rows }), TABLE)?;

    for install in installs {
        if install["reason"].is_string() && install["status"] != "ok" {
            print_text(format!(
                "\n{} cannot be listed: {}",
                name_of(install),
                cell(install, "reason")
            ))?;
        }
        let error = &install["lastError"];
        if error.is_object() {
            let [tool, code, cause, record] =
                ["tool", "code", "cause", "record"].map(|member| cell(error, member));
            print_text(format!(
                "\n{} last failed in {tool} ({code}, record {record}): {cause}",
                name_of(install)
            ))?;
        }
    }
    Ok(())
}

fn name_of(install: &Value) -> String {
    format!("{}/{}", text(&install["source"]), text(&install["name"]))
}

fn row(install: &Value) -> Value {
    let pair = |period: &str, first: &str, second: &str| {
        format!(
            "{}/{}",
            cell(&install[period], first),
            cell(&install[period], second)
        )
    };
    let state = match text(&install["status"]) {
        "ok" if install["failing"] == true => "failing",
        status => status,
    };
    json!({
        "install": name_of(install),
        "state": state,
        "errors/calls, 1h": pair("hour", "errors", "calls"),
        "p50/p95 ms": pair("hour", "p50Ms", "p95Ms"),
        "errors/calls, 24h": pair("day", "errors", "calls"),
        "lastErrorAt": install["lastError"]["time"],
    })
}
