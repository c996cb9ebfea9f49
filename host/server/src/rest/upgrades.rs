//! Newer versions of what came from a registry, and moving a plugin to one.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolbay_door::extract::{Auth, Conditional, Segments, Unread, read_upload};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::{Admin, Digest, Limits, Reference, Slug};
use toolbay_registry::{PluginSettings, PluginUpgrade, Target, Upgrades};

use super::installs::{InstallPath, powers_of};
use super::packages::PulledPackage;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outdated {
    source: Slug,
    /// A source itself has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Slug>,
    oci: Reference,
    /// The tags of later versions. The newest comes last.
    newer: Vec<String>,
    /// The digest that its own tag points at now, if that has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_to: Option<String>,
    /// Why its registry could not be asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct OutdatedList {
    outdated: Vec<Outdated>,
}

/// Its parts are read apart, as serde cannot flatten raw JSON.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the body")]
pub struct UpgradeRequest {
    #[schemars(flatten)]
    target: Target,
    #[schemars(flatten)]
    options: UpgradeOptions,
    #[schemars(flatten)]
    settings: PluginSettings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct UpgradeOptions {
    /// Run every check, and change nothing.
    dry_run: bool,
    /// Upgrade although calls that work now would fail.
    force: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Upgrade {
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<PulledPackage>,
    to: Option<PulledPackage>,
    /// The install's.
    version: i64,
    changes: Vec<String>,
    breaks: Vec<String>,
    /// False for a dry run, and when there is nothing newer.
    applied: bool,
}

pub async fn outdated(
    State(upgrades): State<Arc<Upgrades>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<OutdatedList>> {
    let rows = upgrades
        .outdated(&admin)
        .await?
        .into_iter()
        .map(|row| Outdated {
            source: row.source,
            name: row.name,
            oci: row.oci,
            newer: row.later_tags,
            moved_to: row.moved_to.map(Digest::prefixed),
            error: row.error,
        });
    Ok(Json::of(&OutdatedList {
        outdated: rows.collect(),
    }))
}

pub async fn upgrade(
    State(upgrades): State<Arc<Upgrades>>,
    State(limits): State<Arc<Limits>>,
    Conditional(admin): Conditional,
    Segments(path): Segments<InstallPath>,
    unread: Unread<UpgradeRequest>,
) -> Reply<Json<Upgrade>> {
    let body = read_upload(unread.request.into_body(), &limits).await?;
    let body = if body.is_empty() { "{}".into() } else { body };
    let UpgradeOptions { dry_run, force } = unread.fields.parse(&body, &limits)?;
    let request = PluginUpgrade {
        target: unread.fields.parse(&body, &limits)?,
        settings: unread.fields.parse(&body, &limits)?,
        dry_run,
        force,
    };
    let upgraded = upgrades
        .upgrade_plugin(&admin, &path.source, &path.name, request)
        .await?;
    let mut details = json!({ "dryRun": dry_run });
    if upgraded.applied {
        details = powers_of(&upgraded.install, &upgraded.secret_names);
        details["forced"] = json!(!upgraded.changes.breaks.is_empty());
    }
    let reply = Upgrade {
        from: upgraded.from.map(PulledPackage::from),
        to: upgraded
            .install
            .settings
            .package
            .map(|package| (*package).into()),
        version: upgraded.install.version,
        changes: upgraded.changes.changes,
        breaks: upgraded.changes.breaks,
        applied: upgraded.applied,
    };
    Ok(Json::of(&reply).audit_details(details))
}
