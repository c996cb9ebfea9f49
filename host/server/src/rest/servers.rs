//! An org's external MCP servers.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use toolbay_door::extract::{Auth, JsonBody, Segments};
use toolbay_door::reply::{Created, Json, NoContent, Reply, no_content};
use toolbay_model::npm::NpmPackage;
use toolbay_model::{Admin, Caller, OrgId, Slug, Status, time};
use toolbay_policy::ToolLists;
use toolbay_registry::{Installs, ServerRequest, Servers};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    id: Slug,
    org: OrgId,
    name: String,
    /// Empty for a package.
    url: String,
    has_secret: bool,
    source: &'static str,
    created_at: i64,
    status: Status,
    tools: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_header: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    listing: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<NpmPackage>,
}

#[derive(Serialize, JsonSchema)]
pub struct PackageBuild {
    id: Slug,
    step: String,
}

#[derive(Serialize, JsonSchema)]
pub struct PackageBuilds {
    builds: Vec<PackageBuild>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Servers")]
pub struct ServerList {
    servers: Vec<Server>,
}

impl From<toolbay_registry::Server> for Server {
    fn from(server: toolbay_registry::Server) -> Self {
        let install = server.install;
        Self {
            reason: install.reason(),
            id: install.name,
            org: install.org,
            name: server.name,
            url: server.url,
            has_secret: server.has_secret,
            source: if server.listing.is_some() {
                "catalog"
            } else {
                "org"
            },
            created_at: time::to_seconds(install.created_at_ms),
            status: install.health.status,
            tools: install.health.tools,
            auth_header: server.auth_header,
            listing: server.listing,
            package: server.package,
        }
    }
}

pub async fn list(
    State(servers): State<Arc<Servers>>,
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<ServerList>> {
    let hidden = lists.hidden_installs(&caller).await?;
    let mut found = servers.list(&caller).await?;
    found.retain(|server| !hidden.contains(&server.install));
    Ok(Json::of(&ServerList {
        servers: found.into_iter().map(Server::from).collect(),
    }))
}

pub async fn add(
    State(servers): State<Arc<Servers>>,
    Auth(admin): Auth<Admin>,
    JsonBody(request): JsonBody<ServerRequest>,
) -> Reply<Created<Server>> {
    let added = servers.add(&admin, request).await?;
    let details = json!({
        "origins": added.install.granted_origins(),
        "listing": added.listing,
        "hasSecret": added.has_secret,
        "package": added.package,
        "code": added.install.code,
        "secretUse": Some(&added.install.settings.secret_use).filter(|uses| !uses.is_empty()),
    });
    let server = Server::from(added);
    Ok(Json::of(&server)
        .audit_resource(&server.id)
        .audit_details(details))
}

pub async fn builds(
    State(installs): State<Arc<Installs>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<PackageBuilds>> {
    let builds = installs
        .builds(&admin)
        .into_iter()
        .map(|(id, step)| PackageBuild { id, step });
    Ok(Json::of(&PackageBuilds {
        builds: builds.collect(),
    }))
}

pub async fn delete(
    State(servers): State<Arc<Servers>>,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<NoContent> {
    servers.delete(&admin, &id).await?;
    Ok(no_content())
}
