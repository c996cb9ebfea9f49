//! Tasks, as revision 2025-11-25 has them and as the modern extension does.

use std::time::{Duration, UNIX_EPOCH};

use axum::response::Response;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_calls::TaskWish;
use toolbay_ledger::{Questions, Task, TaskStatus};
use toolbay_model::Code;

use super::envelope::Era;
use super::error::{INVALID_PARAMS, MISSING_CAPABILITY, RpcError};
use super::exchange::Exchange;
use super::meta::with_meta;
use super::result::{Subject, Wording};
use super::{Request, rpc};
use crate::abilities::{Abilities, TASKS};
use crate::json::to_raw;
use crate::rounds::{parse_answers, upstream_error};

const POLL_INTERVAL_MS: u64 = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Described<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    task_id: &'a str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_message: Option<&'a str>,
    created_at: String,
    last_updated_at: String,
    #[serde(flatten)]
    times: Times,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_requests: Option<&'a Questions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RpcError>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Times {
    Legacy { ttl: i64, poll_interval: u64 },
    Modern { ttl_ms: i64, poll_interval_ms: u64 },
}

fn timestamp(ms: i64) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms.unsigned_abs()))
        .to_string()
}

fn describe(era: Era, task: &Task) -> Described<'_> {
    let (status, message) = match task.status {
        TaskStatus::Working => ("working", None),
        TaskStatus::InputRequired => ("input_required", None),
        TaskStatus::Completed => ("completed", None),
        TaskStatus::Cancelled => ("cancelled", None),
        TaskStatus::ToolError | TaskStatus::Failed => (
            "failed",
            Some("The call has failed, and its result says why."),
        ),
        TaskStatus::Unknown => (
            "failed",
            Some(
                "The host stopped during the call. It may have taken effect, and was not run again.",
            ),
        ),
    };
    let lifetime_ms = task.expires_at_ms - task.created_at_ms;
    Described {
        result_type: era.result_type(),
        task_id: &task.id,
        status,
        status_message: message.or(task.message.as_deref()),
        created_at: timestamp(task.created_at_ms),
        last_updated_at: timestamp(task.updated_at_ms),
        times: match era {
            Era::Legacy => Times::Legacy {
                ttl: lifetime_ms,
                poll_interval: POLL_INTERVAL_MS,
            },
            Era::Modern => Times::Modern {
                ttl_ms: lifetime_ms,
                poll_interval_ms: POLL_INTERVAL_MS,
            },
        },
        input_requests: None,
        result: None,
        error: None,
    }
}

/// A legacy client asks for a task. A modern one only says that it could take one.
pub fn wish(request: &Request, abilities: &Abilities) -> TaskWish {
    match &request.params.task {
        Some(wanted) if request.era == Era::Legacy => {
            TaskWish::Always(wanted.ttl.map(Duration::from_millis))
        }
        _ if abilities.takes_tasks => TaskWish::IfSlow,
        _ => TaskWish::Never,
    }
}

/// The result of the call that has become this task.
pub fn created(era: Era, task: &Task) -> Box<RawValue> {
    let described = describe(era, task);
    match era {
        Era::Legacy => to_raw(&json!({ "task": described })),
        Era::Modern => to_raw(&Described {
            result_type: Some("task"),
            ..described
        }),
    }
}

pub fn related_to(object: &RawValue, id: &str) -> Box<RawValue> {
    with_meta(
        object,
        "io.modelcontextprotocol/related-task",
        &json!({ "taskId": id }),
    )
}

fn named_id<'a>(request: &'a Request) -> Result<&'a str, RpcError> {
    if request.era == Era::Modern && !request.abilities().takes_tasks {
        let missing = RpcError::bad_request(
            MISSING_CAPABILITY,
            format!("this method needs the extension {TASKS} among the client's capabilities"),
        );
        return Err(
            missing.with_data(json!({ "requiredCapabilities": { "extensions": { TASKS: {} } } }))
        );
    }
    request
        .params
        .task_id
        .as_deref()
        .ok_or_else(|| RpcError::new(INVALID_PARAMS, "`params.taskId` must name a task"))
}

async fn named(request: &Request<'_>) -> Result<Task, RpcError> {
    Ok(request
        .endpoint
        .calls
        .task(&request.caller, named_id(request)?)
        .await?)
}

fn acknowledged(request: &Request) -> Response {
    rpc::respond(request.id, json!({ "resultType": "complete" }))
}

pub async fn get(request: &Request<'_>) -> Result<Response, RpcError> {
    let task = named(request).await?;
    let mut described = describe(request.era, &task);
    if request.era == Era::Legacy || task.status == TaskStatus::Cancelled {
        return Ok(rpc::respond(request.id, described));
    }
    let endpoint = request.endpoint;
    described.input_requests = Some(&task.questions).filter(|questions| !questions.is_empty());
    // A tool's own failure is a result. Only a failure of the protocol or of the host is an error.
    let answer = match endpoint.calls.ending_of(&request.caller, &task).await? {
        None => return Ok(rpc::respond(request.id, described)),
        Some(Err(error))
            if error.code == Code::OutcomeUnknown || upstream_error(&error).is_some() =>
        {
            Err(RpcError::describing(&error))
        }
        Some(ending) => Wording::new(request, Subject::Tool).answer(
            &endpoint.continuations,
            &request.caller,
            ending,
        ),
    };
    let described = match answer {
        Ok(result) => Described {
            status: "completed",
            status_message: None,
            result: Some(result),
            ..described
        },
        Err(error) => Described {
            status: "failed",
            error: Some(error),
            ..described
        },
    };
    Ok(rpc::respond(request.id, described))
}

pub async fn update(request: &Request<'_>) -> Result<Response, RpcError> {
    let task = named(request).await?;
    let mut answers = parse_answers(request.params.input_responses)?;
    // MCP asks that the others be passed over.
    answers.retain(|key, _| task.questions.contains_key(key));
    request
        .endpoint
        .calls
        .answer(&request.caller, &task, &answers)
        .await?;
    Ok(acknowledged(request))
}

pub async fn cancel(request: &Request<'_>) -> Result<Response, RpcError> {
    let (was_running, task) = request
        .endpoint
        .calls
        .cancel_task(&request.caller, named_id(request)?)
        .await?;
    match request.era {
        Era::Modern => Ok(acknowledged(request)),
        Era::Legacy if was_running => Ok(rpc::respond(request.id, describe(Era::Legacy, &task))),
        Era::Legacy => Err(RpcError::new(
            INVALID_PARAMS,
            "the task has ended already, so it cannot be cancelled",
        )),
    }
}

pub async fn result(request: &Request<'_>) -> Result<Response, RpcError> {
    let task = named(request).await?;
    Exchange::new(
        request,
        Wording::new(request, Subject::Tool),
        &task.name,
        "{}",
    )
    .follow_task(request, task.id)
    .await
}

pub async fn list(request: &Request<'_>) -> Result<Response, RpcError> {
    let page = request
        .endpoint
        .calls
        .tasks(&request.caller, request.params.cursor())
        .await?;
    let tasks: Vec<_> = page
        .items
        .iter()
        .map(|task| describe(Era::Legacy, task))
        .collect();
    let mut result = json!({ "tasks": tasks });
    if let Some(cursor) = page.next_cursor {
        result["nextCursor"] = cursor.into();
    }
    Ok(rpc::respond(request.id, result))
}
