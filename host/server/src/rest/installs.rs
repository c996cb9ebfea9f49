//! Installs of any source.

mod versions;
mod view;

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolbay_door::extract::{Auth, Conditional, OptionalJsonBody, Query, Segments, Upload, Viewer};
use toolbay_door::reply::{Json, NoContent, Reply, Stored, no_content};
use toolbay_model::{Admin, Caller, Check, ProjectId, Slug, time};
use toolbay_policy::ToolLists;
use toolbay_registry::{InstallPatch, InstallReport, InstallRequest, Installs, RollbackRequest};
use toolbay_runner::GuestLogs;

pub use self::versions::{version, versions};
use self::view::InstallSummary;
pub use self::view::{WholeInstall, granted_powers, powers_of};

#[derive(Deserialize)]
pub struct InstallPath {
    pub source: Slug,
    pub name: Slug,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogQuery {
    request_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Installs")]
pub struct InstallList {
    installs: Vec<InstallSummary>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogLine {
    time: i64,
    level: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<ProjectId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<Arc<str>>,
}

#[derive(Serialize, JsonSchema)]
pub struct LogLines {
    lines: Vec<LogLine>,
}

impl From<toolbay_store::LogLine> for LogLine {
    fn from(line: toolbay_store::LogLine) -> Self {
        Self {
            time: time::to_seconds(line.time_ms),
            level: line.level,
            message: line.message,
            project: line.project,
            request_id: line.request_id,
        }
    }
}

pub async fn list(
    State(installs): State<Arc<Installs>>,
    State(lists): State<Arc<ToolLists>>,
    Viewer(caller): Viewer<Caller>,
) -> Reply<Json<InstallList>> {
    let hidden = lists.hidden_installs(&caller).await?;
    let mut found = installs.list(&caller).await?;
    found.retain(|install| !hidden.contains(install));
    let summaries = found
        .iter()
        .map(|install| InstallSummary::new(install, &caller));
    Ok(Json::of(&InstallList {
        installs: summaries.collect(),
    }))
}

pub async fn get(
    State(installs): State<Arc<Installs>>,
    State(lists): State<Arc<ToolLists>>,
    Viewer(caller): Viewer<Caller>,
    Segments(path): Segments<InstallPath>,
) -> Reply<Json<WholeInstall>> {
    let report = installs.get(&caller, &path.source, &path.name).await?;
    lists
        .hidden_installs(&caller)
        .await?
        .check(&report.install)?;
    Ok(WholeInstall::reply(report, &caller))
}

pub async fn put(
    State(installs): State<Arc<Installs>>,
    Conditional(admin): Conditional,
    Segments(path): Segments<InstallPath>,
    Upload(request): Upload<InstallRequest>,
) -> Reply<Stored<WholeInstall>> {
    let (is_new, report) = installs
        .put(&admin, &path.source, &path.name, request)
        .await?;
    Ok(changed(report, &admin).created_if(is_new))
}

pub async fn patch(
    State(installs): State<Arc<Installs>>,
    Conditional(admin): Conditional,
    Segments(path): Segments<InstallPath>,
    Upload(patch): Upload<InstallPatch>,
) -> Reply<Json<WholeInstall>> {
    let report = installs
        .patch(&admin, &path.source, &path.name, patch)
        .await?;
    Ok(changed(report, &admin))
}

pub async fn refresh(
    State(installs): State<Arc<Installs>>,
    Auth(admin): Auth<Admin>,
    Segments(path): Segments<InstallPath>,
) -> Reply<Json<WholeInstall>> {
    let report = installs.refresh(&admin, &path.source, &path.name).await?;
    Ok(changed(report, &admin))
}

pub async fn roll_back(
    State(installs): State<Arc<Installs>>,
    Conditional(admin): Conditional,
    Segments(path): Segments<InstallPath>,
    OptionalJsonBody(request): OptionalJsonBody<RollbackRequest>,
) -> Reply<Json<WholeInstall>> {
    let report = installs
        .roll_back(&admin, &path.source, &path.name, request)
        .await?;
    Ok(changed(report, &admin))
}

pub async fn delete(
    State(installs): State<Arc<Installs>>,
    Conditional(admin): Conditional,
    Segments(path): Segments<InstallPath>,
) -> Reply<NoContent> {
    installs.delete(&admin, &path.source, &path.name).await?;
    Ok(no_content())
}

pub async fn logs(
    State(installs): State<Arc<Installs>>,
    State(logs): State<Arc<GuestLogs>>,
    State(lists): State<Arc<ToolLists>>,
    Viewer(admin): Viewer<Admin>,
    Segments(path): Segments<InstallPath>,
    Query(query): Query<LogQuery>,
) -> Reply<Json<LogLines>> {
    let install = if admin.is_onlooker() {
        installs
            .in_reach(&admin, &path.source, &path.name, false)
            .await?
    } else {
        installs.own(&admin, &path.source, &path.name).await?
    };
    lists.hidden_installs(&admin).await?.check(&install)?;
    let lines = logs
        .lines(&admin, &install, query.request_id.as_deref())
        .await?;
    Ok(Json::of(&LogLines {
        lines: lines.into_iter().map(LogLine::from).collect(),
    }))
}

/// The install after a change, with its powers noted for the audit log.
fn changed<const OTHER_STATUS: u16>(
    report: InstallReport,
    caller: &Caller,
) -> Json<WholeInstall, 200, OTHER_STATUS> {
    let powers = granted_powers(&report);
    WholeInstall::reply(report, caller).audit_details(powers)
}

pub async fn check(
    State(installs): State<Arc<Installs>>,
    Auth(admin): Auth<Admin>,
    Segments(path): Segments<InstallPath>,
) -> Reply<Json<Check>> {
    let check = installs.check(&admin, &path.source, &path.name).await?;
    Ok(Json::of(&check).audit_details(json!({ "failed": check.failed })))
}
