//! The versions of an install that are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_door::extract::{Auth, Segments, Viewer};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::secret_use::SecretUses;
use toolbay_model::{
    Admin, Caller, Digest, Error, InstallLimits, OAuthSettings, Origin, Reference, Slug, ToolName,
    time,
};
use toolbay_policy::ToolLists;
use toolbay_registry::{Installs, KeptVersion};
use toolbay_store::StoredVersion;

use super::InstallPath;

#[derive(Deserialize)]
pub struct VersionPath {
    source: Slug,
    name: Slug,
    version: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallVersion {
    version: i64,
    created_at: i64,
    /// The version that a rollback copied to make this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    restored_from: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct InstallVersions {
    /// Newest first.
    versions: Vec<InstallVersion>,
}

/// All that a rollback to it would bring back.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WholeVersion {
    #[serde(flatten)]
    summary: InstallVersion,
    config: Box<RawValue>,
    allow: BTreeSet<Origin>,
    granted_tools: BTreeSet<ToolName>,
    limits: InstallLimits,
    identity: bool,
    require_user_credential: bool,
    secret_use: SecretUses,
    labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth: Option<OAuthSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oci: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_digest: Option<String>,
    /// What its author wrote, if its code was built here.
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<BTreeMap<String, String>>,
}

impl From<StoredVersion> for InstallVersion {
    fn from(stored: StoredVersion) -> Self {
        Self {
            version: stored.version,
            created_at: time::to_seconds(stored.created_at_ms),
            restored_from: stored.restored_from,
        }
    }
}

pub async fn versions(
    State(installs): State<Arc<Installs>>,
    State(lists): State<Arc<ToolLists>>,
    Viewer(caller): Viewer<Caller>,
    Segments(path): Segments<InstallPath>,
) -> Reply<Json<InstallVersions>> {
    let install = installs
        .in_reach(&caller, &path.source, &path.name, false)
        .await?;
    lists.hidden_installs(&caller).await?.check(&install)?;
    let kept = installs.versions(&caller, &path.source, &path.name).await?;
    Ok(Json::of(&InstallVersions {
        versions: kept.into_iter().map(InstallVersion::from).collect(),
    }))
}

pub async fn version(
    State(installs): State<Arc<Installs>>,
    State(lists): State<Arc<ToolLists>>,
    Auth(admin): Auth<Admin>,
    Segments(path): Segments<VersionPath>,
) -> Reply<Json<WholeVersion>> {
    let install = installs.own(&admin, &path.source, &path.name).await?;
    lists.hidden_installs(&admin).await?.check(&install)?;
    let KeptVersion {
        stored,
        config,
        files,
    } = installs.version(&install, path.version).await?;
    let settings = stored.settings.clone();
    Ok(Json::of(&WholeVersion {
        config: RawValue::from_string(config).map_err(Error::internal)?,
        allow: settings.allow,
        granted_tools: settings.tools,
        limits: settings.limits,
        identity: settings.identity,
        require_user_credential: settings.require_user_credential,
        secret_use: settings.secret_use,
        labels: settings.labels,
        oauth: settings.oauth,
        oci: settings.package.map(|package| package.oci),
        code_digest: stored.code.map(Digest::prefixed),
        files,
        summary: stored.into(),
    }))
}
