//! One request to an A2A agent, followed until its task ends or pauses.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::{Failure, RawValue, Reply, Result, Value, json, time};

use crate::Arguments;
use crate::card::{Endpoint, Version};

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_POLL_RETRIES: u32 = 5;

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
    parts: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Status {
    state: String,
    message: Option<TaskOrMessage>,
}

#[derive(Default, Deserialize)]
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
    /// The parts of a message that are neither text nor data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Box<RawValue>>,
}

impl Part {
    fn read(part: &RawValue) -> Self {
        serde_json::from_str(part.get()).unwrap_or_default()
    }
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

    fn texts(&self) -> impl Iterator<Item = String> {
        let parts = self.parts.iter().map(|part| Part::read(part));
        parts.filter_map(|part| part.text.or(part.data.map(|data| data.get().to_owned())))
    }

    /// An artifact that was sent in chunks has a part for each, which may end in the middle of a word.
    fn artifact_text(&self) -> Option<String> {
        let has_data = self
            .parts
            .iter()
            .any(|part| Part::read(part).data.is_some());
        let texts: Vec<_> = self.texts().collect();
        (!texts.is_empty()).then(|| texts.join(if has_data { "\n" } else { "" }))
    }

    /// A task's status has one, or this is one.
    fn messages(&self) -> impl Iterator<Item = &Self> {
        let of_status = self
            .status
            .as_ref()
            .and_then(|status| status.message.as_ref());
        of_status.into_iter().chain([self])
    }

    fn message_texts(&self) -> Vec<String> {
        self.messages().flat_map(Self::texts).collect()
    }

    fn message_files(&self) -> Vec<Box<RawValue>> {
        let is_file = |part: &RawValue| {
            matches!(
                Part::read(part),
                Part {
                    text: None,
                    data: None
                }
            )
        };
        self.messages()
            .flat_map(|message| &message.parts)
            .filter(|part| is_file(part))
            .cloned()
            .collect()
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
        let artifact_texts: Vec<_> = artifacts.iter().filter_map(Self::artifact_text).collect();
        let status = self.state();
        let output = if status == "completed" && !artifact_texts.is_empty() {
            artifact_texts.join("\n")
        } else {
            self.message_texts().join("\n")
        };
        Answer {
            files: self.message_files(),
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
        toolbay_sdk::progress(
            polls,
            None,
            latest.message_texts().first().map(String::as_str),
        );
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
    let poll = |pause: Duration| {
        time::sleep(pause).and_then(|()| rpc(endpoint, Method::GetTask, task.clone()))
    };
    let mut polled = poll(pause);
    // Reading a task changes nothing, so a passing failure is no reason to lose it.
    for retry in 0..MAX_POLL_RETRIES {
        match &polled {
            Err(failure) if is_passing(failure) => polled = poll(FIRST_RETRY * (1 << retry)),
            _ => break,
        }
    }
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

fn is_passing(failure: &Failure) -> bool {
    matches!(failure.code.as_str(), "unreachable" | "outcome_unknown") || failure.data.is_some()
}

/// It does not wait, as progress and cancelling need the task's id.
fn send_message(endpoint: &Endpoint, arguments: &Arguments) -> Result<TaskOrMessage> {
    let mut params = match endpoint.version {
        Version::V1_0 => json!({
            "message": { "role": "ROLE_USER", "parts": [{ "text": arguments.input }] },
            "configuration": { "returnImmediately": true },
        }),
        Version::V0_3 => json!({
            "message": {
                "kind": "message",
                "role": "user",
                "parts": [{ "kind": "text", "text": arguments.input }],
            },
            "configuration": { "blocking": false },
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
    if matches!(status, 408 | 429 | 502..=504) {
        return Err(
            Failure::upstream(format!("the agent answered HTTP {status}"))
                .with_data(&json!({ "status": status })),
        );
    }
    match serde_json::from_str(response.text()?.trim_start_matches('\u{feff}')) {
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
