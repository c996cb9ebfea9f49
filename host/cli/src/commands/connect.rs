//! `toolbay connect`: MCP on standard input and output, forwarded to a host.

mod headers;

use std::io::Write;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use clap::Args;
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::sync::{Notify, mpsc};
use toolbay_egress::{EgressError, Response};

use self::headers::Headers;
use crate::client::{Body, Client, with_query};
use crate::input::send_typed_lines;
use crate::rpc::{
    Envelope, INTERNAL_ERROR, INVALID_REQUEST, SESSION_HEADER, error_reply, on_one_line,
};

const RECONNECT_AFTER: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Options {
    /// As `?mode=` at the host's MCP endpoint, which is `search` or `code`
    #[arg(long)]
    mode: Option<String>,
}

struct Forwarder<'a> {
    client: &'a Client,
    path: String,
    headers: Mutex<Headers>,
    initialized: Notify,
}

impl Options {
    /// Ends when its input has, and every request has been answered.
    pub async fn run(self, client: &Client) -> Result<()> {
        let forwarder = Forwarder {
            client,
            path: with_query("/v1/mcp", &[("mode", self.mode.as_deref())]),
            headers: Mutex::default(),
            initialized: Notify::new(),
        };
        let (typed, mut lines) = mpsc::unbounded_channel();
        send_typed_lines(typed);
        let mut under_way = FuturesUnordered::new();
        let mut notices = pin!(forwarder.pass_notices());
        let mut streams = FuturesUnordered::new();
        let mut has_more_input = true;
        // The streams go on meanwhile, as one may hold the lock on the saved login.
        while has_more_input || !under_way.is_empty() {
            tokio::select! {
                line = lines.recv(), if has_more_input => match line {
                    Some(line) if line.trim().is_empty() => {}
                    // Such a request is never answered.
                    Some(line) if Envelope::of(&line).is_some_and(|message| message.is("subscriptions/listen")) => streams.push(forwarder.forward(line)),
                    Some(line) => under_way.push(forwarder.forward(line)),
                    None => has_more_input = false,
                },
                Some(written) = under_way.next() => written?,
                Some(written) = streams.next() => written?,
                never = &mut notices => match never {},
            }
        }
        Ok(())
    }
}

fn write_line(json: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", on_one_line(json))?)
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response
        .headers
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}

impl Forwarder<'_> {
    /// Fails only when standard output does.
    async fn forward(&self, line: String) -> Result<()> {
        let Some(message) = Envelope::of(&line) else {
            return write_line(&error_reply(
                None,
                INVALID_REQUEST,
                "each line must be one JSON-RPC message",
            ));
        };
        let failure = match self
            .exchange("POST", Some(&message), Body::Json(line))
            .await
        {
            Ok(true) => return Ok(()),
            Ok(false) if message.request_id().is_none() => return Ok(()),
            Ok(false) => "the host's reply ended without an answer".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        eprintln!("error: {}", crate::output::escape_controls(&failure));
        message.request_id().map_or(Ok(()), |id| {
            write_line(&error_reply(Some(id), INTERNAL_ERROR, &failure))
        })
    }

    async fn pass_notices(&self) -> std::convert::Infallible {
        self.initialized.notified().await;
        loop {
            // A host that is away, or that has no such stream, is reported by the next request.
            drop(self.exchange("GET", None, Body::Empty).await);
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    /// Writes out the messages of the reply, and gives whether the request's answer was among them.
    async fn exchange(&self, method: &str, request: Option<&Envelope>, body: Body) -> Result<bool> {
        let headers = self.headers.lock().of(request);
        let headers: Vec<_> = headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        let mut response = self
            .client
            .stream(method, &self.path, &headers, body)
            .await?;
        if let Some(session) = header(&response, SESSION_HEADER) {
            self.headers.lock().session = Some(session.to_owned());
        }
        if request.is_some_and(|request| request.is("notifications/initialized")) {
            self.initialized.notify_one();
        }
        if !header(&response, "content-type")
            .is_some_and(|kind| kind.starts_with("text/event-stream"))
        {
            let text = String::from_utf8(response.bytes().await?)?;
            if Envelope::of(&text).is_some() {
                return self.pass_on(request, &text);
            }
            if response.status < 300 {
                return Ok(false);
            }
            let refusal: Value = serde_json::from_str(&text).unwrap_or_default();
            let detail = refusal["detail"]
                .as_str()
                .or(refusal["error"]["message"].as_str());
            bail!(
                "the host answered HTTP {}: {}",
                response.status,
                detail.unwrap_or("it gave no reason")
            );
        }

        let chunks = stream::try_unfold(response, async |mut response| {
            Ok::<_, EgressError>(
                response
                    .chunk()
                    .await?
                    .map(|chunk| (Bytes::from(chunk), response)),
            )
        });
        let mut events = pin!(SseStream::from_bytes_stream(chunks));
        let mut is_answered = false;
        while let Some(event) = events.try_next().await? {
            if let Some(text) = event.data.filter(|text| !text.is_empty()) {
                is_answered |= self.pass_on(request, &text)?;
            }
        }
        Ok(is_answered)
    }

    fn pass_on(&self, request: Option<&Envelope>, text: &str) -> Result<bool> {
        let answered = request.filter(|request| {
            Envelope::of(text).is_some_and(|reply| reply.method.is_none() && reply.id == request.id)
        });
        if let Some(request) = answered {
            self.headers.lock().learn(request, text);
        }
        write_line(text)?;
        Ok(answered.is_some())
    }
}
