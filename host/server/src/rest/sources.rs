use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use toolbay_model::json::{self, ObjectWriter};
use toolbay_model::{Caller, Rank, Slug, SuperAdmin};
use toolbay_plane::SourceReport;

use crate::changes::Noting;
use crate::extract::{Auth, Query, Segments, read_upload};
use crate::reply::{Reply, created_or_ok, json_text, no_content};
use crate::routes::AppState;

#[derive(Deserialize)]
pub struct MountQuery {
    rank: Option<Rank>,
}

fn write_source(text: &mut String, SourceReport { source, config_schema }: SourceReport) {
    ObjectWriter::new(text)
        .string("source", source.name.as_str())
        .raw("rank", &source.rank.to_string())
        .flag("builtIn", source.built_in)
        .string("digest", &format!("sha256:{}", source.component))
        .raw("configSchema", &config_schema);
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    let sources = app.plane.sources(&caller).await?;
    Ok(json_text(StatusCode::OK, json::object(|body| json::write_array(body.key("sources"), sources, write_source))))
}

pub async fn mount(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    Query(query): Query<MountQuery>,
    body: Body,
) -> Reply {
    let component = read_upload(body, app.plane.limits()).await?;
    let (is_new, report) = app.plane.mount_source(&operator, name, query.rank, &component).await?;
    let details =
        serde_json::json!({ "rank": report.source.rank, "digest": format!("sha256:{}", report.source.component) });
    let mut text = String::new();
    write_source(&mut text, report);
    Ok(json_text(created_or_ok(is_new), text)).noting(details)
}

pub async fn unmount(app: AppState, Auth(operator): Auth<SuperAdmin>, Segments(name): Segments<Slug>) -> Reply {
    app.plane.unmount_source(&operator, &name).await?;
    no_content()
}
