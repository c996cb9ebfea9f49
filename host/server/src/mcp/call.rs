//! `tools/call`: into the call path, with progress coming back and cancellation going in.

use std::sync::Arc;

use axum::response::Response;
use axum::response::sse::Event;
use futures_util::{StreamExt, future, stream};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;
use toolbay_auth::Round;
use toolbay_calls::Call;
use toolbay_limits::{briefly, in_current_job, keep};
use toolbay_model::json::parsed_bytes;
use toolbay_model::script::RUN_CODE;
use toolbay_model::{Code, Error};

use super::cancellation::CallKey;
use super::envelope::Era;
use super::error::{INVALID_PARAMS, RpcError};
use super::headers::accepts_events;
use super::message::is_token;
use super::search::{self, CallToolArguments};
use super::{Mode, Request, code, mirrored, progress, refusal, result, rpc, sign_in};
use crate::json::{Members, is_object, members_of, to_raw};
use crate::telemetry::TraceContext;

const PROGRESS_BACKLOG: usize = 256;
/// An upstream may ask through us for these alone. Extensions, such as tasks, need methods that we lack.
const RELAYED_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];

type ToolResult = Result<Box<RawValue>, RpcError>;

/// The caller's side of an `input_required` round trip.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Interaction<'a> {
    client_capabilities: Members<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_responses: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<String>,
}

pub async fn answer(request: &Request<'_>) -> Result<Response, RpcError> {
    let Some(name) = request.params.name.as_deref() else {
        let error = RpcError::new(INVALID_PARAMS, "`params.name` must name a tool");
        record_refusal(request, "", error.as_refusal()).await;
        return Err(error);
    };
    let arguments = request.params.arguments;
    match (request.mode, name) {
        (Mode::Search, search::SEARCH_TOOLS) => Ok(found_or_refusal(
            request,
            search::search_tools(request, text_of(arguments)).await,
        )),
        (Mode::Code, search::SEARCH_TOOLS) => Ok(found_or_refusal(
            request,
            code::search_tools(request, text_of(arguments)).await,
        )),
        (Mode::Code, RUN_CODE) => run_code(request, arguments).await,
        (Mode::Search, search::CALL_TOOL) => call_found_tool(request, arguments).await,
        _ => call_listed_tool(request, name, arguments).await,
    }
}

fn found_or_refusal(request: &Request<'_>, found: Result<Box<RawValue>, Error>) -> Response {
    match found {
        Ok(found) => rpc::respond(request.id, found),
        Err(error) => rpc::respond(request.id, refusal::as_result(request.era, &error)),
    }
}

/// A sign-in's code is for a tool that a script has called, which `tool` names.
async fn run_code(
    request: &Request<'_>,
    arguments: Option<&RawValue>,
) -> Result<Response, RpcError> {
    let Some(code) = sign_in::code_in(arguments) else {
        return run(request, RUN_CODE, arguments).await;
    };
    let tool = arguments.and_then(|arguments| {
        serde_json::from_str::<String>(members_of(arguments).get("tool")?.get()).ok()
    });
    Ok(rpc::respond(
        request.id,
        sign_in::confirm(request, &tool.unwrap_or_default(), code).await,
    ))
}

async fn call_found_tool(
    request: &Request<'_>,
    arguments: Option<&RawValue>,
) -> Result<Response, RpcError> {
    match search::parse_arguments::<CallToolArguments>(text_of(arguments)) {
        Ok(inner) => run(request, &inner.name, inner.arguments).await,
        Err(error) => {
            let error = record_refusal(request, search::CALL_TOOL, error).await;
            Ok(rpc::respond(
                request.id,
                refusal::as_result(request.era, &error),
            ))
        }
    }
}

async fn call_listed_tool(
    request: &Request<'_>,
    name: &str,
    arguments: Option<&RawValue>,
) -> Result<Response, RpcError> {
    if request.era == Era::Modern
        && let Err(error) = check_mirrored_headers(request, name, text_of(arguments)).await
    {
        record_refusal(request, name, error.as_refusal()).await;
        return Err(error);
    }
    run(request, name, arguments).await
}

