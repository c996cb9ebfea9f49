//! The older transport, HTTP+SSE. A stream names the URL to post to, and carries the answers. It lasts as long as one call.

use std::time::Duration;

use toolbay_sdk::http::{PendingResponse, Request};
use toolbay_sdk::time::Timer;
use toolbay_sdk::{Failure, Result, first_with_news, json, sse};
use url::Url;

use crate::handshake::{self, Handshake, LEGACY};
use crate::message;
use crate::rejection::Rejection;
use crate::transport::{Answer, Endpoint, outcome_unknown};

const ENDPOINT_PATIENCE: Duration = Duration::from_secs(10);

pub struct Connection {
    post_url: String,
    /// `None` while it is being read.
    events: Option<sse::Events>,
}

/// Opens the stream, and greets the server. `None` when the URL has no such stream.
pub fn connect(endpoint: &Endpoint) -> Result<Option<Handshake>> {
    let response = endpoint.stream_request(None).send()?;
    if matches!(response.status(), 401 | 403 | 429) {
        return Err(Rejection::read(response)?.into_failure());
    }
    if !response.is_success() || response.media_type() != "text/event-stream" {
        return Ok(None);
    }
    let mut events = response.events();
    let Some(named) = first_endpoint(&mut events)? else {
        return Ok(None);
    };
    let post_url = on_the_same_origin(&endpoint.url, &named)?;
    endpoint.connection.replace(Some(Connection {
        post_url,
        events: Some(events),
    }));

    let mut handshake = Handshake {
        is_over_sse: true,
        ..Handshake::default()
    };
    let id = message::new_id();
    let greeting = message::envelope(id, "initialize", handshake::greeting(endpoint, LEGACY[0]))?;
    let result = exchange(endpoint, &handshake, id, greeting, false, None)?
        .map_err(Rejection::into_failure)?;
    handshake.take_in(&result)?;
    endpoint.tell(
        &handshake,
        &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
    )?;
    Ok(Some(handshake))
}

fn first_endpoint(events: &mut sse::Events) -> Result<Option<String>> {
    let patience = Timer::start(ENDPOINT_PATIENCE)?;
    while first_with_news(&[events, &patience]) == 0 {
        if events.read_on()? {
            match events.next_event()? {
                Some(event) if event.kind == "endpoint" => return Ok(Some(event.data)),
                Some(_) => {}
                None => break,
            }
        }
    }
    Ok(None)
}

/// The posts carry the secret and the arguments, which are for this server alone.
fn on_the_same_origin(stream_url: &str, named: &str) -> Result<String> {
    let base = Url::parse(stream_url).ok();
    let joined = base.and_then(|base| {
        base.join(named.trim())
            .ok()
            .filter(|url| url.origin() == base.origin())
    });
    joined.map(String::from).ok_or_else(|| {
        Failure::upstream("the server's `endpoint` event names a URL on another origin")
    })
}

pub fn post(endpoint: &Endpoint, body: impl Into<Vec<u8>>) -> Request {
    let connection = endpoint.connection.borrow();
    let url = connection
        .as_ref()
        .map_or(&endpoint.url, |connection| &connection.post_url);
    endpoint
        .request_to(url, "POST", None)
        .header("content-type", "application/json")
        .body(body)
}

pub fn exchange(
    endpoint: &Endpoint,
    handshake: &Handshake,
    id: u64,
    body: Vec<u8>,
    has_effect: bool,
    idle_limit: Option<Duration>,
) -> Result<Answer> {
    if endpoint.connection.borrow().is_none() && connect(endpoint)?.is_none() {
        // The server may have moved on to the newer transport, which a new handshake will find.
        return Ok(Err(Rejection::of_status(
            404,
            "to the opening of its stream",
        )));
    }
    let request = post(endpoint, body);
    let response = if has_effect {
        request
    } else {
        request.without_effect()
    }
    .start()?;
    let mut events = endpoint
        .connection
        .borrow_mut()
        .as_mut()
        .and_then(|connection| connection.events.take())
        .ok_or_else(|| Failure::upstream("the server has closed its stream"))?;

    // A server may hold the post open until it has answered, and ask a question meanwhile.
    let mut posted = Some(response);
    let answer = loop {
        if let Some(limit) = idle_limit
            && stays_silent_for(limit, &events, posted.as_ref())?
        {
            break Err(outcome_unknown("the server sent nothing"));
        }
        if let Some(response) =
            posted.take_if(|response| first_with_news(&[response, &events]) == 0)
        {
            let response = response.wait()?;
            if !response.is_success() {
                break Ok(Err(Rejection::read(response)?));
            }
        } else if events.read_on()? {
            let event = events.next_event()?.ok_or_else(|| {
                outcome_unknown("the server closed the stream before it answered")
            })?;
            if let Some(answer) = endpoint.handle_event(handshake, id, &event)? {
                break Ok(answer);
            }
        }
    };
    if let Some(connection) = endpoint.connection.borrow_mut().as_mut() {
        connection.events = Some(events);
    }
    answer
}

fn stays_silent_for(
    limit: Duration,
    events: &sse::Events,
    posted: Option<&PendingResponse>,
) -> Result<bool> {
    let timer = Timer::start(limit)?;
    let first = match posted {
        Some(posted) => first_with_news(&[&timer, events, posted]),
        None => first_with_news(&[&timer, events]),
    };
    Ok(first == 0)
}
