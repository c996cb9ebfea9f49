//! One request and its answer, over Streamable HTTP.

use std::cell::RefCell;
use std::time::Duration;

use serde::Deserialize;
use toolbay_sdk::http::{Request, Response};
use toolbay_sdk::{Context, Failure, Level, Result, Value, json, sse, template, time};

use crate::Config;
use crate::abilities::Abilities;
use crate::handshake::Handshake;
use crate::headers;
use crate::message::{self, Incoming, Params};
use crate::over_sse::{self, Connection};
use crate::rejection::Rejection;
use crate::server_requests::{self, Aside};
use crate::template::MAIN_SECRET;

const DEFAULT_RESUME_DELAY: Duration = Duration::from_millis(500);

pub struct Endpoint {
    /// As the config has it. `url` has placeholders, which differ in each instance.
    pub written_url: String,
    pub url: String,
    headers: Vec<(String, String)>,
    pub abilities: Abilities,
    /// Open once a server of HTTP+SSE has been greeted.
    pub connection: RefCell<Option<Connection>>,
}

/// A result's JSON text, or the server's refusal.
pub type Answer = Result<String, Rejection>;

impl Endpoint {
    pub fn new(config: Config, context: &Context, abilities: Abilities) -> Self {
        let places_secret_itself = config.named_secrets().contains(MAIN_SECRET);
        let secret = context.secrets.get(MAIN_SECRET);
        let mut headers = Vec::new();
        for (name, value) in config.headers {
            if secret.is_some() || !value.contains("{secret}") {
                headers.push((name, template::fill(value, context)));
            }
        }
        if !places_secret_itself && let Some(secret) = secret {
            let (name, value) = match config.auth_header {
                Some(header) => (header, secret.clone()),
                None => ("authorization".to_owned(), format!("Bearer {secret}")),
            };
            // Of two headers of one name, a server reads whichever it likes. The config's gives way only to a caller's own.
            let is_taken = headers
                .iter()
                .any(|(other, _)| other.eq_ignore_ascii_case(&name));
            if !is_taken || context.own_secrets.iter().any(|own| own == MAIN_SECRET) {
                headers.retain(|(other, _)| !other.eq_ignore_ascii_case(&name));
                headers.push((name, value));
            }
        }
        Self {
            url: template::fill(config.url.clone(), context),
            written_url: config.url,
            headers,
            abilities,
            connection: RefCell::default(),
        }
    }

    /// `handshake` is `None` for `initialize`, which comes before any.
    pub fn request(&self, method: &str, handshake: Option<&Handshake>) -> Request {
        self.request_to(&self.url, method, handshake)
    }

