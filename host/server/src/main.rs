//! The `toolbay` binary: the HTTP API and the command line.
//!
//! A handler parses, calls one function of the plane, and shapes the reply.

mod changes;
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

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use toolbay_model::MIB;

use crate::settings::Settings;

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
        Command::Routes => routes::all().for_each(|routes::Route { method, path, .. }| println!("{method} {path}")),
        Command::Compile => return Ok(toolbay_sandbox::serve_compile()),
    }
    Ok(ExitCode::SUCCESS)
}

/// A settings file supplies defaults, so the command line is read once to find it, and then again.
fn parse() -> anyhow::Result<Command> {
    let command = Command::parse();
    let Command::Serve(settings) = &command else { return Ok(command) };
    let Some(file) = &settings.config else { return Ok(command) };
    let mut definition = Command::command();
    if let Some(serve) = definition.find_subcommand_mut("serve") {
        *serve = settings::with_file_defaults(serve.clone(), file)?;
    }
    Ok(Command::from_arg_matches(&definition.get_matches())?)
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // Schemas are compiled by recursion. The stack is only reserved until it is used.
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(16 * MIB).build()
}
