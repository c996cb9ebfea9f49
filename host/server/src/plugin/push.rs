//! `plugin push`: builds here, and sends the result through the host's public API.

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value, json};
use toolbay_egress::Request;
use toolbay_model::Rank;
use toolbay_plane::Bundler;

use super::explain;
use super::project::{self, Artifact, Project};
use crate::rest::plugins::SETTINGS_HEADER;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    project: project::Options,
    /// Also switch its tools on, in the key's project
    #[arg(long, conflicts_with = "source")]
    activate: bool,
    /// Mount the component as a source that every org can install. Needs a SuperAdmin's key
    #[arg(long)]
    source: bool,
    /// The source's place in line for a contested name; the lowest wins
    #[arg(long, requires = "source")]
    rank: Option<Rank>,
    /// The host. The key is read from TOOLBAY_KEY
    #[arg(long, env = "TOOLBAY_URL", default_value = "http://127.0.0.1:7700")]
    url: String,
}

struct Client {
    url: String,
    key: String,
}

impl Client {
    async fn send(&self, method: &str, path: &str, more_headers: &[(&str, &str)], body: Vec<u8>) -> Result<Value> {
        let content_type = if body.starts_with(b"{") { "application/json" } else { "application/wasm" };
        let authorization = format!("Bearer {}", self.key.trim());
        let usual = [("authorization", authorization.as_str()), ("content-type", content_type)];
        let request = Request {
            method: method.to_owned(),
            url: format!("{}/v1/tools{path}", self.url.trim_end_matches('/')),
            headers: usual
                .iter()
                .chain(more_headers)
                .map(|&(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            body: body.into(),
            follow_redirects: false,
            keep_method: true,
        };
        let (status, body) = toolbay_egress::send_for_user(request).await?;
        let Ok(reply) = serde_json::from_slice::<Value>(&body) else {
            bail!("{} answered HTTP {status}, and not as toolbay would", self.url)
        };
        if status >= 300 {
            return Err(explain(reply["detail"].as_str().unwrap_or("the host refused it"), reply.get("diagnostics")));
        }
        Ok(reply)
    }
}

pub async fn run(options: Options) -> Result<()> {
    let key = std::env::var("TOOLBAY_KEY")
        .ok()
        .context("set TOOLBAY_KEY to an admin's key, such as the one in the host's data/admin.key")?;
    let (client, project) = (Client { url: options.url, key }, Project::read(&options.project)?);
    let name = &project.name;
    let built = match project.build(&Bundler::new(project::cache_folder()?)).await? {
        Artifact::Script(_) if options.source => bail!("a source has to be a component: push TypeScript as a plugin"),
        Artifact::Component(component) if options.source => {
            let rank = options.rank.map(|rank| format!("?rank={rank}")).unwrap_or_default();
            let mounted = client.send("PUT", &format!("/sources/{name}{rank}"), &[], component).await?;
            println!(
                "Mounted the source `{name}` at rank {}. An org installs it with PUT /v1/tools/installs/{name}/<name>",
                mounted["rank"]
            );
            return Ok(());
        }
        Artifact::Component(component) => {
            let settings = project.settings.to_string();
            client.send("PUT", &format!("/plugins/authored/{name}"), &[(SETTINGS_HEADER, &settings)], component).await?
        }
        Artifact::Script(code) => {
            let mut request = project.settings.clone();
            (request["name"], request["files"]) = (json!(name), json!({ "index.js": code }));
            client.send("POST", "/plugins/build", &[], request.to_string().into()).await?
        }
    };
    println!("Pushed version {} of `{name}`, {} bytes", built["plugin"]["version"], built["bytes"]);
    let each = |member: &str| built[member].as_array().into_iter().flatten();
    each("tools").filter_map(Value::as_str).for_each(|tool| println!("  {tool}"));
    each("withheld").for_each(|tool| eprintln!("warning: {} is withheld: {}", tool["name"], tool["reason"]));
    each("missing").for_each(|grant| eprintln!("warning: it asks for {grant}, which `allow` or `tools` must name"));
    if options.activate {
        for names in each("tools").collect::<Vec<_>>().chunks(256) {
            client.send("PUT", "/activation", &[], json!({ "activate": names }).to_string().into()).await?;
        }
    }
    println!(
        "{}",
        if options.activate {
            "They are switched on."
        } else {
            "New tools start off: push with --activate to switch them on."
        }
    );
    Ok(())
}
