//! How much an org may store, and how much it does.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use toolbay_door::extract::{Auth, JsonBody, OrgQuery, Query};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::quota::Quota;
use toolbay_model::{Caller, OrgId, Result, SuperAdmin};
use toolbay_policy::{OrgQuotas, QuotaUse};

#[derive(Serialize, JsonSchema)]
pub struct QuotaReport {
    org: OrgId,
    quotas: Vec<QuotaRow>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuotaRow {
    name: Quota,
    used: usize,
    limit: usize,
    is_default: bool,
}

impl From<QuotaUse> for QuotaRow {
    fn from(row: QuotaUse) -> Self {
        Self {
            name: row.quota,
            used: row.used,
            limit: row.limit,
            is_default: !row.is_set,
        }
    }
}

pub async fn get(
    State(quotas): State<Arc<OrgQuotas>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<OrgQuery>,
) -> Reply<Json<QuotaReport>> {
    Ok(Json::of(&report(&quotas, &caller, query.org).await?))
}

pub async fn set(
    State(quotas): State<Arc<OrgQuotas>>,
    Auth(operator): Auth<SuperAdmin>,
    Query(query): Query<OrgQuery>,
    JsonBody(changes): JsonBody<BTreeMap<Quota, Option<usize>>>,
) -> Reply<Json<QuotaReport>> {
    quotas.set(&operator, query.org.as_ref(), &changes).await?;
    let report = report(&quotas, &operator, query.org).await?;
    Ok(Json::of(&report)
        .audit_resource(&report.org)
        .audit_details(json!({ "quotas": changes })))
}

async fn report(quotas: &OrgQuotas, caller: &Caller, org: Option<OrgId>) -> Result<QuotaReport> {
    let rows = quotas.report(caller, org.as_ref()).await?;
    Ok(QuotaReport {
        org: org.unwrap_or_else(|| caller.org().clone()),
        quotas: rows.into_iter().map(QuotaRow::from).collect(),
    })
}
