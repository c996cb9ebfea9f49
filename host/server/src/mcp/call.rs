//! `tools/call`: into dispatch, with progress coming back and cancellation going in.

use std::sync::Arc;

use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;
use toolbay_model::{Code, Error, json as json_text};
use toolbay_plane::{Call, Progress, Round, Trace};

use super::envelope::Era;
use super::rpc::{self, INVALID_PARAMS, Params, RpcError};
use super::{Mode, Request, accepts_events, mirrored, result, search};
use crate::reply::without_nulls;

const PROGRESS_BACKLOG: usize = 256;

pub async fn answer(request: Request<'_>, params: &Params<'_>) -> Result<Response, RpcError> {
    let Some(name) = params.name.as_deref() else {
        return Err(refuse(
            &request,
            "",
            RpcError::new(INVALID_PARAMS, "`params.name` must name a tool"),
        )
        .await);
    };
    let arguments = text_of(params.arguments);
    let refusal = match (request.mode, name) {
        (Mode::Search, search::SEARCH_TOOLS) => {
            match search::search_tools(&request, arguments).await {
                Ok(found) => return Ok(rpc::respond(request.id, &found)),
                Err(refusal) => refusal,
            }
        }
        (Mode::Search, search::CALL_TOOL) => match search::parse::<search::Inner>(arguments) {
            Ok(inner) => return run(request, params, &inner.name, text_of(inner.arguments)).await,
            Err(refusal) => {
                request
                    .app
                    .plane
                    .refuse_call(&request.caller, request.request_id, name, refusal)
                    .await
            }
        },
        _ => match check_mirrored_headers(&request, name, arguments).await {
            Ok(()) => return run(request, params, name, arguments).await,
            Err(error) => return Err(refuse(&request, name, error).await),
        },
    };
    Ok(rpc::respond(
        request.id,
        &result::of_refusal(request.era, &refusal),
    ))
}

fn text_of(arguments: Option<&RawValue>) -> &str {
    arguments.map_or("{}", RawValue::get)
}

/// An attempt that never reaches dispatch has its record too.
async fn refuse(request: &Request<'_>, name: &str, error: RpcError) -> RpcError {
    request
        .app
        .plane
        .refuse_call(
            &request.caller,
            Arc::clone(&request.request_id),
            name,
            error.as_refusal(),
        )
        .await;
    error
}

async fn check_mirrored_headers(
    request: &Request<'_>,
    name: &str,
    arguments: &str,
) -> Result<(), RpcError> {
    if request.era == Era::Legacy {
        return Ok(());
    }
    let Some(schema) = request
        .app
        .plane
        .input_schema_with(request.caller.scope(), name, mirrored::KEYWORD)
        .await?
    else {
        return Ok(());
    };
    mirrored::check(
        request.headers,
        &serde_json::from_str(&schema).unwrap_or_default(),
        &serde_json::from_str(arguments).unwrap_or_default(),
    )
}

/// The caller's side of an `input_required` round trip, which only the modern era has.
fn interaction(
    request: &Request,
    params: &Params,
    round: &Round,
) -> Result<Option<String>, RpcError> {
    let Some(capabilities) = params
        .meta()
        .capabilities
        .filter(|_| request.era == Era::Modern)
    else {
        return Ok(None);
    };
    if params
        .input_responses
        .is_some_and(|responses| !responses.get().starts_with('{'))
    {
        return Err(RpcError::new(
            INVALID_PARAMS,
            "`params.inputResponses` must be an object",
        ));
    }
    let state = params
        .request_state
        .as_ref()
        .map(|sealed| request.app.plane.open_continuation(round, sealed))
        .transpose()?;
    Ok(Some(json_text::object(|interaction| {
        // An upstream may ask through us for these alone. Extensions, such as tasks, need methods that we lack.
        let mut declared = json_text::ObjectWriter::new(interaction.key("clientCapabilities"));
        for (name, value) in super::definition::members(capabilities.get()) {
            if matches!(name.as_str(), "elicitation" | "sampling" | "roots") {
                declared.raw(&name, value.get());
            }
        }
        drop(declared);
        if let Some(responses) = params.input_responses {
            interaction.raw("inputResponses", responses.get());
        }
        if let Some(state) = &state {
            interaction.string("requestState", state);
        }
    })))
}

