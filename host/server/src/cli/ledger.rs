//! Reading usage and the audit log.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::Value;
use toolbay_model::time;

use super::client::{Client, query};
use super::output::{cell, emit, items, say, text};

const COLUMNS: [&str; 7] = [
    "time",
    "actor",
    "action",
    "resource",
    "outcome",
    "code",
    "durationMs",
];
/// A record appears when its call ends, under the time at which it began. So now and then a follower looks this far back.
const LONGEST_CALL_SECONDS: i64 = 330;
const POLLS_BETWEEN_LONG_LOOKS: u32 = 10;

#[derive(Args)]
pub struct Usage {
    #[arg(long, default_value = "tool", value_parser = ["tool", "project", "user", "day"])]
    by: String,
    /// Only the UTC days of this last while, such as 30days
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    last: Option<Duration>,
    /// Print CSV, for a spreadsheet
    #[arg(long)]
    csv: bool,
}

#[derive(Args)]
pub struct Audit {
    /// Such as tools.call or keys.create
    #[arg(long)]
    action: Option<String>,
    /// Such as a tool's name
    #[arg(long)]
    resource: Option<String>,
    /// Such as ok, denied or error
    #[arg(long)]
    outcome: Option<String>,
    /// A user
    #[arg(long)]
    actor: Option<String>,
    /// Leave the calls out
    #[arg(long)]
    changes: bool,
    /// How many of the newest, up to 1000
    #[arg(long, default_value = "20")]
    limit: String,
    /// Go on printing new records, a line each
    #[arg(long, short)]
    follow: bool,
}

impl Usage {
    pub async fn run(self, client: &Client) -> Result<()> {
        let since = self.last.map(|last| {
            time::since_epoch()
                .saturating_sub(last)
                .as_secs()
                .to_string()
        });
        let path = query(
            "/usage",
            &[
                ("groupBy", Some(&self.by)),
                ("since", since.as_deref()),
                ("project", client.project.as_deref()),
                ("format", self.csv.then_some("csv")),
            ],
        );
        if self.csv {
            return emit(client.send("GET", &path, &[], Vec::new()).await?.trim_end());
        }
        client.table(
            &client.get(&path).await?,
            "groups",
            &[&self.by, "calls", "cents"],
            "No calls yet.",
        )
    }
}

impl Audit {
    pub async fn run(self, client: &Client) -> Result<()> {
        let filters = [
            ("action", &self.action),
            ("resource", &self.resource),
            ("outcome", &self.outcome),
            ("actor", &self.actor),
            ("project", &client.project),
        ];
        let path = query(
            "/audit",
            &[
                &filters.map(|(name, value)| (name, value.as_deref()))[..],
                &[("changes", self.changes.then_some("1"))],
            ]
            .concat(),
        );
        let newest = client.get(&format!("{path}&limit={}", self.limit)).await?;
        if !self.follow {
            return client.table(&newest, "records", &COLUMNS, "No record matches.");
        }
        let mut records: Vec<Value> = items(&newest["records"]).cloned().collect();
        let first = records
            .last()
            .map(|oldest| text(&oldest["id"]).to_owned())
            .unwrap_or_default();
        let (mut seen, mut latest) = (HashMap::new(), 0);
        for poll in 1u32.. {
            for record in records
                .iter()
                .rev()
                .filter(|record| text(&record["id"]) >= first.as_str())
            {
                let time = record["time"].as_i64().unwrap_or(0);
                latest = latest.max(time);
                if seen.insert(text(&record["id"]).to_owned(), time).is_none() {
                    if client.wants_json {
                        emit(record)?
                    } else {
                        say(COLUMNS.map(|column| cell(record, column)).join("  "))?
                    }
                }
            }
            seen.retain(|_, time| *time >= latest - LONGEST_CALL_SECONDS);
            tokio::time::sleep(Duration::from_secs(1)).await;
            let since = latest
                - if poll.is_multiple_of(POLLS_BETWEEN_LONG_LOOKS) {
                    LONGEST_CALL_SECONDS
                } else {
                    2
                };
            let lines = client
                .send(
                    "GET",
                    &format!("{path}&format=jsonl&since={since}"),
                    &[],
                    Vec::new(),
                )
                .await?;
            records = lines
                .lines()
                .map(|line| client.parse(line))
                .collect::<Result<_>>()?;
        }
        Ok(())
    }
}
