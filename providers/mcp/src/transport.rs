//! One request and its answer, over Streamable HTTP.

use std::time::Duration;

use serde::Deserialize;
use toolbay_sdk::http::{Request, Response};
use toolbay_sdk::{Context, Failure, Level, Result, Value, json, sse, time};

use crate::Config;
use crate::handshake::Handshake;
use crate::headers;
use crate::message::{self, Incoming, Params, RpcError};

const DEFAULT_RESUME_DELAY: Duration = Duration::from_millis(500);
const EXCERPT_CHARACTERS: usize = 200;

pub struct Endpoint {
    pub url: String,
    headers: Vec<(String, String)>,
}

/// The server's no, by HTTP status, JSON-RPC error or both.
#[derive(Debug)]
pub struct Rejection {
    pub status: u16,
    pub error: Option<RpcError>,
    /// The start of a body that held no JSON-RPC error.
    pub excerpt: String,
}

/// A result's JSON text, or the server's no.
pub type Answer = Result<String, Rejection>;

impl Rejection {
    pub fn code(&self) -> Option<i64> {
        self.error.as_ref().map(|error| error.code)
    }

    pub fn into_failure(self) -> Failure {
        let Self {
            status,
            error,
            excerpt,
        } = self;
        match (status, error) {
            (401 | 403, _) => Failure::new(
                "upstream_refused",
                format!("the server answered HTTP {status}: check this server's secret"),
            ),
            (_, Some(error)) => error.into_failure(),
            _ => {
                Failure::upstream(format!("the server answered HTTP {status} {excerpt}").trim_end())
            }
        }
    }
}

impl Endpoint {
    pub fn new(config: Config, context: &Context) -> Self {
        let fill = |template: String| {
            context
                .secrets
                .iter()
                .fold(template, |text, (name, placeholder)| {
                    text.replace(&format!("{{{name}}}"), placeholder)
                })
        };
        let templated = config
            .headers
            .values()
            .chain([&config.url])
            .any(|value| value.contains("{secret}"));
        let credential = context
            .secrets
            .get("secret")
            .filter(|_| !templated)
            .map(|secret| match config.auth_header {
                Some(header) => (header, secret.clone()),
                None => ("authorization".to_owned(), format!("Bearer {secret}")),
            });
        let headers = config
            .headers
            .into_iter()
            .map(|(name, value)| (name, fill(value)))
            .chain(credential)
            .collect();
        Self {
            url: fill(config.url),
            headers,
        }
    }

    /// `handshake` is `None` for `initialize`, which comes before any.
    fn request(&self, method: &str, handshake: Option<&Handshake>) -> Request {
        // After a 303 the call has run, and a 404 from the next hop would pass for a forgotten session.
        let mut request = Request::new(method, &self.url).keeping_method();
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(handshake) = handshake {
            request = request.header("mcp-protocol-version", &handshake.version);
            if let Some(session) = &handshake.session {
                request = request.header("mcp-session-id", session);
            }
        }
        request
    }

    pub fn post(&self, handshake: Option<&Handshake>, body: impl Into<Vec<u8>>) -> Request {
        self.request("POST", handshake)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(body)
    }

    /// Sends a notification, or the answer to the server's own request.
    pub fn tell(&self, handshake: &Handshake, message: &Value) -> Result<()> {
        let response = self.post(Some(handshake), message.to_string()).send()?;
        if !response.is_success() {
            toolbay_sdk::log(
                Level::Warn,
                &format!(
                    "the server answered a notification with HTTP {}",
                    response.status()
                ),
            );
        }
        Ok(())
    }

    pub fn end_session(&self, handshake: &Handshake) -> Result<()> {
        if handshake.session.is_some() {
            self.request("DELETE", Some(handshake)).send()?;
        }
        Ok(())
    }

