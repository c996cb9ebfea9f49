//! How the endpoint introduces itself, in each era.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolbay_model::random_hex;

use super::envelope::{LEGACY_VERSIONS, supported_versions};
use super::headers::SESSION_HEADER;
use super::list::respond_uncached;
use super::{Mode, Request, rpc, search};

pub fn discover(request: &Request) -> Response {
    let mut result = introduction(request.mode);
    result["supportedVersions"] = json!(supported_versions());
    respond_uncached(request, result)
}

/// The session id is never stored. It only tells whose request a cancellation means.
pub fn initialize(request: &Request) -> Response {
    let version = match request.params.protocol_version.as_deref() {
        Some(asked) if LEGACY_VERSIONS.contains(&asked) => asked,
        _ => LEGACY_VERSIONS[0],
    };
    let mut result = introduction(request.mode);
    result["protocolVersion"] = version.into();
    result["serverInfo"] = server_info();
    let session = [(SESSION_HEADER, random_hex(16))];
    (session, rpc::respond(request.id, result)).into_response()
}

pub fn server_info() -> Value {
    json!({ "name": "toolbay", "version": env!("CARGO_PKG_VERSION") })
}

fn introduction(mode: Mode) -> Value {
    let mut introduction = json!({
        "capabilities": {
            "tools": { "listChanged": mode == Mode::List },
            "resources": {},
            "extensions": { "io.modelcontextprotocol/skills": {} },
        },
    });
    if mode == Mode::Search {
        introduction["instructions"] = search::INSTRUCTIONS.into();
    }
    introduction
}
