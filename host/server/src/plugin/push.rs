//! `plugin push`: builds here, and sends the result through the host's public API.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Value, json};

use toolbay_model::Rank;
use toolbay_plane::Bundler;

use super::project::{self, Artifact, Project};
use crate::cli::client::{Client, with_progress};
use crate::cli::output::{items, text};
use crate::cli::tools::switch;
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
}

pub async fn run(options: Options, client: &Client) -> Result<()> {
    let project = Project::read(&options.project)?;
    let send = async |method, path: &str, headers: &[(&str, &str)], body| {
        client.parse::<Value>(
            &with_progress(client.send(method, path, headers, body), async || {
                "Building".to_owned()
            })
            .await?,
        )
    };
    let name = &project.name;
    let built = match project
        .build(&Bundler::new(project::cache_folder()?))
        .await?
    {
        Artifact::Script(_) if options.source => {
            bail!("a source has to be a component: push TypeScript as a plugin")
        }
        Artifact::Component(component) if options.source => {
            let rank = options
                .rank
                .map(|rank| format!("?rank={rank}"))
                .unwrap_or_default();
            let mounted = send("PUT", &format!("/sources/{name}{rank}"), &[], component).await?;
            println!(
                "Mounted the source `{name}` at rank {}. An org installs it with PUT /v1/tools/installs/{name}/<name>",
                mounted["rank"]
            );
            return Ok(());
        }
        Artifact::Component(component) => {
            let settings = project.settings.to_string();
            send(
                "PUT",
                &format!("/plugins/authored/{name}"),
                &[(SETTINGS_HEADER, &settings)],
                component,
            )
            .await?
        }
        Artifact::Script(code) => {
            let mut request = project.settings.clone();
            (request["name"], request["files"]) = (json!(name), json!({ "index.js": code }));
            send("POST", "/plugins/build", &[], request.to_string().into()).await?
        }
    };
    let (tools, each) = (
        items(&built["tools"]).map(text).collect::<Vec<_>>(),
        |member| items(&built[member]),
    );
    each("withheld")
        .for_each(|tool| eprintln!("warning: {} is withheld: {}", tool["name"], tool["reason"]));
    each("missing").for_each(|grant| {
        eprintln!("warning: it asks for {grant}, which `allow` or `tools` must name")
    });
    if options.activate {
        switch(client, None, "activate", &tools, None).await?;
    }
    let state = if options.activate {
        "They are switched on."
    } else {
        "New tools start off: push with --activate to switch them on."
    };
    let (version, bytes, tools) = (
        &built["plugin"]["version"],
        &built["bytes"],
        tools.join("\n  "),
    );
    client.report(
        &built,
        format!("Pushed version {version} of `{name}`, {bytes} bytes\n  {tools}\n{state}"),
    )
}
