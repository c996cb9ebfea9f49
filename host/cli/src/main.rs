//! The `toolbay` binary: it reads the command line, and runs one command.
//!
//! Most commands are clients of a host's public API. `serve` and `plugin dev` run a host themselves,
//! through `toolbay-server`, and give it what `toolbay-assets` has built.

mod arguments;
mod assets;
mod bridge;
mod client;
mod commands;
mod description;
mod input;
mod install_name;
mod login;
mod mcp_file;
mod org_file;
mod output;
mod progress;
mod rpc;
mod secret;
mod times;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::FromArgMatches;
use tokio::runtime::Runtime;
use toolbay_model::MIB;

use crate::arguments::Command;
use crate::client::Client;
use crate::commands::{plugin, stores};

fn main() -> ExitCode {
    match run() {
        Ok(code) => code,
        // A reader such as `head` that has had enough is no failure.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", output::escape_controls(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    let matches = arguments::parse()?;
    let connect = || Client::new(arguments::connection(&matches)?);
    match Command::from_arg_matches(&matches)? {
        Command::Client(command) => return runtime()?.block_on(command.run(&connect()?)),
        Command::Plugin(command) => return runtime()?.block_on(plugin::run(command, connect)),
        Command::Login => {
            runtime()?.block_on(login::log_in(&arguments::connection(&matches)?.host()?))?
        }
        Command::Logout => {
            runtime()?.block_on(login::log_out(&arguments::connection(&matches)?.host()?))?
        }
        Command::Bridge(options) => runtime()?.block_on(bridge::run(options))?,
        Command::Compile => return Ok(toolbay_sandbox::serve_compile()),
        Command::Serve(settings) => {
            runtime()?.block_on(toolbay_server::serve(*settings, assets::all()?))?
        }
        Command::Backup { folder, store } => {
            runtime()?.block_on(stores::back_up(&store, &folder))?
        }
        Command::Restore {
            folder,
            store,
            keys,
        } => runtime()?.block_on(stores::restore(&store, &keys, &folder))?,
        Command::Completions { shell } => print_completions(shell)?,
        Command::Routes { openapi: false } => print_routes()?,
        Command::Routes { openapi: true } => output::print_data(toolbay_server::api_description())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut arguments::definition(), "toolbay", &mut script);
    output::print_data(String::from_utf8(script)?)
}

fn print_routes() -> Result<()> {
    for route in toolbay_server::all_routes() {
        output::print_text(format!("{} {}", route.method, route.path))?;
    }
    Ok(())
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn runtime() -> io::Result<Runtime> {
    // Schemas are compiled by recursion. The stack is only reserved until it is used.
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(16 * MIB)
        // A lookup of a name holds one, and those that hang must leave some for the stores.
        .max_blocking_threads(8192)
        .build()
}
