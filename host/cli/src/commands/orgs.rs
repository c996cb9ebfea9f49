//! `toolbay orgs`

use anyhow::Result;
use clap::Args;

use crate::client::{Client, with_query};
use crate::output::{Table, print_data};
use crate::times::Days;

const TABLE: Table = Table {
    rows: "orgs",
    columns: &[
        "org",
        "calls",
        "cents",
        "tokens",
        "installs",
        "unhealthyInstalls",
        "tools",
        "keys",
        "storedBytes",
    ],
    when_empty: "There are none.",
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    days: Days,
    /// Print CSV, for billing
    #[arg(long)]
    csv: bool,
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let [since, until] = self.days.bounds()?;
        let parameters = [
            ("since", since.as_deref()),
            ("until", until.as_deref()),
            ("format", self.csv.then_some("csv")),
        ];
        let path = with_query("/orgs", &parameters);
        if self.csv {
            return print_data(client.get_text(&path).await?.trim_end());
        }
        client.print_table(&client.get(&path).await?, TABLE)
    }
}
