//! The origins at private addresses that an org may reach.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_door::extract::{Auth, JsonBody, OrgQuery, Query};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::{Admin, OrgId, Origin, SuperAdmin};
use toolbay_registry::PrivateOrigins;

#[derive(Serialize, JsonSchema)]
pub struct OpenOrigins {
    org: OrgId,
    origins: BTreeSet<Origin>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OriginChanges {
    open: BTreeSet<Origin>,
    close: BTreeSet<Origin>,
}

pub async fn list(
    State(private): State<Arc<PrivateOrigins>>,
    Auth(admin): Auth<Admin>,
    Query(query): Query<OrgQuery>,
) -> Reply<Json<OpenOrigins>> {
    let origins = private.list(&admin, query.org.as_ref()).await?;
    Ok(Json::of(&OpenOrigins {
        org: query.org.unwrap_or_else(|| admin.org().clone()),
        origins,
    }))
}

pub async fn change(
    State(private): State<Arc<PrivateOrigins>>,
    Auth(operator): Auth<SuperAdmin>,
    Query(query): Query<OrgQuery>,
    JsonBody(changes): JsonBody<OriginChanges>,
) -> Reply<Json<OpenOrigins>> {
    let origins = private
        .change(&operator, query.org.as_ref(), &changes.open, &changes.close)
        .await?;
    let open = OpenOrigins {
        org: query.org.unwrap_or_else(|| operator.org().clone()),
        origins,
    };
    Ok(Json::of(&open)
        .audit_resource(&open.org)
        .audit_details(changes))
}
