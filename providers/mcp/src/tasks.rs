//! Polls a server's task to its end, in either era. When the call ends first, the task is cancelled.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use toolbay_sdk::{Failure, RawValue, Result, Value, questions, time};

use crate::client::Client;
use crate::message::{Params, RpcError};

const SHORTEST_PAUSE_MS: u64 = 100;
const USUAL_PAUSE_MS: u64 = 1000;
/// Under the time that a call may go without progress.
const LONGEST_PAUSE_MS: u64 = 10_000;
const MAX_FAILURES_IN_A_ROW: usize = 5;
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    task_id: String,
    status: String,
    status_message: Option<String>,
    #[serde(alias = "pollInterval")]
    poll_interval_ms: Option<f64>,
    #[serde(default)]
    input_requests: BTreeMap<String, Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
}

impl Task {
    fn read(text: &str) -> Result<Self> {
        serde_json::from_str(text)
            .map_err(|error| Failure::upstream(format!("the server's task is malformed: {error}")))
    }
}

/// Gives the result's JSON text.
pub fn follow(client: &mut Client, created: &str) -> Result<String> {
    let task = Task::read(created)?;
    let abilities = client.abilities().clone().with_tasks();
    let params = Params {
        abilities: Some(&abilities),
        ..Params::default()
    }
    .with("taskId", task.task_id.as_str());
    let ending = poll(client, &params, task);
    if ending
        .as_ref()
        .is_err_and(|failure| failure.code != "upstream_error")
    {
        drop(client.request("tasks/cancel", &params));
    }
    ending
}

fn poll(client: &mut Client, params: &Params, mut task: Task) -> Result<String> {
    let mut answered = BTreeSet::new();
    let mut failures = 0;
    let mut polls = 0.0;
    loop {
        let is_modern = client.is_modern();
        match task.status.as_str() {
            "working" => {}
            // This waits for the end, and the server's questions come on its stream.
            "input_required" | "completed" | "failed" if !is_modern => {
                let result = client.request(
                    "tasks/result",
                    &Params {
                        may_ask: true,
                        ..params.clone()
                    },
                )?;
                return without_related_task(result);
            }
            "input_required" => {
                task.input_requests
                    .retain(|key, _| answered.insert(key.clone()));
                if !task.input_requests.is_empty() {
                    let answers = RawValue::from_string(questions::relay(
                        &serde_json::to_string(&task.input_requests)?,
                    )?)?;
                    client.request(
                        "tasks/update",
                        &Params {
                            input_responses: Some(&answers),
                            ..params.clone()
                        },
                    )?;
                }
            }
            status => match (task.result.take(), task.error.take()) {
                (Some(result), _) => return Ok(result.get().to_owned()),
                (_, Some(error)) => return Err(error.into_failure()),
                // A task that has just been made says no more than its status.
                _ if polls == 0.0 || failures > 0 => {}
                _ => {
                    return Err(Failure::upstream(format!(
                        "the server's task ended as {status:?}. {}",
                        task.status_message.unwrap_or_default()
                    )));
                }
            },
        }
        toolbay_sdk::progress(polls, None, task.status_message.as_deref());
        let asked_ms = task
            .poll_interval_ms
            .map_or(USUAL_PAUSE_MS, |milliseconds| milliseconds as u64);
        let pause_ms = if polls == 0.0 {
            SHORTEST_PAUSE_MS
        } else {
            asked_ms.clamp(SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS)
        };
        time::sleep(Duration::from_millis(pause_ms))?;
        polls += 1.0;
        match client.request("tasks/get", params) {
            Ok(text) => {
                task = Task::read(&text)?;
                failures = 0;
            }
            // Reading a task changes nothing, so a passing failure is no reason to lose it.
            Err(failure)
                if failure.code != "cancelled"
                    && failure.data.is_none()
                    && failures < MAX_FAILURES_IN_A_ROW =>
            {
                failures += 1
            }
            Err(failure) => return Err(failure),
        }
    }
}

/// The id there is the server's, which means nothing to the caller.
fn without_related_task(result: String) -> Result<String> {
    let mut members: BTreeMap<String, Box<RawValue>> =
        serde_json::from_str(&result).unwrap_or_default();
    let Some(meta) = members.remove("_meta") else {
        return Ok(result);
    };
    let mut meta: serde_json::Map<String, Value> =
        serde_json::from_str(meta.get()).unwrap_or_default();
    meta.remove(RELATED_TASK);
    if !meta.is_empty() {
        members.insert("_meta".to_owned(), serde_json::value::to_raw_value(&meta)?);
    }
    Ok(serde_json::to_string(&members)?)
}
