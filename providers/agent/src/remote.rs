//! One request to an A2A agent, followed until its task ends or pauses.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::{Failure, RawValue, Reply, Result, Value, json, time};

use crate::Arguments;
use crate::card::{Endpoint, Version};

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(3);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskOrMessage {
    /// 1.0 wraps the result in one of these two.
    task: Option<Box<Self>>,
    message: Option<Box<Self>>,
    id: Option<String>,
    context_id: Option<String>,
    status: Option<Box<Status>>,
    artifacts: Option<Box<RawValue>>,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Status {
    state: String,
    message: Option<TaskOrMessage>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    data: Option<Box<RawValue>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    output: String,
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    artifacts: Option<Box<RawValue>>,
}

impl TaskOrMessage {
    /// As 0.3 spells it. A message is an answer that is complete.
    fn state(&self) -> String {
        let state = self
            .status
            .as_ref()
            .map_or("completed", |status| &status.state);
        state
            .trim_start_matches("TASK_STATE_")
            .to_ascii_lowercase()
            .replace('_', "-")
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| {
            part.text
                .as_deref()
                .or(part.data.as_deref().map(RawValue::get))
        })
    }

    fn remark(&self) -> Vec<&str> {
        self.status
            .iter()
            .flat_map(|status| &status.message)
            .chain([self])
            .flat_map(Self::texts)
            .collect()
    }
}

pub fn ask(endpoint: &Endpoint, arguments: &Arguments) -> Result<Reply> {
    let mut latest = send(endpoint, arguments)?;
    let (mut pause, mut polls) = (FIRST_POLL, 0.0);
    while matches!(latest.state().as_str(), "submitted" | "working") {
        polls += 1.0;
        toolbay_sdk::progress(polls, None, latest.remark().first().copied());
        let task = json!({ "id": latest.id });
        latest = match time::sleep(pause)
            .and_then(|()| rpc(endpoint, ["tasks/get", "GetTask"], task.clone()))
        {
            Ok(polled) => polled,
            Err(failure) if failure.code == "cancelled" => {
                drop(rpc(endpoint, ["tasks/cancel", "CancelTask"], task));
                return Err(failure);
            }
            Err(failure) => {
                return Err(Failure::new(
                    "outcome_unknown",
                    format!(
                        "the task {} was started, and then {}",
                        task["id"], failure.message
                    ),
                ));
            }
        };
        pause = (pause * 2).min(SLOWEST_POLL);
    }
    let artifacts: Vec<TaskOrMessage> =
        serde_json::from_str(latest.artifacts.as_deref().map_or("[]", RawValue::get))
            .unwrap_or_default();
    let (status, products): (_, Vec<_>) = (
        latest.state(),
        artifacts.iter().flat_map(TaskOrMessage::texts).collect(),
    );
    let output = if status == "completed" && !products.is_empty() {
        products
    } else {
        latest.remark()
    }
    .join("\n");
    let failed = !matches!(
        status.as_str(),
        "completed" | "input-required" | "auth-required"
    );
    let answer = Answer {
        output,
        status,
        task_id: latest.id,
        context_id: latest.context_id,
        artifacts: latest.artifacts.filter(|_| !artifacts.is_empty()),
    };
    Ok(Reply::json(&answer)?.error_if(failed))
}

fn send(endpoint: &Endpoint, arguments: &Arguments) -> Result<TaskOrMessage> {
    let mut params = match endpoint.version {
        Version::V1_0 => {
            json!({ "message": { "role": "ROLE_USER", "parts": [{ "text": arguments.input }] } })
        }
        Version::V0_3 => json!({
            "message": { "kind": "message", "role": "user", "parts": [{ "kind": "text", "text": arguments.input }] },
            "configuration": { "blocking": true },
        }),
    };
    let message_id = Some(format!(
        "{:016x}{:016x}",
        toolbay_sdk::random_u64(),
        toolbay_sdk::random_u64()
    ));
    for (member, value) in [
        ("messageId", &message_id),
        ("taskId", &arguments.task_id),
        ("contextId", &arguments.context_id),
    ] {
        if let Some(value) = value {
            params["message"][member] = json!(value);
        }
    }
    rpc(endpoint, ["message/send", "SendMessage"], params)
}

/// `methods` is the name in 0.3, and in 1.0.
fn rpc(endpoint: &Endpoint, methods: [&str; 2], mut params: Value) -> Result<TaskOrMessage> {
    #[derive(Deserialize)]
    struct Envelope {
        result: Option<TaskOrMessage>,
        error: Option<Value>,
    }
    if let Some(tenant) = &endpoint.tenant {
        params["tenant"] = json!(tenant);
    }
    let method = methods[usize::from(endpoint.version == Version::V1_0)];
    let response = endpoint
        .request()?
        .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))?
        .send()?;
    let status = response.status();
    if matches!(status, 401 | 403) {
        return Err(Failure::new(
            "upstream_refused",
            format!("the agent answered HTTP {status}: check the install's `secret`"),
        ));
    }
    match serde_json::from_slice(&response.bytes()?) {
        Ok(Envelope {
            error: Some(error), ..
        }) => Err(Failure::upstream(format!(
            "the agent answered with error {}: {}",
            error["code"], error["message"]
        ))),
        Ok(Envelope {
            result: Some(mut result),
            ..
        }) => Ok(result
            .task
            .take()
            .or(result.message.take())
            .map_or(result, |inner| *inner)),
        _ => Err(Failure::upstream(format!(
            "the agent's reply (HTTP {status}) is not an A2A result"
        ))),
    }
}
