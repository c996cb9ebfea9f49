//! What load balancers and scrapers ask.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use toolbay_door::extract::{Authenticator, bearer_token};
use toolbay_door::reply::{Json, Reply};
use toolbay_ledger::Records;
use toolbay_model::{Code, OrgId};
use toolbay_policy::Resolver;

use crate::metrics::Metrics;

/// A balancer is to hear of a frozen database before its own probe gives up.
const READY_TIMEOUT: Duration = Duration::from_secs(3);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
}

pub async fn live() -> Json<Health> {
    Json::of(&Health { status: "ok" })
}

/// Whether calls can be served: the stores answer, and records can be written.
pub async fn ready(
    State(stopping): State<CancellationToken>,
    State(resolver): State<Arc<Resolver>>,
    State(records): State<Arc<Records>>,
) -> Reply<Json<Health>> {
    if stopping.is_cancelled() {
        return Err(Code::Draining.because("this host is stopping").into());
    }
    let stores_answer = async {
        resolver.revisions(&OrgId::default()).await?;
        records.check_ready().await
    };
    let silent = |_| Code::StoreUnavailable.because("the store does not answer");
    tokio::time::timeout(READY_TIMEOUT, stores_answer)
        .await
        .map_err(silent)??;
    Ok(Json::of(&Health { status: "ready" }))
}

/// For the key that is set apart for it, or a SuperAdmin.
pub async fn metrics(
    State(metrics): State<Arc<Metrics>>,
    State(authenticator): State<Arc<Authenticator>>,
    headers: HeaderMap,
) -> Reply {
    let has_metrics_key = bearer_token(&headers).is_ok_and(|key| metrics.accepts_key(key));
    if !has_metrics_key {
        authenticator
            .authenticate(&headers)
            .await?
            .into_super_admin()?;
    }
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], metrics.render()?).into_response())
}
