//! The commands, a file for each.

mod activation;
mod apply;
mod approvals;
mod audit;
mod call;
mod catalog;
mod connect;
mod export;
mod grants;
mod guards;
mod health;
mod import;
mod installs;
mod items;
mod keys;
mod mounted;
mod new_install;
mod offboard;
mod orgs;
pub mod plugin;
mod private_origins;
mod quotas;
mod recording;
mod registries;
mod rules;
mod run;
mod servers;
mod sign_in;
mod skills;
mod sources;
pub mod stores;
mod tasks;
mod tools;
mod trust;
mod upgrade;
mod usage;
mod webhooks;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::client::Client;

#[derive(Subcommand)]
pub enum ClientCommand {
    /// List, search and show tools
    #[command(subcommand)]
    Tools(tools::Command),
    /// Switch tools on
    Activate(activation::Activate),
    /// Switch tools off
    Deactivate(activation::Names),
    /// Call a tool, and print its result
    Call(call::Options),
    /// Run a TypeScript script that calls tools
    Run(run::Options),
    /// The prompts that installs offer
    #[command(subcommand)]
    Prompts(items::Prompts),
    /// The resources that installs offer
    #[command(subcommand)]
    Resources(items::Resources),
    /// Calls that run on while you are away
    #[command(subcommand)]
    Tasks(tasks::Command),
    /// External MCP servers
    #[command(subcommand)]
    Servers(sources::Command<servers::NewServer>),
    /// Add the servers in the `mcp.json` of Claude Desktop, Cursor or VS Code
    Import(import::Options),
    /// Speak MCP on standard input and output, and forward it to the host
    Connect(connect::Options),
    /// The origins at private addresses that the org may reach, such as a bridge's
    PrivateOrigins(private_origins::Options),
    /// APIs with an OpenAPI description
    #[command(subcommand)]
    Connectors(sources::Command<sources::NewConnector>),
    /// Instructions that agents load
    #[command(subcommand)]
    Skills(sources::Command<skills::NewSkill>),
    /// Remote and hosted agents
    #[command(subcommand)]
    Agents(sources::Command<sources::NewAgent>),
    /// Installs of any source: their health, logs and credentials
    #[command(subcommand)]
    Installs(installs::Command),
    /// The kinds of install that the host has: their versions, and who uses each. All but `list` need a SuperAdmin's key
    #[command(subcommand)]
    Sources(mounted::Command),
    /// OCI registries: the org's logins, and what a package asks for
    #[command(subcommand)]
    Registries(registries::Command),
    /// The keys that the org trusts to sign packages
    #[command(subcommand)]
    Trust(trust::Command),
    /// The shelf of public MCP servers
    #[command(subcommand)]
    Catalog(catalog::Command),
    /// API keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// The clients that people have signed in with
    #[command(subcommand)]
    Grants(grants::Command),
    /// Remove a person's grants and keys, the keys that they made, their credentials and their open approvals
    Offboard(offboard::Options),
    /// Who may call what, and with which arguments
    #[command(subcommand)]
    Rules(rules::Command),
    /// Calls that wait for a person's decision
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// Components that pass, change or refuse arguments and results
    #[command(subcommand)]
    Guards(guards::Command),
    /// Which tools' arguments and results are kept
    #[command(subcommand)]
    Recording(recording::Command),
    /// Count the org's calls
    Usage(usage::Options),
    /// Show how much the org stores, against its quotas
    Quotas(quotas::Options),
    /// Show every org, with its use and its spend. Needs a SuperAdmin's key
    Orgs(orgs::Options),
    /// URLs that are told of failures, changed pins, budgets and held calls
    #[command(subcommand)]
    Webhooks(webhooks::Command),
    /// Read the audit log
    Audit(audit::Options),
    /// Print the org's installs, activation, prices and policy as one file
    Export,
    /// Make the org as such a file says
    Apply(apply::Options),
}

impl ClientCommand {
    pub async fn run(self, client: &Client) -> Result<ExitCode> {
        match self {
            Self::Call(options) => return options.run(client).await,
            Self::Run(options) => options.run(client).await?,
            Self::Prompts(command) => command.run(client).await?,
            Self::Resources(command) => command.run(client).await?,
            Self::Tasks(command) => command.run(client).await?,
            Self::Apply(options) => return options.run(client).await,
            Self::Import(options) => return options.run(client).await,
            Self::Connect(options) => options.run(client).await?,
            Self::PrivateOrigins(options) => options.run(client).await?,
            Self::Tools(command) => command.run(client).await?,
            Self::Activate(options) => options.run(client).await?,
            Self::Deactivate(names) => names.deactivate(client).await?,
            Self::Servers(command) => command.run(client).await?,
            Self::Connectors(command) => command.run(client).await?,
            Self::Skills(command) => command.run(client).await?,
            Self::Agents(command) => command.run(client).await?,
            Self::Installs(command) => command.run(client).await?,
            Self::Catalog(command) => command.run(client).await?,
            Self::Keys(command) => command.run(client).await?,
            Self::Grants(command) => command.run(client).await?,
            Self::Offboard(options) => options.run(client).await?,
            Self::Rules(command) => command.run(client).await?,
            Self::Approvals(command) => command.run(client).await?,
            Self::Guards(command) => command.run(client).await?,
            Self::Recording(command) => command.run(client).await?,
            Self::Usage(options) => options.run(client).await?,
            Self::Quotas(options) => options.run(client).await?,
            Self::Audit(options) => options.run(client).await?,
            Self::Export => export::run(client).await?,
            Self::Sources(command) => command.run(client).await?,
            Self::Registries(command) => command.run(client).await?,
            Self::Trust(command) => command.run(client).await?,
            Self::Orgs(options) => options.run(client).await?,
            Self::Webhooks(command) => command.run(client).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
