//! What a server of the legacy era asks of its client during a call.

use std::time::Duration;

use toolbay_sdk::http::PendingResponse;
use toolbay_sdk::time::{self, Timer};
use toolbay_sdk::{Pending, Result, Value, first_with_news, json, questions, sse};

use crate::crowd::{self, Place};
use crate::handshake::Handshake;
use crate::message::{Incoming, METHOD_NOT_FOUND};
use crate::transport::Endpoint;

const INTERNAL_ERROR: i64 = -32603;
/// Some servers send no head until they have an event.
const HEAD_PATIENCE: Duration = Duration::from_millis(250);
const HANG_UP_PATIENCE: Duration = Duration::from_millis(30);
/// No request of ours has this id.
const NO_REQUEST: u64 = 0;
/// How often a call asks again for the stream that another call has.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const UNCLEAR: &str = "several calls are running in this session, so it is not known which one asks: make the call again by itself";

/// `awaited` is the id of the request on whose stream it came.
pub fn answer_to(
    method: &str,
    request: &Incoming,
    handshake: &Handshake,
    awaited: u64,
) -> Result<Value> {
    let error = |code: i64, message: &str| json!({ "jsonrpc": "2.0", "id": request.id, "error": { "code": code, "message": message } });
    let result = match method {
        "ping" => json!({}),
        "elicitation/create" if awaited == NO_REQUEST && crowd::has_anybody(handshake)? => {
            return Ok(error(INTERNAL_ERROR, UNCLEAR));
        }
        "elicitation/create" => {
            let params = request.params.map_or("{}", |params| params.get());
            match questions::relay(&format!(
                r#"{{"only":{{"method":"elicitation/create","params":{params}}}}}"#
            )) {
                Ok(answers) => serde_json::from_str::<Value>(&answers)?["only"].take(),
                Err(failure) if failure.code == "cannot_ask" => {
                    return Ok(error(METHOD_NOT_FOUND, &failure.message));
                }
                Err(failure) if failure.code == "invalid_question" => {
                    return Ok(error(INTERNAL_ERROR, &failure.message));
                }
                // The server might take an error for leave to go on without an answer, so the call is cancelled.
                Err(failure) => return Err(failure),
            }
        }
        _ => return Ok(error(METHOD_NOT_FOUND, "Method not found")),
    };
    Ok(json!({ "jsonrpc": "2.0", "id": request.id, "result": result }))
}

/// The session's own stream, on which many servers send their questions. It must be open before the call is sent.
pub enum Aside {
    Opening(PendingResponse, Option<Place>),
    /// Another call of the same caller is listening to it.
    Taken(Timer, Place),
    Open(Box<sse::Events>),
    Closed,
}

impl Aside {
    fn request(endpoint: &Endpoint, handshake: &Handshake) -> Result<PendingResponse> {
        endpoint.stream_request(Some(handshake)).start()
    }

    /// `None` when the server has no such stream.
    pub fn open(endpoint: &Endpoint, handshake: &Handshake) -> Result<Option<Self>> {
        let mut aside = Self::Opening(Self::request(endpoint, handshake)?, None);
        aside.take_head(endpoint, handshake)?;
        // The server may not have noticed yet that the previous call has hung up.
        if let Self::Taken(_, place) = aside {
            time::sleep(HANG_UP_PATIENCE)?;
            aside = Self::Opening(Self::request(endpoint, handshake)?, Some(place));
            aside.take_head(endpoint, handshake)?;
        }
        Ok(Some(aside).filter(|aside| !matches!(aside, Self::Closed)))
    }

    fn take_head(&mut self, endpoint: &Endpoint, handshake: &Handshake) -> Result<()> {
        match self {
            Self::Opening(response, _)
                if first_with_news(&[response, &Timer::start(HEAD_PATIENCE)?]) == 0 =>
            {
                self.go_on(endpoint, handshake)
            }
            _ => Ok(()),
        }
    }

    pub fn serve_until(
        &mut self,
        wanted: &dyn Pending,
        endpoint: &Endpoint,
        handshake: &Handshake,
    ) -> Result<()> {
        loop {
            let own: &dyn Pending = match self {
                Self::Opening(response, _) => response,
                Self::Taken(timer, _) => timer,
                Self::Open(events) => &**events,
                Self::Closed => return Ok(()),
            };
            if first_with_news(&[wanted, own]) == 0 {
                return Ok(());
            }
            self.go_on(endpoint, handshake)?;
        }
    }

    /// The call does not depend on this stream, so only a cancellation is a failure.
    fn go_on(&mut self, endpoint: &Endpoint, handshake: &Handshake) -> Result<()> {
        let failure = match std::mem::replace(self, Self::Closed) {
            Self::Taken(_, mut place) => {
                place.keep()?;
                *self = Self::Opening(Self::request(endpoint, handshake)?, Some(place));
                None
            }
            Self::Opening(response, place) => match response.wait() {
                Ok(response) if response.status() == 409 => {
                    let place = place.map_or_else(|| Place::take(handshake), Ok)?;
                    *self = Self::Taken(Timer::start(RETRY_INTERVAL)?, place);
                    None
                }
                Ok(response)
                    if response.is_success() && response.media_type() == "text/event-stream" =>
                {
                    *self = Self::Open(Box::new(response.events()));
                    None
                }
                other => other.err(),
            },
            Self::Open(mut events) => match events.read_on() {
                Ok(is_ready) => {
                    if is_ready {
                        let Some(event) = events.next_event()? else {
                            return Ok(());
                        };
                        endpoint.handle_event(handshake, NO_REQUEST, &event)?;
                    }
                    *self = Self::Open(events);
                    None
                }
                Err(failure) => Some(failure),
            },
            Self::Closed => None,
        };
        failure
            .filter(|failure| failure.code == "cancelled")
            .map_or(Ok(()), Err)
    }
}
