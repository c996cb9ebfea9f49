//! The MCP endpoint, in both eras of the protocol. It adds no policy: it lists what the caller has
//! activated, and takes the same call path as REST. It keeps nothing between requests.
//!
//! It is written on JSON text, as a typed SDK would drop unknown members and round long numbers.

mod call;
mod cancellation;
mod code;
mod definition;
mod envelope;
mod error;
mod exchange;
mod handshake;
mod headers;
mod items;
mod list;
mod listen;
mod message;
mod meta;
mod mirrored;
mod options;
mod progress;
mod questions;
mod refusal;
mod result;
mod rpc;
mod search;
mod sign_in;
mod signature;
mod site;
mod skills;
mod tasks;
mod uris;

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::ALLOW;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{self, MethodRouter};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use toolbay_auth::Continuations;
use toolbay_calls::Calls;
use toolbay_index::ToolIndexes;
use toolbay_model::script::RUN_CODE;
use toolbay_model::{Caller, Code, Error, ItemKind, Limits};
use toolbay_policy::{Notices, PublishedSkills, Resolver, ToolLists};
use toolbay_registry::InstallCredentials;

use self::cancellation::CallKey;
pub use self::cancellation::Cancellations;
use self::envelope::Era;
use self::error::RpcError;
use self::headers::{NAME_HEADER, SESSION_HEADER, VERSION_HEADER, accepts_events, header};
use self::message::{Message, Params};
use self::options::{Mode, Options};
pub use self::site::Site;
use crate::abilities::Abilities;
use crate::extract::{Authenticator, Query, RequestId, check_depth, read_body};
use crate::json::EmptyObject;
use crate::problem::Problem;
use crate::reply::Reply;

/// One route carries all of MCP's methods, and these are the services that they use.
pub struct Endpoint {
    pub site: Site,
    pub limits: Arc<Limits>,
    pub authenticator: Arc<Authenticator>,
    pub lists: Arc<ToolLists>,
    pub indexes: Arc<ToolIndexes>,
    pub resolver: Arc<Resolver>,
    pub calls: Arc<Calls>,
    pub credentials: Arc<InstallCredentials>,
    pub continuations: Arc<Continuations>,
    pub cancellations: Arc<Cancellations>,
    pub notices: Arc<Notices>,
    pub skills: Arc<PublishedSkills>,
    /// Ends the streams of notices.
    pub stopping: CancellationToken,
}

/// One request, from a known caller.
struct Request<'a> {
    endpoint: &'a Endpoint,
    caller: Caller,
    headers: &'a HeaderMap,
    request_id: Arc<str>,
    mode: Mode,
    era: Era,
    /// The JSON-RPC id.
    id: &'a RawValue,
    params: Params<'a>,
}

impl Request<'_> {
    fn runs_script(&self, name: &str) -> bool {
        self.mode == Mode::Code && name == RUN_CODE
    }

    fn abilities(&self) -> Abilities {
        match self.era {
            Era::Modern => Abilities::declared_in(self.params.meta.capabilities),
            // A question could not reach it.
            Era::Legacy if !accepts_events(self.headers) && self.params.task.is_none() => {
                Abilities {
                    shows_apps: Abilities::of_session(header(self.headers, SESSION_HEADER))
                        .shows_apps,
                    ..Abilities::default()
                }
            }
            Era::Legacy => Abilities::of_session(header(self.headers, SESSION_HEADER)),
        }
    }

    /// The arguments, with the URIs of that tool's own install as it knows them.
    async fn with_own_uris(
        &self,
        name: &str,
        arguments: Option<&RawValue>,
    ) -> Result<Option<Box<RawValue>>, Error> {
        if let Some(text) = arguments
            .map(RawValue::get)
            .filter(|text| uris::may_be_in(text))
            && let Some(found) = self
                .endpoint
                .resolver
                .find(self.caller.scope(), name)
                .await?
            && found.install.needs.has_resources
        {
            let restored = uris::restored(text, &found.install.authority()).into_owned();
            return RawValue::from_string(restored)
                .map(Some)
                .map_err(Error::internal);
        }
        Ok(arguments.map(RawValue::to_owned))
    }
}

pub fn post_route(endpoint: Arc<Endpoint>) -> MethodRouter {
    routing::post(post).with_state(endpoint)
}

