//! `toolbay audit`

mod explanation;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::Value;

use crate::client::{Client, with_query};
use crate::output::{Table, cells, items, print_data, print_text, text};
use crate::times::{self, Moment};

const TABLE: Table = Table {
    rows: "records",
    columns: &[
        "time",
        "id",
        "requestId",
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
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Another org's, for a SuperAdmin
    #[arg(long)]
    org: Option<String>,
    /// From this time on, such as 2h, 10:42, yesterday or 2026-03-01T10:42:00Z. One with no offset is in this machine's zone
    #[arg(long, value_parser = Moment::parse, value_name = "TIME")]
    since: Option<Moment>,
    /// Up to the end of this time
    #[arg(long, value_parser = Moment::parse, value_name = "TIME", conflicts_with = "follow")]
    until: Option<Moment>,
    /// Within this minute or this day
    #[arg(long, value_parser = Moment::parse, value_name = "TIME", conflicts_with_all = ["since", "until", "follow"])]
    at: Option<Moment>,
    /// As the reply's X-Request-Id has it
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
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

#[derive(Subcommand)]
enum Command {
    /// Explain one record: its cause, its nested calls and its log lines
    Show {
        /// A record's id, or a request's
        id: String,
        /// In another org, for a SuperAdmin
        #[arg(long)]
        org: Option<String>,
    },
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        if let Some(Command::Show { id, org }) = &self.command {
            return explanation::print(client, id, org.as_deref()).await;
        }
        let [since, until] = times::bounds(self.at.or(self.since), self.at.or(self.until))?;
        let path = self.path(
            client,
            &[
                ("limit", Some(&self.limit)),
                ("since", since.as_deref()),
                ("until", until.as_deref()),
            ],
        );
        let newest = client.get(&path).await?;
        if self.follow {
            self.follow(client, items(&newest["records"]).cloned().collect())
                .await
        } else {
            client.print_table(&newest, TABLE)?;
            if newest["nextCursor"].is_string()
                && (since.is_some() || until.is_some())
                && !client.wants_json
            {
                eprintln!(
                    "That time has earlier records too: raise --limit, or narrow the search."
                );
            }
            Ok(())
        }
    }

    async fn follow(&self, client: &Client, mut records: Vec<Value>) -> Result<()> {
        let mut follower = Follower {
            first_second: self.since.map_or(0, |since| since.first),
            ..Follower::default()
        };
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
                .records_since(
                    client,
                    follower.first_second.max(follower.latest_time - look_back),
                )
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
            ("requestId", self.request_id.as_deref()),
            ("org", self.org.as_deref()),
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
    first_second: i64,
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
