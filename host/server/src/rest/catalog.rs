//! The catalog of public MCP servers.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolbay_catalog::{Catalog, CatalogQuery, Input, SyncReport, inputs_of, inputs_of_package};
use toolbay_door::extract::{Auth, Flag, JsonBody, Query, Segments};
use toolbay_door::reply::{Json, Reply, unless_empty};
use toolbay_model::catalog::{self, CatalogListing, Curation, EntryStatus};
use toolbay_model::{Caller, SuperAdmin, time};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListQuery {
    q: String,
    featured: Flag,
    official: Flag,
    status: Option<EntryStatus>,
    limit: i64,
    offset: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Package {
    registry: String,
    identifier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runtime: Option<String>,
    transport: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Vec<Input>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Remote {
    transport: String,
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Vec<Input>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    id: String,
    name: String,
    vendor: String,
    description: String,
    version: String,
    transports: Vec<String>,
    registry: String,
    synced: i64,
    hidden: bool,
    featured: bool,
    official: bool,
    status: EntryStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    packages: Option<Vec<Package>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remotes: Option<Vec<Remote>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_message: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listings {
    catalog: Vec<Listing>,
    total: usize,
    limit: usize,
    offset: usize,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncState {
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    added: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    updated: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registry: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pages: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finished_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl From<catalog::Package> for Package {
    fn from(package: catalog::Package) -> Self {
        Self {
            inputs: unless_empty(inputs_of_package(&package)),
            registry: package.registry,
            identifier: package.identifier,
            version: package.version,
            runtime: package.runtime,
            transport: package.transport,
        }
    }
}

impl From<catalog::Remote> for Remote {
    fn from(remote: catalog::Remote) -> Self {
        Self {
            inputs: unless_empty(inputs_of(&remote)),
            transport: remote.transport,
            url: remote.url,
        }
    }
}

impl From<CatalogListing> for Listing {
    fn from(listing: CatalogListing) -> Self {
        let CatalogListing {
            entry,
            registry,
            synced_at_ms,
            curation,
        } = listing;
        Self {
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
            packages: unless_empty(entry.packages.into_iter().map(Package::from).collect()),
            remotes: unless_empty(entry.remotes.into_iter().map(Remote::from).collect()),
            registry,
            synced: time::to_seconds(synced_at_ms),
            hidden: curation.hidden == Some(true),
            featured: curation.featured == Some(true),
            logo: curation.logo.filter(|logo| !logo.is_empty()).or(entry.icon),
            status: entry.status,
            status_message: entry.status_message,
        }
    }
}

impl From<SyncReport> for SyncState {
    fn from(report: SyncReport) -> Self {
        let is_done = report.error.is_none() && report.finished_at_ms.is_some();
        let state = if is_done {
            "done"
        } else if report.error.is_some() {
            "failed"
        } else {
            "running"
        };
        Self {
            state,
            added: Some(report.added),
            updated: Some(report.updated),
            skipped: Some(report.skipped),
            total: is_done.then_some(report.total),
            registry: Some(report.registry),
            pages: Some(report.pages),
            started_at: Some(time::to_seconds(report.started_at_ms)),
            finished_at: report.finished_at_ms.map(time::to_seconds),
            reason: report.error.map(|error| error.detail),
        }
    }
}

pub async fn list(
    State(catalog): State<Arc<Catalog>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Json<Listings>> {
    let query = CatalogQuery {
        text: query.q,
        only_featured: query.featured.0,
        only_official: query.official.0,
        status: query.status,
        limit: query.limit,
        offset: query.offset,
    };
    let page = catalog.search(&caller, query).await?;
    Ok(Json::of(&Listings {
        catalog: page.listings.into_iter().map(Listing::from).collect(),
        total: page.total,
        limit: page.limit,
        offset: page.offset,
    }))
}

pub async fn get(
    State(catalog): State<Arc<Catalog>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
) -> Reply<Json<Listing>> {
    let listing = catalog.get(&caller, &id).await?;
    Ok(Json::of(&Listing::from(listing)))
}

pub async fn curate(
    State(catalog): State<Arc<Catalog>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(id): Segments<String>,
    JsonBody(change): JsonBody<Curation>,
) -> Reply<Json<Listing>> {
    let details = json!(change);
    let listing = catalog.curate(&operator, &id, change).await?;
    Ok(Json::of(&Listing::from(listing)).audit_details(details))
}

pub async fn sync(
    State(catalog): State<Arc<Catalog>>,
    Auth(operator): Auth<SuperAdmin>,
) -> Reply<Json<SyncState>> {
    let state = SyncState::from(catalog.sync(&operator).await?);
    Ok(Json::of(&state).audit_details(&state))
}

pub async fn progress(
    State(catalog): State<Arc<Catalog>>,
    Auth(operator): Auth<SuperAdmin>,
) -> Json<SyncState> {
    let state = match catalog.sync_progress(&operator) {
        Some(report) => SyncState::from(report),
        None => SyncState {
            state: "idle",
            ..SyncState::default()
        },
    };
    Json::of(&state)
}
