//! `toolbay tools`

use anyhow::{Context, Result};
use clap::Subcommand;

use crate::client::{Client, with_query};
use crate::output::{Table, escape_controls, items};

const COLUMNS: &[&str] = &["name", "source", "activated", "description"];

#[derive(Subcommand)]
pub enum Command {
    /// Every tool, by name
    List {
        /// Only this source's, such as `mcp`
        #[arg(long)]
        source: Option<String>,
        /// Only those that are switched on
        #[arg(long)]
        activated: bool,
    },
    /// The tools that best match some words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many
        #[arg(long, default_value = "10")]
        limit: String,
    },
    /// One tool, with its schema
    Show { name: String },
    /// The pinned tools that have changed, as they were and as they are
    Changes,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { source, activated } => list(client, source.as_deref(), activated).await,
            Self::Search { words, limit } => search(client, &words.join(" "), &limit).await,
            Self::Show { name } => show(client, &name).await,
            Self::Changes => client.print_whole(&client.get("/activation/changes").await?),
        }
    }
}

async fn list(client: &Client, source: Option<&str>, only_activated: bool) -> Result<()> {
    let parameters = [
        ("source", source),
        ("activated", only_activated.then_some("1")),
    ];
    let reply = client.get(&with_query("", &parameters)).await?;
    for install in items(&reply["incomplete"]) {
        eprintln!("warning: the latest listing of {install} failed: see `toolbay installs list`");
    }
    let table = Table {
        rows: "tools",
        columns: COLUMNS,
        when_empty: "No tools. Add some with `toolbay servers add`, or switch some on.",
    };
    client.print_table(&reply, table)
}

async fn search(client: &Client, words: &str, limit: &str) -> Result<()> {
    let path = with_query("", &[("q", Some(words)), ("limit", Some(limit))]);
    let table = Table {
        rows: "tools",
        columns: COLUMNS,
        when_empty: "No tool has any of those words.",
    };
    let reply = client.get(&path).await?;
    if let Some(notice) = reply["notice"].as_str() {
        eprintln!("warning: {}", escape_controls(notice));
    }
    client.print_table(&reply, table)
}

async fn show(client: &Client, name: &str) -> Result<()> {
    let path = with_query("", &[("q", Some(name)), ("limit", Some("1"))]);
    let reply = client.get(&path).await?;
    let tool = items(&reply["tools"])
        .find(|tool| tool["name"] == name)
        .with_context(|| format!("no tool is named {name:?}: try `toolbay tools search`"))?;
    client.print_whole(tool)
}
