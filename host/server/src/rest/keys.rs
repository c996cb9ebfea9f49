use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_model::{Admin, OrgId, time};
use toolbay_plane::{Key, NewKey};

use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Query, Segments};
use crate::reply::{Reply, created, no_content, ok, without_nulls};
use crate::routes::AppState;

#[derive(Deserialize)]
pub struct ListQuery {
    org: Option<OrgId>,
}

fn shown(Key { id, identity, created_at_ms }: Key) -> Value {
    without_nulls(json!({
        "id": id,
        "org": identity.org,
        "user": identity.user,
        "role": identity.role,
        "project": identity.project,
        "expiresAt": identity.expires_at_ms.map(time::to_seconds),
        "createdAt": time::to_seconds(created_at_ms),
    }))
}

pub async fn list(app: AppState, Auth(admin): Auth<Admin>, Query(query): Query<ListQuery>) -> Reply {
    ok(&json!({ "keys": app.plane.keys(&admin, query.org.as_ref()).await?.into_iter().map(shown).collect::<Value>() }))
}

pub async fn create(app: AppState, Auth(admin): Auth<Admin>, JsonBody(new): JsonBody<NewKey>) -> Reply {
    let (key, text) = app.plane.create_key(&admin, new).await?;
    let (id, details) = (key.id.clone(), shown(key));
    let mut body = details.clone();
    body["key"] = text.expose().into();
    created(&body).naming(id).noting(details)
}

pub async fn revoke(app: AppState, Auth(admin): Auth<Admin>, Segments(id): Segments<String>) -> Reply {
    app.plane.revoke_key(&admin, &id).await?;
    no_content()
}
