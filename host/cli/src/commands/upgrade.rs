//! `toolbay installs outdated` and `toolbay installs upgrade`.

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::installs;
use super::new_install::{ConfigOptions, Grants};
use super::registries::describe_package;
use super::servers::send_and_follow;
use crate::client::Client;
use crate::install_name::InstallName;
use crate::output::{Table, items, joined, text};
use crate::secret::SecretOptions;

const OUTDATED: Table = Table {
    rows: "outdated",
    columns: &["source", "name", "package", "newer", "error"],
    when_empty: "All that came from a registry is up to date.",
};

#[derive(Args)]
pub struct Target {
    /// A tag, a version or a whole reference [default: the newest version, or else what its tag points at now]
    #[arg(long, value_name = "TAG")]
    to: Option<String>,
}

impl Target {
    pub fn add_to(self, request: &mut Value) {
        if let Some(target) = self.to {
            let field = if target.contains('/') { "oci" } else { "tag" };
            request[field] = target.into();
        }
    }
}

#[derive(Args)]
pub struct Options {
    /// As plugin/NAME, or mcp/NAME for a package from npm
    install: InstallName,
    #[command(flatten)]
    target: Target,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Upgrade although calls that work now would fail
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    secrets: SecretOptions,
}

impl Options {
    async fn update_package(self, client: &Client) -> Result<()> {
        let install = &self.install;
        let is_plain = !self.dry_run
            && !self.force
            && self.config.read()?.is_none()
            && self.grants.tools.is_empty();
        ensure!(
            is_plain,
            "a package from npm takes only --to, --allow and --secret. `toolbay installs rollback` undoes its upgrade"
        );
        let secrets = self.secrets.read()?;
        let (mut current, seen) = client.get_for_change(&install.path()).await?;
        let mut config = current["config"].take();
        ensure!(
            config["package"].is_object(),
            "{install} is no package from npm"
        );
        config["package"]["version"] = self.target.to.into();
        let allow: Vec<_> = items(&current["allow"])
            .cloned()
            .chain(self.grants.allow.into_iter().map(Value::from))
            .collect();
        let patch = json!({ "config": config, "allow": allow, "secrets": secrets });
        send_and_follow(client, "PATCH", &install.path(), &[seen.header()], &patch).await?;
        installs::report(client, install).await
    }

    pub async fn run(self, client: &Client) -> Result<()> {
        if self.install.source == "mcp" {
            return self.update_package(client).await;
        }
        let path = self.install.path();
        let mut request =
            json!({ "dryRun": self.dry_run, "force": self.force, "config": self.config.read()? });
        self.target.add_to(&mut request);
        let secrets = self.secrets.read()?;
        if !secrets.is_empty() {
            request["secrets"] = secrets.into();
        }
        let (current, seen) = client.get_for_change(&path).await?;
        for (field, held, added) in [
            ("allow", "allow", self.grants.allow),
            ("tools", "grantedTools", self.grants.tools),
        ] {
            if !added.is_empty() {
                request[field] = items(&current[held])
                    .cloned()
                    .chain(added.into_iter().map(Value::from))
                    .collect();
            }
        }

        let upgrade = client
            .change_as_seen(&seen, "POST", &format!("{path}/upgrade"), &request)
            .await?;
        let mut lines = Vec::from_iter(
            upgrade
                .get("from")
                .map(|from| format!("From {}", describe_package(from))),
        );
        lines.push(format!("To   {}", describe_package(&upgrade["to"])));
        lines.extend(change_lines(&upgrade));
        lines.push(match (upgrade["applied"] == true, self.dry_run) {
            (true, _) => format!(
                "Upgraded {} to its version {}.",
                self.install, upgrade["version"]
            ),
            (false, true) => "Nothing was changed, as this is a dry run.".to_owned(),
            (false, false) => "It is up to date.".to_owned(),
        });
        client.report(&upgrade, lines.join("\n"))
    }
}

pub fn change_lines(report: &Value) -> Vec<String> {
    let changes = items(&report["changes"]).map(|line| format!("    {}", text(line)));
    changes
        .chain(items(&report["breaks"]).map(|line| format!("    BREAKS: {}", text(line))))
        .collect()
}

pub async fn print_outdated(client: &Client) -> Result<()> {
    let mut reply = client.get("/installs/outdated").await?;
    let rows = reply["outdated"]
        .as_array_mut()
        .filter(|_| !client.wants_json);
    for row in rows.into_iter().flatten() {
        row["package"] = text(&row["oci"]).split('@').next().into();
        row["newer"] = match joined(&row["newer"]) {
            tags if tags.is_empty() => row.get("movedTo").map(|_| "its tag has moved").into(),
            tags => tags.into(),
        };
    }
    client.print_table(&reply, OUTDATED)
}