pub async fn post(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Query(options): Query<Options>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    endpoint.site.check(&headers)?;
    let mut caller = endpoint.authenticator.authenticate_at_mcp(&headers).await?;
    let entered = options.enter_project(&mut caller, &headers);
    let body = match read_within_limits(body, &endpoint.limits).await {
        Ok(body) => body,
        Err(refusal) => {
            // Only a call's arguments can be that large.
            let name = header(&headers, NAME_HEADER);
            return Err(endpoint
                .calls
                .refuse(&caller, request_id, name, refusal)
                .await
                .into());
        }
    };
    let message = match Message::parse(&body, &endpoint.limits) {
        Ok(message) => message,
        Err(error) => return Ok(error.into_response(None)),
    };
    if let Err(refusal) = entered {
        return Err(endpoint
            .refuse(&caller, request_id, &message, refusal)
            .await
            .into());
    }
    if message.method.is_none()
        && let Err(refusal) = questions::take_answer(&endpoint, &caller, &message).await
    {
        // To a legacy client a 404 would mean that its session has ended.
        let code = if refusal.code == Code::NotFound {
            Code::InvalidRequest
        } else {
            refusal.code
        };
        return Err(code.because(refusal.detail).into());
    }
    let (Some(id), Some(method)) = (message.id, message.method.as_deref()) else {
        endpoint
            .take_notification(&caller, &headers, &message)
            .await;
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let (era, params) = match open_envelope(&headers, method, &message) {
        Ok(opened) => opened,
        Err(error) => {
            endpoint
                .refuse(&caller, request_id, &message, error.as_refusal())
                .await;
            return Ok(error.into_response(Some(id)));
        }
    };

    let request = Request {
        endpoint: &endpoint,
        caller,
        headers: &headers,
        request_id,
        mode: options.mode,
        era,
        id,
        params,
    };
    match answer(request, method).await {
        Ok(response) => Ok(response),
        Err(error) => Ok(error.into_response(Some(id))),
    }
}

async fn answer(request: Request<'_>, method: &str) -> Result<Response, RpcError> {
    match (request.era, method) {
        (_, "tools/call") => call::answer(&request).await,
        (_, "tools/list") => list::tools(&request).await,
        (_, "skills/list") => skills::list(&request).await,
        (_, "skills/get") => skills::get(&request).await,
        (_, "prompts/list") => items::list(&request, ItemKind::Prompt, "prompts").await,
        (_, "prompts/get") => Box::pin(items::get_prompt(&request)).await,
        (_, "resources/list") => items::list_resources(&request).await,
        (_, "resources/templates/list") => {
            items::list(&request, ItemKind::Template, "resourceTemplates").await
        }
        (_, "resources/read") => Box::pin(items::read(&request)).await,
        (_, "completion/complete") => Box::pin(items::complete(&request)).await,
        (_, "tasks/get") => Box::pin(tasks::get(&request)).await,
        (_, "tasks/cancel") => tasks::cancel(&request).await,
        (Era::Modern, "tasks/update") => tasks::update(&request).await,
        (Era::Legacy, "tasks/result") => Box::pin(tasks::result(&request)).await,
        (Era::Legacy, "tasks/list") => tasks::list(&request).await,
        (Era::Modern, "server/discover") => handshake::discover(&request).await,
        (Era::Modern, "subscriptions/listen") => {
            Ok(listen::subscribe(request).await.into_response())
        }
        (Era::Legacy, "initialize") => handshake::initialize(&request).await,
        (Era::Legacy, "ping") => Ok(rpc::respond(request.id, EmptyObject {})),
        _ => Err(RpcError::method_not_found(method, request.era)),
    }
}

/// The legacy era's stream of notices.
pub async fn get(
    State(endpoint): State<Arc<Endpoint>>,
    Query(options): Query<Options>,
    headers: HeaderMap,
) -> Reply {
    endpoint.site.check(&headers)?;
    let mut caller = endpoint.authenticator.authenticate_at_mcp(&headers).await?;
    options.enter_project(&mut caller, &headers)?;
    let has_stream = options.mode == Mode::List
        && accepts_events(&headers)
        && envelope::is_legacy(header(&headers, VERSION_HEADER));
    if !has_stream {
        let detail =
            "this is an MCP endpoint: give its URL to an MCP client, which will POST to it";
        let refusal = Problem(Code::MethodNotAllowed.because(detail));
        return Ok(([(ALLOW, "POST")], refusal).into_response());
    }
    listen::legacy_stream(&endpoint, caller, &headers).await
}

async fn read_within_limits(body: Body, limits: &Limits) -> Result<Bytes, Error> {
    let body = read_body(body, limits).await?;
    check_depth(&body, limits)?;
    Ok(body)
}

fn open_envelope<'a>(
    headers: &HeaderMap,
    method: &str,
    message: &Message<'a>,
) -> Result<(Era, Params<'a>), RpcError> {
    let params = message.params()?;
    let era = envelope::check(headers, method, &params)?;
    Ok((era, params))
}

impl Endpoint {
    /// A refused call has its record, and any other refused message has none.
    async fn refuse(
        &self,
        caller: &Caller,
        request_id: Arc<str>,
        message: &Message<'_>,
        refusal: Error,
    ) -> Error {
        if message.method.as_deref() != Some("tools/call") {
            return refusal;
        }
        let name = message
            .params()
            .unwrap_or_default()
            .name
            .unwrap_or_default();
        self.calls.refuse(caller, request_id, &name, refusal).await
    }

    /// A cancellation is the only notification that means anything here.
    async fn take_notification(&self, caller: &Caller, headers: &HeaderMap, message: &Message<'_>) {
        if message.method.as_deref() == Some("notifications/cancelled")
            && let Ok(params) = message.params()
            && let Some(id) = params.request_id
        {
            self.cancellations
                .cancel(CallKey::new(caller, headers, id))
                .await;
        }
    }
}
