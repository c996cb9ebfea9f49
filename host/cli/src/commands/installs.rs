//! `toolbay installs`: what can be done to an install of any source.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::registries::describe_package;
use super::sign_in::{confirm, sign_in};
use super::{health, new_install, upgrade};
use crate::client::{Body, Client, with_query};
use crate::install_name::InstallName;
use crate::output::{Table, items, text};
use crate::secret::{self, SecretOptions, SecretUseOption};

const INSTALLS: Table = Table {
    rows: "installs",
    columns: &["source", "name", "status", "toolCount", "shared", "reason"],
    when_empty: "There are none yet.",
};
const VERSIONS: Table = Table {
    rows: "versions",
    columns: &["version", "createdAt", "restoredFrom"],
    when_empty: "No version is kept.",
};
const LOG_LINES: Table = Table {
    rows: "lines",
    columns: &["time", "requestId", "level", "message"],
    when_empty: "It has written nothing in the last day.",
};

#[derive(Args)]
pub struct OtherOrg {
    /// In another org, for a SuperAdmin
    #[arg(long)]
    org: Option<String>,
}

impl OtherOrg {
    fn path(&self, path: &str) -> String {
        with_query(path, &[("org", self.org.as_deref())])
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Each one, with the status of its listing
    List {
        #[command(flatten)]
        of: OtherOrg,
    },
    /// Make one of any source, or install a plugin from a registry. Its tools start off
    Add(new_install::Options),
    /// Those from a registry that have a newer version
    Outdated,
    /// Move a plugin, or a server from npm, to another version from its registry. --allow and --tool add to its grants
    Upgrade(upgrade::Options),
    /// How each one's calls have gone in the last hour and day, and why it last failed
    Health {
        #[command(flatten)]
        of: OtherOrg,
    },
    /// One, given as SOURCE/NAME, with its config
    Show {
        install: InstallName,
        #[command(flatten)]
        of: OtherOrg,
    },
    /// List its tools again
    Refresh { install: InstallName },
    /// Walk from its host's name to its list of tools, and say which step fails. It calls no tool
    Check { install: InstallName },
    /// The versions of it that are kept
    Versions {
        install: InstallName,
        /// Print this one, with its config and its code
        #[arg(long, value_name = "N")]
        show: Option<i64>,
    },
    /// Make a new version that is a copy of an earlier one
    Rollback {
        install: InstallName,
        /// The version to copy [default: the one before]
        #[arg(long, value_name = "N")]
        to: Option<i64>,
    },
    /// What its guest has lately written, and its failed calls
    Logs {
        install: InstallName,
        #[command(flatten)]
        of: OtherOrg,
    },
    /// Delete it, with its secrets
    Delete { install: InstallName },
    /// Sign in to its upstream, in a browser
    SignIn {
        install: InstallName,
        /// For everybody who has no credential of their own
        #[arg(long)]
        org: bool,
        /// Let listings use it too
        #[arg(long)]
        lend: bool,
    },
    /// Finish a sign-in, with the code that its last page showed
    Confirm { install: InstallName, code: String },
    /// Store or delete secrets of the org's, and change nothing else
    Secret {
        install: InstallName,
        #[command(flatten)]
        secrets: SecretOptions,
        /// Destroy the secret of this name instead
        #[arg(long, value_name = "NAME", conflicts_with = "secrets")]
        delete: Option<String>,
    },
    /// Let it reach more origins. A secret goes to a new one only if it is given again here
    Grant {
        install: InstallName,
        /// An origin; repeat for more
        #[arg(long, value_name = "ORIGIN", required_unless_present = "secret_use")]
        allow: Vec<String>,
        #[command(flatten)]
        secrets: SecretOptions,
        #[command(flatten)]
        secret_use: SecretUseOption,
    },
    /// Let listings use the credential that you have stored
    Lend {
        install: InstallName,
        /// Stop lending it
        #[arg(long)]
        stop: bool,
    },
    /// Store your own credential for it
    Credential {
        install: InstallName,
        #[command(flatten)]
        secrets: SecretOptions,
        /// Let listings use it too
        #[arg(long)]
        lend: bool,
        /// Destroy it instead
        #[arg(long, conflicts_with_all = ["secrets", "lend"])]
        delete: bool,
    },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { of } => {
                client.print_table(&client.get(&of.path("/installs")).await?, INSTALLS)
            }
            Self::Add(options) => options.run(client).await,
            Self::Outdated => upgrade::print_outdated(client).await,
            Self::Upgrade(options) => options.run(client).await,
            Self::Health { of } => health::print(client, of.org.as_deref()).await,
            Self::Show { install, of } => {
                client.print_whole(&client.get(&of.path(&install.path())).await?)
            }
            Self::Refresh { install } => refresh(client, &install).await,
            Self::Check { install } => check(client, &install).await,
            Self::Versions {
                install,
                show: None,
            } => versions(client, &install).await,
            Self::Versions {
                install,
                show: Some(number),
            } => client.print_whole(
                &client
                    .get(&format!("{}/versions/{number}", install.path()))
                    .await?,
            ),
            Self::Rollback { install, to } => roll_back(client, &install, to).await,
            Self::Logs { install, of } => logs(client, &install, &of).await,
            Self::Delete { install } => delete(client, &install).await,
            Self::SignIn { install, org, lend } => sign_in(client, &install, org, lend).await,
            Self::Lend { install, stop } => lend(client, &install, !stop).await,
            Self::Confirm { install, code } => confirm(client, &install, &code).await,
            Self::Secret {
                install,
                secrets,
                delete,
            } => change_secrets(client, &install, secrets, delete).await,
            Self::Grant {
                install,
                allow,
                secrets,
                secret_use,
            } => grant(client, &install, allow, &secrets, &secret_use).await,
            Self::Credential {
                install,
                secrets,
                lend,
                delete,
            } => {
                if delete {
                    delete_credential(client, &install).await
                } else {
                    store_credential(client, &install, secrets, lend).await
                }
            }
        }
    }
}

