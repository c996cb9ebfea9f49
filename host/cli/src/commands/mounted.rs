//! `toolbay sources`

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use toolbay_model::Rank;

use super::registries::describe_package;
use super::upgrade::{Target, change_lines};
use crate::client::{Body, Client, segment, with_query};
use crate::output::{Table, items, joined, text};

const SOURCES: Table = Table {
    rows: "sources",
    columns: &["source", "rank", "builtIn", "version", "digest"],
    when_empty: "There are none.",
};
const INSTALLS: Table = Table {
    rows: "installs",
    columns: &["org", "name", "version", "status", "toolCount", "shared"],
    when_empty: "No org has installed it.",
};
const VERSIONS: Table = Table {
    rows: "versions",
    columns: &["version", "live", "triedBy", "createdAt", "from"],
    when_empty: "No version is kept.",
};

#[derive(Subcommand)]
pub enum Command {
    /// Each one, in order of precedence
    List,
    /// Who has installed one, in every org
    Installs { source: String },
    /// Mount a package as a source that every org can install
    Mount {
        source: String,
        /// Such as ghcr.io/acme/pages:1.0.0
        reference: String,
        /// Its place in line for a contested name; the lowest wins
        #[arg(long)]
        rank: Option<Rank>,
        #[command(flatten)]
        options: MoveOptions,
    },
    /// Try another version from its registry against its installs, and move them to it
    Upgrade {
        source: String,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        options: MoveOptions,
    },
    /// Give the version that some orgs are trying to all the others
    Promote {
        source: String,
        #[command(flatten)]
        options: MoveOptions,
    },
    /// End a trial, or else go back one version. Configs go back too
    Rollback {
        source: String,
        #[command(flatten)]
        options: MoveOptions,
    },
    /// The versions of one that are kept
    Versions { source: String },
    /// Remove one that has no installs
    Unmount { source: String },
}

#[derive(Args, Default, PartialEq)]
pub struct MoveOptions {
    /// Move only this org's installs
    #[arg(long)]
    org: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead although installs would break
    #[arg(long)]
    force: bool,
    /// Give installs the origins and tools that a package newly asks for
    #[arg(long)]
    grant: bool,
}

impl MoveOptions {
    fn to_request(&self) -> Value {
        json!({ "org": self.org, "dryRun": self.dry_run, "force": self.force, "grant": self.grant })
    }
}

fn path_of(source: &str) -> String {
    format!("/sources/{}", segment(source))
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List => client.print_table(&client.get("/sources").await?, SOURCES),
            Self::Installs { source } => client.print_table(
                &client
                    .get(&format!("{}/installs", path_of(&source)))
                    .await?,
                INSTALLS,
            ),
            Self::Mount {
                source,
                reference,
                rank,
                options,
            } => {
                mount(
                    client,
                    &source,
                    Body::Json(json!({ "oci": reference }).to_string()),
                    rank,
                    &options,
                )
                .await
            }
            Self::Upgrade {
                source,
                target,
                options,
            } => {
                let mut request = options.to_request();
                target.add_to(&mut request);
                report(
                    client,
                    &client
                        .post(&format!("{}/upgrade", path_of(&source)), &request)
                        .await?,
                    &options,
                )
            }
            Self::Promote { source, options } => report(
                client,
                &client
                    .post(
                        &format!("{}/promote", path_of(&source)),
                        &options.to_request(),
                    )
                    .await?,
                &options,
            ),
            Self::Rollback { source, options } => report(
                client,
                &client
                    .post(
                        &format!("{}/rollback", path_of(&source)),
                        &options.to_request(),
                    )
                    .await?,
                &options,
            ),
            Self::Versions { source } => versions(client, &source).await,
            Self::Unmount { source } => client.report(
                &client.delete(&path_of(&source)).await?,
                format!("Unmounted {source}"),
            ),
        }
    }
}

pub async fn mount(
    client: &Client,
    source: &str,
    body: Body,
    rank: Option<Rank>,
    options: &MoveOptions,
) -> Result<()> {
    let rank = rank.map(|rank| rank.to_string());
    let parameters = [
        ("rank", rank.as_deref()),
        ("org", options.org.as_deref()),
        ("dryRun", options.dry_run.then_some("true")),
        ("force", options.force.then_some("true")),
        ("grant", options.grant.then_some("true")),
    ];
    report(
        client,
        &client
            .change("PUT", &with_query(&path_of(source), &parameters), body)
            .await?,
        options,
    )
}

fn report(client: &Client, rollout: &Value, options: &MoveOptions) -> Result<()> {
    let source = text(&rollout["source"]);
    let version = &rollout["version"];
    let mut lines = Vec::from_iter(rollout.get("package").map(describe_package));
    lines.extend(change_lines(rollout));
    for install in items(&rollout["installs"]) {
        lines.push(format!(
            "~ {source}/{} of org {}",
            text(&install["name"]),
            text(&install["org"])
        ));
        lines.extend(change_lines(install));
    }
    lines.push(match &options.org {
        _ if options.dry_run => {
            format!("Nothing was changed, as this is a dry run of version {version}.")
        }
        Some(org) => format!("Org {org} now runs version {version} of `{source}`."),
        None => format!(
            "Mounted the source `{source}` at rank {}, and every org runs its version {version}. An org installs it with `toolbay installs add {source}/NAME`.",
            rollout["rank"]
        ),
    });
    client.report(rollout, lines.join("\n"))
}

async fn versions(client: &Client, source: &str) -> Result<()> {
    let mut reply = client.get(&format!("{}/versions", path_of(source))).await?;
    let rows = reply["versions"]
        .as_array_mut()
        .filter(|_| !client.wants_json);
    for row in rows.into_iter().flatten() {
        row["from"] = row["package"].get("oci").unwrap_or(&row["digest"]).clone();
        row["triedBy"] = Some(joined(&row["triedBy"]))
            .filter(|orgs| !orgs.is_empty())
            .into();
    }
    client.print_table(&reply, VERSIONS)
}
