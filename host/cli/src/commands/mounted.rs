//! `toolbay sources`

use anyhow::Result;
use clap::Subcommand;

use crate::client::{Client, segment};
use crate::output::Table;

const SOURCES: Table = Table {
    rows: "sources",
    columns: &["source", "rank", "builtIn", "digest"],
    when_empty: "There are none.",
};
const INSTALLS: Table = Table {
    rows: "installs",
    columns: &["org", "name", "version", "status", "toolCount", "shared"],
    when_empty: "No org has installed it.",
};

#[derive(Subcommand)]
pub enum Command {
    /// Each one, in order of precedence
    List,
    /// Who has installed one, in every org. Needs a SuperAdmin's key
    Installs { source: String },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List => client.print_table(&client.get("/sources").await?, SOURCES),
            Self::Installs { source } => {
                let path = format!("/sources/{}/installs", segment(&source));
                client.print_table(&client.get(&path).await?, INSTALLS)
            }
        }
    }
}