fn text_of(arguments: Option<&RawValue>) -> &str {
    arguments.map_or("{}", RawValue::get)
}

/// An attempt that never reaches the call path has its record too.
async fn record_refusal(request: &Request<'_>, name: &str, refusal: Error) -> Error {
    let request_id = Arc::clone(&request.request_id);
    request
        .endpoint
        .calls
        .refuse(&request.caller, request_id, name, refusal)
        .await
}

async fn check_mirrored_headers(
    request: &Request<'_>,
    name: &str,
    arguments: &str,
) -> Result<(), RpcError> {
    let resolver = &request.endpoint.resolver;
    // Few schemas have the keyword, and the others need not be parsed.
    if let Some(resolved) = resolver.find(request.caller.scope(), name).await?
        && let Some(schema) = resolved.tool.listed.definition.input_schema_text()
        && schema.contains(mirrored::KEYWORD)
    {
        briefly(async {
            keep(parsed_bytes(schema.as_bytes()) + parsed_bytes(arguments.as_bytes())).await?;
            let schema = serde_json::from_str(schema).unwrap_or_default();
            let arguments = serde_json::from_str(arguments).unwrap_or_default();
            mirrored::check(request.headers, &schema, &arguments)
        })
        .await?;
    }
    Ok(())
}

async fn run(
    request: &Request<'_>,
    name: &str,
    arguments: Option<&RawValue>,
) -> Result<Response, RpcError> {
    if let Some(code) = sign_in::code_in(arguments) {
        return Ok(rpc::respond(
            request.id,
            sign_in::confirm(request, name, code).await,
        ));
    }
    let mut call = match new_call(request, name, arguments) {
        Ok(call) => call,
        Err(error) => {
            record_refusal(request, name, error.as_refusal()).await;
            return Err(error);
        }
    };
    if !accepts_events(request.headers) {
        return RunningCall::start(request, call, name, arguments)
            .respond(request.id)
            .await;
    }
    let token = request
        .params
        .meta
        .progress_token
        .filter(|token| is_token(token));
    let (reporter, mut reports) = mpsc::channel(PROGRESS_BACKLOG);
    call.progress = token.map(|_| reporter);
    let mut running = RunningCall::start(request, call, name, arguments);

    // The reply becomes a stream only once there is progress to tell, or a proxy may take it for dead.
    let first_report = tokio::select! {
        biased;
        Some(report) = reports.recv() => Some(report),
        result = running.result() => return response_with(request.id, result),
        () = tokio::time::sleep(rpc::KEEP_ALIVE_INTERVAL) => None,
    };
    let token = token.unwrap_or(RawValue::NULL).to_owned();
    let progress = stream::iter(first_report)
        .chain(stream::poll_fn(move |context| reports.poll_recv(context)))
        .map(move |report| progress::event(&token, report));
    let ending = stream::once(in_current_job(running.last_event(request.id.to_owned())))
        .filter_map(future::ready);
    Ok(rpc::event_stream(progress.chain(ending)))
}

fn response_with(id: &RawValue, result: Option<ToolResult>) -> Result<Response, RpcError> {
    match result {
        Some(result) => Ok(rpc::respond(id, result?)),
        None => Ok(rpc::event_stream(stream::empty())),
    }
}

fn new_call(request: &Request, name: &str, arguments: Option<&RawValue>) -> Result<Call, RpcError> {
    let meta = &request.params.meta;
    let mut call = Call::new(
        request.caller.clone(),
        Arc::clone(&request.request_id),
        name.to_owned(),
        arguments.map(RawValue::to_owned),
    );
    if request.runs_script(name) {
        call = call.into_script();
    }
    call.payment = meta.payment.map(|payment| payment.get().into());
    call.idempotency_key = idempotency_key(request)?;
    call.trace = trace(request);
    if request.era == Era::Modern {
        let round = Round {
            caller: &request.caller,
            name,
            arguments: text_of(arguments),
        };
        call.interaction = Some(interaction(request, &round)?);
        call.is_an_answer = request.params.request_state.is_some();
    }
    Ok(call)
}

