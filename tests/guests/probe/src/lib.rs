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
    secrets: Vec<String>,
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
        let mut needs = Needs::default();
        for origin in config.origins {
            needs = needs.origin(origin);
        }
        for origin in config.documents {
            needs = needs.document_origin(origin);
        }
        Ok(config.secrets.into_iter().fold(needs, Needs::secret))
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
            "sleep" => {
                time::sleep(Duration::from_millis(arguments.amount))?;
                Value::Null
            }
            "block" => {
                std::thread::sleep(Duration::from_millis(arguments.amount));
                Value::Null
            }
            "hoard" => json!(hoard(arguments.amount)),
            "recurse" => json!(recurse(0)),
            "trap" => panic!("the probe gave up"),
            "huge" => json!("x".repeat(arguments.amount as usize)),
            "garbage" => return Ok(Reply::verbatim("{not json".to_owned())),
            "fail" => return Err(Failure::new(&arguments.key, "the probe failed on request")),
            "fetch" => fetch(arguments)?,
            "context" => json!(toolbay_sdk::context()?.secrets),
            "count" => json!(CALLS.fetch_add(1, Ordering::Relaxed) + 1),
            "remember" => json!(remember(&arguments)?),
            "recall" => json!(state::get::<Value>(&arguments.key)?.map(|entry| entry.value)),
            "escape" => json!({
                "variables": std::env::vars().count(),
                "file": std::fs::read_dir("/").is_ok(),
                "socket": std::net::TcpStream::connect(&arguments.url).is_ok(),
            }),
            "progress" => {
                for step in 1..=arguments.amount {
                    toolbay_sdk::progress(step as f64, None, None);
                }
                Value::Null
            }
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

fn hoard(mebibytes: u64) -> usize {
    let mut held = Vec::new();
    for _ in 0..mebibytes {
        held.push(black_box(vec![1u8; 1 << 20]));
    }
    held.len()
}

/// Gives whether the key was free. An `amount` is the value's lifetime, in milliseconds.
fn remember(arguments: &Arguments) -> Result<bool> {
    let ttl = match arguments.amount {
        0 => None,
        milliseconds => Some(Duration::from_millis(milliseconds)),
    };
    let version = state::put(&arguments.key, &arguments.value, ttl, Condition::Absent)?;
    Ok(version.is_some())
}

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
        let mut filled = text.to_owned();
        for (name, placeholder) in &secrets {
            filled = filled.replace(&format!("{{{name}}}"), placeholder);
        }
        filled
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
    Ok(json!({
        "status": response.status(),
        "url": response.url(),
        "headers": response.headers(),
        "body": response.text()?,
    }))
}

/// Makes the calls side by side. Gives each one's result, or its failure's code.
fn nested(calls: &[(String, Value)]) -> Result<Value> {
    let pending: Vec<_> = calls
        .iter()
        .map(|(name, arguments)| tools::start(name, arguments))
        .collect();
    let mut outcomes = Vec::new();
    for call in pending {
        outcomes.push(match call.and_then(tools::PendingCall::wait) {
            Ok(called) => serde_json::from_str(called.result.get())?,
            Err(failure) => json!(failure.code),
        });
    }
    Ok(Value::Array(outcomes))
}