    pub fn request_to(&self, url: &str, method: &str, handshake: Option<&Handshake>) -> Request {
        // After a 303 the call has run, and a 404 from the next hop would pass for a forgotten session.
        let mut request = Request::new(method, url).keeping_method();
        let mut cookies = Vec::new();
        for (name, value) in &self.headers {
            if name.eq_ignore_ascii_case("cookie") {
                cookies.push(value.as_str());
            } else {
                request = request.header(name, value);
            }
        }
        cookies.extend(
            handshake
                .iter()
                .flat_map(|handshake| &handshake.cookies)
                .map(String::as_str),
        );
        if !cookies.is_empty() {
            request = request.header("cookie", cookies.join("; "));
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
        let request = match handshake.is_over_sse {
            true => over_sse::post(self, message.to_string()),
            false => self.post(Some(handshake), message.to_string()),
        };
        let response = request.without_effect().send()?;
        if !response.is_success() {
            let status = response.status();
            let warning = format!("the server answered a notification with HTTP {status}");
            toolbay_sdk::log(Level::Warn, &warning);
        }
        Ok(())
    }

    pub fn stream_request(&self, handshake: Option<&Handshake>) -> Request {
        self.request("GET", handshake)
            .header("accept", "text/event-stream")
            .without_effect()
    }

    pub fn end_session(&self, handshake: &Handshake) -> Result<()> {
        if handshake.session.is_some() {
            self.request("DELETE", Some(handshake))
                .without_effect()
                .send()?;
        }
        Ok(())
    }

    pub fn exchange(&self, handshake: &Handshake, method: &str, params: &Params) -> Result<Answer> {
        let id = message::new_id();
        let body = message::encode(id, method, params, handshake, &self.abilities)?;
        let has_effect = method == "tools/call";
        let answer = if handshake.is_over_sse {
            over_sse::exchange(self, handshake, id, body, has_effect, params.idle_limit)
        } else {
            let mut request = self.post(Some(handshake), body);
            if !has_effect {
                request = request.without_effect();
            }
            if let Some(limit) = params.idle_limit {
                request = request.idle_limit(limit);
            }
            if handshake.is_modern() {
                request = with_routing_headers(request, method, params)?;
            }
            self.send(handshake, id, request, params.may_ask)
        };
        // A modern server takes the closed stream as the cancellation. A legacy one must be told.
        if let Err(failure) = &answer
            && matches!(failure.code.as_str(), "cancelled" | "not_answered")
            && !handshake.is_modern()
        {
            let cancellation = json!({
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": { "requestId": id },
            });
            self.tell(handshake, &cancellation)?;
        }
        answer
    }

    fn send(
        &self,
        handshake: &Handshake,
        id: u64,
        request: Request,
        may_ask: bool,
    ) -> Result<Answer> {
        let listens = may_ask && handshake.session.is_some() && self.abilities.may_be_asked();
        let mut aside = if listens {
            Aside::open(self, handshake)?
        } else {
            None
        };
        let response = request.start()?;
        if let Some(aside) = &mut aside {
            aside.serve_until(&response, self, handshake)?;
        }
        self.read_answer(handshake, id, response.wait()?, aside)
    }

    pub fn read_answer(
        &self,
        handshake: &Handshake,
        id: u64,
        response: Response,
        aside: Option<Aside>,
    ) -> Result<Answer> {
        let status = response.status();
        let media_type = response.media_type();
        if !response.is_success() {
            return Ok(Err(Rejection::read(response)?));
        }
        if media_type == "text/event-stream" {
            return self.read_stream(handshake, id, response.events(), aside);
        }
        let body = response.text()?;
        let messages = Incoming::parse_all(body.trim_start_matches('\u{feff}').as_bytes())
            .map_err(|error| {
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
        mut aside: Option<Aside>,
    ) -> Result<Answer> {
        let mut last_id = None;
        let mut delay = DEFAULT_RESUME_DELAY;
        loop {
            let ending = match self.read_events(handshake, id, &mut events, &mut aside) {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => outcome_unknown("the server closed the stream before it answered"),
                Err(failure) if failure.code == "outcome_unknown" => failure,
                Err(failure) => return Err(failure),
            };
            if let Some(id) = events.last_id() {
                last_id = Some(id.to_owned());
            }
            if let Some(asked) = events.retry() {
                delay = asked;
            }
            if handshake.is_modern() {
                return Err(ending);
            }
            // Resuming reads on from an event id. The request itself is never sent again.
            let Some(last_id) = &last_id else {
                return Err(ending);
            };
            time::sleep(delay)?;
            let resume = self
                .stream_request(Some(handshake))
                .header("last-event-id", last_id);
            events = match resume.send() {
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

    pub fn read_events(
        &self,
        handshake: &Handshake,
        id: u64,
        events: &mut sse::Events,
        aside: &mut Option<Aside>,
    ) -> Result<Option<Answer>> {
        loop {
            if let Some(aside) = aside {
                aside.serve_until(events, self, handshake)?;
                if !events.read_on()? {
                    continue;
                }
            }
            let Some(event) = events.next_event()? else {
                return Ok(None);
            };
            if let Some(answer) = self.handle_event(handshake, id, &event)? {
                return Ok(Some(answer));
            }
        }
    }

    pub fn handle_event(
        &self,
        handshake: &Handshake,
        id: u64,
        event: &sse::Event,
    ) -> Result<Option<Answer>> {
        if event.kind != "message" || event.data.trim().is_empty() {
            return Ok(None);
        }
        // Servers that wrap a program let its log lines through.
        let Ok(messages) = Incoming::parse_all(event.data.as_bytes()) else {
            toolbay_sdk::log(
                Level::Warn,
                "an event of the reply is not JSON-RPC, and was passed over",
            );
            return Ok(None);
        };
        self.handle(handshake, id, messages)
    }

    fn handle(
        &self,
        handshake: &Handshake,
        id: u64,
        messages: Vec<Incoming>,
    ) -> Result<Option<Answer>> {
        for incoming in messages {
            match incoming.method.as_deref() {
                Some("notifications/progress") => relay_progress(id, incoming.params),
                Some(_) if incoming.id.is_null() => {}
                Some(method) => self.tell(
                    handshake,
                    &server_requests::answer_to(method, &incoming, handshake, id)?,
                )?,
                None => {
                    if let Some(answer) = answer_in(incoming, id) {
                        return Ok(Some(answer));
                    }
                }
            }
        }
        Ok(None)
    }
}

/// `None` for a response to another request. An error with no id can only be about ours.
fn answer_in(response: Incoming, id: u64) -> Option<Answer> {
    let is_ours = response.id == id;
    match response.error {
        Some(error) if is_ours || response.id.is_null() => {
            Some(Err(Rejection::of_error(200, error)))
        }
        None if is_ours => Some(Ok(response.result?.get().to_owned())),
        _ => None,
    }
}

fn with_routing_headers(mut request: Request, method: &str, params: &Params) -> Result<Request> {
    request = request.header("mcp-method", method);
    if let Some(name) = params.routing_name() {
        request = request.header("mcp-name", headers::encode(name));
    }
    if !params.mirrored.is_empty()
        && let Some(arguments) = params.arguments
    {
        let arguments: Value = serde_json::from_str(arguments.get())?;
        for parameter in params.mirrored {
            if let Some(value) = parameter.value_in(&arguments) {
                request = request.header(format!("mcp-param-{}", parameter.header), value);
            }
        }
    }
    Ok(request)
}

pub fn outcome_unknown(cause: &str) -> Failure {
    Failure::new(
        "outcome_unknown",
        format!("{cause}, so the outcome is unknown: it may have run, and it was not retried"),
    )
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
    if let Some(params) = params
        && let Ok(report) = serde_json::from_str::<Progress>(params.get())
        && report.progress_token == id
    {
        toolbay_sdk::progress(report.progress, report.total, report.message.as_deref());
    }
}
