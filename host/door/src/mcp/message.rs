//! A client's JSON-RPC message. Its id and a tool's arguments are kept as the text that they came in.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use toolbay_model::json::null_as_default;
use toolbay_model::{Code, Limits, excerpt};

use super::error::{INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, RpcError};
use super::items::Reference;
use crate::extract::parse_json;
use crate::json::is_object;

const MAX_TOKEN_BYTES: usize = 1024;

#[derive(Deserialize)]
pub struct Message<'a> {
    jsonrpc: String,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    pub id: Option<&'a RawValue>,
    pub method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    /// The answer to a question of ours.
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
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
    cursor: Option<String>,
    #[serde(borrow)]
    pub capabilities: Option<&'a RawValue>,
    pub task: Option<WantedTask>,
    pub task_id: Option<String>,
    #[serde(rename = "ref")]
    pub reference: Option<Reference>,
    #[serde(borrow)]
    pub argument: Option<&'a RawValue>,
    #[serde(borrow)]
    pub context: Option<&'a RawValue>,
    pub protocol_version: Option<String>,
    #[serde(borrow)]
    pub request_id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub notifications: Option<&'a RawValue>,
    #[serde(borrow, rename = "_meta", deserialize_with = "null_as_default")]
    pub meta: Meta<'a>,
}

#[derive(Deserialize)]
pub struct WantedTask {
    /// In milliseconds.
    pub ttl: Option<u64>,
}

#[derive(Default, Deserialize)]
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

impl Params<'_> {
    /// Some clients send an empty cursor for the first page.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }
}

/// What an id or a progress token may be: a string or a number.
pub fn is_token(value: &RawValue) -> bool {
    let text = value.get();
    text.len() <= MAX_TOKEN_BYTES
        && text.starts_with(|first| matches!(first, '"' | '-' | '0'..='9'))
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

    pub fn params(&self) -> Result<Params<'a>, RpcError> {
        let malformed = |cause: &str| {
            RpcError::bad_request(
                INVALID_PARAMS,
                format!("`params` is malformed: {}", excerpt(cause, 300)),
            )
        };
        match self.params {
            None => Ok(Params::default()),
            Some(params) if is_object(params) => {
                serde_json::from_str(params.get()).map_err(|error| malformed(&error.to_string()))
            }
            Some(_) => Err(malformed("it is not an object")),
        }
    }
}
