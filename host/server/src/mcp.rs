//! The MCP endpoint, in both eras of the protocol. It adds no policy: it lists what the caller has
//! activated, and calls the same dispatch as REST. It keeps nothing between requests.
//!
//! It is written on JSON text, as a typed SDK would drop unknown members and round long numbers.

mod call;
mod cancellation;
mod definition;
mod envelope;
mod listen;
mod mirrored;
mod result;
mod rpc;
mod search;
mod site;
mod skills;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::http::header::{ACCEPT, ALLOW};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolbay_model::{Caller, Code, json as json_text, random_hex};
use toolbay_plane::ToolQuery;

use self::envelope::{Era, LEGACY_VERSIONS};
use self::rpc::{Message, Params, RpcError};
use crate::extract::{self, Query, RequestId};
use crate::reply::{Problem, Reply};
use crate::routes::{App, AppState};

const SESSION_HEADER: &str = "mcp-session-id";
/// Large, since some clients read only the first page.
const PAGE: usize = 500;

pub struct Endpoint {
    site: site::Site,
    in_flight: cancellation::InFlight,
}

impl Endpoint {
    pub fn new(allowed_hosts: Vec<url::Host>, listener: SocketAddr) -> Self {
        Self {
            site: site::Site::new(allowed_hosts, listener),
            in_flight: cancellation::InFlight::default(),
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    List,
    Search,
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    #[serde(default)]
    mode: Mode,
    /// For clients that cannot set `X-Project-Id`.
    project: Option<String>,
}

impl Options {
    fn enter_project(&self, caller: &mut Caller, headers: &HeaderMap) -> toolbay_model::Result<()> {
        extract::enter_project(caller, headers)?;
        let Some(project) = &self.project else {
            return Ok(());
        };
        if !header(headers, "x-project-id").is_empty() && caller.scope().project.as_str() != project
        {
            return Err(Code::InvalidRequest
                .because("the URL's `project` and the X-Project-Id header disagree: give one"));
        }
        caller.enter(project)
    }
}

/// One request, from a known caller.
struct Request<'a> {
    app: &'a Arc<App>,
    caller: Caller,
    headers: &'a HeaderMap,
    request_id: Arc<str>,
    mode: Mode,
    era: Era,
    /// The JSON-RPC id, as the text that it came in.
    id: &'a str,
}

/// Empty when it is absent or is not text.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

fn accepts_events(headers: &HeaderMap) -> bool {
    headers.get_all(ACCEPT).iter().any(|accepted| {
        accepted
            .to_str()
            .is_ok_and(|accepted| accepted.contains("text/event-stream"))
    })
}

pub async fn post(
    app: AppState,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Query(options): Query<Options>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    app.mcp.site.check(&headers)?;
    let mut caller = extract::authenticate(&app.plane, &headers).await?;
    let entered = options.enter_project(&mut caller, &headers);
    let limits = app.plane.limits();
    let body = extract::read_body(body, limits)
        .await
        .and_then(|body| extract::check_depth(&body, limits).map(|()| body));
    let body = match body {
        Ok(body) => body,
        // Only a call's arguments can be that large.
        Err(refusal) => {
            return Err(app
                .plane
                .refuse_call(&caller, request_id, header(&headers, "mcp-name"), refusal)
                .await
                .into());
        }
    };
    let message = match Message::parse(&body, app.plane.limits()) {
        Ok(message) => message,
        Err(error) => return Ok(error.into_response(None)),
    };
    let params = message.params();
    let record_refusal = async |refusal| match message.method.as_deref() {
        Some("tools/call") => {
            let name = params
                .as_ref()
                .ok()
                .and_then(|params| params.name.as_deref())
                .unwrap_or_default();
            app.plane
                .refuse_call(&caller, Arc::clone(&request_id), name, refusal)
                .await
        }
        _ => refusal,
    };
    if let Err(refusal) = entered {
        return Err(record_refusal(refusal).await.into());
    }
    let (Some(id), Some(method)) = (message.id(), message.method.as_deref()) else {
        if let (
            Some("notifications/cancelled"),
            Ok(Params {
                request_id: Some(id),
                ..
            }),
        ) = (message.method.as_deref(), &params)
        {
            app.mcp.in_flight.cancel(&caller, &headers, id.get());
        }
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let checked = params
        .as_ref()
        .map_err(Clone::clone)
        .and_then(|params| Ok((envelope::check(&headers, method, params)?, params)));
    let answer = match checked {
        Ok((era, params)) => {
            answer(
                Request {
                    app: &app,
                    caller,
                    headers: &headers,
                    request_id,
                    mode: options.mode,
                    era,
                    id,
                },
                method,
                params,
            )
            .await
        }
        Err(error) => {
            record_refusal(error.as_refusal()).await;
            Err(error)
        }
    };
    Ok(answer.unwrap_or_else(|error| error.into_response(Some(id))))
}

async fn answer(
    request: Request<'_>,
    method: &str,
    params: &Params<'_>,
) -> Result<Response, RpcError> {
    match (request.era, method) {
        (_, "tools/call") => call::answer(request, params).await,
        (_, "tools/list") => list(&request, params).await,
        (
            _,
            "skills/list"
            | "skills/get"
            | "resources/list"
            | "resources/templates/list"
            | "resources/read",
        ) => skills::answer(&request, method, params).await,
        (Era::Modern, "server/discover") => Ok(discover(&request)),
        (Era::Modern, "subscriptions/listen") => {
            Ok(listen::subscribe(request, params).await.into_response())
        }
        (Era::Legacy, "initialize") => Ok(initialize(&request, params)),
        (Era::Legacy, "ping") => Ok(rpc::respond(request.id, "{}")),
        _ => Err(RpcError::method_not_found(method, request.era)),
    }
}

/// The legacy era's stream of notices.
pub async fn get(app: AppState, Query(options): Query<Options>, headers: HeaderMap) -> Reply {
    app.mcp.site.check(&headers)?;
    let mut caller = extract::authenticate(&app.plane, &headers).await?;
    options.enter_project(&mut caller, &headers)?;
    if options.mode == Mode::Search
        || !accepts_events(&headers)
        || !envelope::is_legacy(header(&headers, envelope::VERSION_HEADER))
    {
        let refusal = Code::MethodNotAllowed.because(
            "this is an MCP endpoint: give its URL to an MCP client, which will POST to it",
        );
        return Ok(([(ALLOW, "POST")], Problem(refusal)).into_response());
    }
    listen::legacy_stream(&app, caller, &headers).await
}

fn server_info() -> serde_json::Value {
    json!({ "name": "toolbay", "version": env!("CARGO_PKG_VERSION") })
}

fn introduction(mode: Mode) -> serde_json::Value {
    let mut introduction = json!({
        "capabilities": {
            "tools": { "listChanged": mode == Mode::List },
            "resources": {},
            "extensions": { "io.modelcontextprotocol/skills": {} },
        },
    });
    if mode == Mode::Search {
        introduction["instructions"] = search::INSTRUCTIONS.into();
    }
    introduction
}

fn discover(request: &Request) -> Response {
    let result = json_text::object(|result| {
        result
            .raw(
                "supportedVersions",
                &envelope::supported_versions().to_string(),
            )
            .members_of(&introduction(request.mode).to_string());
        write_cache_hints(result);
    });
    rpc::respond(request.id, &result)
}

/// The session id is never stored. It only tells whose request a cancellation means.
fn initialize(request: &Request, params: &Params) -> Response {
    let asked = params
        .protocol_version
        .as_deref()
        .filter(|asked| LEGACY_VERSIONS.contains(asked));
    let mut result = introduction(request.mode);
    result["protocolVersion"] = asked.unwrap_or(LEGACY_VERSIONS[0]).into();
    result["serverInfo"] = server_info();
    (
        [(SESSION_HEADER, random_hex(16))],
        rpc::respond(request.id, &result.to_string()),
    )
        .into_response()
}

/// A list is one tenant's, and a change to it holds at once, so no cache may share or keep it.
fn write_cache_hints(result: &mut json_text::ObjectWriter) {
    result
        .string("resultType", "complete")
        .raw("ttlMs", "0")
        .string("cacheScope", "private");
    result.raw(
        "_meta",
        &json!({ "io.modelcontextprotocol/serverInfo": server_info() }).to_string(),
    );
}

async fn list(request: &Request<'_>, params: &Params<'_>) -> Result<Response, RpcError> {
    let mut text = String::new();
    let mut result = json_text::ObjectWriter::new(&mut text);
    if request.mode == Mode::Search {
        result.raw("tools", &search::definitions().to_string());
    } else {
        let toolbox = request.app.plane.toolbox(&request.caller).await?;
        let cursor = params.cursor.clone().filter(|cursor| !cursor.is_empty());
        let page = toolbox
            .page(&ToolQuery {
                limit: Some(PAGE),
                cursor,
                ..callable()
            })
            .await?;
        json_text::write_array(result.key("tools"), page.items, |text, tool| {
            definition::write(text, tool.offer, request.era)
        });
        if let Some(cursor) = &page.next_cursor {
            result.string("nextCursor", cursor);
        }
    }
    if request.era == Era::Modern {
        write_cache_hints(&mut result);
    }
    drop(result);
    Ok(rpc::respond(request.id, &text))
}

fn callable() -> ToolQuery {
    ToolQuery {
        only_activated: true,
        only_dispatchable: true,
        ..ToolQuery::default()
    }
}
