//! The commands that are clients of a host's public API.

mod apply;
mod catalog;
pub mod client;
mod installs;
mod keys;
mod ledger;
pub mod output;
mod secret;
mod setup;
mod sources;
pub mod tools;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Subcommand;

use self::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// List, search and show tools
    #[command(subcommand)]
    Tools(tools::Command),
    /// Switch tools on
    Activate(tools::Activation),
    /// Switch tools off
    Deactivate(tools::Names),
    /// Call a tool, and print its result
    Call(tools::Call),
    /// External MCP servers
    #[command(subcommand)]
    Servers(sources::Of<sources::Server>),
    /// APIs with an OpenAPI description
    #[command(subcommand)]
    Connectors(sources::Of<sources::Connector>),
    /// Instructions that agents load
    #[command(subcommand)]
    Skills(sources::Of<sources::Skill>),
    /// Remote and hosted agents
    #[command(subcommand)]
    Agents(sources::Of<sources::Agent>),
    /// Installs of any source: their health, logs and credentials
    #[command(subcommand)]
    Installs(installs::Command),
    /// The shelf of public MCP servers
    #[command(subcommand)]
    Catalog(catalog::Command),
    /// API keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// Count the org's calls
    Usage(ledger::Usage),
    /// Read the audit log
    Audit(ledger::Audit),
    /// Print the org's installs, activation, prices and policy as one file
    Export,
    /// Make the org as such a file says
    Apply(apply::Options),
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    match command {
        Command::Call(call) => return call.run(client).await,
        Command::Tools(command) => command.run(client).await,
        Command::Activate(activation) => activation.run(client).await,
        Command::Deactivate(names) => names.deactivate(client).await,
        Command::Servers(command) => command.run(client).await,
        Command::Connectors(command) => command.run(client).await,
        Command::Skills(command) => command.run(client).await,
        Command::Agents(command) => command.run(client).await,
        Command::Installs(command) => command.run(client).await,
        Command::Catalog(command) => command.run(client).await,
        Command::Keys(command) => command.run(client).await,
        Command::Usage(usage) => usage.run(client).await,
        Command::Audit(audit) => audit.run(client).await,
        Command::Export => setup::export(client).await,
        Command::Apply(options) => options.run(client).await,
    }
    .map(|()| ExitCode::SUCCESS)
}

/// `-` is standard input.
fn read_text(path: &Path) -> Result<String> {
    let text = if path == "-" {
        std::io::read_to_string(std::io::stdin())
    } else {
        std::fs::read_to_string(path)
    };
    Ok(text
        .with_context(|| format!("cannot read {}", path.display()))?
        .trim_start_matches('\u{feff}')
        .to_owned())
}
