//! `toolbay quotas`

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};
use toolbay_model::quota::Quota;

use crate::client::{Body, Client, with_query};
use crate::output::Table;

const TABLE: Table = Table {
    rows: "quotas",
    columns: &["name", "used", "limit", "isDefault"],
    when_empty: "No quotas.",
};

#[derive(Args)]
pub struct Options {
    /// Another org's, for a SuperAdmin
    #[arg(long, global = true)]
    org: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Change some of them, as a SuperAdmin
    Set {
        /// Such as installs=5000, stateBytes=2GiB or keys=default
        #[arg(required = true, value_parser = Quota::parse_setting, value_name = "NAME=AMOUNT")]
        quotas: Vec<(Quota, Option<usize>)>,
    },
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let path = with_query("/quotas", &[("org", self.org.as_deref())]);
        let mut report = match self.command {
            None => client.get(&path).await?,
            Some(Command::Set { quotas }) => {
                let changes: Map<_, _> = quotas
                    .iter()
                    .map(|(quota, limit)| (quota.to_string(), json!(limit)))
                    .collect();
                client
                    .change("PATCH", &path, Body::Json(json!(changes).to_string()))
                    .await?
            }
        };
        if !client.wants_json {
            report["quotas"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(show_sizes);
        }
        client.print_table(&report, TABLE)
    }
}

fn show_sizes(row: &mut Value) {
    if serde_json::from_value(row["name"].clone()).is_ok_and(Quota::is_in_bytes) {
        for column in ["used", "limit"] {
            row[column] = bytesize::ByteSize(row[column].as_u64().unwrap_or(0))
                .to_string()
                .into();
        }
    }
}
