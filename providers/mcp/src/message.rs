//! JSON-RPC messages, with arguments and results kept as the text they came in.

use serde::{Deserialize, Serialize};
use toolbay_sdk::{Failure, RawValue, Result, Value, json};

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

/// The caller's side of an `input_required` round trip.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interaction {
    client_capabilities: Option<Box<RawValue>>,
    input_responses: Option<Box<RawValue>>,
    request_state: Option<String>,
}

/// What a request says, whichever era carries it.
#[derive(Default)]
pub struct Params<'a> {
    /// How long the server may be silent.
    pub idle_limit: Option<std::time::Duration>,
    pub name: Option<&'a str>,
    pub arguments: Option<&'a RawValue>,
    pub cursor: Option<&'a str>,
    pub mirrored: &'a [MirroredParameter],
    pub wants_progress: bool,
    pub interaction: Interaction,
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
    capabilities: Option<&'a RawValue>,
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

pub fn encode(id: u64, method: &str, params: &Params, handshake: &Handshake) -> Result<Vec<u8>> {
    let mut wire = WireParams {
        name: params.name,
        arguments: params.arguments,
        cursor: params.cursor,
        input_responses: None,
        request_state: None,
        meta: None,
    };
    if handshake.is_modern() {
        let interaction = &params.interaction;
        let capabilities = match &interaction.client_capabilities {
            Some(capabilities) => capabilities,
            None => serde_json::from_str::<&RawValue>("{}")?,
        };
        wire.input_responses = interaction.input_responses.as_deref();
        wire.request_state = interaction.request_state.as_deref();
        wire.meta = Some(Meta {
            progress_token: None,
            version: Some(&handshake.version),
            capabilities: Some(capabilities),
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

/// Whether the failure came of the server's error for a bad parameter, such as a cursor that it does not know.
pub fn is_about_parameters(failure: &Failure) -> bool {
    let data: Value =
        serde_json::from_str(failure.data.as_deref().unwrap_or_default()).unwrap_or_default();
    data["rpcError"]["code"] == INVALID_PARAMS
}
