use axum::Extension;

use axum::http::header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Redirect};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolbay_model::{Caller, Identity};
use toolbay_plane::{Callback, CredentialRequest, Serving, SignedIn};

use super::installs::{Place, WholeInstall, in_full};
use crate::changes::Noting;
use crate::extract::{self, Auth, Flag, JsonBody, Query, RequestId, Segments, Unread};
use crate::reply::{Reply, Shown, no_content, show, view};
use crate::routes::{App, AppState};

const FOR_A_BROWSER: [(HeaderName, &str); 3] = [
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Which {
    org: Flag,
    shared: Flag,
}

#[derive(Deserialize, JsonSchema)]
pub struct Link {
    ticket: String,
}

view! { SignIn { url: String } }

pub async fn put(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Segments((source, name)): Place,
    Query(which): Query<Which>,
    JsonBody(request): JsonBody<CredentialRequest>,
) -> Reply<Shown<WholeInstall>> {
    let find = || {
        app.plane
            .install_in_reach(&caller, &source, &name, which.shared.0)
    };
    app.plane
        .put_credential(&caller, find().await?, request)
        .await?;
    let report = app.plane.report_on(&caller, find().await?).await?;
    let details = json!({ "lent": report.credential.as_ref().map(|own| own.lent) });
    in_full(report, &caller).noting(details)
}

pub async fn delete(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Segments((source, name)): Place,
    Query(Which {
        org: Flag(org),
        shared,
    }): Query<Which>,
) -> Reply<Shown<(), 204>> {
    let install = app
        .plane
        .install_in_reach(&caller, &source, &name, shared.0)
        .await?;
    app.plane.delete_credential(&caller, install, org).await?;
    no_content().noting(json!({ "org": org }))
}

pub async fn authorize(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Segments((source, name)): Place,
    Query(which): Query<Which>,
    Unread(request, _): Unread<Serving>,
) -> Reply<Shown<SignIn>> {
    let install = app
        .plane
        .install_in_reach(&caller, &source, &name, which.shared.0)
        .await?;
    let limits = app.plane.limits();
    let body = extract::read_body(request.into_body(), limits).await?;
    let serving: Serving = if body.is_empty() {
        Serving::default()
    } else {
        extract::parse_json(&body, limits)?
    };
    show(&SignIn {
        url: app.plane.authorize(&caller, install, serving).await?,
    })
    .noting(json!(serving))
}

async fn visitor(app: &App, headers: &HeaderMap) -> Option<Identity> {
    Some(
        extract::authenticate(&app.plane, headers)
            .await
            .ok()?
            .identity()
            .clone(),
    )
}

pub async fn start(
    app: AppState,
    Query(Link { ticket }): Query<Link>,
    headers: HeaderMap,
) -> Reply {
    let url = app
        .plane
        .follow_sign_in_link(&ticket, visitor(&app, &headers).await.as_ref())
        .await?;
    Ok((FOR_A_BROWSER, Redirect::to(&url)).into_response())
}

pub async fn callback(
    app: AppState,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Query(callback): Query<Callback>,
    headers: HeaderMap,
) -> Reply {
    let SignedIn {
        identity,
        install,
        serving,
    } = app
        .plane
        .finish_sign_in(callback, visitor(&app, &headers).await, request_id)
        .await?;
    let who = if serving.org {
        "everybody".to_owned()
    } else {
        format!("{:?}", identity.user.as_str())
    };
    let text = format!(
        "Signed in. Through \"{install}\", {who} in the org \"{}\" now acts with your account. You can close this page.\n\n\
         If you did not mean that, withdraw toolbay's access in your account's settings, and tell an admin.\n",
        identity.org
    );
    Ok((FOR_A_BROWSER, text).into_response())
}

pub async fn client_id_document(app: AppState) -> Reply<Shown<serde_json::Value>> {
    show(&app.plane.face().client_id_document())
}
