//! RFC 9728: tells a client that was turned away where to get a token.

use axum::http::{HeaderValue, StatusCode, Uri};
use serde_json::json;
use toolbay_model::Code;

use crate::reply::{Reply, json_text, unless_empty, without_nulls};
use crate::routes::{App, AppState};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub async fn metadata(app: AppState, uri: Uri) -> Reply {
    let issuer = app.issuer.as_ref().ok_or_else(|| {
        Code::NotFound
            .because("this host takes only API keys: the operator can set TOOLBAY_OIDC_ISSUER")
    })?;
    let metadata = json!({
        "resource": format!("{}{}", app.plane.face().url, uri.path().trim_start_matches(WELL_KNOWN)),
        "resource_name": "toolbay",
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
        "scopes_supported": unless_empty(app.scopes.clone()),
    });
    Ok(json_text(
        StatusCode::OK,
        without_nulls(metadata).to_string(),
    ))
}

/// The `WWW-Authenticate` of a 401 at that path, when there is an issuer.
pub fn challenge(app: &App, path: &str) -> Option<HeaderValue> {
    app.issuer.as_ref()?;
    let resource = if matches!(path, "/v1/mcp" | "/mcp") {
        path
    } else {
        ""
    };
    let scope = if app.scopes.is_empty() {
        String::new()
    } else {
        format!(r#", scope="{}""#, app.scopes.join(" "))
    };
    format!(
        r#"Bearer realm="toolbay", resource_metadata="{}{WELL_KNOWN}{resource}"{scope}"#,
        app.plane.face().url
    )
    .try_into()
    .ok()
}
