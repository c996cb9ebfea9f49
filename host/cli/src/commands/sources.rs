//! `toolbay connectors` and `agents`, and what `servers` and `skills` share with them: adding, listing and deleting a built-in source's installs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use url::Url;

use super::installs;
use super::new_install::check_is_new;
use crate::client::{Client, Seen};
use crate::description;
use crate::input::read_text;
use crate::install_name::InstallName;

use crate::secret::SecretOptions;

#[derive(Subcommand)]
pub enum Command<T: Args> {
    /// Each one, with its health
    List,
    /// Add one. Its tools start off
    Add(T),
    /// Delete one, with its secrets
    Delete { name: String },
}

pub trait NewInstall: Args {
    const SOURCE: &str;

    /// Gives the new install's name.
    async fn add(self, client: &Client) -> Result<String>;
}

impl<T: NewInstall> Command<T> {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List => installs::list(client, T::SOURCE).await,
            Self::Add(new) => {
                let name = new.add(client).await?;
                installs::report(client, &InstallName::new(T::SOURCE, &name)).await
            }
            Self::Delete { name } => {
                installs::delete(client, &InstallName::new(T::SOURCE, &name)).await
            }
        }
    }
}

#[derive(Args)]
pub struct NewConnector {
    name: String,
    /// The file, folder or URL of its OpenAPI description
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
    secrets: SecretOptions,
}

impl NewInstall for NewConnector {
    const SOURCE: &str = "connector";

    async fn add(self, client: &Client) -> Result<String> {
        let mut config = json!({});
        if let Some(base_url) = self.base_url {
            config["baseUrl"] = base_url.into();
        }
        if !self.include.is_empty() {
            config["include"] = self.include.into();
        }
        if Url::parse(&self.document).is_ok_and(|url| url.has_authority()) {
            config["documentUrl"] = self.document.into();
        } else {
            config["document"] = description::read(Path::new(&self.document))?;
        }
        let install = InstallName::new(Self::SOURCE, &self.name);
        create(client, &install, config, &self.allow, &self.secrets).await?;
        Ok(self.name)
    }
}

#[derive(Args)]
pub struct NewAgent {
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
    secrets: SecretOptions,
}

impl NewInstall for NewAgent {
    const SOURCE: &str = "agent";

    async fn add(self, client: &Client) -> Result<String> {
        let mut config = match self.instructions {
            Some(file) => json!({
                "instructions": read_text(&file)?,
                "tools": self.tools,
                "skills": self.skills,
            }),
            None => json!({ "url": self.remote }),
        };
        if let Some(model) = self.model {
            config["model"] = model.into();
        }
        let install = InstallName::new(Self::SOURCE, &self.name);
        create(client, &install, config, &self.allow, &self.secrets).await?;
        Ok(self.name)
    }
}

async fn create(
    client: &Client,
    install: &InstallName,
    config: Value,
    allow: &[String],
    secrets: &SecretOptions,
) -> Result<()> {
    check_is_new(client, install).await?;
    let request = json!({ "config": config, "allow": allow, "secrets": secrets.read()? });
    client
        .change_as_seen(&Seen::Nothing, "PUT", &install.path(), &request)
        .await?;
    Ok(())
}
