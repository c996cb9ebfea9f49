//! How the endpoint introduces itself, in each era.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolbay_model::random_hex;

use super::envelope::{Era, LEGACY_VERSIONS, supported_versions};
use super::error::RpcError;
use super::headers::SESSION_HEADER;
use super::list::respond_uncached;
use super::{Mode, Request, code, rpc, search};
use crate::abilities::{APPS, Abilities, TASKS};

const MAX_INSTRUCTION_BYTES: usize = 32 * 1024;

pub async fn discover(request: &Request<'_>) -> Result<Response, RpcError> {
    let mut result = introduction(request).await?;
    result["supportedVersions"] = json!(supported_versions());
    Ok(respond_uncached(request, result))
}

/// The session id is never stored. It tells whose request a cancellation means, and what the client can do.
pub async fn initialize(request: &Request<'_>) -> Result<Response, RpcError> {
    let version = match request.params.protocol_version.as_deref() {
        Some(asked) if LEGACY_VERSIONS.contains(&asked) => asked,
        _ => LEGACY_VERSIONS[0],
    };
    let mut result = introduction(request).await?;
    result["protocolVersion"] = version.into();
    result["serverInfo"] = server_info();
    let abilities = Abilities::declared_in(request.params.capabilities);
    let session = [(SESSION_HEADER, random_hex(16) + &abilities.session_ending())];
    Ok((session, rpc::respond(request.id, result)).into_response())
}

pub fn server_info() -> Value {
    json!({ "name": "toolbay", "version": env!("CARGO_PKG_VERSION") })
}

async fn introduction(request: &Request<'_>) -> Result<Value, RpcError> {
    let mode = request.mode;
    let mut introduction = json!({
        "capabilities": {
            "tools": { "listChanged": mode == Mode::List },
            "prompts": { "listChanged": mode == Mode::List },
            "resources": { "listChanged": mode == Mode::List },
            "completions": {},
            "extensions": { "io.modelcontextprotocol/skills": {}, APPS: {} },
        },
    });
    let capabilities = &mut introduction["capabilities"];
    match request.era {
        Era::Legacy => {
            capabilities["tasks"] =
                json!({ "list": {}, "cancel": {}, "requests": { "tools": { "call": {} } } })
        }
        Era::Modern => capabilities["extensions"][TASKS] = json!({}),
    }
    let mut sections = Vec::new();
    match mode {
        Mode::List => {}
        Mode::Search => sections.push(search::INSTRUCTIONS.to_owned()),
        Mode::Code => sections.push(code::INSTRUCTIONS.to_owned()),
    }
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let mut bytes = 0;
    for (install, text) in tools.instructions() {
        bytes += text.len();
        if bytes > MAX_INSTRUCTION_BYTES {
            sections.push(
                "The instructions of further servers are left out, for their length.".to_owned(),
            );
            break;
        }
        sections.push(format!(
            "# About the tools whose names start with `{install}_`\n\n{text}"
        ));
    }
    if !sections.is_empty() {
        introduction["instructions"] = sections.join("\n\n").into();
    }
    Ok(introduction)
}
