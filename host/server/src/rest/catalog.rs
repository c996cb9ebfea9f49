use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_model::catalog::{Curation, Listing, Remote, Standing};
use toolbay_model::{Caller, SuperAdmin, time};
use toolbay_plane::{CatalogQuery, SyncReport, inputs_of};

use crate::changes::Noting;
use crate::extract::{Auth, Flag, JsonBody, Query, Segments};
use crate::reply::{Reply, ok, without_nulls};
use crate::routes::AppState;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListQuery {
    q: String,
    featured: Flag,
    official: Flag,
    status: Option<Standing>,
    limit: i64,
    offset: i64,
}

fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

fn shown_remote(remote: &Remote) -> Value {
    without_nulls(
        json!({ "transport": remote.transport, "url": remote.url, "inputs": unless_empty(&inputs_of(remote)) }),
    )
}

fn shown(Listing { entry, registry, synced_at_ms, curation }: &Listing) -> Value {
    without_nulls(json!({
        "id": entry.id(),
        "name": entry.name,
        "vendor": entry.vendor(),
        "title": entry.title,
        "description": entry.description,
        "repo": entry.repo,
        "site": entry.site,
        "version": entry.version,
        "transports": entry.transports(),
        "packages": unless_empty(&entry.packages),
        "remotes": unless_empty(&entry.remotes.iter().map(shown_remote).collect::<Vec<_>>()),
        "registry": registry,
        "synced": time::to_seconds(*synced_at_ms),
        "hidden": curation.hidden == Some(true),
        "featured": curation.featured == Some(true),
        "official": entry.is_official(curation),
        "logo": curation.logo.as_ref().filter(|logo| !logo.is_empty()).or(entry.icon.as_ref()),
        "status": entry.status,
        "statusMessage": entry.status_message,
    }))
}

fn shown_sync(report: SyncReport) -> Value {
    let state = match (&report.error, report.finished_at_ms) {
        (Some(_), _) => "failed",
        (None, Some(_)) => "done",
        (None, None) => "running",
    };
    without_nulls(json!({
        "added": report.added,
        "updated": report.updated,
        "total": (state == "done").then_some(report.total),
        "registry": report.registry,
        "skipped": report.skipped,
        "state": state,
        "pages": report.pages,
        "startedAt": time::to_seconds(report.started_at_ms),
        "finishedAt": report.finished_at_ms.map(time::to_seconds),
        "reason": report.error.map(|error| error.detail),
    }))
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>, Query(query): Query<ListQuery>) -> Reply {
    let ListQuery { q: text, featured: Flag(only_featured), official: Flag(only_official), status, limit, offset } =
        query;
    let page =
        app.plane.catalog(&caller, CatalogQuery { text, only_featured, only_official, status, limit, offset }).await?;
    let catalog: Value = page.listings.iter().map(shown).collect();
    ok(&json!({ "catalog": catalog, "total": page.total, "limit": page.limit, "offset": page.offset }))
}

pub async fn get(app: AppState, Auth(caller): Auth<Caller>, Segments(id): Segments<String>) -> Reply {
    ok(&shown(&app.plane.catalog_listing(&caller, &id).await?))
}

pub async fn curate(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(id): Segments<String>,
    JsonBody(change): JsonBody<Curation>,
) -> Reply {
    let details = json!(change);
    ok(&shown(&app.plane.curate(&operator, &id, change).await?)).noting(details)
}

pub async fn sync(app: AppState, Auth(operator): Auth<SuperAdmin>) -> Reply {
    let report = shown_sync(app.plane.sync_catalog(&operator).await?);
    ok(&report).noting(report)
}

pub async fn progress(app: AppState, Auth(operator): Auth<SuperAdmin>) -> Reply {
    ok(&app.plane.sync_progress(&operator).map_or_else(|| json!({ "state": "idle" }), shown_sync))
}