pub async fn list(client: &Client, source: &str) -> Result<()> {
    let all = client.get("/installs").await?;
    let wanted: Vec<_> = items(&all["installs"])
        .filter(|install| install["source"] == source)
        .collect();
    client.print_table(&json!({ "installs": wanted }), INSTALLS)
}

/// Prints the install's health, and what to do about it.
pub async fn report(client: &Client, name: &InstallName) -> Result<()> {
    let install = client.get(&name.path()).await?;
    let mut lines = vec![format!(
        "{name}: {}, version {}, {} tools",
        text(&install["status"]),
        install["version"],
        install["toolCount"]
    )];
    lines.extend(
        install
            .get("itemCount")
            .map(|count| format!("It has {count} prompts and resources: see `toolbay prompts list` and `toolbay resources list`")),
    );
    lines.extend(install.get("package").map(describe_package));
    if let Some(package) = install["config"]
        .get("package")
        .filter(|_| install["resolved"].is_object())
    {
        lines.push(format!(
            "It runs {}@{} from npm",
            text(&package["name"]),
            text(&package["version"])
        ));
    }
    for grant in items(&install["missing"]) {
        lines.push(format!("It asks for {}, which is not granted", text(grant)));
    }
    for secret in items(&install["package"]["asks"]["secrets"]) {
        if !items(&install["secretNames"]).any(|stored| stored == secret) {
            lines.push(format!(
                "It asks for the secret {}, which the org has not stored",
                text(secret)
            ));
        }
    }
    if let Some(reason) = install["reason"].as_str() {
        lines.push(reason.to_owned());
    }
    for tool in items(&install["withheld"]) {
        lines.push(format!(
            "{} is withheld: {}",
            tool["name"],
            text(&tool["reason"])
        ));
    }
    if install["status"] == "needs_credential" {
        lines.push(format!(
            "To sign in: toolbay installs sign-in {name} --lend"
        ));
    }
    client.report(&install, lines.join("\n"))
}

pub async fn delete(client: &Client, install: &InstallName) -> Result<()> {
    client.delete(&install.path()).await?;
    client.report(
        &json!({ "deleted": install.name }),
        format!("Deleted {install}"),
    )
}

async fn refresh(client: &Client, install: &InstallName) -> Result<()> {
    let path = format!("{}/refresh", install.path());
    client.change("POST", &path, Body::Empty).await?;
    report(client, install).await
}

