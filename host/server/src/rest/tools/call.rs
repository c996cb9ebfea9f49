//! `POST /v1/tools/call` and `POST /v1/tools/run`

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{FromRef, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use toolbay_calls::{Call, Calls};
use toolbay_model::script::{RUN_CODE, ScriptReport};
use toolbay_model::{Called, Caller, Code, Limits, Result, ToolName};
use toolbay_policy::Approvals;

use crate::extract::{Authenticator, RequestId, Unread, enter_project, read_body};
use crate::json::to_raw;
use crate::public_url::PublicUrl;
use crate::reply::{Json, Reply};
use crate::state::RouterState;
use crate::telemetry::TraceContext;
use crate::x402;

const MAX_WAIT: Duration = Duration::from_mins(5);

#[derive(Deserialize, JsonSchema)]
pub struct CallRequest {
    #[serde(default)]
    name: String,
    arguments: Option<Box<RawValue>>,
}

#[derive(Serialize, JsonSchema)]
pub struct CallResult {
    #[schemars(with = "ToolName")]
    name: String,
    result: Box<RawValue>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RunRequest {
    /// The body of an async TypeScript function.
    code: String,
}

/// What takes a request into the call path.
#[derive(Clone)]
pub struct Door {
    calls: Arc<Calls>,
    authenticator: Arc<Authenticator>,
    limits: Arc<Limits>,
    approvals: Arc<Approvals>,
    stopping: CancellationToken,
}

impl FromRef<RouterState> for Door {
    fn from_ref(state: &RouterState) -> Self {
        Self {
            calls: FromRef::from_ref(state),
            authenticator: FromRef::from_ref(state),
            limits: FromRef::from_ref(state),
            approvals: FromRef::from_ref(state),
            stopping: FromRef::from_ref(state),
        }
    }
}

pub async fn call(
    State(door): State<Door>,
    State(public_url): State<PublicUrl>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<CallRequest>,
) -> Reply<Json<CallResult>> {
    let (caller, head, request) = door
        .read(unread, &request_id, |request| {
            request.map_or("", |request| &request.name)
        })
        .await?;
    let CallRequest { name, arguments } = request;
    let new_call =
        |caller, arguments| Call::new(caller, Arc::clone(&request_id), name.clone(), arguments);
    match door.send(caller, &head.headers, arguments, new_call).await {
        Ok(called) => {
            let Called {
                value,
                receipt,
                is_replay,
                ..
            } = called;
            let mut reply = Json::of(&CallResult {
                name,
                result: value,
            });
            if let Some(receipt) = &receipt {
                x402::set_receipt(reply.response.headers_mut(), receipt);
            }
            Ok(marked_if_replayed(reply, is_replay))
        }
        Err(mut error) => {
            // Over HTTP, x402 names what is paid for by the request's URL.
            if let Some(terms) = &mut error.extra.payment_required {
                terms["resource"]["url"] = format!("{public_url}{}", head.uri.path()).into();
            }
            Err(error.into())
        }
    }
}

pub async fn run(
    State(door): State<Door>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<RunRequest>,
) -> Reply<Json<ScriptReport<'static>>> {
    let (caller, head, request) = door.read(unread, &request_id, |_| RUN_CODE).await?;
    let new_call = |caller, arguments| {
        Call::new(caller, Arc::clone(&request_id), String::new(), arguments).into_script()
    };
    let called = door
        .send(caller, &head.headers, Some(to_raw(&request)), new_call)
        .await?;
    Ok(marked_if_replayed(
        Json::of_borrowed(&called.value),
        called.is_replay,
    ))
}

impl Door {
    /// Reads the request by hand: once the caller is known, even a refusal has to be recorded.
    async fn read<T: DeserializeOwned>(
        &self,
        unread: Unread<T>,
        request_id: &Arc<str>,
        name_of: fn(Option<&T>) -> &str,
    ) -> Result<(Caller, Parts, T)> {
        let (head, body) = unread.request.into_parts();
        let mut caller = self.authenticator.authenticate(&head.headers).await?;
        let entered = enter_project(&mut caller, &head.headers);
        let request = read_body(body, &self.limits)
            .await
            .and_then(|body| unread.fields.parse(&body, &self.limits));
        let (refusal, request) = match (entered, request) {
            (Ok(()), Ok(request)) => return Ok((caller, head, request)),
            (Ok(()), Err(unreadable)) => (unreadable, None),
            (Err(refusal), request) => (refusal, request.ok()),
        };
        let refused = self.calls.refuse(
            &caller,
            Arc::clone(request_id),
            name_of(request.as_ref()),
            refusal,
        );
        Err(refused.await)
    }

    async fn send(
        &self,
        caller: Caller,
        headers: &HeaderMap,
        arguments: Option<Box<RawValue>>,
        new_call: impl Fn(Caller, Option<Box<RawValue>>) -> Call,
    ) -> Result<Called> {
        let start = |caller, arguments| {
            let mut call = new_call(caller, arguments);
            call.trace = TraceContext::in_headers(headers)
                .extract()
                .unwrap_or_default();
            call.idempotency_key = idempotency_key(headers);
            call.payment = x402::payment_payload(headers);
            self.calls.call(call)
        };
        match preferred_wait(headers) {
            None => start(caller, arguments).await,
            Some(limit) => {
                let attempt = || start(caller.clone(), arguments.clone());
                Box::pin(repeat_once_decided(attempt, self, &caller, limit)).await
            }
        }
    }
}

/// RFC 7240's `Prefer: wait=N`. A preference that is not understood is to be ignored.
fn preferred_wait(headers: &HeaderMap) -> Option<Duration> {
    let values = headers
        .get_all("prefer")
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut preferences = values
        .flat_map(|value| value.split([',', ';']))
        .filter_map(|preference| preference.split_once('='));
    let (_, seconds) = preferences.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"))?;
    Some(Duration::from_secs(seconds.trim().trim_matches('"').parse().ok()?).min(MAX_WAIT))
}

/// Between its two attempts the call holds nothing. One that has had an effect is not repeated unasked.
async fn repeat_once_decided(
    attempt: impl Fn() -> BoxFuture<'static, Result<Called>>,
    Door {
        approvals,
        stopping,
        ..
    }: &Door,
    caller: &Caller,
    limit: Duration,
) -> Result<Called> {
    let first = attempt().await;
    if let Err(held) = &first
        && let (Code::ApprovalRequired, false, Some(link)) =
            (held.code, held.extra.may_have_run, &held.extra.approval)
        && let Some(Ok(true)) = stopping
            .run_until_cancelled(approvals.wait_for(caller, &link.id, limit))
            .await
    {
        return attempt().await;
    }
    first
}

/// Each byte is read as one character, so that a key which is not UTF-8 is never taken for none.
fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    let key = headers.get("idempotency-key")?;
    Some(key.as_bytes().iter().copied().map(char::from).collect())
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
