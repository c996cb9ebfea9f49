//! The grammar of the command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use toolbay_server::settings::{self, MasterKeySettings, Settings, StoreSettings};

use crate::bridge;
use crate::client::Connection;
use crate::commands::{ClientCommand, plugin};

/// The registry of everything an organisation's AI agents can call, and the one door to it.
#[derive(Parser)]
#[command(name = "toolbay", version)]
pub enum Command {
    /// Run the host
    Serve(Box<Settings>),
    /// Sign in with your company's account, in place of a key
    Login,
    /// End that sign-in
    Logout,
    #[command(flatten)]
    Client(ClientCommand),
    /// Write, try and publish a plugin or a source
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Run a stdio MCP server on this machine, and serve it over HTTP behind a token
    Bridge(bridge::Options),
    /// Copy the stores, even while they are in use, to a new folder
    Backup {
        /// The folder to make
        folder: PathBuf,
        #[command(flatten)]
        store: StoreSettings,
    },
    /// Fill an empty data folder or database from a backup, or from a data folder
    #[command(visible_alias = "copy")]
    Restore {
        /// The backup
        folder: PathBuf,
        #[command(flatten)]
        store: StoreSettings,
        #[command(flatten)]
        keys: MasterKeySettings,
    },
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print every route that the host answers, aliases too
    Routes {
        /// Print the API's description instead, as /openapi.json has it
        #[arg(long)]
        openapi: bool,
    },
    #[command(name = toolbay_sandbox::COMPILE_COMMAND, hide = true)]
    Compile,
}

/// Only the commands that talk to a host take the flags that say which host.
pub fn definition() -> clap::Command {
    Command::command().mut_subcommands(|command| match command.get_name() {
        "plugin" => command.mut_subcommand("push", Connection::augment_args),
        "login" | "logout" => Connection::augment_args(command),
        name if ClientCommand::has_subcommand(name) => Connection::augment_args(command),
        _ => command,
    })
}

/// A settings file supplies defaults, so the command line is read once to find it, and then again.
pub fn parse() -> Result<ArgMatches> {
    let matches = definition().get_matches();
    let Some((name @ ("serve" | "backup" | "restore"), own)) = matches.subcommand() else {
        return Ok(matches);
    };
    let Some(file) = own.get_one::<PathBuf>("config") else {
        return Ok(matches);
    };
    let mut definition = definition();
    if let Some(subcommand) = definition.find_subcommand_mut(name) {
        *subcommand = settings::with_file_defaults(subcommand.clone(), file)?;
    }
    Ok(definition.get_matches())
}

/// Those flags are global, so the innermost command has them all.
pub fn connection(matches: &ArgMatches) -> Result<Connection> {
    let mut innermost = matches;
    while let Some((_, inner)) = innermost.subcommand() {
        innermost = inner;
    }
    Ok(Connection::from_arg_matches(innermost)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// clap would take such an argument for the flag, and so a `url` would say where the key is sent.
    #[test]
    fn no_client_command_has_an_argument_with_the_id_of_a_connection_flag() {
        let connection = Connection::augment_args(clap::Command::new("connection"));
        let mut commands = vec![ClientCommand::augment_subcommands(clap::Command::new(
            "client",
        ))];
        while let Some(command) = commands.pop() {
            for flag in connection.get_arguments() {
                let clashes = command
                    .get_arguments()
                    .any(|own| own.get_id() == flag.get_id());
                assert!(!clashes, "{} has `{}`", command.get_name(), flag.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
