//! API keys, and who the caller is.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use toolbay_auth::{Keys, NewKey};
use toolbay_model::{Admin, Caller, Identity, OrgId, ProjectId, Role, UserId, time};

use crate::extract::{Auth, JsonBody, OrgQuery, Query, Segments};
use crate::public_url::PublicUrl;
use crate::reply::{Created, Json, NoContent, Reply, no_content};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    org: OrgId,
    user: UserId,
    role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<ProjectId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    #[serde(flatten)]
    holder: Holder,
    public_url: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    id: String,
    #[serde(flatten)]
    holder: Holder,
    created_at: i64,
    /// Shown only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Keys")]
pub struct KeyList {
    keys: Vec<Key>,
}

impl From<Identity> for Holder {
    fn from(identity: Identity) -> Self {
        Self {
            org: identity.org,
            user: identity.user,
            role: identity.role,
            project: identity.project,
            expires_at: identity.expires_at_ms.map(time::to_seconds),
        }
    }
}

impl From<toolbay_store::Key> for Key {
    fn from(key: toolbay_store::Key) -> Self {
        Self {
            id: key.id,
            holder: key.identity.into(),
            created_at: time::to_seconds(key.created_at_ms),
            key: None,
        }
    }
}

pub async fn me(State(public_url): State<PublicUrl>, Auth(caller): Auth<Caller>) -> Json<Me> {
    Json::of(&Me {
        holder: caller.identity().clone().into(),
        public_url: public_url.to_string(),
    })
}

pub async fn list(
    State(keys): State<Arc<Keys>>,
    Auth(admin): Auth<Admin>,
    Query(query): Query<OrgQuery>,
) -> Reply<Json<KeyList>> {
    let found = keys.list(&admin, query.org.as_ref()).await?;
    Ok(Json::of(&KeyList {
        keys: found.into_iter().map(Key::from).collect(),
    }))
}

pub async fn create(
    State(keys): State<Arc<Keys>>,
    Auth(admin): Auth<Admin>,
    JsonBody(new): JsonBody<NewKey>,
) -> Reply<Created<Key>> {
    let (stored, secret) = keys.create(&admin, new).await?;
    let mut key = Key::from(stored);
    // Taken before the secret is added.
    let details = serde_json::json!(key);
    key.key = Some(secret.expose().to_owned());
    Ok(Json::of(&key)
        .audit_resource(&key.id)
        .audit_details(details))
}

pub async fn revoke(
    State(keys): State<Arc<Keys>>,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<NoContent> {
    keys.revoke(&admin, &id).await?;
    Ok(no_content())
}