/// The header cannot serve: an MCP client sends the same headers with every call, which would all be repeats.
fn idempotency_key(request: &Request) -> Result<Option<String>, RpcError> {
    let key = &request.params.meta.idempotency_key;
    if let Some(header) = request.headers.get("idempotency-key")
        && key
            .as_ref()
            .is_none_or(|key| header.as_bytes() != key.as_bytes())
    {
        return Err(RpcError::new(
            INVALID_PARAMS,
            "over MCP, give the Idempotency-Key as `params._meta[\"toolbay/idempotencyKey\"]`, and not as a header",
        ));
    }
    Ok(key.clone())
}

/// A trace in `_meta` wins over one in the headers.
fn trace(request: &Request) -> opentelemetry::Context {
    let meta = &request.params.meta;
    let in_meta = TraceContext {
        parent: meta.traceparent.as_deref(),
        state: meta.tracestate.as_deref(),
    };
    in_meta
        .extract()
        .or_else(|| TraceContext::in_headers(request.headers).extract())
        .unwrap_or_default()
}

fn interaction(request: &Request, round: &Round) -> Result<Box<RawValue>, RpcError> {
    let params = &request.params;
    if !params.input_responses.is_none_or(is_object) {
        return Err(RpcError::new(
            INVALID_PARAMS,
            "`params.inputResponses` must be an object",
        ));
    }
    let request_state = match &params.request_state {
        Some(sealed) => Some(request.endpoint.continuations.open(round, sealed)?),
        None => None,
    };
    let mut client_capabilities = params.meta.capabilities.map(members_of).unwrap_or_default();
    client_capabilities.retain(|name, _| RELAYED_CAPABILITIES.contains(&name.as_str()));
    Ok(to_raw(&Interaction {
        client_capabilities,
        input_responses: params.input_responses,
        request_state,
    }))
}

struct RunningCall {
    /// Gives `None` when the client has cancelled, and so expects no answer.
    task: JoinHandle<Option<ToolResult>>,
    /// A modern client cancels by hanging up, which drops this. A legacy one that hangs up cancels nothing.
    _cancel_when_dropped: Option<DropGuard>,
}

impl RunningCall {
    fn start(request: &Request, call: Call, name: &str, arguments: Option<&RawValue>) -> Self {
        let endpoint = request.endpoint;
        let cancel = call.cancel.clone();
        let mut cancel_when_dropped = None;
        let mut registration = None;
        match request.era {
            Era::Modern => cancel_when_dropped = Some(cancel.clone().drop_guard()),
            Era::Legacy => {
                let key = CallKey::new(&request.caller, request.headers, request.id);
                registration = Some(endpoint.cancellations.register(key, cancel.clone()));
            }
        }

        let calls = Arc::clone(&endpoint.calls);
        let continuations = Arc::clone(&endpoint.continuations);
        let caller = request.caller.clone();
        let name = name.to_owned();
        let arguments = text_of(arguments).to_owned();
        let Request { mode, era, .. } = *request;
        let is_script = request.runs_script(&name);
        let task = tokio::spawn(in_current_job(async move {
            let outcome = calls.call(call).await;
            drop(registration);
            if cancel.is_cancelled() {
                return None;
            }
            let round = Round {
                caller: &caller,
                name: &name,
                arguments: &arguments,
            };
            Some(match outcome {
                Ok(called) if is_script => Ok(code::result_of(era, &called)),
                Ok(called) => result::of_success(&continuations, &round, era, &called),
                Err(error) => result::of_failure(mode, era, error),
            })
        }));
        Self {
            task,
            _cancel_when_dropped: cancel_when_dropped,
        }
    }

    async fn result(&mut self) -> Option<ToolResult> {
        match (&mut self.task).await {
            Ok(result) => result,
            Err(_) => Some(Err(Code::Internal.because("the call's task failed").into())),
        }
    }

    async fn respond(mut self, id: &RawValue) -> Result<Response, RpcError> {
        response_with(id, self.result().await)
    }

    async fn last_event(mut self, id: Box<RawValue>) -> Option<Event> {
        match self.result().await? {
            Ok(result) => Some(rpc::event(rpc::result(&id, result))),
            Err(error) => Some(rpc::event(error.as_message(Some(&id)))),
        }
    }
}
