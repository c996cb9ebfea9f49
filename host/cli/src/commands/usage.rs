//! `toolbay usage`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use toolbay_model::time;

use crate::client::{Client, with_query};
use crate::output::{Table, print_data};
use crate::times::Days;

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value = "tool", value_parser = ["tool", "project", "user", "day"])]
    by: String,
    /// Only the UTC days of this last while, such as 30days
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME", conflicts_with = "since")]
    last: Option<Duration>,
    #[command(flatten)]
    days: Days,
    /// Another org's, for a SuperAdmin
    #[arg(long)]
    org: Option<String>,
    /// Print CSV, for a spreadsheet
    #[arg(long)]
    csv: bool,
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let [first_day, until] = self.days.bounds()?;
        let since = self.last.map(|last| {
            time::since_epoch()
                .saturating_sub(last)
                .as_secs()
                .to_string()
        });
        let parameters = [
            ("groupBy", Some(self.by.as_str())),
            ("since", since.as_deref().or(first_day.as_deref())),
            ("until", until.as_deref()),
            ("org", self.org.as_deref()),
            ("project", client.project.as_deref()),
            ("format", self.csv.then_some("csv")),
        ];
        let path = with_query("/usage", &parameters);
        if self.csv {
            return print_data(client.get_text(&path).await?.trim_end());
        }
        let table = Table {
            rows: "groups",
            columns: &[&self.by, "calls", "cents"],
            when_empty: "No calls yet.",
        };
        client.print_table(&client.get(&path).await?, table)
    }
}
