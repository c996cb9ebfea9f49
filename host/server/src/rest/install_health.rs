//! How each install's calls have lately gone.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use toolbay_door::extract::Viewer;
use toolbay_door::reply::{Json, Reply};
use toolbay_ledger::{CallSummary, Records};
use toolbay_model::{Admin, Record, Slug, Status, time};
use toolbay_registry::Installs;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallHealth {
    source: Slug,
    name: Slug,
    shared: bool,
    /// Of its latest listing.
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Its status is not `ok`, or its latest five calls have failed.
    failing: bool,
    hour: CallSummary,
    day: CallSummary,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<LastError>,
}

#[derive(Serialize, JsonSchema)]
pub struct LastError {
    record: String,
    time: i64,
    tool: String,
    code: String,
    cause: String,
}

#[derive(Serialize, JsonSchema)]
pub struct HealthReport {
    installs: Vec<InstallHealth>,
}

impl From<Record> for LastError {
    fn from(record: Record) -> Self {
        Self {
            record: record.id.to_string(),
            time: time::to_seconds(record.time_ms),
            tool: record.resource,
            code: record
                .code
                .unwrap_or_else(|| record.outcome.as_str().to_owned()),
            cause: record.cause.unwrap_or_default(),
        }
    }
}

pub async fn report(
    State(installs): State<Arc<Installs>>,
    State(records): State<Arc<Records>>,
    Viewer(admin): Viewer<Admin>,
) -> Reply<Json<HealthReport>> {
    let mut by_install = records.health(&admin).await?;
    let mut report = Vec::new();
    for install in installs.list(&admin).await? {
        if install.check_is_within(&admin).is_err() {
            continue;
        }
        let calls = by_install.remove(&install.id).unwrap_or_default();
        report.push(InstallHealth {
            source: install.source.name,
            name: install.name,
            shared: install.shared,
            status: install.health.status,
            // Where a shared install points is its owner's business.
            reason: install
                .health
                .reason
                .filter(|_| install.org == *admin.org()),
            failing: calls.is_failing || install.health.status != Status::Ok,
            hour: calls.hour,
            day: calls.day,
            last_error: calls.last_failure.map(LastError::from),
        });
    }
    Ok(Json::of(&HealthReport { installs: report }))
}
