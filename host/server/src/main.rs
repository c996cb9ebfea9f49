//! The `toolbay` binary: the HTTP API and the command line.
//!
//! A handler parses, calls one function of the plane, and shapes the reply.

mod changes;
mod connections;
mod example;
mod extract;
mod gateway;
mod key_files;
mod mcp;
mod plugin;
mod reply;
mod rest;
mod routes;
mod serve;
mod settings;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use toolbay_model::MIB;

use crate::settings::{Settings, StoreSettings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The registry of everything an organisation's AI agents can call, and the one door to it.
#[derive(Parser)]
#[command(name = "toolbay", version)]
enum Command {
    /// Run the host
    Serve(Box<Settings>),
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
    /// Print every route that the host answers, aliases too
    Routes,
    #[command(name = toolbay_sandbox::COMPILE_COMMAND, hide = true)]
    Compile,
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> anyhow::Result<ExitCode> {
    match parse()? {
        Command::Serve(settings) => runtime()?.block_on(serve::serve(*settings))?,
        Command::Plugin(command) => return runtime()?.block_on(plugin::run(command)),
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
            println!("Restored {}. Start the host with the master key that it had.", folder.display());
        }
        Command::Routes => routes::all().for_each(|routes::Route { method, path, .. }| println!("{method} {path}")),
        Command::Compile => return Ok(toolbay_sandbox::serve_compile()),
    }
    Ok(ExitCode::SUCCESS)
}

/// A settings file supplies defaults, so the command line is read once to find it, and then again.
fn parse() -> anyhow::Result<Command> {
    let command = Command::parse();
    let (name, store) = match &command {
        Command::Serve(settings) => ("serve", &settings.store),
        Command::Backup { store, .. } => ("backup", store),
        Command::Restore { store, .. } => ("restore", store),
        _ => return Ok(command),
    };
    let Some(file) = &store.config else { return Ok(command) };
    let mut definition = Command::command();
    if let Some(subcommand) = definition.find_subcommand_mut(name) {
        *subcommand = settings::with_file_defaults(subcommand.clone(), file)?;
    }
    Ok(Command::from_arg_matches(&definition.get_matches())?)
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // Schemas are compiled by recursion. The stack is only reserved until it is used.
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(16 * MIB).build()
}
