//! Adding an MCP server by its URL or as a package.

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Map, Value, json};

use super::sources::NewInstall;
use crate::client::{Body, Client};
use crate::mcp_file::package_named;
use crate::output::{items, text};
use crate::progress::with_progress;
use crate::secret::{self, SecretOptions, SecretUseOption};

#[derive(Args)]
pub struct NewServer {
    name: String,
    /// Its Streamable HTTP endpoint
    #[arg(value_name = "URL", required_unless_present = "package", conflicts_with_all = ["package", "stateless", "bin", "env", "args", "user_secrets"])]
    endpoint: Option<String>,
    #[command(flatten)]
    secrets: SecretOptions,
    /// The header that carries the secret as it is [default: a bearer token]
    #[arg(long, value_name = "NAME", conflicts_with = "package")]
    auth_header: Option<String>,
    /// A package from npm to run in the sandbox, in place of a URL
    #[arg(long, value_name = "NAME[@VERSION]")]
    package: Option<String>,
    /// Say that the package keeps nothing between calls
    #[arg(long)]
    stateless: bool,
    /// Which of the package's commands, or which file in it, to run
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// A variable that is no secret; repeat for more
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A variable for which each caller stores a secret; repeat for more
    #[arg(long = "user-secret", value_name = "NAME")]
    user_secrets: Vec<String>,
    #[command(flatten)]
    secret_use: SecretUseOption,
    /// An origin that it may reach; repeat for more
    #[arg(long, value_name = "ORIGIN")]
    allow: Vec<String>,
    /// The package's arguments
    #[arg(last = true)]
    args: Vec<String>,
}

impl NewInstall for NewServer {
    const SOURCE: &str = "mcp";

    async fn add(self, client: &Client) -> Result<String> {
        let mut secrets = self.secrets.read()?;
        let mut request =
            json!({ "name": self.name, "allow": self.allow, "secretUse": self.secret_use.read()? });
        if let Some(package) = &self.package {
            ensure!(
                !secrets.contains_key(secret::DEFAULT_NAME),
                "name the package's variable too, as in --secret API_KEY=env:MY_KEY"
            );
            let mut env = Map::new();
            for variable in &self.env {
                let (name, value) = variable.split_once('=').context("--env takes NAME=VALUE")?;
                env.insert(name.to_owned(), value.into());
            }
            request["package"] = json!(package_named(package, self.bin)?);
            request["stateless"] = self.stateless.into();
            request["args"] = self.args.into();
            request["env"] = env.into();
            request["userSecrets"] = self.user_secrets.into();
        } else {
            request["url"] = self.endpoint.into();
            request["authHeader"] = self.auth_header.into();
            request["secret"] = secrets.remove(secret::DEFAULT_NAME).into();
        }
        request["secrets"] = secrets.into();
        let server = send_and_follow(client, "POST", "/mcp/servers", &[], &request).await?;
        Ok(text(&server["id"]).to_owned())
    }
}

/// For a change that may build a package.
pub async fn send_and_follow(
    client: &Client,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    request: &Value,
) -> Result<Value> {
    let step = async || {
        let reply = client.get("/installs/builds").await.unwrap_or_default();
        let steps: Vec<_> = items(&reply["builds"])
            .map(|build| format!("{}: {}", text(&build["id"]), text(&build["step"])))
            .collect();
        if steps.is_empty() {
            "Waiting for the host".to_owned()
        } else {
            steps.join("; ")
        }
    };
    let sending = client.send(method, path, headers, Body::Json(request.to_string()));
    client.parse(&with_progress(sending, step).await?)
}
