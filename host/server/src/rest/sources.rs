//! The providers that are mounted as sources.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{Caller, OrgId, Rank, Slug, Status, SuperAdmin};
use toolbay_registry::{SourceReport, Sources};

use crate::extract::{Auth, Component, Query, Segments};
use crate::reply::{Json, NoContent, Reply, Stored, no_content};

#[derive(Deserialize, JsonSchema)]
pub struct MountQuery {
    rank: Option<Rank>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    source: Slug,
    rank: Rank,
    built_in: bool,
    digest: String,
    config_schema: Box<RawValue>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Sources")]
pub struct SourceList {
    sources: Vec<Source>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceInstall {
    org: OrgId,
    source: Slug,
    name: Slug,
    shared: bool,
    version: i64,
    status: Status,
    tool_count: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct SourceInstalls {
    installs: Vec<SourceInstall>,
}

impl From<SourceReport> for Source {
    fn from(report: SourceReport) -> Self {
        Self {
            source: report.source.name,
            rank: report.source.rank,
            built_in: report.source.built_in,
            digest: format!("sha256:{}", report.source.component),
            config_schema: RawValue::from_string(report.config_schema).unwrap_or_default(),
        }
    }
}

pub async fn list(
    State(sources): State<Arc<Sources>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<SourceList>> {
    let reports = sources.list(&caller).await?;
    Ok(Json::of(&SourceList {
        sources: reports.into_iter().map(Source::from).collect(),
    }))
}

pub async fn installs(
    State(sources): State<Arc<Sources>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
) -> Reply<Json<SourceInstalls>> {
    let found = sources.installs(&operator, &name).await?;
    let installs = found.into_iter().map(|install| SourceInstall {
        org: install.org,
        source: install.source.name,
        name: install.name,
        shared: install.shared,
        version: install.version,
        status: install.health.status,
        tool_count: install.health.tools,
    });
    Ok(Json::of(&SourceInstalls {
        installs: installs.collect(),
    }))
}

pub async fn mount(
    State(sources): State<Arc<Sources>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    Query(query): Query<MountQuery>,
    Component(component): Component,
) -> Reply<Stored<Source>> {
    let (is_new, report) = sources
        .mount(&operator, name, query.rank, &component)
        .await?;
    let source = Source::from(report);
    let details = json!({ "rank": source.rank, "digest": source.digest });
    Ok(Json::of(&source).created_if(is_new).audit_details(details))
}

pub async fn unmount(
    State(sources): State<Arc<Sources>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
) -> Reply<NoContent> {
    sources.unmount(&operator, &name).await?;
    Ok(no_content())
}
