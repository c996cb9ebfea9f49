//! `plugin push`: builds here, and sends the result through the host's public API.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Value, json};
use toolbay_model::Rank;
use toolbay_server::PLUGIN_SETTINGS_HEADER;

use super::project::{self, Artifact, Project};
use crate::client::{Body, Client, with_query};
use crate::commands::activation::Switch;
use crate::output::{items, text};
use crate::progress::with_progress;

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
}

pub async fn run(options: Options, client: &Client) -> Result<()> {
    let project = Project::read(&options.project)?;
    let artifact = project.build(&project::bundler()?).await?;
    if options.source {
        return mount_source(client, &project, artifact, options.rank).await;
    }

    let built = push_plugin(client, &project, artifact).await?;
    for tool in items(&built["withheld"]) {
        eprintln!("warning: {} is withheld: {}", tool["name"], tool["reason"]);
    }
    for grant in items(&built["missing"]) {
        eprintln!("warning: it asks for {grant}, which `allow` or `tools` must name");
    }
    let tools: Vec<String> = items(&built["tools"])
        .map(|name| text(name).to_owned())
        .collect();
    let state = if options.activate {
        Switch::On { pin: None }.send(client, &tools).await?;
        "They are switched on."
    } else {
        "New tools start off: push with --activate to switch them on."
    };
    let summary = format!(
        "Pushed version {} of `{}`, {} bytes\n  {}\n{state}",
        built["plugin"]["version"],
        project.name,
        built["bytes"],
        tools.join("\n  ")
    );
    client.report(&built, summary)
}

async fn mount_source(
    client: &Client,
    project: &Project,
    artifact: Artifact,
    rank: Option<Rank>,
) -> Result<()> {
    let Artifact::Component(component) = artifact else {
        bail!("a source has to be a component: push TypeScript as a plugin");
    };
    let name = &project.name;
    let rank = rank.map(|rank| rank.to_string());
    let path = with_query(&format!("/sources/{name}"), &[("rank", rank.as_deref())]);
    let mounted = send(client, "PUT", &path, &[], Body::Component(component)).await?;
    println!(
        "Mounted the source `{name}` at rank {}. An org installs it with PUT /v1/tools/installs/{name}/<name>",
        mounted["rank"]
    );
    Ok(())
}

async fn push_plugin(client: &Client, project: &Project, artifact: Artifact) -> Result<Value> {
    match artifact {
        Artifact::Component(component) => {
            let path = format!("/plugins/authored/{}", project.name);
            let settings = serde_json::to_string(&project.settings)?;
            let headers = [(PLUGIN_SETTINGS_HEADER, settings.as_str())];
            send(client, "PUT", &path, &headers, Body::Component(component)).await
        }
        Artifact::Script(code) => {
            let mut request = json!(project.settings);
            request["name"] = json!(project.name);
            request["files"] = json!({ project::BUNDLE_FILE: code });
            send(
                client,
                "POST",
                "/plugins/build",
                &[],
                Body::Json(request.to_string()),
            )
            .await
        }
    }
}

async fn send(
    client: &Client,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: Body,
) -> Result<Value> {
    let sending = client.send(method, path, headers, body);
    let reply = with_progress(sending, async || "Building".to_owned()).await?;
    client.parse(&reply)
}
