//! API keys, and who the caller is.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_auth::{Keys, NewKey};
use toolbay_door::extract::{Auth, Flag, JsonBody, Query, Segments};
use toolbay_door::public_url::PublicUrl;
use toolbay_door::reply::{Created, Json, NoContent, Reply, no_content, unless_empty};
use toolbay_model::{Admin, Caller, Glob, Group, Identity, OrgId, ProjectId, Role, UserId, time};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<Group>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<Glob>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    #[serde(flatten)]
    holder: Holder,
    public_url: String,
    /// The id of the grant that the caller came by.
    #[serde(skip_serializing_if = "Option::is_none")]
    grant: Option<Arc<str>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    id: String,
    #[serde(flatten)]
    holder: Holder,
    created_at: i64,
    /// The credential that made it. Each admin key that the host has had has a number, as in `key:admin-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    made_by: Option<String>,
    /// Shown only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Keys")]
pub struct KeyList {
    keys: Vec<Key>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyQuery {
    org: Option<OrgId>,
    made_by: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OffboardQuery {
    org: Option<OrgId>,
    #[serde(default)]
    dry_run: Flag,
}

/// What was removed or, after a dry run, what would be.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Offboarded {
    user: UserId,
    applied: bool,
    /// Their own, and those that they made.
    keys: Vec<Key>,
    credentials: usize,
    sign_ins: usize,
    grants: usize,
    approvals: usize,
    /// The org's keys that remain, and of which nobody knows the maker.
    keys_without_maker: usize,
}

impl From<Identity> for Holder {
    fn from(identity: Identity) -> Self {
        Self {
            org: identity.org,
            user: identity.user,
            role: identity.role,
            project: identity.project,
            expires_at: identity.expires_at_ms.map(time::to_seconds),
            groups: unless_empty(identity.groups.to_vec()),
            tools: identity.tools.as_deref().map(<[_]>::to_vec),
        }
    }
}

impl From<toolbay_store::Key> for Key {
    fn from(key: toolbay_store::Key) -> Self {
        Self {
            id: key.id,
            holder: key.identity.into(),
            created_at: time::to_seconds(key.created_at_ms),
            made_by: key.made_by,
            key: None,
        }
    }
}

pub async fn me(State(public_url): State<PublicUrl>, Auth(caller): Auth<Caller>) -> Json<Me> {
    Json::of(&Me {
        holder: caller.identity().clone().into(),
        public_url: public_url.to_string(),
        grant: caller.identity().grant.clone(),
    })
}

pub async fn list(
    State(keys): State<Arc<Keys>>,
    Auth(admin): Auth<Admin>,
    Query(query): Query<KeyQuery>,
) -> Reply<Json<KeyList>> {
    let found = keys
        .list(&admin, query.org.as_ref(), query.made_by.as_deref())
        .await?;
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

pub async fn offboard(
    State(keys): State<Arc<Keys>>,
    Auth(admin): Auth<Admin>,
    Segments(user): Segments<UserId>,
    Query(query): Query<OffboardQuery>,
) -> Reply<Json<Offboarded>> {
    let removed = keys
        .offboard(&admin, query.org.as_ref(), &user, query.dry_run.0)
        .await?;
    let ids: Vec<_> = removed.keys.iter().map(|key| &key.id).collect();
    let details = serde_json::json!({ "org": query.org, "dryRun": query.dry_run.0, "keys": ids, "grants": removed.grants, "credentials": removed.references.len() });
    let reply = Offboarded {
        user,
        applied: !query.dry_run.0,
        keys: removed.keys.into_iter().map(Key::from).collect(),
        credentials: removed.references.len(),
        sign_ins: removed.sign_ins,
        grants: removed.grants,
        approvals: removed.approvals,
        keys_without_maker: removed.keys_without_maker,
    };
    Ok(Json::of(&reply).audit_details(details))
}
