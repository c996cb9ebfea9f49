use serde_json::{Value, json};
use toolbay_model::{Admin, Caller, time};
use toolbay_plane::{Server, ServerRequest};

use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Segments};
use crate::reply::{Reply, created, no_content, ok, without_nulls};
use crate::routes::AppState;

fn shown(Server { listing, install, name, url, auth_header, has_secret }: Server) -> Value {
    without_nulls(json!({
        "id": install.name,
        "org": install.org,
        "name": name,
        "url": url,
        "authHeader": auth_header,
        "hasSecret": has_secret,
        "listing": listing,
        "source": if listing.is_some() { "catalog" } else { "org" },
        "createdAt": time::to_seconds(install.created_at_ms),
        "status": install.health.status,
        "reason": install.health.reason,
        "tools": install.health.tools,
    }))
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    ok(&json!({ "servers": app.plane.servers(&caller).await?.into_iter().map(shown).collect::<Value>() }))
}

pub async fn add(app: AppState, Auth(admin): Auth<Admin>, JsonBody(request): JsonBody<ServerRequest>) -> Reply {
    let server = app.plane.add_server(&admin, request).await?;
    let details = json!({ "origins": server.install.granted_origins(), "listing": server.listing, "hasSecret": server.has_secret });
    let id = server.install.name.clone();
    created(&shown(server)).naming(id).noting(details)
}

pub async fn delete(app: AppState, Auth(admin): Auth<Admin>, Segments(id): Segments<String>) -> Reply {
    app.plane.delete_server(&admin, &id).await?;
    no_content()
}
