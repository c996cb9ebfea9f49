//! `toolbay plugin`: an author's loop, from an empty folder to a tool on a host.

mod dev;
mod project;
mod push;
mod starter;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Make a folder with a plugin that works
    New(starter::Options),
    /// Run a plugin here in the real sandbox, and build it again whenever a file changes
    Dev(dev::Options),
    /// Build a plugin, and send it to a host
    Push(push::Options),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::New(options) => starter::write(&options)?,
        Command::Dev(options) => return dev::run(options).await,
        Command::Push(options) => push::run(options).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// What the host or the bundler refused, with every diagnostic on a line of its own.
fn explain(detail: &str, diagnostics: Option<&serde_json::Value>) -> anyhow::Error {
    let diagnostics: Vec<toolbay_model::Diagnostic> =
        diagnostics.and_then(|list| serde_json::from_value(list.clone()).ok()).unwrap_or_default();
    if diagnostics.is_empty() {
        return anyhow::anyhow!("{detail}");
    }
    anyhow::anyhow!(
        diagnostics
            .iter()
            .fold("the code does not build".to_owned(), |text, diagnostic| format!("{text}\n  {diagnostic}"))
    )
}

fn explain_error(error: toolbay_model::Error) -> anyhow::Error {
    explain(&error.detail, error.extra.get("diagnostics"))
}
