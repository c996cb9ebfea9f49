//! What can be done to an install of any source.

use std::str::FromStr;

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};

use super::client::{Client, escaped};
use super::output::{items, text};
use super::secret;
use super::sources::Secrets;

/// `SOURCE/NAME`
#[derive(Clone)]
pub struct Place {
    source: String,
    name: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Each one, with its health
    List,
    /// One, given as SOURCE/NAME, with its config
    Show { install: Place },
    /// List its tools again
    Refresh { install: Place },
    /// Go back one version
    Rollback { install: Place },
    /// What its guest has lately written, and its failed calls
    Logs { install: Place },
    /// Delete it, with its secrets
    Delete { install: Place },
    /// Print a link at which to sign in to its upstream
    SignIn {
        install: Place,
        /// For everybody who has no credential of their own
        #[arg(long)]
        org: bool,
        /// Let listings use it too
        #[arg(long)]
        lend: bool,
    },
    /// Store your own credential for it
    Credential {
        install: Place,
        #[command(flatten)]
        secrets: Secrets,
        /// Let listings use it too
        #[arg(long)]
        lend: bool,
        /// Destroy it instead
        #[arg(long, conflicts_with_all = ["secrets", "lend"])]
        delete: bool,
    },
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split_once('/')
            .map(|(source, name)| Self::new(source, name.to_owned()))
            .ok_or("write it as SOURCE/NAME, such as mcp/demo")
    }
}

impl Place {
    pub fn new(source: &str, name: String) -> Self {
        Self {
            source: source.to_owned(),
            name,
        }
    }

    fn path(&self, rest: &str) -> String {
        format!(
            "/installs/{}/{}{rest}",
            escaped(&self.source),
            escaped(&self.name)
        )
    }

    pub async fn report(&self, client: &Client) -> Result<()> {
        let (install, Self { source, name }) = (client.get(&self.path("")).await?, self);
        let mut lines = vec![format!(
            "{source}/{name}: {}, version {}, {} tools",
            text(&install["status"]),
            install["version"],
            install["toolCount"]
        )];
        lines.extend(install["reason"].as_str().map(str::to_owned));
        lines.extend(
            items(&install["withheld"])
                .map(|tool| format!("{} is withheld: {}", tool["name"], text(&tool["reason"]))),
        );
        if install["status"] == "needs_credential" {
            lines.push(format!(
                "To sign in: toolbay installs sign-in {source}/{name} --lend"
            ));
        }
        client.report(&install, lines.join("\n"))
    }

    pub async fn delete(&self, client: &Client) -> Result<()> {
        client.change("DELETE", &self.path(""), Value::Null).await?;
        client.report(
            &json!({ "deleted": self.name }),
            format!("Deleted {}/{}", self.source, self.name),
        )
    }
}

pub async fn list(client: &Client, source: Option<&str>) -> Result<()> {
    let all = client.get("/installs").await?;
    let wanted: Vec<_> = items(&all["installs"])
        .filter(|install| source.is_none_or(|source| install["source"] == source))
        .collect();
    client.table(
        &json!({ "installs": wanted }),
        "installs",
        &["source", "name", "status", "toolCount", "shared", "reason"],
        "There are none yet.",
    )
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        let post = async |install: Place, step| {
            client
                .change("POST", &install.path(step), Value::Null)
                .await?;
            install.report(client).await
        };
        match self {
            Self::List => list(client, None).await,
            Self::Show { install } => client.whole(&client.get(&install.path("")).await?),
            Self::Refresh { install } => post(install, "/refresh").await,
            Self::Rollback { install } => post(install, "/rollback").await,
            Self::Logs { install } => client.table(
                &client.get(&install.path("/logs")).await?,
                "lines",
                &["time", "level", "message"],
                "It has written nothing in the last day.",
            ),
            Self::Delete { install } => install.delete(client).await,
            Self::SignIn { install, org, lend } => {
                let begun = client
                    .change(
                        "POST",
                        &install.path("/authorize"),
                        json!({ "org": org, "lend": lend.then_some(true) }),
                    )
                    .await?;
                client.report(
                    &begun,
                    format!("Open this within ten minutes:\n{}", text(&begun["url"])),
                )
            }
            Self::Credential {
                install,
                delete: true,
                ..
            } => client.report(
                &client
                    .change("DELETE", &install.path("/credential"), Value::Null)
                    .await?,
                "Destroyed",
            ),
            Self::Credential {
                install,
                secrets: Secrets { secrets },
                lend,
                ..
            } => {
                let mut given = secret::read_all(&if secrets.is_empty() {
                    vec!["prompt".to_owned()]
                } else {
                    secrets
                })?;
                let only = (given.len() == 1).then(|| given.remove("secret")).flatten();
                let request = json!({ "secrets": only.is_none().then_some(given), "secret": only, "lend": lend.then_some(true) });
                client.report(
                    &client
                        .change("PUT", &install.path("/credential"), request)
                        .await?,
                    "Stored",
                )
            }
        }
    }
}
