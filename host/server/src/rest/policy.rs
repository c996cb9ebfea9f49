use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolbay_model::policy::Policy;
use toolbay_model::{Admin, Caller, OrgId};

use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Query};
use crate::reply::{Reply, Shown, show};
use crate::routes::AppState;

#[derive(Deserialize, JsonSchema)]
pub struct Whose {
    pub org: Option<OrgId>,
}

pub async fn get(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Query(Whose { org }): Query<Whose>,
) -> Reply<Shown<Policy>> {
    show(&app.plane.policy(&caller, org.as_ref()).await?)
}

pub async fn put(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Query(Whose { org }): Query<Whose>,
    JsonBody(asked): JsonBody<Policy>,
) -> Reply<Shown<Policy>> {
    let policy = app.plane.put_policy(&admin, org.as_ref(), asked).await?;
    show(&policy)
        .naming(org.as_ref().unwrap_or(admin.org()))
        .noting(json!(policy))
}