    pub fn exchange(&self, handshake: &Handshake, method: &str, params: &Params) -> Result<Answer> {
        let id = message::new_id();
        let mut request = self.post(
            Some(handshake),
            message::encode(id, method, params, handshake)?,
        );
        if handshake.is_modern() {
            request = with_routing_headers(request, method, params)?;
        }
        let answer = request
            .send()
            .and_then(|response| self.read_answer(handshake, id, response));
        // A modern server takes the closed stream as the cancellation. A legacy one must be told.
        if !handshake.is_modern()
            && answer
                .as_ref()
                .is_err_and(|failure| failure.code == "cancelled")
        {
            self.tell(
                handshake,
                &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }),
            )?;
        }
        answer
    }

    pub fn read_answer(
        &self,
        handshake: &Handshake,
        id: u64,
        response: Response,
    ) -> Result<Answer> {
        let (status, media_type) = (response.status(), response.media_type());
        if !response.is_success() {
            return Ok(Err(read_rejection(response)?));
        }
        if media_type == "text/event-stream" {
            return self.read_stream(handshake, id, response.events());
        }
        let body = response.bytes()?;
        let messages = Incoming::parse_all(&body).map_err(|error| {
            Failure::upstream(format!(
                "the reply (HTTP {status}, type `{media_type}`) is not JSON-RPC: {error}. Is the URL an MCP endpoint?"
            ))
        })?;
        self.handle(handshake, id, messages)?
            .ok_or_else(|| Failure::upstream("the reply holds no answer to our request"))
    }

    fn read_stream(
        &self,
        handshake: &Handshake,
        id: u64,
        mut events: sse::Events,
    ) -> Result<Answer> {
        let mut last_id = None;
        let mut delay = DEFAULT_RESUME_DELAY;
        loop {
            let ending = match self.read_events(handshake, id, &mut events) {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => outcome_unknown("the server closed the stream before it answered"),
                Err(failure) if failure.code == "outcome_unknown" => failure,
                Err(failure) => return Err(failure),
            };
            last_id = events.last_id().map(str::to_owned).or(last_id);
            delay = events.retry().unwrap_or(delay);
            // Resuming reads on from an event id. The request itself is never sent again.
            let Some(last_id) = last_id.as_ref().filter(|_| !handshake.is_modern()) else {
                return Err(ending);
            };
            time::sleep(delay)?;
            let resume = self
                .request("GET", Some(handshake))
                .header("accept", "text/event-stream");
            events = match resume.header("last-event-id", last_id).send() {
                Ok(response)
                    if response.is_success() && response.media_type() == "text/event-stream" =>
                {
                    response.events()
                }
                Err(failure) if failure.code == "cancelled" => return Err(failure),
                _ => return Err(ending),
            };
        }
    }

    fn read_events(
        &self,
        handshake: &Handshake,
        id: u64,
        events: &mut sse::Events,
    ) -> Result<Option<Answer>> {
        while let Some(event) = events.next_event()? {
            if event.kind != "message" || event.data.trim().is_empty() {
                continue;
            }
            let messages = Incoming::parse_all(event.data.as_bytes()).map_err(|error| {
                Failure::upstream(format!("an event of the reply is not JSON-RPC: {error}"))
            })?;
            if let Some(answer) = self.handle(handshake, id, messages)? {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    fn handle(
        &self,
        handshake: &Handshake,
        id: u64,
        messages: Vec<Incoming>,
    ) -> Result<Option<Answer>> {
        for incoming in messages {
            match (incoming.method.as_deref(), incoming.result, incoming.error) {
                (Some("notifications/progress"), ..) => relay_progress(id, incoming.params),
                (Some(method), ..) if !incoming.id.is_null() => {
                    self.tell(handshake, &answer_to(method, &incoming.id))?
                }
                (None, _, Some(error)) if incoming.id == id || incoming.id.is_null() => {
                    return Ok(Some(Err(Rejection {
                        status: 200,
                        error: Some(error),
                        excerpt: String::new(),
                    })));
                }
                (None, Some(result), None) if incoming.id == id => {
                    return Ok(Some(Ok(result.get().to_owned())));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

fn with_routing_headers(mut request: Request, method: &str, params: &Params) -> Result<Request> {
    request = request.header("mcp-method", method);
    if let Some(name) = params.name {
        request = request.header("mcp-name", headers::encode(name));
    }
    if let Some(arguments) = params.arguments.filter(|_| !params.mirrored.is_empty()) {
        let arguments: Value = serde_json::from_str(arguments.get())?;
        for parameter in params.mirrored {
            if let Some(value) = parameter.value_in(&arguments) {
                request = request.header(format!("mcp-param-{}", parameter.header), value);
            }
        }
    }
    Ok(request)
}

fn read_rejection(response: Response) -> Result<Rejection> {
    let status = response.status();
    let body = response.text()?;
    let error = serde_json::from_str::<Incoming>(&body)
        .ok()
        .and_then(|incoming| incoming.error);
    let excerpt = if error.is_some() {
        String::new()
    } else {
        body.trim().chars().take(EXCERPT_CHARACTERS).collect()
    };
    Ok(Rejection {
        status,
        error,
        excerpt,
    })
}

fn outcome_unknown(cause: &str) -> Failure {
    Failure::new(
        "outcome_unknown",
        format!("{cause}, so the outcome is unknown: it may have run, and it was not retried"),
    )
}

/// We declare no capability to a legacy server, so all that it may ask for is a ping.
fn answer_to(method: &str, id: &Value) -> Value {
    if method == "ping" {
        return json!({ "jsonrpc": "2.0", "id": id, "result": {} });
    }
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": message::METHOD_NOT_FOUND, "message": "Method not found" } })
}

fn relay_progress(id: u64, params: Option<&toolbay_sdk::RawValue>) {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Progress {
        progress_token: u64,
        progress: f64,
        total: Option<f64>,
        message: Option<String>,
    }
    let report = params.and_then(|params| serde_json::from_str::<Progress>(params.get()).ok());
    if let Some(report) = report.filter(|report| report.progress_token == id) {
        toolbay_sdk::progress(report.progress, report.total, report.message.as_deref());
    }
}