async fn check(client: &Client, install: &InstallName) -> Result<()> {
    let check = client
        .change("POST", &format!("{}/check", install.path()), Body::Empty)
        .await?;
    let mut lines = Vec::new();
    for step in items(&check["steps"]) {
        let verdict = if step["ok"] == true { "ok" } else { "FAILED" };
        lines.push(format!(
            "{verdict:6} {:10} {}",
            text(&step["step"]),
            text(&step["detail"])
        ));
        if step["status"].is_number() {
            lines.push(format!(
                "The upstream answered HTTP {}: {}",
                step["status"], step["reply"]
            ));
        }
        lines.extend(step["fix"].as_str().map(str::to_owned));
    }
    client.report(&check, lines.join("\n"))?;
    ensure!(
        check["ok"] == true,
        "{install} fails at the step `{}`",
        text(&check["failed"])
    );
    Ok(())
}

async fn versions(client: &Client, install: &InstallName) -> Result<()> {
    let reply = client.get(&format!("{}/versions", install.path())).await?;
    client.print_table(&reply, VERSIONS)
}

async fn roll_back(client: &Client, install: &InstallName, version: Option<i64>) -> Result<()> {
    let path = format!("{}/rollback", install.path());
    client.post(&path, &json!({ "version": version })).await?;
    report(client, install).await
}

async fn logs(client: &Client, install: &InstallName, of: &OtherOrg) -> Result<()> {
    let reply = client
        .get(&of.path(&format!("{}/logs", install.path())))
        .await?;
    client.print_table(&reply, LOG_LINES)
}

async fn change_secrets(
    client: &Client,
    install: &InstallName,
    secrets: SecretOptions,
    delete: Option<String>,
) -> Result<()> {
    let patch = match delete {
        Some(name) => {
            let names = client.get(&install.path()).await?["secretNames"].take();
            ensure!(
                items(&names).any(|known| *known == name),
                "{install} has no secret {name:?}: it has {names}"
            );
            json!({ "secrets": { name: null } })
        }
        None => json!({ "secrets": secrets.or_prompt().read()? }),
    };
    client.patch(&install.path(), &patch).await?;
    report(client, install).await
}

async fn grant(
    client: &Client,
    install: &InstallName,
    added: Vec<String>,
    secrets: &SecretOptions,
    secret_use: &SecretUseOption,
) -> Result<()> {
    let secrets = secrets.read()?;
    let (current, seen) = client.get_for_change(&install.path()).await?;
    let allow: Vec<_> = items(&current["allow"])
        .map(|origin| text(origin).to_owned())
        .chain(added)
        .collect();
    let mut uses = current["secretUse"].clone();
    for (name, one) in secret_use.read()?.unwrap_or_default() {
        uses[name.as_str()] = json!(one);
    }
    let patch = json!({ "allow": allow, "secrets": secrets, "secretUse": uses.as_object().cloned().unwrap_or_default() });
    client
        .change_as_seen(&seen, "PATCH", &install.path(), &patch)
        .await?;
    report(client, install).await
}

async fn store_credential(
    client: &Client,
    install: &InstallName,
    secrets: SecretOptions,
    lend: bool,
) -> Result<()> {
    let values = secrets.or_prompt().read()?;
    let mut request = match values.get(secret::DEFAULT_NAME) {
        Some(only) if values.len() == 1 => json!({ "secret": only }),
        _ => json!({ "secrets": values }),
    };
    if lend {
        request["lend"] = true.into();
    }
    let path = format!("{}/credential", install.path());
    client.report(&client.put(&path, &request).await?, "Stored")
}

async fn lend(client: &Client, install: &InstallName, lend: bool) -> Result<()> {
    let path = format!("{}/credential", install.path());
    let reply = client.patch(&path, &json!({ "lend": lend })).await?;
    client.report(&reply, if lend { "Lent" } else { "No longer lent" })
}

async fn delete_credential(client: &Client, install: &InstallName) -> Result<()> {
    let path = format!("{}/credential", install.path());
    client.report(&client.delete(&path).await?, "Destroyed")
}
