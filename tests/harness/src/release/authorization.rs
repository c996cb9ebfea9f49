//! An OAuth authorization server that keeps nothing, so it knows the tokens in a fixture.
//! A token is made of the name of its account.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;

use super::CENTURY_SECONDS;
use crate::mock::Seen;

/// The first access token of this account has expired when it is issued.
const EXPIRED_ACCOUNT: &str = "expired";

pub(super) fn answer(request: &Seen) -> Response {
    let origin = request.origin();
    match request.path() {
        "/register" => Json(json!({ "client_id": "fake-registered-client" })).into_response(),
        "/authorize" => {
            let callback = request.parameter("redirect_uri");
            let account = request.parameter("account");
            let state = request.parameter("state");
            Redirect::to(&format!("{callback}?code={account}&state={state}")).into_response()
        }
        "/token" => issue(request),
        _ => Json(json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "code_challenge_methods_supported": ["S256"],
        }))
        .into_response(),
    }
}

fn issue(request: &Seen) -> Response {
    let grant = request.parameter("grant_type");
    let refresh_token = request.parameter("refresh_token");
    if let Some(account) = refresh_token.strip_prefix("fake-refresh-") {
        let access_token = format!("fake-renewed-{account}");
        return Json(json!({ "access_token": access_token, "token_type": "Bearer" }))
            .into_response();
    }
    let account = match grant.as_str() {
        "authorization_code" => request.parameter("code"),
        "client_credentials" => "machine".to_owned(),
        _ => {
            let refusal = json!({ "error": "invalid_grant" });
            return (StatusCode::BAD_REQUEST, Json(refusal)).into_response();
        }
    };
    let lifetime = if account == EXPIRED_ACCOUNT {
        0
    } else {
        CENTURY_SECONDS
    };
    Json(json!({
        "access_token": format!("fake-access-{account}"),
        "refresh_token": format!("fake-refresh-{account}"),
        "token_type": "Bearer",
        "expires_in": lifetime,
    }))
    .into_response()
}

/// Refuses a request to an MCP server that has no good token, and says where to get one.
pub(super) fn guard(request: &Seen, issuer: &str) -> Option<Response> {
    if request.path().starts_with("/.well-known") {
        let metadata = json!({ "resource": request.origin(), "authorization_servers": [issuer] });
        return Some(Json(metadata).into_response());
    }
    let token = request.header("authorization");
    if token.starts_with("Bearer fake-") && token != format!("Bearer fake-access-{EXPIRED_ACCOUNT}")
    {
        return None;
    }
    let challenge = [("www-authenticate", "Bearer scope=\"read\"")];
    Some((StatusCode::UNAUTHORIZED, challenge).into_response())
}
