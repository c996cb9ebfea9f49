use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{Caller, Rank, Slug, SuperAdmin};
use toolbay_plane::SourceReport;

use crate::changes::Noting;
use crate::extract::{Auth, Component, Query, Segments};
use crate::reply::{Reply, Shown, Stored, no_content, show, view};
use crate::routes::AppState;

#[derive(Deserialize, JsonSchema)]
pub struct MountQuery {
    rank: Option<Rank>,
}

view! { Source { source: Slug, rank: Rank, built_in: bool, digest: String, config_schema: Box<RawValue> } }
view! { Sources { sources: Vec<Source> } }

fn shown(
    SourceReport {
        source,
        config_schema,
    }: SourceReport,
) -> Source {
    Source {
        source: source.name,
        rank: source.rank,
        built_in: source.built_in,
        digest: format!("sha256:{}", source.component),
        config_schema: RawValue::from_string(config_schema).unwrap_or_default(),
    }
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Sources>> {
    show(&Sources {
        sources: app
            .plane
            .sources(&caller)
            .await?
            .into_iter()
            .map(shown)
            .collect(),
    })
}

pub async fn mount(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    Query(query): Query<MountQuery>,
    Component(component): Component,
) -> Reply<Stored<Source>> {
    let (is_new, report) = app
        .plane
        .mount_source(&operator, name, query.rank, &component)
        .await?;
    let source = shown(report);
    Ok(show(&source)
        .noting(json!({ "rank": source.rank, "digest": source.digest }))?
        .created_if(is_new))
}

pub async fn unmount(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
) -> Reply<Shown<(), 204>> {
    app.plane.unmount_source(&operator, &name).await?;
    no_content()
}
