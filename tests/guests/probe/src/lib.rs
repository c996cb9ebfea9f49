//! A guest that does, well or badly, whatever a test asks.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::Deserialize;
use toolbay_sdk::http::Request;
use toolbay_sdk::state::{self, Condition};
use toolbay_sdk::{
    Call, Failure, Listing, Needs, Provider, RawValue, Reply, Result, Tool, Value, json, time,
    tools,
};

const TOOLS: [&str; 19] = [
    "echo", "spin", "sleep", "block", "hoard", "recurse", "trap", "huge", "garbage", "fail",
    "fetch", "context", "count", "remember", "recall", "escape", "progress", "nested", "granted",
];

static CALLS: AtomicU32 = AtomicU32::new(0);

struct Probe;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    origins: Vec<String>,
    documents: Vec<String>,
    /// Definitions to list in place of the usual ones. They all echo.
    definitions: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    amount: u64,
    url: String,
    headers: BTreeMap<String, String>,
    basic: Option<(String, String)>,
    body: Option<String>,
    key: String,
    value: Value,
    calls: Vec<(String, Value)>,
}

impl Provider for Probe {
    type Config = Config;

    fn config_schema() -> Value {
        json!({ "type": "object", "properties": { "origins": { "type": "array" } } })
    }

    fn needs(config: Config) -> Result<Needs> {
        let needs = config
            .origins
            .into_iter()
            .fold(Needs::default(), Needs::origin);
        Ok(config
            .documents
            .into_iter()
            .fold(needs, Needs::document_origin))
    }

    fn list_tools(config: Config) -> Result<Listing> {
        if let Some(definitions) = config.definitions {
            return Ok(definitions.into_iter().map(Tool::verbatim).collect());
        }
        let shelved = Tool::new("shelved", "Cannot be called").not_dispatchable();
        Ok(TOOLS
            .iter()
            .map(|name| Tool::new(name, name))
            .chain([shelved])
            .collect())
    }

    fn call(call: Call) -> Result<Reply> {
        if call.tool() == "echo" || !TOOLS.contains(&call.tool()) {
            return Reply::json(&call.arguments::<&RawValue>()?);
        }
        let arguments: Arguments = call.arguments()?;
        let value = match call.tool() {
            "spin" => loop {
                black_box(0);
            },
            "sleep" => json!(time::sleep(Duration::from_millis(arguments.amount))?),
            "block" => json!(std::thread::sleep(Duration::from_millis(arguments.amount))),
            "hoard" => json!(
                (0..arguments.amount)
                    .map(|_| black_box(vec![1u8; 1 << 20]))
                    .collect::<Vec<_>>()
                    .len()
            ),
            "recurse" => json!(recurse(0)),
            "trap" => panic!("the probe gave up"),
            "huge" => json!("x".repeat(arguments.amount as usize)),
            "garbage" => return Ok(Reply::verbatim("{not json".to_owned())),
            "fail" => return Err(Failure::new(&arguments.key, "the probe failed on request")),
            "fetch" => fetch(arguments)?,
            "context" => json!(toolbay_sdk::context()?.secrets),
            "count" => json!(CALLS.fetch_add(1, Ordering::Relaxed) + 1),
            "remember" => {
                let ttl = (arguments.amount > 0).then(|| Duration::from_millis(arguments.amount));
                json!(
                    state::put(&arguments.key, &arguments.value, ttl, Condition::Absent)?.is_some()
                )
            }
            "recall" => json!(state::get::<Value>(&arguments.key)?.map(|entry| entry.value)),
            "escape" => json!({
                "variables": std::env::vars().count(),
                "file": std::fs::read_dir("/").is_ok(),
                "socket": std::net::TcpStream::connect(&arguments.url).is_ok(),
            }),
            "progress" => json!(
                (1..=arguments.amount).for_each(|step| toolbay_sdk::progress(
                    step as f64,
                    None,
                    None
                ))
            ),
            "nested" => nested(&arguments.calls)?,
            _ => tools::granted()?
                .into_iter()
                .map(|tool| tool.name)
                .collect(),
        };
        Reply::json(&value)
    }
}

toolbay_sdk::export!(Probe);

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX {
        0
    } else {
        black_box(recurse(depth + 1)) + 1
    }
}

/// `{name}` in the request stands for that secret's placeholder.
fn fetch(arguments: Arguments) -> Result<Value> {
    let secrets = toolbay_sdk::context()?.secrets;
    let fill = |text: &str| {
        secrets
            .iter()
            .fold(text.to_owned(), |text, (name, holder)| {
                text.replace(&format!("{{{name}}}"), holder)
            })
    };
    let mut request = match &arguments.body {
        Some(body) => Request::post(fill(&arguments.url)).body(fill(body)),
        None => Request::get(fill(&arguments.url)),
    };
    for (name, value) in &arguments.headers {
        request = request.header(name, fill(value));
    }
    if let Some((user, password)) = &arguments.basic {
        request = request.basic_auth(&fill(user), &fill(password));
    }
    let response = request.send()?;
    Ok(
        json!({ "status": response.status(), "url": response.url(), "headers": response.headers(), "body": response.text()? }),
    )
}

/// Makes the calls side by side. Gives each one's result, or its failure's code.
fn nested(calls: &[(String, Value)]) -> Result<Value> {
    let pending: Vec<_> = calls
        .iter()
        .map(|(name, arguments)| tools::start(name, arguments))
        .collect();
    let outcomes = pending
        .into_iter()
        .map(|call| match call.and_then(tools::PendingCall::wait) {
            Ok(called) => Ok(serde_json::from_str(called.result.get())?),
            Err(failure) => Ok(json!(failure.code)),
        });
    outcomes.collect()
}
