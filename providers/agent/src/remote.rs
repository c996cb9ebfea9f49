//! One request to an A2A agent, followed until its task ends or pauses.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::{Failure, RawValue, Reply, Result, Value, json, time};

use crate::Arguments;
use crate::card::{Endpoint, Version};

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum Method {
    SendMessage,
    GetTask,
    CancelTask,
}

impl Method {
    fn name_in(self, version: Version) -> &'static str {
        match (version, self) {
            (Version::V0_3, Self::SendMessage) => "message/send",
            (Version::V0_3, Self::GetTask) => "tasks/get",
            (Version::V0_3, Self::CancelTask) => "tasks/cancel",
            (Version::V1_0, Self::SendMessage) => "SendMessage",
            (Version::V1_0, Self::GetTask) => "GetTask",
            (Version::V1_0, Self::CancelTask) => "CancelTask",
        }
    }
}

#[derive(Deserialize)]
struct Envelope {
    result: Option<TaskOrMessage>,
    error: Option<Value>,
}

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
        let Some(status) = &self.status else {
            return "completed".to_owned();
        };
        status
            .state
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

    /// The texts of a task's status, or of a message.
    fn message_texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        if let Some(status) = &self.status
            && let Some(message) = &status.message
        {
            texts.extend(message.texts());
        }
        texts.extend(self.texts());
        texts
    }

    fn unwrapped(mut self) -> Self {
        match self.task.take().or(self.message.take()) {
            Some(inner) => *inner,
            None => self,
        }
    }

    fn into_answer(self) -> Answer {
        let artifacts: Vec<Self> = match &self.artifacts {
            Some(artifacts) => serde_json::from_str(artifacts.get()).unwrap_or_default(),
            None => Vec::new(),
        };
        let artifact_texts: Vec<_> = artifacts.iter().flat_map(Self::texts).collect();
        let status = self.state();
        let output = if status == "completed" && !artifact_texts.is_empty() {
            artifact_texts.join("\n")
        } else {
            self.message_texts().join("\n")
        };
        Answer {
            output,
            status,
            task_id: self.id,
            context_id: self.context_id,
            artifacts: if artifacts.is_empty() {
                None
            } else {
                self.artifacts
            },
        }
    }
}

pub fn ask(endpoint: &Endpoint, arguments: &Arguments) -> Result<Reply> {
    let mut latest = send_message(endpoint, arguments)?;
    let mut pause = FIRST_POLL;
    let mut polls = 0.0;
    while matches!(latest.state().as_str(), "submitted" | "working") {
        polls += 1.0;
        toolbay_sdk::progress(polls, None, latest.message_texts().first().copied());
        latest = poll_after(pause, endpoint, latest.id.as_deref())?;
        pause = (pause * 2).min(SLOWEST_POLL);
    }
    let answer = latest.into_answer();
    let failed = !matches!(
        answer.status.as_str(),
        "completed" | "input-required" | "auth-required"
    );
    Ok(Reply::json(&answer)?.error_if(failed))
}

/// When the call is cancelled meanwhile, the task is cancelled too.
fn poll_after(
    pause: Duration,
    endpoint: &Endpoint,
    task_id: Option<&str>,
) -> Result<TaskOrMessage> {
    let task = json!({ "id": task_id });
    let polled = match time::sleep(pause) {
        Ok(()) => rpc(endpoint, Method::GetTask, task.clone()),
        Err(failure) => Err(failure),
    };
    match polled {
        Ok(latest) => Ok(latest),
        Err(failure) if failure.code == "cancelled" => {
            drop(rpc(endpoint, Method::CancelTask, task));
            Err(failure)
        }
        Err(failure) => Err(Failure::new(
            "outcome_unknown",
            format!(
                "the task {} was started, and then {}",
                task["id"], failure.message
            ),
        )),
    }
}

fn send_message(endpoint: &Endpoint, arguments: &Arguments) -> Result<TaskOrMessage> {
    let mut params = match endpoint.version {
        Version::V1_0 => json!({
            "message": { "role": "ROLE_USER", "parts": [{ "text": arguments.input }] },
        }),
        Version::V0_3 => json!({
            "message": {
                "kind": "message",
                "role": "user",
                "parts": [{ "kind": "text", "text": arguments.input }],
            },
            "configuration": { "blocking": true },
        }),
    };
    let message = &mut params["message"];
    let message_id = format!(
        "{:016x}{:016x}",
        toolbay_sdk::random_u64(),
        toolbay_sdk::random_u64()
    );
    message["messageId"] = json!(message_id);
    if let Some(task_id) = &arguments.task_id {
        message["taskId"] = json!(task_id);
    }
    if let Some(context_id) = &arguments.context_id {
        message["contextId"] = json!(context_id);
    }
    rpc(endpoint, Method::SendMessage, params)
}

fn rpc(endpoint: &Endpoint, method: Method, mut params: Value) -> Result<TaskOrMessage> {
    if let Some(tenant) = &endpoint.tenant {
        params["tenant"] = json!(tenant);
    }
    let method = method.name_in(endpoint.version);
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let response = endpoint.request()?.json(&body)?.send()?;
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
            result: Some(result),
            ..
        }) => Ok(result.unwrapped()),
        _ => Err(Failure::upstream(format!(
            "the agent's reply (HTTP {status}) is not an A2A result"
        ))),
    }
}
