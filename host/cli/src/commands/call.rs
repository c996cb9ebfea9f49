//! `toolbay call`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use toolbay_egress::Answer;

use crate::client::{Body, Client};
use crate::input::read_text;
use crate::output::{print_data, print_text, text};
use crate::progress::with_progress;

#[derive(Args)]
pub struct Options {
    name: String,
    /// A JSON object, or - to read one from standard input
    #[arg(default_value = "{}")]
    arguments: String,
    /// A repeat with the same key gives the first result
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<String>,
}

#[derive(Serialize)]
struct CallRequest<'a> {
    name: &'a str,
    arguments: Box<RawValue>,
}

#[derive(Deserialize)]
struct CallReply {
    result: Box<RawValue>,
}

impl Options {
    /// Fails too when the tool ran and reports an error.
    pub async fn run(self, client: &Client) -> Result<ExitCode> {
        let answer = self.send(client).await?;
        let reports_failure = answer.headers.iter().any(|(name, _)| name == "tool-error");
        let reply = String::from_utf8(answer.body)?;
        let CallReply { result } = client.parse(&reply)?;
        let parsed: Value = serde_json::from_str(result.get()).unwrap_or_default();
        if client.wants_json {
            print_data(reply)?;
        } else if let Some(blocks) = text_blocks(&parsed) {
            for block in blocks {
                print_text(text(&block["text"]))?;
            }
        } else {
            print_data(result)?;
        }
        if reports_failure {
            eprintln!("error: the tool ran, and reports a failure");
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn send(&self, client: &Client) -> Result<Answer> {
        let arguments = match self.arguments.as_str() {
            "-" => read_text(Path::new("-"))?,
            given => given.to_owned(),
        };
        let request = CallRequest {
            name: &self.name,
            arguments: RawValue::from_string(arguments).context("the arguments are not JSON")?,
        };
        let body = Body::Json(serde_json::to_string(&request)?);
        let mut headers = Vec::new();
        if let Some(key) = &self.idempotency_key {
            headers.push(("idempotency-key", key.as_str()));
        }
        let sending = client.exchange("POST", "/call", &headers, body);
        with_progress(sending, async || format!("Calling {}", self.name)).await
    }
}

/// The content of an MCP result that is all text.
fn text_blocks(result: &Value) -> Option<&[Value]> {
    let blocks = result["content"].as_array()?;
    let is_all_text = !blocks.is_empty() && blocks.iter().all(|block| block["type"] == "text");
    is_all_text.then_some(blocks)
}
