//! A user's own credential for an install.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolbay_auth::CredentialRequest;
use toolbay_door::extract::{Auth, Flag, JsonBody, Query, Segments};
use toolbay_door::reply::{Json, NoContent, Reply, no_content};
use toolbay_model::{Caller, Install, Result};
use toolbay_registry::{InstallCredentials, Installs};

use super::installs::{InstallPath, WholeInstall};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SharedQuery {
    shared: Flag,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeleteQuery {
    org: Flag,
    shared: Flag,
}

#[derive(Deserialize, JsonSchema)]
pub struct Lending {
    lend: bool,
}

impl SharedQuery {
    /// The org's own install of that name, or else a shared one. `shared` asks for the shared one alone.
    pub async fn find_install(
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
    Query(query): Query<SharedQuery>,
    JsonBody(request): JsonBody<CredentialRequest>,
) -> Reply<Json<WholeInstall>> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let report = credentials.put(&caller, install, request).await?;
    let details = json!({ "lent": report.credential.as_ref().map(|own| own.lent) });
    Ok(WholeInstall::reply(report, &caller).audit_details(details))
}

pub async fn lend(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<SharedQuery>,
    JsonBody(Lending { lend }): JsonBody<Lending>,
) -> Reply<Json<WholeInstall>> {
    let install = query.find_install(&installs, &caller, &path).await?;
    let report = credentials.lend(&caller, install, lend).await?;
    Ok(WholeInstall::reply(report, &caller).audit_details(json!({ "lent": lend })))
}

pub async fn delete(
    State(credentials): State<Arc<InstallCredentials>>,
    State(installs): State<Arc<Installs>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<InstallPath>,
    Query(DeleteQuery { org, shared }): Query<DeleteQuery>,
) -> Reply<NoContent> {
    let install = SharedQuery { shared }
        .find_install(&installs, &caller, &path)
        .await?;
    let not_revoked = credentials.delete(&caller, install, org.0).await?;
    Ok(no_content().audit_details(
        json!({ "org": org.0, "notRevoked": not_revoked.map(|error| error.detail) }),
    ))
}
