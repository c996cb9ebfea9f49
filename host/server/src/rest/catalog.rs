use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolbay_model::catalog::{self, Curation, Package, Standing};
use toolbay_model::{Caller, SuperAdmin, time};
use toolbay_plane::{CatalogQuery, Input, SyncReport, inputs_of};

use crate::changes::Noting;
use crate::extract::{Auth, Flag, JsonBody, Query, Segments};
use crate::reply::{Reply, Shown, show, unless_empty, view};
use crate::routes::AppState;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListQuery {
    q: String,
    featured: Flag,
    official: Flag,
    status: Option<Standing>,
    limit: i64,
    offset: i64,
}

view! { Remote { transport: String, url: String } optional { inputs: Vec<Input> } }

view! {
    Listing {
        id: String, name: String, vendor: String, description: String, version: String, transports: Vec<String>,
        registry: String, synced: i64, hidden: bool, featured: bool, official: bool, status: Standing,
    } optional {
        title: String, repo: String, site: String, packages: Vec<Package>, remotes: Vec<Remote>, logo: String,
        status_message: String,
    }
}

view! { Listings { catalog: Vec<Listing>, total: usize, limit: usize, offset: usize } }

view! {
    SyncState { state: &'static str } optional {
        added: usize, updated: usize, skipped: usize, total: usize, registry: String, pages: usize,
        started_at: i64, finished_at: i64, reason: String,
    }
}

fn shown(
    catalog::Listing {
        entry,
        registry,
        synced_at_ms,
        curation,
    }: catalog::Listing,
) -> Listing {
    let remote = |remote: catalog::Remote| Remote {
        inputs: unless_empty(inputs_of(&remote)),
        transport: remote.transport,
        url: remote.url,
    };
    Listing {
        id: entry.id(),
        vendor: entry.vendor().to_owned(),
        transports: entry.transports().into_iter().map(str::to_owned).collect(),
        official: entry.is_official(&curation),
        name: entry.name,
        title: entry.title,
        description: entry.description,
        repo: entry.repo,
        site: entry.site,
        version: entry.version,
        packages: unless_empty(entry.packages),
        remotes: unless_empty(entry.remotes.into_iter().map(remote).collect()),
        registry,
        synced: time::to_seconds(synced_at_ms),
        hidden: curation.hidden == Some(true),
        featured: curation.featured == Some(true),
        logo: curation.logo.filter(|logo| !logo.is_empty()).or(entry.icon),
        status: entry.status,
        status_message: entry.status_message,
    }
}

fn shown_sync(report: Option<SyncReport>) -> SyncState {
    let report = report.as_ref();
    let state = match report.map(|report| (&report.error, report.finished_at_ms)) {
        None => "idle",
        Some((Some(_), _)) => "failed",
        Some((None, Some(_))) => "done",
        Some((None, None)) => "running",
    };
    SyncState {
        state,
        added: report.map(|report| report.added),
        updated: report.map(|report| report.updated),
        skipped: report.map(|report| report.skipped),
        total: report
            .map(|report| report.total)
            .filter(|_| state == "done"),
        registry: report.map(|report| report.registry.clone()),
        pages: report.map(|report| report.pages),
        started_at: report.map(|report| time::to_seconds(report.started_at_ms)),
        finished_at: report
            .and_then(|report| report.finished_at_ms)
            .map(time::to_seconds),
        reason: report
            .and_then(|report| report.error.as_ref())
            .map(ToString::to_string),
    }
}

pub async fn list(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Shown<Listings>> {
    let ListQuery {
        q: text,
        featured: Flag(only_featured),
        official: Flag(only_official),
        status,
        limit,
        offset,
    } = query;
    let page = app
        .plane
        .catalog(
            &caller,
            CatalogQuery {
                text,
                only_featured,
                only_official,
                status,
                limit,
                offset,
            },
        )
        .await?;
    show(&Listings {
        catalog: page.listings.into_iter().map(shown).collect(),
        total: page.total,
        limit: page.limit,
        offset: page.offset,
    })
}

pub async fn get(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
) -> Reply<Shown<Listing>> {
    show(&shown(app.plane.catalog_listing(&caller, &id).await?))
}

pub async fn curate(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(id): Segments<String>,
    JsonBody(change): JsonBody<Curation>,
) -> Reply<Shown<Listing>> {
    let details = json!(change);
    show(&shown(app.plane.curate(&operator, &id, change).await?)).noting(details)
}

pub async fn sync(app: AppState, Auth(operator): Auth<SuperAdmin>) -> Reply<Shown<SyncState>> {
    let report = shown_sync(Some(app.plane.sync_catalog(&operator).await?));
    show(&report).noting(json!(report))
}

pub async fn progress(app: AppState, Auth(operator): Auth<SuperAdmin>) -> Reply<Shown<SyncState>> {
    show(&shown_sync(app.plane.sync_progress(&operator)))
}
