//! An author's folder: its `toolbay.toml`, and how its code is built.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolbay_model::secret_use::SecretUses;
use toolbay_model::{AUTH_LABEL, InstallLimits, KnownFields, Slug};
use toolbay_registry::{BundleJob, Bundler};

use super::{cargo, explain_error, wit_docs};
use crate::input::read_text;

/// The name under which a bundled script is sent to a host.
pub const BUNDLE_FILE: &str = "index.js";
const ENTRIES: [&str; 4] = ["index.ts", "src/index.ts", "index.js", "src/index.js"];

/// Each of these but the path can be set in toolbay.toml, and a flag wins.
#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// The plugin's folder, or a ready .wasm component
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// The plugin's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// An origin that it may reach; repeat for more
    #[arg(long, value_name = "ORIGIN")]
    allow: Vec<String>,
    /// A tool that it may call; repeat for more
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// A secret, and the environment variable that holds its value; repeat for more
    #[arg(long = "secret", value_name = "NAME=VARIABLE")]
    secrets: Vec<String>,
    /// The install's config
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
    /// It is a source, which the operator mounts and every org can install
    #[arg(long)]
    source: bool,
    /// The WIT whose doc comments describe a component's functions [default: wit, in the plugin's folder]
    #[arg(long, value_name = "PATH")]
    wit: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Manifest {
    name: Option<String>,
    source: bool,
    entry: Option<PathBuf>,
    wit: Option<PathBuf>,
    provider: Option<String>,
    allow: Option<Vec<String>>,
    tools: Option<Vec<String>>,
    config: Option<Value>,
    limits: Option<InstallLimits>,
    /// Each secret's name, with the environment variable that holds its value.
    secrets: BTreeMap<String, String>,
    #[serde(rename = "secretUse")]
    secret_use: Option<SecretUses>,
}

/// As the build route takes them.
#[derive(Clone, Serialize)]
pub struct BuildSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<InstallLimits>,
    #[serde(rename = "secretUse", skip_serializing_if = "Option::is_none")]
    pub secret_use: Option<SecretUses>,
    /// Each secret's name, with the environment variable that holds its value.
    #[serde(skip)]
    pub secrets: BTreeMap<String, String>,
}

impl BuildSettings {
    pub fn with_secrets(&self) -> Result<Value> {
        let mut settings = json!(self);
        settings["secrets"] = json!(read_secrets(&self.secrets)?);
        Ok(settings)
    }
}

pub struct Project {
    pub path: PathBuf,
    entry: Option<PathBuf>,
    wit: Option<PathBuf>,
    pub name: Slug,
    pub is_source: bool,
    pub settings: BuildSettings,
}

pub enum Artifact {
    /// One file with its dependencies in it, and a map back to the author's lines.
    Script(String),
    Component(Vec<u8>),
}

impl Project {
    pub fn read(options: &Options) -> Result<Self> {
        let path = options
            .path
            .canonicalize()
            .with_context(|| format!("cannot find {}", options.path.display()))?;
        let mut manifest = Manifest::read(&path.join("toolbay.toml"))?;
        manifest.override_with(options)?;
        let settings = BuildSettings {
            provider: manifest.provider,
            allow: manifest.allow,
            tools: manifest.tools,
            config: manifest.config,
            limits: manifest.limits,
            secrets: manifest.secrets,
            secret_use: manifest.secret_use,
        };
        let name = match manifest.name {
            Some(name) => name,
            None => path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        };
        Ok(Self {
            name: Slug::parse(&name).context("give the plugin a --name")?,
            entry: manifest.entry,
            wit: manifest.wit,
            is_source: manifest.source,
            settings,
            path,
        })
    }

    pub async fn build(&self, bundler: &Bundler) -> Result<Artifact> {
        build(
            &self.path,
            self.entry.as_deref(),
            self.wit.as_deref(),
            bundler,
        )
        .await
    }
}

/// Its code, and the settings that its toolbay.toml has. Its secrets stay references to their variables.
pub async fn as_org_file_entry(path: &Path) -> Result<Map<String, Value>> {
    let path = path
        .canonicalize()
        .with_context(|| format!("cannot find {}", path.display()))?;
    let manifest = Manifest::read(&path.join("toolbay.toml"))?;
    ensure!(
        !manifest.source,
        "{} is a source, which the operator mounts",
        path.display()
    );
    let secrets = manifest
        .secrets
        .iter()
        .map(|(name, variable)| (name, format!("env:{variable}")));
    let mut entry = json!({
        "allow": manifest.allow,
        "tools": manifest.tools,
        "config": manifest.config,
        "limits": manifest.limits,
        "secretUse": manifest.secret_use,
        "labels": manifest.provider.map(|provider| json!({ AUTH_LABEL: provider })),
        "secrets": secrets.collect::<BTreeMap<_, _>>(),
    });
    match build(
        &path,
        manifest.entry.as_deref(),
        manifest.wit.as_deref(),
        &bundler()?,
    )
    .await?
    {
        Artifact::Script(code) => entry["files"] = json!({ BUNDLE_FILE: code }),
        Artifact::Component(bytes) => entry["component"] = BASE64_STANDARD.encode(bytes).into(),
    }
    let mut entry: Map<_, _> = serde_json::from_value(entry)?;
    entry.retain(|_, value| !value.is_null());
    Ok(entry)
}

