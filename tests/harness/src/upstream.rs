//! A mock MCP server, of either era, whose tools and answers a test sets.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::{Mock, Port, Seen};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// 2025-11-25, with sessions.
    Legacy,
    /// 2026-07-28.
    Modern,
}

pub const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

type OnCall = Arc<dyn Fn(Seen) -> BoxFuture<'static, Response> + Send + Sync>;

type Guard = Box<dyn Fn(&Seen) -> Option<Response> + Send>;

struct State {
    guard: Guard,
    /// Each is the JSON text of an array of tools.
    pages: Vec<String>,
    sessions: HashSet<String>,
    handshakes: usize,
    on_call: OnCall,
}

pub struct Upstream {
    mock: Mock,
    state: Arc<Mutex<State>>,
}

/// A definition that takes any object.
pub fn tool(name: &str) -> Value {
    json!({ "name": name, "description": name, "inputSchema": { "type": "object" } })
}

/// The JSON-RPC answer to `request`, as text.
pub fn answer(request: &Seen, result: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#,
        request.json()["id"]
    )
}

pub fn reply(request: &Seen, result: &str) -> Response {
    (
        [("content-type", "application/json")],
        answer(request, result),
    )
        .into_response()
}

impl Upstream {
    /// Until [`Self::on_call`] says otherwise, a call's text is the name that the server received.
    pub fn start(era: Era, tools: &[Value]) -> Self {
        Self::on(Port::reserve(), era, tools)
    }

    pub fn on(port: Port, era: Era, tools: &[Value]) -> Self {
        let say_name = |request: Seen| {
            let result = json!({ "content": [{ "type": "text", "text": request.json()["params"]["name"] }] });
            std::future::ready(reply(&request, &result.to_string())).boxed()
        };
        let pages = vec![json!(tools).to_string()];
        let state = Arc::new(Mutex::new(State {
            guard: Box::new(|_| None),
            pages,
            sessions: HashSet::new(),
            handshakes: 0,
            on_call: Arc::new(say_name),
        }));
        let shared = Arc::clone(&state);
        Self {
            mock: Mock::on(port, move |request| shared.lock().handle(era, request)),
            state,
        }
    }

    pub fn set_tools(&self, tools: &[Value]) {
        self.set_pages(vec![json!(tools).to_string()]);
    }

    pub fn set_pages(&self, pages: Vec<String>) {
        self.state.lock().pages = pages;
    }

    pub fn on_call<F: Future<Output = Response> + Send + 'static>(
        &self,
        handle: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) {
        self.state.lock().on_call = Arc::new(move |request| handle(request).boxed());
    }

    /// Answers every call with this JSON text.
    pub fn always_answer(&self, result: &str) {
        let result = result.to_owned();
        self.on_call(move |request| std::future::ready(reply(&request, &result)));
    }

    /// A request for which `guard` has a reply gets that.
    pub fn guard(&self, guard: impl Fn(&Seen) -> Option<Response> + Send + 'static) {
        self.state.lock().guard = Box::new(guard);
    }

    pub fn never_answer(&self) {
        self.on_call(|_| std::future::pending());
    }

    pub fn runs(&self) -> usize {
        self.received("tools/call").len()
    }

    pub fn forget_sessions(&self) {
        self.state.lock().sessions.clear();
    }

    pub fn handshakes(&self) -> usize {
        self.state.lock().handshakes
    }

    pub fn session_endings(&self) -> Vec<Seen> {
        let mut seen = self.mock.seen();
        seen.retain(|request| request.method == "DELETE");
        seen
    }

    pub fn received(&self, method: &str) -> Vec<Seen> {
        self.seen()
            .into_iter()
            .filter(|request| request.json()["method"] == method)
            .collect()
    }
}

impl Deref for Upstream {
    type Target = Mock;

    fn deref(&self) -> &Mock {
        &self.mock
    }
}

impl State {
    fn handle(&mut self, era: Era, request: Seen) -> BoxFuture<'static, Response> {
        if let Some(response) = (self.guard)(&request) {
            return std::future::ready(response).boxed();
        }
        let message = request.json();
        let session = request.header("mcp-session-id");
        let response = match (era, message["method"].as_str().unwrap_or_default()) {
            (Era::Modern, "server/discover") => {
                self.handshakes += 1;
                reply(
                    &request,
                    r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#,
                )
            }
            (Era::Legacy, "initialize") => {
                self.handshakes += 1;
                let session = format!("session-{}", self.handshakes);
                self.sessions.insert(session.clone());
                let result = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}"#;
                ([("mcp-session-id", session)], reply(&request, result)).into_response()
            }
            (Era::Legacy, _) if session.is_empty() => StatusCode::BAD_REQUEST.into_response(),
            (Era::Legacy, _) if !self.sessions.contains(session) => {
                StatusCode::NOT_FOUND.into_response()
            }
            (_, "tools/call") => return (self.on_call)(request),
            (_, "tools/list") => reply(&request, &self.page(message["params"]["cursor"].as_str())),
            _ => StatusCode::ACCEPTED.into_response(),
        };
        std::future::ready(response).boxed()
    }

    /// The second page's cursor is the empty string, which is a valid one.
    fn page(&self, cursor: Option<&str>) -> String {
        let index = cursor.map_or(0, |cursor| cursor.len() + 1);
        let next = if index + 1 < self.pages.len() {
            format!(r#","nextCursor":"{}""#, "+".repeat(index))
        } else {
            String::new()
        };
        format!(r#"{{"tools":{}{next}}}"#, self.pages[index])
    }
}
