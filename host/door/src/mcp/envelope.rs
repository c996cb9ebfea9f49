//! Which era a request is of and, for a modern one, whether its headers agree with its body.

use axum::http::HeaderMap;
use serde_json::json;
use toolbay_model::excerpt;

use super::error::{HEADER_MISMATCH, INVALID_PARAMS, RpcError, UNSUPPORTED_VERSION};
use super::headers::{NAME_HEADER, VERSION_HEADER, header};
use super::message::Params;
use super::mirrored;
use crate::json::is_object;

const MODERN_VERSION: &str = "2026-07-28";
/// Newest first.
pub const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    /// The `resultType` of a finished result, which only the modern era has.
    pub fn result_type(self) -> Option<&'static str> {
        match self {
            Self::Legacy => None,
            Self::Modern => Some("complete"),
        }
    }

    pub fn mark_as_finished(self, result: &mut serde_json::Value) {
        if let Some(result_type) = self.result_type() {
            result["resultType"] = result_type.into();
        }
    }
}

pub fn supported_versions() -> Vec<&'static str> {
    std::iter::once(MODERN_VERSION)
        .chain(LEGACY_VERSIONS)
        .collect()
}

/// The oldest clients send no version.
pub fn is_legacy(version: &str) -> bool {
    version.is_empty() || LEGACY_VERSIONS.contains(&version)
}

pub fn check(headers: &HeaderMap, method: &str, params: &Params) -> Result<Era, RpcError> {
    let version = header(headers, VERSION_HEADER);
    let version_in_body = params.meta.version.as_deref();
    if version_in_body.is_some_and(|in_body| in_body != version) {
        return Err(mismatch("MCP-Protocol-Version", "the version in `_meta`"));
    }
    // `initialize` bargains in its body, whatever header a client sent along.
    if is_legacy(version) || (method == "initialize" && version_in_body.is_none()) {
        return Ok(Era::Legacy);
    }
    if version != MODERN_VERSION {
        return Err(unsupported(version));
    }
    if version_in_body.is_none() || !params.meta.capabilities.is_some_and(is_object) {
        let needed = "`params._meta` needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities";
        return Err(RpcError::bad_request(INVALID_PARAMS, needed));
    }
    if header(headers, "mcp-method") != method {
        return Err(mismatch("Mcp-Method", "`method`"));
    }
    match method {
        "tasks/get" | "tasks/update" | "tasks/cancel" => {
            check_name(headers, params.task_id.as_deref(), "`params.taskId`")?
        }
        "tools/call" | "prompts/get" => {
            check_name(headers, params.name.as_deref(), "`params.name`")?
        }
        "resources/read" => check_name(headers, params.uri.as_deref(), "`params.uri`")?,
        _ => {}
    }
    Ok(Era::Modern)
}

/// A name that the body lacks is left for the method to refuse.
fn check_name(headers: &HeaderMap, name: Option<&str>, member: &str) -> Result<(), RpcError> {
    if name.is_some() && mirrored::decode(header(headers, NAME_HEADER)).as_deref() != name {
        return Err(mismatch("Mcp-Name", member));
    }
    Ok(())
}

fn unsupported(version: &str) -> RpcError {
    let message = format!(
        "the protocol version {:?} is not supported",
        excerpt(version, 40)
    );
    RpcError::bad_request(UNSUPPORTED_VERSION, message)
        .with_data(json!({ "supported": supported_versions(), "requested": version }))
}

pub fn mismatch(header: &str, in_body: &str) -> RpcError {
    RpcError::bad_request(
        HEADER_MISMATCH,
        format!("the {header} header must repeat {in_body}"),
    )
}
