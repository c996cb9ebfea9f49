//! Adding, listing and deleting the installs of each built-in source.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};

use super::client::{Client, escaped};
use super::installs::{self, Place};
use super::output::{items, text};
use super::{read_text, secret};
use crate::reply::without_nulls;

#[derive(Subcommand)]
pub enum Of<T: Args> {
    /// Each one, with its health
    List,
    /// Add one. Its tools start off
    Add(T),
    /// Delete one, with its secrets
    Delete { name: String },
}

pub trait Addition: Args {
    const SOURCE: &str;

    /// Gives the new install's name.
    async fn add(self, client: &Client) -> Result<String>;
}

impl<T: Addition> Of<T> {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List => installs::list(client, Some(T::SOURCE)).await,
            Self::Add(addition) => {
                Place::new(T::SOURCE, addition.add(client).await?)
                    .report(client)
                    .await
            }
            Self::Delete { name } => Place::new(T::SOURCE, name).delete(client).await,
        }
    }
}

#[derive(Args)]
pub struct Secrets {
    /// A secret, from `prompt`, `env:VARIABLE` or `file:PATH`. NAME= before that names it; repeat for more
    #[arg(long = "secret", value_name = "WHERE")]
    pub secrets: Vec<String>,
}

#[derive(Args)]
pub struct Server {
    name: String,
    /// Its Streamable HTTP endpoint
    #[arg(value_name = "URL")]
    endpoint: String,
    /// Its secret, from `prompt`, `env:VARIABLE` or `file:PATH`
    #[arg(long, value_name = "WHERE")]
    secret: Option<String>,
    /// The header that carries the secret as it is [default: a bearer token]
    #[arg(long, value_name = "NAME")]
    auth_header: Option<String>,
}

impl Addition for Server {
    const SOURCE: &str = "mcp";

    async fn add(self, client: &Client) -> Result<String> {
        let secret = self
            .secret
            .map(|place| secret::Reference::try_from(place)?.read("secret"))
            .transpose()?;
        let request = json!({ "name": self.name, "url": self.endpoint, "secret": secret, "authHeader": self.auth_header });
        Ok(text(&client.change("POST", "/mcp/servers", request).await?["id"]).to_owned())
    }
}

#[derive(Args)]
pub struct Connector {
    name: String,
    /// The file or URL of its OpenAPI description
    document: String,
    /// Where the API is, in place of the description's server
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Only this tag, path or operation; repeat for more
    #[arg(long, value_name = "WHAT")]
    include: Vec<String>,
    /// Another origin that it may reach; repeat for more
    #[arg(long, value_name = "ORIGIN")]
    allow: Vec<String>,
    #[command(flatten)]
    secrets: Secrets,
}

async fn put(
    client: &Client,
    source: &str,
    name: String,
    config: Value,
    allow: Vec<String>,
    secrets: Secrets,
) -> Result<String> {
    let is_it = |install: &Value| {
        install["source"] == source && install["name"] == name && install.get("org").is_some()
    };
    ensure!(
        !items(&client.get("/installs").await?["installs"]).any(is_it),
        "{source}/{name} exists: change it with `toolbay apply`, or delete it first"
    );
    let request = json!({ "config": without_nulls(config), "allow": allow, "secrets": secret::read_all(&secrets.secrets)? });
    client
        .change(
            "PUT",
            &format!("/installs/{source}/{}", escaped(&name)),
            request,
        )
        .await
        .map(|_| name)
}

impl Addition for Connector {
    const SOURCE: &str = "connector";

    async fn add(self, client: &Client) -> Result<String> {
        let mut config = json!({ "baseUrl": self.base_url, "include": crate::reply::unless_empty(self.include) });
        match self.document.contains("://") {
            true => config["documentUrl"] = self.document.into(),
            false => config["document"] = read_text(self.document.as_ref())?.into(),
        }
        put(
            client,
            Self::SOURCE,
            self.name,
            config,
            self.allow,
            self.secrets,
        )
        .await
    }
}

#[derive(Args)]
pub struct Agent {
    name: String,
    /// The URL of a remote A2A agent
    #[arg(value_name = "URL", required_unless_present = "instructions", conflicts_with_all = ["instructions", "tools", "skills", "model"])]
    remote: Option<String>,
    /// A file of instructions, for a hosted agent
    #[arg(long, value_name = "FILE")]
    instructions: Option<PathBuf>,
    /// A tool that it may call; repeat for more
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// A skill to attach; repeat for more
    #[arg(long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// In place of the deployment's
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Another origin that it may reach; repeat for more
    #[arg(long, value_name = "ORIGIN")]
    allow: Vec<String>,
    #[command(flatten)]
    secrets: Secrets,
}

impl Addition for Agent {
    const SOURCE: &str = "agent";

    async fn add(self, client: &Client) -> Result<String> {
        let config = match self.instructions {
            Some(file) => {
                json!({ "instructions": read_text(&file)?, "tools": self.tools, "skills": self.skills, "model": self.model })
            }
            None => json!({ "url": self.remote }),
        };
        put(
            client,
            Self::SOURCE,
            self.name,
            config,
            self.allow,
            self.secrets,
        )
        .await
    }
}

#[derive(Args)]
pub struct Skill {
    /// A SKILL.md, or its folder
    path: PathBuf,
    /// In place of the one in its front matter
    #[arg(long)]
    name: Option<String>,
}

/// Hidden files and links are left out, as one may lead to what is no part of the skill.
fn read_folder(folder: &Path, prefix: &str, files: &mut Map<String, Value>) -> Result<()> {
    for entry in folder
        .read_dir()
        .with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        let (name, kind) = (
            entry.file_name().to_string_lossy().into_owned(),
            entry.file_type()?,
        );
        if name.starts_with('.') || kind.is_symlink() {
            eprintln!("warning: left out {:?}", entry.path());
        } else if kind.is_dir() {
            read_folder(&entry.path(), &format!("{prefix}{name}/"), files)?;
        } else {
            let text = String::from_utf8(std::fs::read(entry.path())?);
            files.insert(
                format!("{prefix}{name}"),
                text.map_or_else(
                    |error| json!({ "base64": BASE64_STANDARD.encode(error.as_bytes()) }),
                    Value::from,
                ),
            );
        }
    }
    Ok(())
}

impl Addition for Skill {
    const SOURCE: &str = "skill";

    async fn add(self, client: &Client) -> Result<String> {
        let mut files = Map::new();
        match self.path.is_dir() {
            true => read_folder(&self.path, "", &mut files)?,
            false => _ = files.insert("SKILL.md".to_owned(), read_text(&self.path)?.into()),
        }
        Ok(text(
            &client
                .change(
                    "POST",
                    "/skills",
                    json!({ "name": self.name, "files": files }),
                )
                .await?["skill"]["name"],
        )
        .to_owned())
    }
}