async fn build(
    path: &Path,
    entry: Option<&Path>,
    wit: Option<&Path>,
    bundler: &Bundler,
) -> Result<Artifact> {
    let ready = entry.map_or(path.to_owned(), |entry| path.join(entry));
    let component = if ready
        .extension()
        .is_some_and(|extension| extension == "wasm")
    {
        Some(fs::read(&ready).with_context(|| format!("cannot read {}", ready.display()))?)
    } else if entry.is_none() && path.join("Cargo.toml").exists() {
        Some(cargo::build(path).await?)
    } else {
        None
    };
    if let Some(component) = component {
        return Ok(Artifact::Component(wit_docs::added_to(
            component, path, wit,
        )?));
    }
    ensure!(
        wit.is_none(),
        "`wit` describes a component's functions, and this is a script"
    );
    let usual = || {
        ENTRIES
            .into_iter()
            .map(Path::new)
            .find(|entry| path.join(entry).exists())
    };
    let Some(entry) = entry.or_else(usual) else {
        bail!(
            "{} has no Cargo.toml and none of {}: start with `toolbay plugin new`",
            path.display(),
            ENTRIES.join(", ")
        );
    };
    let job = BundleJob::Folder {
        folder: path,
        entry: &Path::new(".").join(entry),
    };
    let bundled = bundler.bundle(&job).await.map_err(explain_error)?;
    Ok(Artifact::Script(bundled.code))
}

/// JSON has no dates, so each is its text.
fn as_json(value: toml::Value) -> Result<Value> {
    Ok(match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Float(number) if !number.is_finite() => bail!("JSON has no number {number}"),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect::<Result<_>>()?,
        toml::Value::Table(table) => {
            let members = table
                .into_iter()
                .map(|(key, value)| Ok((key, as_json(value)?)));
            Value::Object(members.collect::<Result<_>>()?)
        }
        plain => serde_json::to_value(plain)?,
    })
}

impl Manifest {
    fn read(file: &Path) -> Result<Self> {
        if !file.exists() {
            return Ok(Self::default());
        }
        Self::parse(&read_text(file)?).with_context(|| format!("{} is malformed", file.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let given = as_json(toml::Value::Table(text.replace("\r\n", "\n").parse()?))?;
        KnownFields::of::<Self>().check(&given.to_string())?;
        Ok(serde_path_to_error::deserialize(given)?)
    }

    fn override_with(&mut self, options: &Options) -> Result<()> {
        if let Some(name) = &options.name {
            self.name = Some(name.clone());
        }
        self.source |= options.source;
        if let Some(wit) = &options.wit {
            self.wit = Some(std::path::absolute(wit)?);
        }
        if !options.allow.is_empty() {
            self.allow = Some(options.allow.clone());
        }
        if !options.tools.is_empty() {
            self.tools = Some(options.tools.clone());
        }
        for secret in &options.secrets {
            let (name, variable) = secret
                .split_once('=')
                .context("--secret takes NAME=VARIABLE, where the variable holds the value")?;
            self.secrets.insert(name.to_owned(), variable.to_owned());
        }
        if let Some(config) = &options.config {
            self.config = serde_json::from_str(config).context("--config is not valid JSON")?;
        }
        Ok(())
    }
}

fn read_secrets(variables: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for (name, variable) in variables {
        // The error leaves the variable's name out, in case somebody put the value there.
        let Ok(value) = env::var(variable) else {
            bail!(
                "the environment variable for the secret `{name}` is not set: give its bare name, with no `env:` before it"
            );
        };
        values.insert(name.clone(), value);
    }
    Ok(values)
}

pub fn bundler() -> Result<Bundler> {
    Ok(Bundler::new(cache_folder()?, toolbay_assets::BUNDLER))
}

/// Where an author's machine keeps compiled code between runs.
pub fn cache_folder() -> Result<PathBuf> {
    let folder = if let Some(folder) = path_in("TOOLBAY_CACHE_DIR") {
        folder
    } else if let Some(caches) = path_in("XDG_CACHE_HOME") {
        caches.join("toolbay")
    } else if let Some(home) = path_in("HOME") {
        home.join(".cache/toolbay")
    } else {
        bail!("set HOME or TOOLBAY_CACHE_DIR");
    };
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_limit_is_named() {
        let refusal = Manifest::parse("[limits]\ntimeout_ms = 5").err().unwrap();
        assert_eq!(
            refusal.to_string(),
            r#""limits.timeout_ms" is unknown: the nearest known name is `timeoutMs`"#
        );
    }

    #[test]
    fn a_date_is_its_text() {
        let manifest = Manifest::parse("[config]\ndays = [2026-03-04]").unwrap();
        assert_eq!(manifest.config, Some(json!({ "days": ["2026-03-04"] })));
    }
}
