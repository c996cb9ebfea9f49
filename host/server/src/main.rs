//! The `toolbay` binary: the HTTP API and the command line.
//!
//! A handler parses, calls one function of the plane, and shapes the reply.

mod changes;
mod cli;
mod connections;
mod console;
mod example;
mod extract;
mod gateway;
mod key_files;
mod mcp;
mod openapi;
mod plugin;
mod reply;
mod rest;
mod routes;
mod serve;
mod settings;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use toolbay_model::MIB;

use crate::cli::client::{Client, Connection};
use crate::settings::{Settings, StoreSettings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The registry of everything an organisation's AI agents can call, and the one door to it.
#[derive(Parser)]
#[command(name = "toolbay", version)]
enum Command {
    /// Run the host
    Serve(Box<Settings>),
    #[command(flatten)]
    Client(cli::Command),
    /// Write, try and publish a plugin or a source
    #[command(subcommand)]
    Plugin(plugin::Command),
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
    },
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print every route that the host answers, aliases too
    Routes,
    #[command(name = toolbay_sandbox::COMPILE_COMMAND, hide = true)]
    Compile,
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        // A reader such as `head` that has had enough is no failure.
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {}", cli::output::harmless(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn run() -> anyhow::Result<ExitCode> {
    let matches = parse()?;
    let innermost = std::iter::successors(Some(&matches), |matches| Some(matches.subcommand()?.1))
        .last()
        .unwrap_or(&matches);
    let client = || Client::new(Connection::from_arg_matches(innermost)?);
    match Command::from_arg_matches(&matches)? {
        Command::Client(command) => return runtime()?.block_on(cli::run(command, &client()?)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition(), "toolbay", &mut script);
            cli::output::emit(String::from_utf8(script)?)?;
        }
        Command::Serve(settings) => runtime()?.block_on(serve::serve(*settings))?,
        Command::Plugin(command) => return runtime()?.block_on(plugin::run(command, client)),
        Command::Backup { folder, store } => {
            runtime()?.block_on(toolbay_plane::back_up(&store.place(), &folder))?;
            println!(
                "Backed up to {}. It does not hold the master key, without which its secrets cannot be read.",
                folder.display()
            );
        }
        Command::Restore { folder, store } => {
            store.make_folder()?;
            runtime()?.block_on(toolbay_plane::restore(&folder, &store.place(), &store.data))?;
            println!(
                "Restored {}. Start the host with the master key that it had.",
                folder.display()
            );
        }
        Command::Routes => {
            routes::all().try_for_each(|routes::Route { method, path, .. }| {
                cli::output::say(format!("{method} {path}"))
            })?
        }
        Command::Compile => return Ok(toolbay_sandbox::serve_compile()),
    }
    Ok(ExitCode::SUCCESS)
}

/// Only the commands that talk to a host take the flags that say which.
fn definition() -> clap::Command {
    Command::command().mut_subcommands(|command| match command.get_name() {
        "plugin" => command.mut_subcommands(|inner| {
            if inner.get_name() == "push" {
                Connection::augment_args(inner)
            } else {
                inner
            }
        }),
        name if cli::Command::has_subcommand(name) => Connection::augment_args(command),
        _ => command,
    })
}

/// A settings file supplies defaults, so the command line is read once to find it, and then again.
fn parse() -> anyhow::Result<ArgMatches> {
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

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // Schemas are compiled by recursion. The stack is only reserved until it is used.
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(16 * MIB)
        .build()
}