async fn run(
    request: Request<'_>,
    params: &Params<'_>,
    name: &str,
    arguments: &str,
) -> Result<Response, RpcError> {
    let mut call = Call::new(
        request.caller.clone(),
        Arc::clone(&request.request_id),
        name.to_owned(),
        Some(arguments.to_owned()),
    );
    call.tender = params.meta().payment.map(|payment| payment.get().into());
    // Not the header: a client sends the same ones with every call.
    call.idempotency_key = params.meta().idempotency_key;
    let in_meta = params
        .meta()
        .traceparent
        .and_then(|parent| Trace::parse(&parent, params.meta().tracestate.as_deref()));
    call.trace = in_meta.or_else(|| crate::extract::trace(request.headers));
    call.interaction = match interaction(
        &request,
        params,
        &Round {
            caller: &request.caller,
            name,
            arguments,
        },
    ) {
        Ok(interaction) => interaction,
        Err(error) => return Err(refuse(&request, name, error).await),
    };
    let token = params
        .meta()
        .progress_token
        .filter(|token| rpc::is_token(token) && accepts_events(request.headers));
    let (reporter, mut reports) = mpsc::channel(PROGRESS_BACKLOG);
    call.progress = token.map(|_| reporter);
    let (id, token) = (
        request.id.to_owned(),
        token.map_or("", RawValue::get).to_owned(),
    );
    let ending = start(request, call, name.to_owned(), arguments.to_owned());

    // The reply becomes a stream only once there is something to say before the result.
    let Some(first) = reports.recv().await else {
        return match ending.result().await {
            Some(result) => Ok(rpc::respond(&id, &result?)),
            None => Ok(rpc::event_stream(stream::empty())),
        };
    };
    let reports =
        stream::iter([first]).chain(stream::poll_fn(move |context| reports.poll_recv(context)));
    let last = stream::once(async move {
        let result = ending.result().await?;
        Some(result.map_or_else(
            |error| error.text(Some(&id)),
            |result| rpc::result_text(&id, &result),
        ))
    });
    Ok(rpc::event_stream(
        reports
            .map(move |report| progress_text(&token, report))
            .chain(last.filter_map(std::future::ready)),
    ))
}

/// A call under way.
struct Ending {
    task: JoinHandle<Option<Result<String, RpcError>>>,
    /// A modern client cancels by hanging up, which drops this. A legacy one that hangs up cancels nothing.
    _cancel_when_dropped: Option<DropGuard>,
}

impl Ending {
    /// `None` when the client has cancelled, and so expects no answer.
    async fn result(self) -> Option<Result<String, RpcError>> {
        self.task
            .await
            .unwrap_or_else(|_| Some(Err(Code::Internal.because("the call's task failed").into())))
    }
}

fn start(request: Request<'_>, call: Call, name: String, arguments: String) -> Ending {
    let Request {
        app,
        caller,
        headers,
        mode,
        era,
        id,
        ..
    } = request;
    let (plane, cancel) = (Arc::clone(&app.plane), call.cancel.clone());
    let guard = (era == Era::Modern).then(|| cancel.clone().drop_guard());
    let registration = (era == Era::Legacy).then(|| {
        app.mcp
            .in_flight
            .register(&caller, headers, id, cancel.clone())
    });
    let task = tokio::spawn(async move {
        let outcome = plane.call(call).await;
        drop(registration);
        (!cancel.is_cancelled()).then(|| match outcome {
            // The model chose this name itself, so it is the one to be told.
            Err(
                error @ Error {
                    code: Code::UnknownTool | Code::InvalidName,
                    ..
                },
            ) if mode == Mode::Search => Ok(result::of_refusal(era, &error)),
            outcome => result::of_call(
                &plane,
                &Round {
                    caller: &caller,
                    name: &name,
                    arguments: &arguments,
                },
                era,
                outcome,
            ),
        })
    });
    Ending {
        task,
        _cancel_when_dropped: guard,
    }
}

fn progress_text(
    token: &str,
    Progress {
        progress,
        total,
        message,
    }: Progress,
) -> String {
    // `3` and not `3.0`, for clients that type these as integers.
    let number = |value: f64| {
        serde_json::from_str::<serde_json::Value>(&value.to_string()).unwrap_or_default()
    };
    let report = without_nulls(
        json!({ "progress": number(progress), "total": total.map(number), "message": message }),
    );
    let params = json_text::object(|params| {
        _ = params
            .raw("progressToken", token)
            .members_of(&report.to_string())
    });
    rpc::notification_text("notifications/progress", &params)
}
