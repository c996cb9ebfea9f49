//! One step of an apply, and the requests that take it.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use toolbay_model::{ProjectId, ToolName};
use toolbay_plane::CLIENT_SECRET;

use crate::cli::client::Client;
use crate::cli::output::items;
use crate::cli::setup::Install;
use crate::cli::tools::switch;
use crate::rest::plugins::SETTINGS_HEADER;

pub struct Step {
    /// Starts with `+`, `~` or `-`.
    pub summary: String,
    pub details: Vec<String>,
    pub action: Action,
}

pub enum Action {
    Request(&'static str, String, Value),
    Switch {
        project: ProjectId,
        verb: &'static str,
        names: Vec<ToolName>,
        pin: bool,
    },
    Install(Box<InstallChange>),
}

pub struct InstallChange {
    pub place: String,
    pub before: Install,
    pub wanted: Install,
    /// Names of secrets.
    pub sent: Vec<String>,
    pub dropped: Vec<String>,
}

impl Step {
    pub fn deleting(summary: String, path: String) -> Self {
        Self {
            summary,
            details: Vec::new(),
            action: Action::Request("DELETE", path, Value::Null),
        }
    }
}

impl Action {
    pub fn read_secrets(&self) -> Result<Map<String, Value>> {
        let Self::Install(change) = self else {
            return Ok(Map::new());
        };
        let values = change
            .sent
            .iter()
            .map(|name| Ok((name.clone(), change.wanted.secrets[name].read(name)?.into())));
        values
            .chain(
                change
                    .dropped
                    .iter()
                    .map(|name| Ok((name.clone(), Value::Null))),
            )
            .collect()
    }

    pub async fn take(&self, client: &Client, secrets: Map<String, Value>) -> Result<()> {
        match self {
            Self::Request(method, path, body) => {
                client.change(method, path, body.clone()).await.map(drop)
            }
            Self::Install(change) => change.take(client, secrets).await,
            Self::Switch {
                project,
                verb,
                names,
                pin,
            } => {
                let mut names: Vec<_> = names.iter().map(ToolName::as_str).collect();
                if *pin {
                    names = only_offered(client, names).await?;
                }
                switch(client, Some(project.as_str()), verb, &names, Some(*pin)).await
            }
        }
    }
}

/// A pin on a name that nothing offers would match no tool that came later.
async fn only_offered<'a>(client: &Client, names: Vec<&'a str>) -> Result<Vec<&'a str>> {
    let listed = client.get("").await?;
    let offered: std::collections::HashSet<_> = items(&listed["tools"])
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    let (offered, missing): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| offered.contains(name));
    missing.iter().for_each(|name| {
        eprintln!("warning: nothing offers {name} yet, so it is left for the next apply")
    });
    Ok(offered)
}

impl InstallChange {
    async fn take(&self, client: &Client, mut secrets: Map<String, Value>) -> Result<()> {
        let Self {
            place,
            before,
            wanted,
            ..
        } = self;
        let (client_secret, labels) = (
            secrets.remove(CLIENT_SECRET),
            wanted.labels.clone().unwrap_or_default(),
        );
        // A build keeps what it is not given, so what is empty is given too.
        let mut request = json!({ "config": wanted.config, "allow": wanted.allow, "tools": wanted.tools, "limits": wanted.limits, "secrets": secrets });
        let beyond_a_build = |install: &Install| json!({ "shared": install.shared, "identity": install.identity, "requireUserCredential": install.require_user_credential, "oauth": install.oauth });

        if let Some(name) = place
            .strip_prefix("plugin/")
            .filter(|_| (&wanted.files, &wanted.component) != (&before.files, &before.component))
        {
            let mut build = request.clone();
            (build["name"], build["files"], build["provider"]) = (
                name.into(),
                json!(wanted.files),
                labels.get("auth").map_or("", String::as_str).into(),
            );
            match &wanted.component {
                Some(component) => {
                    let (path, component) = (
                        format!("/plugins/authored/{name}"),
                        BASE64_STANDARD
                            .decode(component)
                            .context("`component` is not base64")?,
                    );
                    client
                        .send(
                            "PUT",
                            &path,
                            &[(SETTINGS_HEADER, &build.to_string())],
                            component,
                        )
                        .await
                        .map(drop)?;
                }
                None => client
                    .change("POST", "/plugins/build", build)
                    .await
                    .map(drop)?,
            }
            // A second version would make a rollback land on the same code.
            if beyond_a_build(before) == beyond_a_build(wanted)
                && client_secret.is_none()
                && labels.keys().all(|label| label == "auth")
            {
                return Ok(());
            }
        }
        for (name, value) in beyond_a_build(wanted).as_object().into_iter().flatten() {
            request[name] = value.clone();
        }
        request["labels"] = json!(labels);
        if let Some(secret) = client_secret.filter(|_| wanted.oauth.is_some()) {
            request["oauth"]["clientSecret"] = secret;
        }
        let install = client
            .change("PUT", &format!("/installs/{place}"), request)
            .await?;
        if install["status"] != "ok" {
            eprintln!(
                "warning: the status of {place} is {}: {}",
                install["status"], install["reason"]
            );
        }
        Ok(())
    }
}
