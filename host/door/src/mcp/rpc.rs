//! Our JSON-RPC messages, as one response or as a stream of events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::json::to_text;
use crate::reply::json_response;

pub const JSON_RPC_VERSION: &str = "2.0";
/// Well within the idle limit of any proxy.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub struct ResultMessage<'a, T> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    result: T,
}

#[derive(Serialize)]
pub struct Notification<'a, T> {
    jsonrpc: &'static str,
    method: &'a str,
    params: T,
}

pub fn result<T>(id: &RawValue, result: T) -> ResultMessage<'_, T> {
    ResultMessage {
        jsonrpc: JSON_RPC_VERSION,
        id,
        result,
    }
}

pub fn notification<T>(method: &str, params: T) -> Notification<'_, T> {
    Notification {
        jsonrpc: JSON_RPC_VERSION,
        method,
        params,
    }
}

pub fn respond(id: &RawValue, body: impl Serialize) -> Response {
    json_response(StatusCode::OK, &result(id, body))
}

pub fn event(message: impl Serialize) -> Event {
    // A line break in JSON text can only be space between tokens.
    let line = to_text(&message).replace(['\r', '\n'], " ");
    Event::default().event("message").data(line)
}

pub fn event_stream(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let stream = Sse::new(events.map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::new().interval(KEEP_ALIVE_INTERVAL));
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], stream).into_response()
}
