//! `toolbay installs add`: an install of any source, or a plugin from a registry.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::{Map, Value, json};

use super::installs;
use crate::client::{Client, Seen, segment};
use crate::input::read_text;
use crate::install_name::InstallName;
use crate::org_file::parse_exactly;
use crate::output::items;
use crate::secret::{SecretOptions, SecretUseOption};

#[derive(Args)]
pub struct Options {
    /// As SOURCE/NAME
    install: InstallName,
    /// The package of a plugin, such as ghcr.io/acme/weather:1.0.0
    #[arg(long, value_name = "REFERENCE")]
    oci: Option<String>,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    secrets: SecretOptions,
    #[command(flatten)]
    secret_use: SecretUseOption,
}

#[derive(Args)]
pub struct ConfigOptions {
    /// The install's config
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
    /// The same, from a file of YAML or JSON
    #[arg(long, value_name = "FILE", conflicts_with = "config")]
    config_file: Option<PathBuf>,
    /// A key of the config, and the file whose text is its value; repeat for more
    #[arg(long = "text", value_name = "KEY=FILE")]
    texts: Vec<String>,
}

#[derive(Args)]
pub struct Grants {
    /// An origin that it may reach; repeat for more
    #[arg(long, value_name = "ORIGIN")]
    pub allow: Vec<String>,
    /// A tool that it may call; repeat for more
    #[arg(long = "tool", value_name = "NAME")]
    pub tools: Vec<String>,
}

impl ConfigOptions {
    /// `None` when no flag gives any of it.
    pub fn read(&self) -> Result<Option<Map<String, Value>>> {
        let mut config = match (&self.config, &self.config_file) {
            (Some(json), _) => Some(parse_object(json).context("--config is not a JSON object")?),
            (None, Some(file)) => Some(
                parse_object(&read_text(file)?)
                    .with_context(|| format!("{} is not usable", file.display()))?,
            ),
            (None, None) => None,
        };
        for option in &self.texts {
            let (key, file) = option.split_once('=').context("--text takes KEY=FILE")?;
            let earlier = config
                .get_or_insert_default()
                .insert(key.to_owned(), read_text(Path::new(file))?.into());
            ensure!(earlier.is_none(), "the config's `{key}` is given twice");
        }
        Ok(config)
    }
}

fn parse_object(text: &str) -> Result<Map<String, Value>> {
    match parse_exactly(text)? {
        Value::Object(members) => Ok(members),
        _ => bail!("a config is an object of keys and values"),
    }
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let install = &self.install;
        ensure!(
            self.oci.is_some() == (install.source == "plugin"),
            "a plugin needs --oci, and nothing else takes it: the operator mounts a source with `toolbay sources mount`"
        );
        check_is_new(client, install).await?;
        let mut request = json!({
            "config": self.config.read()?.unwrap_or_default(),
            "allow": self.grants.allow,
            "tools": self.grants.tools,
            "secrets": self.secrets.read()?,
            "secretUse": self.secret_use.read()?,
        });
        let mut path = install.path();
        if let Some(reference) = self.oci {
            request["oci"] = reference.into();
            path = format!("/plugins/authored/{}", segment(&install.name));
        }
        client
            .change_as_seen(&Seen::Nothing, "PUT", &path, &request)
            .await?;
        installs::report(client, install).await
    }
}

/// Says so before a secret is asked for. The host checks again when the install is made.
pub async fn check_is_new(client: &Client, install: &InstallName) -> Result<()> {
    let listed = client.get("/installs").await?;
    let exists = items(&listed["installs"])
        .filter_map(InstallName::of_own)
        .any(|own| own == *install);
    ensure!(
        !exists,
        "{install} exists: change it with `toolbay apply`, or delete it first"
    );
    Ok(())
}
