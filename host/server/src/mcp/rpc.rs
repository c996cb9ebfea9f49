//! JSON-RPC over HTTP, with ids, arguments and results kept as the text that they came in.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::{Code, Error, Limits, excerpt, json as json_text};

use super::envelope::Era;
use crate::extract::parse_json;
use crate::reply;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Deserialize)]
pub struct Message<'a> {
    jsonrpc: String,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    pub method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn even_if_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

/// The parameters of every method that we answer.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params<'a> {
    pub name: Option<String>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    pub input_responses: Option<&'a RawValue>,
    pub request_state: Option<String>,
    pub uri: Option<String>,
    pub cursor: Option<String>,
    pub protocol_version: Option<String>,
    #[serde(borrow)]
    pub request_id: Option<&'a RawValue>,
    pub notifications: Value,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Default, Clone, Deserialize)]
pub struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<String>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<&'a RawValue>,
    #[serde(borrow, rename = "progressToken")]
    pub progress_token: Option<&'a RawValue>,
    #[serde(borrow, rename = "x402/payment")]
    pub payment: Option<&'a RawValue>,
    #[serde(rename = "toolbay/idempotencyKey")]
    pub idempotency_key: Option<String>,
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
}

impl<'a> Params<'a> {
    pub fn meta(&self) -> Meta<'a> {
        self.meta.clone().unwrap_or_default()
    }
}

/// What an id or a progress token may be.
pub fn is_token(value: &RawValue) -> bool {
    let text = value.get();
    text.len() <= 1024
        && text.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit())
}

impl<'a> Message<'a> {
    pub fn parse(body: &'a [u8], limits: &Limits) -> Result<Self, RpcError> {
        let invalid = |detail: &str| RpcError::bad_request(INVALID_REQUEST, detail);
        if body.trim_ascii_start().starts_with(b"[") {
            return Err(invalid(
                "batches are not supported: send one message in each POST",
            ));
        }
        let message: Self = parse_json(body, limits).map_err(|error| match error.code {
            Code::InvalidJson => RpcError::bad_request(PARSE_ERROR, error.detail),
            _ => invalid(&error.detail),
        })?;
        if message.jsonrpc != "2.0" || (message.id.is_none() && message.method.is_none()) {
            return Err(invalid(
                "a message needs `\"jsonrpc\": \"2.0\"` and a `method`",
            ));
        }
        if message.method.is_some() && !message.id.is_none_or(is_token) {
            return Err(invalid(
                "`id` must be a string or a number, of 1024 bytes at most",
            ));
        }
        Ok(message)
    }

    pub fn id(&self) -> Option<&'a str> {
        self.id.map(RawValue::get)
    }

    pub fn params(&self) -> Result<Params<'a>, RpcError> {
        let text = self.params.map_or("{}", RawValue::get);
        let parsed = if text.starts_with('{') {
            serde_json::from_str(text).map_err(|error| error.to_string())
        } else {
            Err("it is not an object".to_owned())
        };
        parsed.map_err(|cause| {
            RpcError::bad_request(
                INVALID_PARAMS,
                format!("`params` is malformed: {}", excerpt(&cause, 300)),
            )
        })
    }
}

#[derive(Debug, Clone)]
pub struct RpcError {
    status: StatusCode,
    code: i64,
    message: String,
    data: Option<Box<Value>>,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::OK,
            code,
            message: message.into(),
            data: None,
        }
    }

    pub fn bad_request(code: i64, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            ..Self::new(code, message)
        }
    }

    pub fn method_not_found(method: &str, era: Era) -> Self {
        // To a legacy client a 404 would mean that its session has ended.
        let status = if era == Era::Modern {
            StatusCode::NOT_FOUND
        } else {
            StatusCode::OK
        };
        Self {
            status,
            ..Self::new(
                METHOD_NOT_FOUND,
                format!(
                    "there is no method {:?}: this server offers tools and skills",
                    excerpt(method, 100)
                ),
            )
        }
    }

    pub fn with_data(self, data: Value) -> Self {
        Self {
            data: Some(Box::new(data)),
            ..self
        }
    }

    /// As the audit log records it.
    pub fn as_refusal(&self) -> Error {
        Code::InvalidRequest.because(self.message.clone())
    }

    pub fn text(&self, id: Option<&str>) -> String {
        let error = reply::without_nulls(
            json!({ "code": self.code, "message": self.message, "data": self.data }),
        );
        json_text::object(|message| {
            message.string("jsonrpc", "2.0");
            if let Some(id) = id {
                message.raw("id", id);
            }
            message.raw("error", &error.to_string());
        })
    }

    pub fn into_response(self, id: Option<&str>) -> Response {
        reply::json_text(self.status, self.text(id))
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        Self::new(
            if error.code.status() < 500 {
                INVALID_PARAMS
            } else {
                INTERNAL_ERROR
            },
            error.detail,
        )
    }
}

pub fn result_text(id: &str, result: &str) -> String {
    json_text::object(|message| {
        _ = message
            .string("jsonrpc", "2.0")
            .raw("id", id)
            .raw("result", result)
    })
}

pub fn notification_text(method: &str, params: &str) -> String {
    json_text::object(|message| {
        _ = message
            .string("jsonrpc", "2.0")
            .string("method", method)
            .raw("params", params)
    })
}

pub fn respond(id: &str, result: &str) -> Response {
    reply::json_text(StatusCode::OK, result_text(id, result))
}

/// One event for each message.
pub fn event_stream(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    // A line break in JSON text can only be space between tokens.
    let events = messages.map(|message| {
        Ok::<_, Infallible>(
            Event::default()
                .event("message")
                .data(message.replace(['\r', '\n'], " ")),
        )
    });
    let stream = Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(15)));
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], stream).into_response()
}
