//! Drives the provider through the fake host.

mod hosted;
mod remote;

use toolbay_sdk::testing::FakeHost;
use toolbay_sdk::{Result, Value, json};

use crate::Agents;

#[derive(Debug)]
struct Asked {
    answer: Value,
    is_error: bool,
}

fn ask(host: &FakeHost) -> Result<Asked> {
    let reply = host.call::<Agents>("ask", &json!({ "input": "hello" }))?;
    Ok(Asked {
        answer: serde_json::from_str(reply.text())?,
        is_error: reply.is_error(),
    })
}

/// The bodies of the requests that had one.
fn sent(host: &FakeHost) -> Vec<Value> {
    host.requests()
        .iter()
        .filter_map(|request| serde_json::from_slice(request.body_bytes()).ok())
        .collect()
}
