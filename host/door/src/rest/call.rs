//! `POST /v1/tools/call` and `POST /v1/tools/run`

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::request::Parts;
use axum::routing::{self, MethodRouter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_model::script::{RUN_CODE, ScriptReport};
use toolbay_model::{Called, Caller, ToolName};

use crate::extract::{RequestId, Unread};
use crate::json::to_raw;
use crate::reply::{Json, Reply};
use crate::rest::{Asked, Door};
use crate::x402;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallRequest {
    #[serde(default)]
    name: String,
    arguments: Option<Box<RawValue>>,
    /// MCP's capabilities of a client. With `elicitation`, the result may be questions, in MCP's `input_required` form.
    client_capabilities: Option<Box<RawValue>>,
    /// The answers, by the keys of those questions.
    input_responses: Option<Box<RawValue>>,
    /// As it came with those questions.
    request_state: Option<String>,
}

impl CallRequest {
    pub fn name_of(request: Option<&Self>) -> &str {
        request.map_or("", |request| &request.name)
    }

    pub fn asked_by<'a>(&'a self, caller: Caller, head: &'a Parts) -> Asked<'a> {
        Asked {
            client_capabilities: self.client_capabilities.as_deref(),
            input_responses: self.input_responses.as_deref(),
            request_state: self.request_state.as_deref(),
            ..Asked::new(caller, head, &self.name, self.arguments.as_deref())
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CallResult {
    #[schemars(with = "ToolName")]
    name: String,
    result: Box<RawValue>,
}

impl CallResult {
    pub fn reply(name: &str, called: Called) -> Json<Self> {
        let mut reply = Json::of(&Self {
            name: name.to_owned(),
            result: called.value,
        });
        if called.is_error {
            reply
                .response
                .headers_mut()
                .insert("tool-error", HeaderValue::from_static("true"));
        }
        if let Some(receipt) = &called.receipt {
            x402::set_receipt(reply.response.headers_mut(), receipt);
        }
        marked_if_replayed(reply, called.is_replay)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RunRequest {
    /// The body of an async TypeScript function.
    code: String,
}

pub fn call_route(door: Arc<Door>) -> MethodRouter {
    routing::post(call).with_state(door)
}

pub async fn call(
    State(door): State<Arc<Door>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<CallRequest>,
) -> Reply<Json<CallResult>> {
    let (caller, head, request) = door.read(unread, &request_id, CallRequest::name_of).await?;
    let asked = request.asked_by(caller, &head);
    let sent = door.send(&asked, || asked.as_call(&request_id)).await;
    let called = sent.map_err(|error| x402::naming_the_request(error, &door.public_url, &head))?;
    Ok(CallResult::reply(asked.name, called))
}

pub async fn run(
    State(door): State<Arc<Door>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<RunRequest>,
) -> Reply<Json<ScriptReport<'static>>> {
    let (caller, head, request) = door.read(unread, &request_id, |_| RUN_CODE).await?;
    let arguments = to_raw(&request);
    let asked = Asked::new(caller, &head, RUN_CODE, Some(&arguments));
    let called = door
        .send(&asked, || asked.as_call(&request_id).into_script())
        .await?;
    Ok(marked_if_replayed(
        Json::of_borrowed(&called.value),
        called.is_replay,
    ))
}

fn marked_if_replayed<T>(mut reply: Json<T>, is_replay: bool) -> Json<T> {
    if is_replay {
        reply
            .response
            .headers_mut()
            .insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    reply
}
