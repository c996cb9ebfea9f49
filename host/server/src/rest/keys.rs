use serde_json::json;
use toolbay_model::{Admin, Caller, Identity, OrgId, ProjectId, Role, UserId, time};
use toolbay_plane::NewKey;

use super::policy::Whose;
use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Query, Segments};
use crate::reply::{Created, Reply, Shown, no_content, show, view};
use crate::routes::AppState;

view! { Holder { org: OrgId, user: UserId, role: Role } optional { project: ProjectId, expires_at: i64 } }
view! { Me { #[serde(flatten)] holder: Holder, public_url: String } }
view! { Keys { keys: Vec<Key> } }

view! {
    Key { id: String, #[serde(flatten)] holder: Holder, created_at: i64 } optional {
        /// Shown only when it is made.
        key: String,
    }
}

fn holder(
    Identity {
        org,
        user,
        role,
        project,
        expires_at_ms,
        ..
    }: Identity,
) -> Holder {
    Holder {
        org,
        user,
        role,
        project,
        expires_at: expires_at_ms.map(time::to_seconds),
    }
}

fn shown(key: toolbay_plane::Key) -> Key {
    Key {
        id: key.id,
        holder: holder(key.identity),
        created_at: time::to_seconds(key.created_at_ms),
        key: None,
    }
}

pub async fn me(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Me>> {
    show(&Me {
        holder: holder(caller.identity().clone()),
        public_url: app.plane.face().url.clone(),
    })
}

pub async fn list(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Query(Whose { org }): Query<Whose>,
) -> Reply<Shown<Keys>> {
    show(&Keys {
        keys: app
            .plane
            .keys(&admin, org.as_ref())
            .await?
            .into_iter()
            .map(shown)
            .collect(),
    })
}

pub async fn create(
    app: AppState,
    Auth(admin): Auth<Admin>,
    JsonBody(new): JsonBody<NewKey>,
) -> Reply<Created<Key>> {
    let (key, text) = app.plane.create_key(&admin, new).await?;
    let key = shown(key);
    let (id, details) = (key.id.clone(), json!(key));
    show(&Key {
        key: Some(text.expose().to_owned()),
        ..key
    })
    .naming(id)
    .noting(details)
}

pub async fn revoke(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<Shown<(), 204>> {
    app.plane.revoke_key(&admin, &id).await?;
    no_content()
}
