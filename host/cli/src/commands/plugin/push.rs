//! `plugin push`: builds here, and sends the result through the host's public API.

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use toolbay_model::Rank;
use toolbay_server::PLUGIN_SETTINGS_HEADER;

use super::project::{self, Artifact, Project};
use super::workbench::Workbench;
use crate::client::{Body, Client};
use crate::commands::activation::Switch;
use crate::commands::items::names_of_items;
use crate::commands::mounted::{self, MoveOptions};
use crate::output::{items, text};
use crate::progress::with_progress;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    project: project::Options,
    /// Also switch its tools on, in the key's project
    #[arg(long)]
    activate: bool,
    /// A source's place in line for a contested name; the lowest wins
    #[arg(long)]
    rank: Option<Rank>,
    #[command(
        flatten,
        next_help_heading = "For a source, which needs a SuperAdmin's key"
    )]
    moving: MoveOptions,
}

pub async fn run(options: Options, client: &Client) -> Result<()> {
    let project = Project::read(&options.project)?;
    if project.is_source {
        ensure!(
            !options.activate,
            "a source has no tools until an org installs it, so it takes no --activate"
        );
        let component = match project.build(&project::bundler()?).await? {
            Artifact::Component(component) => component,
            script => Workbench::open().await?.component_of(script).await?,
        };
        return mounted::mount(
            client,
            project.name.as_str(),
            Body::Component(component),
            options.rank,
            &options.moving,
        )
        .await;
    }
    ensure!(
        options.rank.is_none() && options.moving == MoveOptions::default(),
        "--rank, --org, --dry-run, --force and --grant are for a source: add --source"
    );

    let built = push_plugin(client, &project).await?;
    for tool in items(&built["withheld"]) {
        eprintln!("warning: {} is withheld: {}", tool["name"], tool["reason"]);
    }
    for grant in items(&built["missing"]) {
        eprintln!("warning: it asks for {grant}, which `allow` or `tools` must name");
    }
    let mut tools: Vec<String> = items(&built["tools"])
        .map(|name| text(name).to_owned())
        .collect();
    tools.extend(names_of_items(client, "plugin", &project.name.to_string()).await?);
    let to_guard = format!(
        "It guards nothing until `toolbay guards put` names it, as in: toolbay guards put {}",
        project.name
    );
    let state = if built["guard"] == true {
        to_guard.as_str()
    } else if options.activate {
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

async fn push_plugin(client: &Client, project: &Project) -> Result<Value> {
    let settings = project.settings.with_secrets()?;
    match project.build(&project::bundler()?).await? {
        Artifact::Component(component) => {
            let path = format!("/plugins/authored/{}", project.name);
            let settings = settings.to_string();
            let headers = [(PLUGIN_SETTINGS_HEADER, settings.as_str())];
            send(client, "PUT", &path, &headers, Body::Component(component)).await
        }
        Artifact::Script(code) => {
            let mut request = settings;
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
