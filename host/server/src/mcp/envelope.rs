//! Which era a request is of and, for a modern one, whether its headers agree with its body.

use axum::http::HeaderMap;
use serde_json::{Value, json};
use toolbay_model::excerpt;

use super::rpc::{HEADER_MISMATCH, INVALID_PARAMS, Params, RpcError, UNSUPPORTED_VERSION};
use super::{header, mirrored};

pub const VERSION_HEADER: &str = "mcp-protocol-version";
const MODERN_VERSION: &str = "2026-07-28";
/// Newest first.
pub const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

pub fn supported_versions() -> Value {
    std::iter::once(MODERN_VERSION)
        .chain(LEGACY_VERSIONS)
        .collect()
}

/// The oldest clients send no version.
pub fn is_legacy(version: &str) -> bool {
    version.is_empty() || LEGACY_VERSIONS.contains(&version)
}

pub fn check(headers: &HeaderMap, method: &str, params: &Params) -> Result<Era, RpcError> {
    let (version, meta) = (header(headers, VERSION_HEADER), params.meta());
    if meta
        .version
        .as_ref()
        .is_some_and(|in_body| in_body != version)
    {
        return Err(mismatch("MCP-Protocol-Version", "the version in `_meta`"));
    }
    // `initialize` bargains in its body, whatever header a client sent along.
    if is_legacy(version) || (method == "initialize" && meta.version.is_none()) {
        return Ok(Era::Legacy);
    }
    if version != MODERN_VERSION {
        let refusal = RpcError::bad_request(
            UNSUPPORTED_VERSION,
            format!(
                "the protocol version {:?} is not supported",
                excerpt(version, 40)
            ),
        );
        return Err(
            refusal.with_data(json!({ "supported": supported_versions(), "requested": version }))
        );
    }
    if meta.version.is_none()
        || !meta
            .capabilities
            .is_some_and(|capabilities| capabilities.get().starts_with('{'))
    {
        let needed = "`params._meta` needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities";
        return Err(RpcError::bad_request(INVALID_PARAMS, needed));
    }
    if header(headers, "mcp-method") != method {
        return Err(mismatch("Mcp-Method", "`method`"));
    }
    if method == "tools/call"
        && params.name.is_some()
        && mirrored::decode(header(headers, "mcp-name")) != params.name
    {
        return Err(mismatch("Mcp-Name", "`params.name`"));
    }
    if method == "resources/read"
        && params.uri.is_some()
        && mirrored::decode(header(headers, "mcp-name")) != params.uri
    {
        return Err(mismatch("Mcp-Name", "`params.uri`"));
    }
    Ok(Era::Modern)
}

pub fn mismatch(header: &str, in_body: &str) -> RpcError {
    RpcError::bad_request(
        HEADER_MISMATCH,
        format!("the {header} header must repeat {in_body}"),
    )
}
