//! `tools/call`, in each mode.

use std::sync::Arc;

use axum::response::Response;
use serde_json::value::RawValue;
use toolbay_calls::{Call, TaskWish};
use toolbay_limits::{briefly, keep};
use toolbay_model::Error;
use toolbay_model::json::parsed_bytes;
use toolbay_model::script::RUN_CODE;

use super::envelope::Era;
use super::error::{INVALID_PARAMS, RpcError};
use super::exchange::Exchange;
use super::result::{Subject, Wording};
use super::search::{self, CallToolArguments};
use super::{Mode, Request, code, mirrored, refusal, rpc, sign_in, tasks};
use crate::abilities::Abilities;
use crate::json::members_of;

pub async fn answer(request: &Request<'_>) -> Result<Response, RpcError> {
    let Some(name) = request.params.name.as_deref() else {
        let error = RpcError::new(INVALID_PARAMS, "`params.name` must name a tool");
        record_refusal(request, "", error.as_refusal()).await;
        return Err(error);
    };
    let is_a_stand_in =
        request.runs_script(name) || (request.mode != Mode::List && name == search::SEARCH_TOOLS);
    if is_a_stand_in && request.era == Era::Legacy && request.params.task.is_some() {
        let error = RpcError::new(INVALID_PARAMS, format!("`{name}` cannot run as a task"));
        if request.runs_script(name) {
            record_refusal(request, name, error.as_refusal()).await;
        }
        return Err(error);
    }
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
    let mut call = match new_call(request, name, arguments).await {
        Ok(call) => call,
        Err(error) => {
            record_refusal(request, name, error.as_refusal()).await;
            return Err(error);
        }
    };
    if request.runs_script(name) {
        let exchange = Exchange::new(
            request,
            Wording::new(request, Subject::Script),
            name,
            text_of(arguments),
        );
        return exchange
            .run(
                request,
                call.into_script(),
                &Abilities::default(),
                TaskWish::Never,
            )
            .await;
    }
    let abilities = request.abilities();
    call.may_be_from_an_app = abilities.shows_apps;
    let exchange = Exchange::new(
        request,
        Wording::new(request, Subject::Tool),
        name,
        text_of(arguments),
    );
    exchange
        .run(request, call, &abilities, tasks::wish(request, &abilities))
        .await
}

pub async fn new_call(
    request: &Request<'_>,
    name: &str,
    arguments: Option<&RawValue>,
) -> Result<Call, RpcError> {
    let arguments = request.with_own_uris(name, arguments).await?;
    let call = Call::new(
        request.caller.clone(),
        Arc::clone(&request.request_id),
        name.to_owned(),
        arguments,
    );
    with_payment_and_key(request, call)
}

pub fn with_payment_and_key(request: &Request, mut call: Call) -> Result<Call, RpcError> {
    call.payment = request
        .params
        .meta
        .payment
        .map(|payment| payment.get().into());
    call.idempotency_key = idempotency_key(request)?;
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
