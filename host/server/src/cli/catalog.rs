//! Browsing the catalog, and enabling what is in it.

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::{Value, json};

use super::client::{Client, escaped, query, with_progress};
use super::installs::Place;
use super::output::text;
use super::secret;
use super::sources::Secrets;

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
        #[command(flatten)]
        secrets: Secrets,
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
                let path = query(
                    "/catalog",
                    &[
                        ("q", text.as_deref()),
                        ("official", official.then_some("1")),
                        ("limit", Some(&limit)),
                    ],
                );
                let hint = "Nothing matches. If the catalog is empty, run `toolbay catalog sync`.";
                client.table(
                    &client.get(&path).await?,
                    "catalog",
                    &["id", "official", "status", "description"],
                    hint,
                )
            }
            Self::Show { id } => {
                client.whole(&client.get(&format!("/catalog/{}", escaped(&id))).await?)
            }
            Self::Enable {
                id,
                inputs,
                secrets,
            } => {
                let mut values = secret::read_all(&secrets.secrets)?;
                let secret = values.remove("secret");
                for input in inputs {
                    let (name, value) =
                        input.split_once('=').context("--input takes NAME=VALUE")?;
                    values.insert(name.to_owned(), value.into());
                }
                let server = client
                    .change(
                        "POST",
                        "/mcp/servers",
                        json!({ "listing": id, "inputs": values, "secret": secret }),
                    )
                    .await?;
                Place::new("mcp", text(&server["id"]).to_owned())
                    .report(client)
                    .await
            }
            Self::Sync => {
                let status = async || {
                    format!(
                        "Read {} pages",
                        client.get("/catalog/sync").await.unwrap_or_default()["pages"]
                    )
                };
                let done: Value = client.parse(
                    &with_progress(
                        client.send("POST", "/catalog/sync", &[], Vec::new()),
                        status,
                    )
                    .await?,
                )?;
                client.report(
                    &done,
                    format!(
                        "{} added, {} updated, {} skipped; {} in all",
                        done["added"], done["updated"], done["skipped"], done["total"]
                    ),
                )
            }
        }
    }
}
