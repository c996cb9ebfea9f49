//! `toolbay catalog`: browsing the catalog, and enabling what is in it.

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::{Value, json};

use super::installs;
use super::servers::send_and_follow;
use crate::client::{Body, Client, segment, with_query};
use crate::install_name::InstallName;
use crate::output::{Table, text};
use crate::progress::with_progress;
use crate::secret::{self, SecretOptions};

const TABLE: Table = Table {
    rows: "catalog",
    columns: &["id", "official", "status", "description"],
    when_empty: "Nothing matches. If the catalog is empty, run `toolbay catalog sync`.",
};

#[derive(Subcommand)]
pub enum Command {
    /// Listings whose name, title or description holds some text
    #[command(visible_alias = "list")]
    Search {
        text: Option<String>,
        /// Only those on their vendor's own domain
        #[arg(long)]
        official: bool,
        /// How many, up to 200
        #[arg(long, default_value = "50")]
        limit: String,
    },
    /// One listing, with the inputs that it needs
    Show { id: String },
    /// Add its server to your org
    Enable {
        id: String,
        /// An input that is no secret; repeat for more
        #[arg(long = "input", value_name = "NAME=VALUE")]
        inputs: Vec<String>,
        /// Run its npm package in the sandbox, and say that it keeps nothing between calls
        #[arg(long)]
        stateless: bool,
        /// An origin that it may reach; repeat for more
        #[arg(long, value_name = "ORIGIN")]
        allow: Vec<String>,
        #[command(flatten)]
        secrets: SecretOptions,
    },
    /// Copy the registry. Needs a SuperAdmin's key
    Sync,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Search {
                text,
                official,
                limit,
            } => {
                let parameters = [
                    ("q", text.as_deref()),
                    ("official", official.then_some("1")),
                    ("limit", Some(limit.as_str())),
                ];
                let reply = client.get(&with_query("/catalog", &parameters)).await?;
                client.print_table(&reply, TABLE)
            }
            Self::Show { id } => {
                let listing = client.get(&format!("/catalog/{}", segment(&id))).await?;
                client.print_whole(&listing)
            }
            Self::Enable {
                id,
                inputs,
                stateless,
                allow,
                secrets,
            } => {
                enable(
                    client,
                    json!({ "listing": id, "stateless": stateless, "allow": allow }),
                    &inputs,
                    &secrets,
                )
                .await
            }
            Self::Sync => sync(client).await,
        }
    }
}

async fn enable(
    client: &Client,
    mut request: Value,
    inputs: &[String],
    secrets: &SecretOptions,
) -> Result<()> {
    let mut values = secrets.read()?;
    request["secret"] = values.remove(secret::DEFAULT_NAME).into();
    for input in inputs {
        let (name, value) = input.split_once('=').context("--input takes NAME=VALUE")?;
        values.insert(name.to_owned(), value.into());
    }
    request["inputs"] = values.into();
    let server = send_and_follow(client, "POST", "/mcp/servers", &[], &request).await?;
    installs::report(client, &InstallName::new("mcp", text(&server["id"]))).await
}

async fn sync(client: &Client) -> Result<()> {
    let status = async || {
        let progress = client.get("/catalog/sync").await.unwrap_or_default();
        format!("Read {} pages", progress["pages"])
    };
    let syncing = client.send("POST", "/catalog/sync", &[], Body::Empty);
    let done: Value = client.parse(&with_progress(syncing, status).await?)?;
    let summary = format!(
        "{} added, {} updated, {} skipped; {} in all",
        done["added"], done["updated"], done["skipped"], done["total"]
    );
    client.report(&done, summary)
}
