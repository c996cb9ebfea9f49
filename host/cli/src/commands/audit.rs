//! `toolbay audit`

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use crate::client::{Client, with_query};
use crate::output::{Table, cells, items, print_data, print_text, text};

const TABLE: Table = Table {
    rows: "records",
    columns: &[
        "time",
        "actor",
        "action",
        "resource",
        "outcome",
        "code",
        "durationMs",
        "count",
    ],
    when_empty: "No record matches.",
};
const POLL: Duration = Duration::from_secs(1);
const SHORT_LOOK_SECONDS: i64 = 2;
/// A record appears when its call ends, under the time at which the call began. So now and then a
/// follower looks back as far as the longest call lasts.
const LONG_LOOK_SECONDS: i64 = 330;
const POLLS_BETWEEN_LONG_LOOKS: u32 = 10;

#[derive(Args)]
pub struct Options {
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

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let path = self.path(client, &[("limit", Some(&self.limit))]);
        let newest = client.get(&path).await?;
        if self.follow {
            self.follow(client, items(&newest["records"]).cloned().collect())
                .await
        } else {
            client.print_table(&newest, TABLE)
        }
    }

    async fn follow(&self, client: &Client, mut records: Vec<Value>) -> Result<()> {
        let mut follower = Follower::default();
        if let Some(oldest) = records.last() {
            follower.first_id = text(&oldest["id"]).to_owned();
        }
        for poll in 1u32.. {
            follower.print_new(client, &records)?;
            tokio::time::sleep(POLL).await;
            let look_back = if poll.is_multiple_of(POLLS_BETWEEN_LONG_LOOKS) {
                LONG_LOOK_SECONDS
            } else {
                SHORT_LOOK_SECONDS
            };
            records = self
                .records_since(client, follower.latest_time - look_back)
                .await?;
        }
        Ok(())
    }

    async fn records_since(&self, client: &Client, seconds: i64) -> Result<Vec<Value>> {
        let since = seconds.to_string();
        let path = self.path(
            client,
            &[("format", Some("jsonl")), ("since", Some(&since))],
        );
        let lines = client.get_text(&path).await?;
        lines.lines().map(|line| client.parse(line)).collect()
    }

    fn path(&self, client: &Client, more_parameters: &[(&str, Option<&str>)]) -> String {
        let mut parameters = vec![
            ("action", self.action.as_deref()),
            ("resource", self.resource.as_deref()),
            ("outcome", self.outcome.as_deref()),
            ("actor", self.actor.as_deref()),
            ("project", client.project.as_deref()),
            ("changes", self.changes.then_some("1")),
        ];
        parameters.extend(more_parameters);
        with_query("/audit", &parameters)
    }
}

/// Prints each record once, although polls overlap.
#[derive(Default)]
struct Follower {
    /// A record before this one was past `--limit` at the start.
    first_id: String,
    /// The time of each record that a poll may bring again, by its id.
    printed: HashMap<String, i64>,
    latest_time: i64,
}

impl Follower {
    /// `records` has the newest first.
    fn print_new(&mut self, client: &Client, records: &[Value]) -> Result<()> {
        for record in records.iter().rev() {
            let id = text(&record["id"]);
            if id < self.first_id.as_str() || self.printed.contains_key(id) {
                continue;
            }
            let time = record["time"].as_i64().unwrap_or(0);
            self.latest_time = self.latest_time.max(time);
            self.printed.insert(id.to_owned(), time);
            if client.wants_json {
                print_data(record)?;
            } else {
                print_text(cells(record, TABLE.columns).join("  "))?;
            }
        }
        self.printed
            .retain(|_, time| *time >= self.latest_time - LONG_LOOK_SECONDS);
        Ok(())
    }
}
