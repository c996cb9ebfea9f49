//! The providers that are mounted as sources.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use toolbay_door::extract::{Auth, Segments};
use toolbay_door::reply::{Json, NoContent, Reply, no_content};
use toolbay_model::{Caller, OrgId, Rank, Slug, Status, SuperAdmin, time};
use toolbay_registry::{SourceReport, Sources};

use super::packages::PulledPackage;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    source: Slug,
    rank: Rank,
    built_in: bool,
    digest: String,
    config_schema: Box<RawValue>,
    /// Of a team's source.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<PulledPackage>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceVersion {
    version: i64,
    live: bool,
    /// The orgs that run it ahead of the others.
    tried_by: Vec<OrgId>,
    digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<PulledPackage>,
}

#[derive(Serialize, JsonSchema)]
pub struct SourceVersions {
    /// Newest first.
    versions: Vec<SourceVersion>,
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
            digest: report.source.component.prefixed(),
            version: report.version.as_ref().map(|version| version.number),
            package: report
                .version
                .and_then(|version| version.package)
                .map(PulledPackage::from),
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

pub async fn versions(
    State(sources): State<Arc<Sources>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
) -> Reply<Json<SourceVersions>> {
    let history = sources.history(&operator, &name).await?;
    let versions = history.versions.into_values().rev().map(|version| {
        let trials = history
            .trials
            .iter()
            .filter(|(_, tried)| **tried == version.number);
        SourceVersion {
            version: version.number,
            live: version.number == history.live,
            tried_by: trials.map(|(org, _)| org.clone()).collect(),
            digest: version.component.prefixed(),
            created_at: (version.created_at_ms > 0)
                .then(|| time::to_seconds(version.created_at_ms)),
            package: version.package.map(PulledPackage::from),
        }
    });
    Ok(Json::of(&SourceVersions {
        versions: versions.collect(),
    }))
}

pub async fn unmount(
    State(sources): State<Arc<Sources>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
) -> Reply<NoContent> {
    sources.unmount(&operator, &name).await?;
    Ok(no_content())
}
