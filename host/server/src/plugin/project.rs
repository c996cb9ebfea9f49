//! An author's folder: its `toolbay.toml`, and how its code is built.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;
use toolbay_model::Slug;
use toolbay_plane::{Bundler, Job};

use super::explain_error;
use crate::reply::without_nulls;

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
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    name: Option<String>,
    entry: Option<PathBuf>,
    provider: Option<String>,
    allow: Option<Vec<String>>,
    tools: Option<Vec<String>>,
    config: Option<Value>,
    limits: Option<Value>,
    /// Each secret's name, with the environment variable that holds its value.
    secrets: BTreeMap<String, String>,
}

pub struct Project {
    path: PathBuf,
    entry: Option<PathBuf>,
    pub name: Slug,
    /// As the build route takes them.
    pub settings: Value,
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
        let mut manifest = read_manifest(&path.join("toolbay.toml"))?;
        for secret in &options.secrets {
            let (name, variable) = secret
                .split_once('=')
                .context("--secret takes NAME=VARIABLE, where the variable holds the value")?;
            manifest
                .secrets
                .insert(name.to_owned(), variable.to_owned());
        }
        // The variable's name is left out, in case somebody put the value there.
        let value_of = |(name, variable): (String, String)| {
            let value = std::env::var(variable).ok().with_context(|| {
                format!("the environment variable for the secret `{name}` is not set")
            })?;
            Ok((name, value))
        };
        let config = options
            .config
            .as_deref()
            .map(serde_json::from_str::<Value>)
            .transpose()
            .context("--config is not valid JSON")?;
        let settings = without_nulls(json!({
            "provider": manifest.provider,
            "allow": if options.allow.is_empty() { manifest.allow } else { Some(options.allow.clone()) },
            "tools": if options.tools.is_empty() { manifest.tools } else { Some(options.tools.clone()) },
            "config": config.or(manifest.config),
            "limits": manifest.limits,
            "secrets": manifest.secrets.into_iter().map(value_of).collect::<Result<BTreeMap<_, _>>>()?,
        }));
        let name = options.name.clone().or(manifest.name).unwrap_or_else(|| {
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        });
        Ok(Self {
            name: Slug::parse(&name).context("give the plugin a --name")?,
            entry: manifest.entry,
            settings,
            path,
        })
    }

    pub async fn build(&self, bundler: &Bundler) -> Result<Artifact> {
        if self
            .path
            .extension()
            .is_some_and(|extension| extension == "wasm")
        {
            return Ok(Artifact::Component(std::fs::read(&self.path)?));
        }
        if self.entry.is_none() && self.path.join("Cargo.toml").exists() {
            return build_crate(&self.path).await.map(Artifact::Component);
        }
        let usual = || {
            ENTRIES
                .iter()
                .map(PathBuf::from)
                .find(|entry| self.path.join(entry).exists())
        };
        let Some(entry) = self.entry.clone().or_else(usual) else {
            bail!(
                "{} has no Cargo.toml and none of {}: start with `toolbay plugin new`",
                self.path.display(),
                ENTRIES.join(", ")
            );
        };
        let job = Job::Folder {
            folder: &self.path,
            entry: &Path::new(".").join(entry),
        };
        Ok(Artifact::Script(
            bundler.bundle(&job).await.map_err(explain_error)?.code,
        ))
    }
}

fn read_manifest(file: &Path) -> Result<Manifest> {
    if !file.exists() {
        return Ok(Manifest::default());
    }
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    toml::from_str(&text).with_context(|| format!("{} is malformed", file.display()))
}

async fn build_crate(folder: &Path) -> Result<Vec<u8>> {
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--release",
        "--target",
        "wasm32-wasip2",
        "--message-format",
        "json-render-diagnostics",
    ]);
    let child = cargo
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run cargo: install Rust")?;
    let output = child.wait_with_output().await?;
    ensure!(
        output.status.success(),
        "cargo failed. If it lacks the target, run `rustup target add wasm32-wasip2`"
    );
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let files = messages
        .filter_map(|mut message| {
            serde_json::from_value::<Vec<String>>(message["filenames"].take()).ok()
        })
        .flatten();
    let component = files
        .filter(|file| file.ends_with(".wasm"))
        .last()
        .context("the crate made no .wasm: it needs `crate-type = [\"cdylib\"]`")?;
    Ok(std::fs::read(component)?)
}

/// Where an author's machine keeps compiled code between runs.
pub fn cache_folder() -> Result<PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let usual = || {
        Some(
            variable("XDG_CACHE_HOME")
                .or_else(|| Some(variable("HOME")?.join(".cache")))?
                .join("toolbay"),
        )
    };
    let folder = variable("TOOLBAY_CACHE_DIR")
        .or_else(usual)
        .context("set HOME or TOOLBAY_CACHE_DIR")?;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}
