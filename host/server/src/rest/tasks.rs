//! Calls that run on while their caller is away.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use toolbay_calls::{Calls, Step, TaskWish};
use toolbay_door::extract::{Auth, JsonBody, Query, RequestId, Segments, Unread};
use toolbay_door::json::to_raw;
use toolbay_door::reply::{Json, Reply};
use toolbay_door::rest::{Asked, Door};
use toolbay_door::rounds::parse_answers;
use toolbay_door::x402;
use toolbay_ledger::{self as ledger, TaskStatus};
use toolbay_model::{Caller, Code, Error, Result, ToolName, time};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskRequest {
    name: String,
    arguments: Option<Box<RawValue>>,
    /// MCP's capabilities of a client. With `elicitation`, the task may ask questions.
    client_capabilities: Option<Box<RawValue>>,
    /// For how long it is kept once it has ended: an hour, unless this asks for a minute up to a day.
    ttl_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AnswersRequest {
    /// MCP's results, by the keys of the task's `inputRequests`.
    input_responses: Box<RawValue>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TaskQuery {
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    id: String,
    #[schemars(with = "ToolName")]
    name: String,
    status: TaskStatus,
    /// Its latest word of progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    created_at: i64,
    updated_at: i64,
    expires_at: i64,
    /// Its open questions, as MCP's requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    input_requests: Option<Box<RawValue>>,
    /// A list leaves out the result, the receipt and the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<TaskError>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskError {
    code: &'static str,
    detail: String,
    may_have_run: bool,
    /// What its source said beside that.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tasks {
    /// Oldest first.
    tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl From<ledger::Task> for Task {
    fn from(task: ledger::Task) -> Self {
        Self {
            id: task.id,
            name: task.name,
            status: task.status,
            message: task.message,
            created_at: time::to_seconds(task.created_at_ms),
            updated_at: time::to_seconds(task.updated_at_ms),
            expires_at: time::to_seconds(task.expires_at_ms),
            input_requests: (!task.questions.is_empty()).then(|| to_raw(&task.questions)),
            result: None,
            receipt: None,
            error: None,
        }
    }
}

async fn in_full(calls: &Calls, caller: &Caller, task: ledger::Task) -> Result<Task> {
    let ending = calls.ending_of(caller, &task).await?;
    let mut task = Task::from(task);
    match ending {
        Some(Ok(called)) => {
            task.result = Some(called.value);
            task.receipt = called.receipt;
        }
        Some(Err(error)) => {
            // One of today's guards may have blocked what was a result.
            if matches!(task.status, TaskStatus::Completed | TaskStatus::ToolError) {
                task.status = TaskStatus::Failed;
            }
            task.error = Some(TaskError {
                code: error.code.as_str(),
                may_have_run: error.extra.may_have_run,
                detail: error.detail,
                data: error.extra.data,
            });
        }
        None => {}
    }
    Ok(task)
}

pub async fn start(
    State(door): State<Arc<Door>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<TaskRequest>,
) -> Reply<Json<Task, 202>> {
    let (caller, head, request) = door
        .read(unread, &request_id, |request| {
            request.map_or("", |request| &request.name)
        })
        .await?;
    let asked = Asked {
        client_capabilities: request.client_capabilities.as_deref(),
        ..Asked::new(caller, &head, &request.name, request.arguments.as_deref())
    };
    let wish = TaskWish::Always(request.ttl_ms.map(Duration::from_millis));
    let task = match door.begin(&asked, asked.as_call(&request_id), wish).await? {
        Step::Task(task) => *task,
        Step::Ended(Ok(replayed)) => {
            door.calls
                .task_of_replay(&asked.caller, asked.name, replayed, wish)
                .await?
        }
        Step::Ended(Err(refusal)) => {
            return Err(x402::naming_the_request(refusal, &door.public_url, &head).into());
        }
        Step::Asked { .. } => {
            return Err(Error::internal("a task has asked before it began").into());
        }
    };
    Ok(Json::of(&in_full(&door.calls, &asked.caller, task).await?))
}

pub async fn list(
    State(calls): State<Arc<Calls>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<TaskQuery>,
) -> Reply<Json<Tasks>> {
    let page = calls.tasks(&caller, query.cursor.as_deref()).await?;
    Ok(Json::of(&Tasks {
        tasks: page.items.into_iter().map(Task::from).collect(),
        next_cursor: page.next_cursor,
    }))
}

pub async fn get(
    State(calls): State<Arc<Calls>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
) -> Reply<Json<Task>> {
    Ok(Json::of(
        &in_full(&calls, &caller, calls.task(&caller, &id).await?).await?,
    ))
}

pub async fn answer(
    State(calls): State<Arc<Calls>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
    JsonBody(request): JsonBody<AnswersRequest>,
) -> Reply<Json<Task>> {
    let task = calls.task(&caller, &id).await?;
    let answers = parse_answers(Some(&request.input_responses))?;
    if let Some(key) = answers
        .keys()
        .find(|key| !task.questions.contains_key(*key))
    {
        return Err(Code::Conflict
            .because(format!(
                "the task has no open question {:?}, so no answer was taken",
                toolbay_model::excerpt(key, 64)
            ))
            .into());
    }
    calls.answer(&caller, &task, &answers).await?;
    Ok(Json::of(
        &in_full(&calls, &caller, calls.task(&caller, &id).await?).await?,
    ))
}

pub async fn cancel(
    State(calls): State<Arc<Calls>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
) -> Reply<Json<Task>> {
    match calls.cancel_task(&caller, &id).await? {
        (false, task) if task.status != TaskStatus::Cancelled => Err(Code::Conflict
            .because("the task has ended already, so it cannot be cancelled")
            .into()),
        (_, task) => Ok(Json::of(&task.into())),
    }
}
