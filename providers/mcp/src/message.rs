//! JSON-RPC messages, with arguments and results kept as the text they came in.

use serde::{Deserialize, Serialize};
use serde_json::Map;
use toolbay_sdk::{Failure, RawValue, Result, Value, json};

use crate::abilities::Abilities;
use crate::handshake::Handshake;
use crate::headers::MirroredParameter;

pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Serialize)]
pub struct ClientInfo {
    name: &'static str,
    version: &'static str,
}

pub const CLIENT_INFO: ClientInfo = ClientInfo {
    name: "toolbay",
    version: env!("CARGO_PKG_VERSION"),
};

/// What a request says, whichever era carries it.
#[derive(Default, Clone)]
pub struct Params<'a> {
    /// How long the server may be silent.
    pub idle_limit: Option<std::time::Duration>,
    pub name: Option<&'a str>,
    pub arguments: Option<&'a RawValue>,
    pub cursor: Option<&'a str>,
    pub mirrored: &'a [MirroredParameter],
    pub wants_progress: bool,
    pub input_responses: Option<&'a RawValue>,
    pub request_state: Option<&'a str>,
    /// Any further members, such as `uri`.
    pub more: Map<String, Value>,
    /// It is a part of the caller's own request, during which the server may ask something.
    pub may_ask: bool,
    /// In place of the endpoint's.
    pub abilities: Option<&'a Abilities>,
}

impl Params<'_> {
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.more.insert(name.to_owned(), value.into());
        self
    }

    /// What the `Mcp-Name` header repeats.
    pub fn routing_name(&self) -> Option<&str> {
        self.name.or_else(|| {
            ["uri", "taskId"]
                .into_iter()
                .find_map(|name| self.more.get(name)?.as_str())
        })
    }
}

#[derive(Serialize)]
struct Envelope<'a, P> {
    jsonrpc: &'static str,
    id: u64,
    method: &'a str,
    params: P,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WireParams<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_responses: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<&'a str>,
    #[serde(flatten)]
    more: &'a Map<String, Value>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Meta<'a>>,
}

#[derive(Default, Serialize)]
struct Meta<'a> {
    #[serde(rename = "progressToken", skip_serializing_if = "Option::is_none")]
    progress_token: Option<u64>,
    #[serde(
        rename = "io.modelcontextprotocol/protocolVersion",
        skip_serializing_if = "Option::is_none"
    )]
    version: Option<&'a str>,
    #[serde(
        rename = "io.modelcontextprotocol/clientCapabilities",
        skip_serializing_if = "Option::is_none"
    )]
    capabilities: Option<&'a Value>,
    #[serde(
        rename = "io.modelcontextprotocol/clientInfo",
        skip_serializing_if = "Option::is_none"
    )]
    client: Option<ClientInfo>,
}

/// Random, because concurrent instances share one session. Below 2^53, for JavaScript servers.
pub fn new_id() -> u64 {
    (toolbay_sdk::random_u64() >> 12) + 1
}

pub fn envelope(id: u64, method: &str, params: impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Envelope {
        jsonrpc: "2.0",
        id,
        method,
        params,
    })?)
}

pub fn encode(
    id: u64,
    method: &str,
    params: &Params,
    handshake: &Handshake,
    abilities: &Abilities,
) -> Result<Vec<u8>> {
    let mut wire = WireParams {
        name: params.name,
        arguments: params.arguments,
        cursor: params.cursor,
        input_responses: None,
        request_state: None,
        more: &params.more,
        meta: None,
    };
    if handshake.is_modern() {
        wire.input_responses = params.input_responses;
        wire.request_state = params.request_state;
        wire.meta = Some(Meta {
            progress_token: None,
            version: Some(&handshake.version),
            capabilities: Some(params.abilities.unwrap_or(abilities).for_a_request()),
            client: Some(CLIENT_INFO),
        });
    }
    if params.wants_progress {
        wire.meta.get_or_insert_default().progress_token = Some(id);
    }
    envelope(id, method, wire)
}

/// Any message from the server.
#[derive(Deserialize)]
pub struct Incoming<'a> {
    #[serde(default)]
    pub id: Value,
    pub method: Option<String>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<RpcError>,
}

impl<'a> Incoming<'a> {
    /// One message, or the batch that 2025-03-26 allows.
    pub fn parse_all(text: &'a [u8]) -> serde_json::Result<Vec<Self>> {
        if text.trim_ascii_start().starts_with(b"[") {
            serde_json::from_slice(text)
        } else {
            serde_json::from_slice(text).map(|message| vec![message])
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct RpcError {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

impl RpcError {
    pub fn into_failure(self) -> Failure {
        let mut error = json!({ "code": self.code, "message": self.message });
        if !self.data.is_null() {
            error["data"] = self.data;
        }
        Failure::upstream(format!(
            "the server answered with error {}: {}",
            self.code, self.message
        ))
        .with_data(&json!({ "rpcError": error }))
    }
}

/// The server's JSON-RPC error that the failure came of, or null.
pub fn error_behind(failure: &Failure) -> Value {
    let mut data: Value =
        serde_json::from_str(failure.data.as_deref().unwrap_or_default()).unwrap_or_default();
    data.get_mut("rpcError")
        .map(Value::take)
        .unwrap_or_default()
}
