//! The steps that bring installs in line with the file, and the requests that take them.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use toolbay_auth::CLIENT_SECRET;
use toolbay_model::{AUTH_LABEL, Slug};
use toolbay_server::PLUGIN_SETTINGS_HEADER;

use super::Options;
use super::difference::differences;
use super::step::{Action, Step};
use crate::client::{Body, Client};
use crate::install_name::InstallName;
use crate::setup::{Install, Setup, on_host};

pub struct InstallChange {
    name: InstallName,
    /// All defaults, when the install is new.
    before: Install,
    wanted: Install,
    secrets_to_send: Vec<String>,
    secrets_to_drop: Vec<String>,
    /// What `read_secrets` has read. A null drops a secret.
    secret_values: Map<String, Value>,
}

pub async fn plan_all(client: &Client, setup: &Setup, options: &Options) -> Result<Vec<Step>> {
    let Some(wanted) = &setup.installs else {
        return Ok(Vec::new());
    };
    let current = on_host::installs(client).await?;
    let mut steps = Vec::new();
    for (name, install) in wanted {
        let step = plan(name, install.clone(), current.get(name), options)
            .with_context(|| format!("in the install {name:?}"))?;
        steps.extend(step);
    }
    if options.prune {
        for name in current.keys().filter(|name| !wanted.contains_key(*name)) {
            let path = name.parse::<InstallName>()?.path();
            steps.push(Step::deleting(format!("- install {name}"), path));
        }
    }
    Ok(steps)
}

fn plan(
    name: &str,
    mut wanted: Install,
    current: Option<&Install>,
    options: &Options,
) -> Result<Option<Step>> {
    let name: InstallName = name.parse()?;
    check(&name, &wanted)?;
    let before = current.cloned().unwrap_or_default();
    fill_in(&name, &mut wanted, &before);

    let secrets_to_send: Vec<String> = wanted
        .secrets
        .keys()
        .filter(|secret| options.resend_secrets || !before.secrets.contains_key(*secret))
        .cloned()
        .collect();
    let secrets_to_drop: Vec<String> = before
        .secrets
        .keys()
        .filter(|secret| options.prune && !wanted.secrets.contains_key(*secret))
        .cloned()
        .collect();

    let mut details = Vec::new();
    if current.is_some() {
        // Where a secret is read from is no difference.
        let mut comparable = before.clone();
        comparable.secrets = wanted.secrets.clone();
        details = differences(&comparable, &wanted);
    }
    details.extend(
        secrets_to_send
            .iter()
            .map(|secret| format!("+ secret {secret}")),
    );
    details.extend(
        secrets_to_drop
            .iter()
            .map(|secret| format!("- secret {secret}")),
    );

    let summary = match current {
        Some(_) if details.is_empty() => return Ok(None),
        Some(_) => format!("~ install {name}"),
        None => format!("+ install {name}"),
    };
    let change = InstallChange {
        name,
        before,
        wanted,
        secrets_to_send,
        secrets_to_drop,
        secret_values: Map::new(),
    };
    Ok(Some(Step {
        summary,
        details,
        action: Action::Install(Box::new(change)),
    }))
}

fn check(name: &InstallName, wanted: &Install) -> Result<()> {
    Slug::parse(&name.source)?;
    Slug::parse(&name.name)?;
    let has_right_code = match (&wanted.files, &wanted.component) {
        (None, None) => !name.is_plugin(),
        (Some(_), None) | (None, Some(_)) => name.is_plugin(),
        (Some(_), Some(_)) => false,
    };
    ensure!(
        has_right_code,
        "a plugin needs one of `files` and `component`, and nothing else takes them"
    );
    Ok(())
}

