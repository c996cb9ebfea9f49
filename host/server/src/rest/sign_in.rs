//! Signing in to an install's upstream.

mod page;

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Redirect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_auth::{Callback, OAuth, Serving, WayBack};
use toolbay_door::cookies;
use toolbay_door::extract::{
    Auth, Authenticator, JsonBody, OptionalJsonBody, Query, RequestId, Segments,
};
use toolbay_door::public_url::PublicUrl;
use toolbay_door::reply::{Json, Reply};
use toolbay_model::{Caller, Digest, random_hex};
use toolbay_registry::{InstallCredentials, Installs};

use super::credentials::SharedQuery;
use super::installs::{InstallPath, WholeInstall};

const FOR_A_BROWSER: [(HeaderName, &str); 3] = [
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthorizeRequest {
    /// Everybody who has no credential of their own, in place of the caller alone.
    org: bool,
    /// Listings too. Left out, it stays as it was.
    lend: Option<bool>,
    /// A port of 127.0.0.1 at which the last page asks for `/?code=`, with its code.
    loopback_port: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Confirmation {
    code: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct LinkQuery {
    ticket: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct ServerPath {
    server: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SignIn {
    url: String,
}

/// A browser that asks for the sign-in itself, as the console does, keeps the cookie, and needs no code.
pub async fn authorize(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    State(public_url): State<PublicUrl>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<SharedQuery>,
    OptionalJsonBody(request): OptionalJsonBody<AuthorizeRequest>,
) -> Reply<Json<SignIn>> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let serving = Serving {
        org: request.org,
        lend: request.lend,
    };
    let proof = random_hex(32);
    let way_back = WayBack {
        cookie: Some(Digest::of(&proof).to_string()),
        loopback_port: request.loopback_port,
    };
    let url = credentials
        .authorize(&caller, install, serving, way_back)
        .await?;

    let mut reply = Json::of(&SignIn { url }).audit_details(serving);
    cookies::SIGN_IN.set(&mut reply.response, &proof, &public_url)?;
    Ok(reply)
}

pub async fn confirm(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<SharedQuery>,
    JsonBody(confirmation): JsonBody<Confirmation>,
) -> Reply<Json<WholeInstall>> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let serving = credentials
        .confirm_sign_in(&caller, &install, &confirmation.code)
        .await?;
    let report = credentials.report_after_change(&caller, install).await?;
    Ok(WholeInstall::reply(report, &caller).audit_details(json!(serving)))
}

pub async fn start(
    State(credentials): State<Arc<InstallCredentials>>,
    State(authenticator): State<Arc<Authenticator>>,
    Query(link): Query<LinkQuery>,
    headers: HeaderMap,
) -> Reply {
    let browser = authenticator.browser(&headers).await;
    let url = credentials
        .follow_sign_in_link(&link.ticket, &browser)
        .await?;
    Ok((FOR_A_BROWSER, Redirect::to(&url)).into_response())
}

pub async fn callback(
    credentials: State<Arc<InstallCredentials>>,
    authenticator: State<Arc<Authenticator>>,
    request_id: Extension<RequestId>,
    Segments(path): Segments<ServerPath>,
    Query(mut callback): Query<Callback>,
    headers: HeaderMap,
) -> Reply {
    callback.server_tag = Some(path.server);
    shared_callback(
        credentials,
        authenticator,
        request_id,
        Query(callback),
        headers,
    )
    .await
}

pub async fn shared_callback(
    State(credentials): State<Arc<InstallCredentials>>,
    State(authenticator): State<Arc<Authenticator>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Query(callback): Query<Callback>,
    headers: HeaderMap,
) -> Reply {
    let browser = authenticator.browser(&headers).await;
    let signed_in = credentials
        .finish_sign_in(callback, browser, request_id)
        .await?;
    Ok((FOR_A_BROWSER, page::last_page(&signed_in)).into_response())
}

pub async fn client_id_document(
    State(oauth): State<Arc<OAuth>>,
    Segments(path): Segments<ServerPath>,
) -> Reply<Json<Value>> {
    Ok(Json::of(&oauth.client_id_document(Some(&path.server))?))
}

pub async fn shared_client_id_document(State(oauth): State<Arc<OAuth>>) -> Reply<Json<Value>> {
    Ok(Json::of(&oauth.client_id_document(None)?))
}
