//! RFC 9728: tells a client that was turned away where to get a token.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, Uri};
use serde_json::json;
use toolbay_model::Code;

use crate::reply::{Reply, json_response};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub struct ProtectedResource {
    pub public_url: String,
    /// Where a client gets a token: this host, when people sign in at it.
    pub issuer: Option<String>,
    /// What a client is to ask the issuer for.
    pub scopes: Vec<String>,
}

impl ProtectedResource {
    /// The `WWW-Authenticate` of a 401 at that path, when there is an issuer.
    pub fn www_authenticate(&self, path: &str) -> Option<HeaderValue> {
        self.issuer.as_ref()?;
        let resource_path = match path {
            "/v1/mcp" | "/v1/mcp/" | "/mcp" | "/mcp/" => path.trim_end_matches('/'),
            _ => "",
        };
        let metadata_url = format!("{}{WELL_KNOWN}{resource_path}", self.public_url);
        let mut value = format!(r#"Bearer realm="toolbay", resource_metadata="{metadata_url}""#);
        if !self.scopes.is_empty() {
            value += &format!(r#", scope="{}""#, self.scopes.join(" "));
        }
        value.try_into().ok()
    }
}

pub async fn metadata(State(resource): State<Arc<ProtectedResource>>, uri: Uri) -> Reply {
    let Some(issuer) = &resource.issuer else {
        let detail = "this host takes only API keys: the operator can set TOOLBAY_OIDC_ISSUER";
        return Err(Code::NotFound.because(detail).into());
    };
    let resource_path = uri.path().trim_start_matches(WELL_KNOWN);
    let mut metadata = json!({
        "resource": format!("{}{resource_path}", resource.public_url),
        "resource_name": "toolbay",
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
    });
    if !resource.scopes.is_empty() {
        metadata["scopes_supported"] = json!(resource.scopes);
    }
    Ok(json_response(StatusCode::OK, &metadata))
}