/// Adds what the host would fill in, so that it does not show as a difference.
fn fill_in(name: &InstallName, wanted: &mut Install, before: &Install) {
    if name.source == "zap-service" {
        wanted.shared = true;
        wanted.identity = true;
    }
    if wanted.labels.is_none() {
        wanted.labels = before.labels.clone();
    }
    if wanted
        .labels
        .as_ref()
        .is_some_and(|labels| labels.is_empty())
    {
        wanted.labels = None;
    }
    if let Some(oauth) = &mut wanted.oauth
        && oauth.server().is_none()
        && oauth.client_id.is_some()
    {
        oauth.issuer = before.oauth.as_ref().and_then(|old| old.issuer.clone());
    }
}

impl InstallChange {
    pub fn read_secrets(&mut self) -> Result<()> {
        for name in &self.secrets_to_send {
            let value = self.wanted.secrets[name].read(name)?;
            self.secret_values.insert(name.clone(), value.into());
        }
        for name in &self.secrets_to_drop {
            self.secret_values.insert(name.clone(), Value::Null);
        }
        Ok(())
    }

    pub async fn send(&self, client: &Client) -> Result<()> {
        if let Some(code_path) = self.name.code_path()
            && self.changes_code()
        {
            self.send_code(client, &code_path).await?;
            // A second version would make a rollback land on the same code.
            if !self.changes_more_than_a_build_can() {
                return Ok(());
            }
        }
        self.send_install(client).await
    }

    fn changes_code(&self) -> bool {
        self.wanted.files != self.before.files || self.wanted.component != self.before.component
    }

    fn changes_more_than_a_build_can(&self) -> bool {
        let Self { before, wanted, .. } = self;
        let has_own_labels = wanted
            .labels
            .iter()
            .flatten()
            .any(|(label, _)| label != AUTH_LABEL);
        has_own_labels
            || self.secret_values.contains_key(CLIENT_SECRET)
            || wanted.shared != before.shared
            || wanted.identity != before.identity
            || wanted.require_user_credential != before.require_user_credential
            || wanted.oauth != before.oauth
    }

    /// What both a build and a PUT take. A build keeps what it is not given, so what is empty is given too.
    fn common_settings(&self) -> Value {
        let mut secrets = self.secret_values.clone();
        secrets.remove(CLIENT_SECRET);
        json!({
            "config": self.wanted.config,
            "allow": self.wanted.allow,
            "tools": self.wanted.tools,
            "limits": self.wanted.limits,
            "secrets": secrets,
        })
    }

    async fn send_code(&self, client: &Client, code_path: &str) -> Result<()> {
        let provider = self
            .wanted
            .labels
            .as_ref()
            .and_then(|labels| labels.get(AUTH_LABEL));
        let mut request = self.common_settings();
        request["provider"] = provider.cloned().unwrap_or_default().into();
        if let Some(component) = &self.wanted.component {
            let component = BASE64_STANDARD
                .decode(component)
                .context("`component` is not base64")?;
            let settings = request.to_string();
            let headers = [(PLUGIN_SETTINGS_HEADER, settings.as_str())];
            client
                .send("PUT", code_path, &headers, Body::Component(component))
                .await?;
        } else {
            request["name"] = json!(self.name.name);
            request["files"] = json!(self.wanted.files);
            client.post("/plugins/build", &request).await?;
        }
        Ok(())
    }

    async fn send_install(&self, client: &Client) -> Result<()> {
        let wanted = &self.wanted;
        let mut request = self.common_settings();
        request["shared"] = wanted.shared.into();
        request["identity"] = wanted.identity.into();
        request["requireUserCredential"] = wanted.require_user_credential.into();
        request["oauth"] = json!(wanted.oauth);
        request["labels"] = json!(wanted.labels.clone().unwrap_or_default());
        if wanted.oauth.is_some()
            && let Some(secret) = self.secret_values.get(CLIENT_SECRET)
        {
            request["oauth"]["clientSecret"] = secret.clone();
        }
        let install = client.put(&self.name.path(), &request).await?;
        if install["status"] != "ok" {
            eprintln!(
                "warning: the status of {} is {}: {}",
                self.name, install["status"], install["reason"]
            );
        }
        Ok(())
    }
}
