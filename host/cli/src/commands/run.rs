//! `toolbay run`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use toolbay_model::script::ScriptReport;

use crate::client::{Body, Client};
use crate::input::read_text;
use crate::output::{escape_controls, print_data};
use crate::progress::with_progress;

#[derive(Args)]
pub struct Options {
    /// The body of an async TypeScript function, or - to read it from standard input
    file: PathBuf,
    /// A repeat with the same key gives the first result
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<String>,
}

impl Options {
    /// Only the result goes to standard output.
    pub async fn run(self, client: &Client) -> Result<()> {
        let body = Body::Json(json!({ "code": read_text(&self.file)? }).to_string());
        let headers = Vec::from_iter(
            self.idempotency_key
                .as_deref()
                .map(|key| ("idempotency-key", key)),
        );
        let sending = client.send("POST", "/run", &headers, body);
        let reply = with_progress(sending, async || "Running the script".to_owned()).await?;
        if client.wants_json {
            return print_data(reply);
        }
        let report: ScriptReport =
            serde_json::from_str(&reply).context("the host did not answer as toolbay would")?;
        for line in &report.logs {
            eprintln!("{}", escape_controls(line));
        }
        print_data(report.result)
    }
}
