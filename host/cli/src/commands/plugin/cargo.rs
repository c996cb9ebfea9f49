//! Building an author's Rust crate.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::process::Command;

/// What is read of each of cargo's messages.
#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    filenames: Vec<String>,
}

/// Gives the component. Cargo's own diagnostics go to standard error.
pub async fn build(folder: &Path) -> Result<Vec<u8>> {
    let child = Command::new("cargo")
        .args(["build", "--release", "--target", "wasm32-wasip2"])
        .args(["--message-format", "json-render-diagnostics"])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run cargo: install Rust")?;
    let output = child.wait_with_output().await?;
    ensure!(
        output.status.success(),
        "cargo failed. If it lacks the target, run `rustup target add wasm32-wasip2`"
    );
    let component = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Message>()
        .map_while(Result::ok)
        .flat_map(|message| message.filenames)
        .filter(|file| file.ends_with(".wasm"))
        .last()
        .context("the crate made no .wasm: it needs `crate-type = [\"cdylib\"]`")?;
    Ok(std::fs::read(component)?)
}
