//! Mounting a version of a team's source, and rolling it out or back.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_door::extract::{Auth, Component, Flag, OptionalJsonBody, Query, RequestId, Segments};
use toolbay_door::reply::{Json, Reply, Stored};
use toolbay_ledger::{ChangeNote, Records};
use toolbay_model::{OrgId, Rank, Slug, SuperAdmin};
use toolbay_registry::{InstallChanges, RolloutOptions, Target, Upgrades};

use super::packages::{FromRegistry, offered_in, with_provenance};
use super::sources::Source;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MountQuery {
    rank: Option<Rank>,
    org: Option<OrgId>,
    #[serde(default)]
    dry_run: Flag,
    #[serde(default)]
    force: Flag,
    #[serde(default)]
    grant: Flag,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MoveRequest {
    /// The one org that moves.
    org: Option<OrgId>,
    /// Run every check, and change nothing.
    dry_run: bool,
    /// Go ahead although installs would break.
    force: bool,
    /// Give installs the origins and tools that a package newly derives from their configs.
    grant: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct SourceUpgrade {
    #[serde(flatten)]
    target: Target,
    #[serde(flatten)]
    options: MoveRequest,
}

#[derive(Serialize, JsonSchema)]
pub struct Rollout {
    #[serde(flatten)]
    source: Source,
    /// What stands against the version itself.
    breaks: Vec<String>,
    /// Each one that moves.
    installs: Vec<InstallChanges>,
    /// False for a dry run.
    applied: bool,
}

impl From<MoveRequest> for RolloutOptions {
    fn from(request: MoveRequest) -> Self {
        let MoveRequest {
            org,
            dry_run,
            force,
            grant,
        } = request;
        Self {
            org,
            rank: None,
            dry_run,
            force,
            grant,
        }
    }
}

pub async fn mount(
    State(upgrades): State<Arc<Upgrades>>,
    State(records): State<Arc<Records>>,
    Extension(request_id): Extension<RequestId>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    Query(query): Query<MountQuery>,
    body: Component<FromRegistry>,
) -> Reply<Stored<Rollout>> {
    let options = RolloutOptions {
        org: query.org,
        rank: query.rank,
        dry_run: query.dry_run.0,
        force: query.force.0,
        grant: query.grant.0,
    };
    let rollout = upgrades
        .mount_source(&operator, &name, offered_in(body)?, &options)
        .await?;
    let is_new = rollout.is_new && rollout.applied;
    Ok(recorded(&records, &operator, request_id, &options, rollout)
        .await
        .created_if(is_new))
}

pub async fn upgrade(
    State(upgrades): State<Arc<Upgrades>>,
    State(records): State<Arc<Records>>,
    Extension(request_id): Extension<RequestId>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    OptionalJsonBody(request): OptionalJsonBody<SourceUpgrade>,
) -> Reply<Json<Rollout>> {
    let options = request.options.into();
    let rollout = upgrades
        .upgrade_source(&operator, &name, request.target, &options)
        .await?;
    Ok(recorded(&records, &operator, request_id, &options, rollout).await)
}

pub async fn promote(
    State(upgrades): State<Arc<Upgrades>>,
    State(records): State<Arc<Records>>,
    Extension(request_id): Extension<RequestId>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    OptionalJsonBody(request): OptionalJsonBody<MoveRequest>,
) -> Reply<Json<Rollout>> {
    let options = request.into();
    let rollout = upgrades.promote_source(&operator, &name, &options).await?;
    Ok(recorded(&records, &operator, request_id, &options, rollout).await)
}

pub async fn roll_back(
    State(upgrades): State<Arc<Upgrades>>,
    State(records): State<Arc<Records>>,
    Extension(request_id): Extension<RequestId>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(name): Segments<Slug>,
    OptionalJsonBody(request): OptionalJsonBody<MoveRequest>,
) -> Reply<Json<Rollout>> {
    let options = request.into();
    let rollout = upgrades
        .roll_back_source(&operator, &name, &options)
        .await?;
    Ok(recorded(&records, &operator, request_id, &options, rollout).await)
}

/// Each install that has moved gets a record in its own org's log, beside the operator's.
async fn recorded<const OTHER_STATUS: u16>(
    records: &Arc<Records>,
    operator: &SuperAdmin,
    RequestId(request_id): RequestId,
    options: &RolloutOptions,
    rollout: toolbay_registry::Rollout,
) -> Json<Rollout, 200, OTHER_STATUS> {
    let source = &rollout.report.source;
    let version = rollout.report.version.as_ref();
    let mut details = with_provenance(
        json!({ "digest": source.component.prefixed(), "sourceVersion": version.map(|version| version.number) }),
        version.and_then(|version| version.package.as_ref()),
    );
    for install in rollout.installs.iter().filter(|_| rollout.applied) {
        let mut members = details.as_object().cloned().unwrap_or_default();
        members.insert("newGrants".to_owned(), json!(install.new_grants));
        members.insert("breaks".to_owned(), json!(install.breaks.len()));
        let note = ChangeNote {
            resource: Some(format!("{}/{}", source.name, install.name)),
            details: members,
        };
        if let Ok(onlooker) = operator.looking_at(&install.org)
            && let Err(error) = records
                .record_done(&onlooker, Arc::clone(&request_id), "installs.move", note)
                .await
        {
            tracing::error!(%error, org = install.org.as_str(), "cannot record that an install has moved");
        }
    }
    details["rank"] = json!(source.rank);
    details["org"] = json!(options.org);
    for (name, is_set) in [
        ("dryRun", options.dry_run),
        ("force", options.force),
        ("grant", options.grant),
    ] {
        details[name] = if is_set {
            Value::Bool(true)
        } else {
            Value::Null
        };
    }
    let reply = Rollout {
        source: rollout.report.into(),
        breaks: rollout.objections,
        installs: rollout.installs,
        applied: rollout.applied,
    };
    Json::of(&reply).audit_details(details)
}
