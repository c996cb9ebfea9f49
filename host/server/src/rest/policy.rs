//! An org's budgets and rate limits.

use std::sync::Arc;

use axum::extract::State;
use toolbay_door::extract::{Auth, Conditional, JsonBody, OrgQuery, Query};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::policy::{Policy, PolicyRequest};
use toolbay_model::{Caller, Tag};
use toolbay_policy::Policies;

pub async fn get(
    State(policies): State<Arc<Policies>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<OrgQuery>,
) -> Reply<Json<Policy>> {
    let policy = policies.get(&caller, query.org.as_ref()).await?;
    Ok(Json::of(&policy).tagged(Tag::of(&policy)))
}

pub async fn put(
    State(policies): State<Arc<Policies>>,
    Conditional(admin): Conditional,
    Query(query): Query<OrgQuery>,
    JsonBody(asked): JsonBody<PolicyRequest>,
) -> Reply<Json<Policy>> {
    let policy = policies.put(&admin, query.org.as_ref(), asked).await?;
    let org = query.org.as_ref().unwrap_or(admin.org());
    Ok(Json::of(&policy)
        .tagged(Tag::of(&policy))
        .audit_resource(org)
        .audit_details(&policy))
}
