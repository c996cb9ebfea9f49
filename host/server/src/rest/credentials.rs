//! A user's own credential for an install: one that they give, or one that they sign in for.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Redirect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_auth::{Callback, CredentialRequest, OAuth, Serving};
use toolbay_model::{Caller, Identity, Install, Result};
use toolbay_registry::{InstallCredentials, Installs, SignedIn};

use super::installs::{InstallPath, WholeInstall};
use crate::extract::{
    Auth, Authenticator, Flag, JsonBody, OptionalJsonBody, Query, RequestId, Segments,
};
use crate::reply::{Json, NoContent, Reply, no_content};

const FOR_A_BROWSER: [(HeaderName, &str); 3] = [
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CredentialQuery {
    org: Flag,
    shared: Flag,
}

#[derive(Deserialize, JsonSchema)]
pub struct LinkQuery {
    ticket: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SignIn {
    url: String,
}

impl CredentialQuery {
    /// The org's own install of that name, or else a shared one. `shared` asks for the shared one alone.
    async fn find_install(
        &self,
        installs: &Installs,
        caller: &Caller,
        path: &InstallPath,
    ) -> Result<Install> {
        installs
            .in_reach(caller, &path.source, &path.name, self.shared.0)
            .await
    }
}

pub async fn put(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<CredentialQuery>,
    JsonBody(request): JsonBody<CredentialRequest>,
) -> Reply<Json<WholeInstall>> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let report = credentials.put(&caller, install, request).await?;
    let details = json!({ "lent": report.credential.as_ref().map(|own| own.lent) });
    Ok(Json::of(&WholeInstall::new(report, &caller)).audit_details(details))
}

pub async fn delete(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<CredentialQuery>,
) -> Reply<NoContent> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let Flag(of_org) = query.org;
    credentials.delete(&caller, install, of_org).await?;
    Ok(no_content().audit_details(json!({ "org": of_org })))
}

pub async fn authorize(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<CredentialQuery>,
    OptionalJsonBody(serving): OptionalJsonBody<Serving>,
) -> Reply<Json<SignIn>> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let url = credentials.authorize(&caller, install, serving).await?;
    Ok(Json::of(&SignIn { url }).audit_details(serving))
}

pub async fn start(
    State(credentials): State<Arc<InstallCredentials>>,
    State(authenticator): State<Arc<Authenticator>>,
    Query(link): Query<LinkQuery>,
    headers: HeaderMap,
) -> Reply {
    let visitor = visitor(&authenticator, &headers).await;
    let url = credentials
        .follow_sign_in_link(&link.ticket, visitor.as_ref())
        .await?;
    Ok((FOR_A_BROWSER, Redirect::to(&url)).into_response())
}

pub async fn callback(
    State(credentials): State<Arc<InstallCredentials>>,
    State(authenticator): State<Arc<Authenticator>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Query(callback): Query<Callback>,
    headers: HeaderMap,
) -> Reply {
    let visitor = visitor(&authenticator, &headers).await;
    let signed_in = credentials
        .finish_sign_in(callback, visitor, request_id)
        .await?;
    Ok((FOR_A_BROWSER, confirmation(&signed_in)).into_response())
}

pub async fn client_id_document(State(oauth): State<Arc<OAuth>>) -> Json<Value> {
    Json::of(&oauth.client_id_document())
}

/// Who the browser's user is, if a gateway or a key says so.
async fn visitor(authenticator: &Authenticator, headers: &HeaderMap) -> Option<Identity> {
    let caller = authenticator.authenticate(headers).await.ok()?;
    Some(caller.identity().clone())
}

fn confirmation(
    SignedIn {
        identity,
        install,
        serving,
    }: &SignedIn,
) -> String {
    let who = if serving.org {
        "everybody".to_owned()
    } else {
        format!("{:?}", identity.user.as_str())
    };
    format!(
        "Signed in. Through \"{install}\", {who} in the org \"{}\" now acts with your account. You can close this page.\n\n\
         If you did not mean that, withdraw toolbay's access in your account's settings, and tell an admin.\n",
        identity.org
    )
}
