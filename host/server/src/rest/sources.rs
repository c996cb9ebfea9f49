//! The providers that are mounted as sources.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{Caller, Rank, Slug, SuperAdmin};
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
