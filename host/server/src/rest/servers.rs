use serde_json::json;
use toolbay_model::{Admin, Caller, OrgId, Slug, Status, time};
use toolbay_plane::ServerRequest;

use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Segments};
use crate::reply::{Created, Reply, Shown, no_content, show, view};
use crate::routes::AppState;

view! {
    Server {
        id: Slug, org: OrgId, name: String, url: String, has_secret: bool, source: &'static str, created_at: i64,
        status: Status, tools: usize,
    } optional { auth_header: String, listing: String, reason: String }
}

view! { Servers { servers: Vec<Server> } }

fn shown(
    toolbay_plane::Server {
        listing,
        install,
        name,
        url,
        auth_header,
        has_secret,
    }: toolbay_plane::Server,
) -> Server {
    Server {
        id: install.name,
        org: install.org,
        name,
        url,
        auth_header,
        has_secret,
        source: if listing.is_some() { "catalog" } else { "org" },
        listing,
        created_at: time::to_seconds(install.created_at_ms),
        status: install.health.status,
        reason: install.health.reason,
        tools: install.health.tools,
    }
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Servers>> {
    show(&Servers {
        servers: app
            .plane
            .servers(&caller)
            .await?
            .into_iter()
            .map(shown)
            .collect(),
    })
}

pub async fn add(
    app: AppState,
    Auth(admin): Auth<Admin>,
    JsonBody(request): JsonBody<ServerRequest>,
) -> Reply<Created<Server>> {
    let server = app.plane.add_server(&admin, request).await?;
    let details = json!({ "origins": server.install.granted_origins(), "listing": server.listing, "hasSecret": server.has_secret });
    let server = shown(server);
    show(&server).naming(server.id).noting(details)
}

pub async fn delete(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<Shown<(), 204>> {
    app.plane.delete_server(&admin, &id).await?;
    no_content()
}
