//! The endpoints of toolbay's own authorization server. Those for programs answer as OAuth has it, and not with a
//! problem body.

pub mod browser;
mod page;

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{FromRef, FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolbay_door::extract::{RequestId, read_small_body};
use toolbay_door::operation::Part;
use toolbay_door::problem::Problem;
use toolbay_door::problem::status_of;
use toolbay_door::public_url::PublicUrl;
use toolbay_door::reply::json_response;
use toolbay_login::{Logins, Refusal, RegistrationRequest};
use toolbay_model::{Code, Result, excerpt};

pub const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
pub const AUTHORIZE_PATH: &str = "/oauth/authorize";
pub const CALLBACK_PATH: &str = "/oauth/callback";
pub const TOKEN_PATH: &str = "/oauth/token";
pub const REVOKE_PATH: &str = "/oauth/revoke";

/// Refuses every request while logins are off.
pub struct Enabled(pub Arc<Logins>);

impl Part for Enabled {}

impl<S: Sync> FromRequestParts<S> for Enabled
where
    Option<Arc<Logins>>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, state: &S) -> Result<Self, Problem> {
        let detail = "people do not sign in at this host: the operator can set TOOLBAY_OIDC_ISSUER and TOOLBAY_OIDC_CLIENT_ID";
        Option::from_ref(state)
            .map(Self)
            .ok_or_else(|| Code::NotFound.because(detail).into())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Revocation {
    token: String,
}

/// RFC 8414.
pub async fn metadata(_: Enabled, State(url): State<PublicUrl>) -> Response {
    let metadata = json!({
        "issuer": url.0,
        "authorization_endpoint": format!("{url}{AUTHORIZE_PATH}"),
        "token_endpoint": format!("{url}{TOKEN_PATH}"),
        "registration_endpoint": format!("{url}/oauth/register"),
        "revocation_endpoint": format!("{url}{REVOKE_PATH}"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    });
    json_response(StatusCode::OK, &metadata)
}

pub async fn register(_: Enabled, body: Body) -> Response {
    let registering = async {
        let request: RegistrationRequest = serde_json::from_slice(&read_small_body(body).await?)
            .map_err(|error| Refusal {
                word: "invalid_client_metadata",
                cause: Code::InvalidJson.because(excerpt(&error.to_string(), 200)),
            })?;
        request.register()
    };
    answer(StatusCode::CREATED, registering.await)
}

pub async fn token(
    Enabled(logins): Enabled,
    Extension(RequestId(request_id)): Extension<RequestId>,
    body: Body,
) -> Response {
    let exchanging = async { logins.exchange(read_form(body).await?, request_id).await };
    answer(StatusCode::OK, exchanging.await)
}

pub async fn revoke(
    Enabled(logins): Enabled,
    Extension(RequestId(request_id)): Extension<RequestId>,
    body: Body,
) -> Response {
    let revoking = async {
        let Revocation { token } = read_form(body).await?;
        logins.revoke(&token, request_id).await?;
        Ok(json!({}))
    };
    answer(StatusCode::OK, revoking.await)
}

async fn read_form<T: DeserializeOwned>(body: Body) -> Result<T> {
    serde_urlencoded::from_bytes(&read_small_body(body).await?).map_err(|error| {
        Code::InvalidRequest.because(format!("in the form, {}", excerpt(&error.to_string(), 200)))
    })
}

fn answer(status: StatusCode, outcome: Result<impl Serialize, Refusal>) -> Response {
    let response = match outcome {
        Ok(body) => json_response(status, &body),
        Err(Refusal { word, cause }) => {
            let status = status_of(cause.code);
            json_response(
                status,
                &json!({ "error": word, "error_description": cause.detail }),
            )
        }
    };
    ([(CACHE_CONTROL, "no-store")], response).into_response()
}
