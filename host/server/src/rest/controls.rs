//! An org's rules, guards and recording.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_door::extract::{Auth, Conditional, JsonBody, Segments, Viewer};
use toolbay_door::reply::{Json, NoContent, Reply, Stored, no_content};
use toolbay_model::controls::{GuardSetting, Recording, RuleEffect};
use toolbay_model::{Admin, Caller, Slug, Tag, ToolName};
use toolbay_policy::{Explainer, Match, OrgControls, Persona, VersionedRules};

const MAX_CHANGES_NOTED: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub struct ExplainRequest {
    name: ToolName,
    arguments: Option<Box<RawValue>>,
    /// For an admin.
    r#as: Option<Persona>,
    /// The install whose code would make the call.
    via: Option<Slug>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    decision: RuleEffect,
    /// Those that hold, and those whose conditions fail.
    rules: Vec<ExplainedRule>,
    /// Whether the tool is switched on in the project. The rules judge it either way.
    activated: bool,
    /// The key's own `tools` forbid it, whatever the rules say.
    outside_key: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ExplainedRule {
    name: Slug,
    effect: RuleEffect,
    enforce: bool,
    /// False for an `allow` whose condition fails.
    holds: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Why its condition fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Guard {
    name: Slug,
    #[serde(flatten)]
    setting: GuardSetting,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Guards")]
pub struct GuardList {
    /// In the order in which they run.
    guards: Vec<Guard>,
}

impl From<Match> for ExplainedRule {
    fn from(found: Match) -> Self {
        Self {
            enforce: found.rule.is_enforced(),
            holds: found.holds(),
            name: found.rule.name,
            effect: found.rule.effect,
            reason: found.rule.reason,
            error: found.failure,
        }
    }
}

pub async fn rules(
    State(controls): State<Arc<OrgControls>>,
    Viewer(admin): Viewer<Admin>,
) -> Reply<Json<VersionedRules>> {
    let stored = controls.get(&admin).await?;
    let tag = Tag::of(&stored.rules);
    Ok(Json::of(&VersionedRules {
        version: Some(stored.rules_version),
        set: stored.rules,
    })
    .tagged(tag))
}

pub async fn put_rules(
    State(controls): State<Arc<OrgControls>>,
    Conditional(admin): Conditional,
    JsonBody(wanted): JsonBody<VersionedRules>,
) -> Reply<Json<VersionedRules>> {
    let (before, after) = controls.put_rules(&admin, wanted).await?;
    let changes = before.changes_to(&after.set);
    let first = &changes[..changes.len().min(MAX_CHANGES_NOTED)];
    Ok(Json::of(&after)
        .tagged(Tag::of(&after.set))
        .audit_resource(admin.org())
        .audit_details(
            json!({ "version": after.version, "changed": changes.len(), "changes": first }),
        ))
}

pub async fn explain(
    State(explainer): State<Arc<Explainer>>,
    Auth(caller): Auth<Caller>,
    JsonBody(request): JsonBody<ExplainRequest>,
) -> Reply<Json<Explanation>> {
    let arguments = request.arguments.as_deref().map_or("{}", RawValue::get);
    let explained = explainer
        .explain(
            &caller,
            request.r#as,
            &request.name,
            arguments,
            request.via.as_ref(),
        )
        .await?;
    Ok(Json::of(&Explanation {
        decision: explained.judgement.effect,
        rules: explained
            .judgement
            .matches
            .into_iter()
            .map(ExplainedRule::from)
            .collect(),
        activated: explained.is_activated,
        outside_key: explained.is_outside_key,
    }))
}

pub async fn guards(
    State(controls): State<Arc<OrgControls>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<GuardList>> {
    let stored = controls.get(&admin).await?.guards;
    let mut guards: Vec<_> = stored
        .into_iter()
        .map(|(name, setting)| Guard { name, setting })
        .collect();
    guards.sort_by_key(|guard| guard.setting.order.unwrap_or_default());
    Ok(Json::of(&GuardList { guards }))
}

pub async fn guard(
    State(controls): State<Arc<OrgControls>>,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
) -> Reply<Json<Guard>> {
    let setting = controls.guard(&admin, &name).await?;
    let tag = Tag::of(&setting);
    Ok(Json::of(&Guard { name, setting }).tagged(tag))
}

pub async fn put_guard(
    State(controls): State<Arc<OrgControls>>,
    Conditional(admin): Conditional,
    Segments(name): Segments<Slug>,
    JsonBody(setting): JsonBody<GuardSetting>,
) -> Reply<Stored<Guard>> {
    let is_new = controls.put_guard(&admin, &name, setting.clone()).await?;
    // A pattern may spell out the very thing that it is to hide.
    let details = GuardSetting {
        config: None,
        ..setting.clone()
    };
    let tag = Tag::of(&setting);
    Ok(Json::of(&Guard { name, setting })
        .tagged(tag)
        .created_if(is_new)
        .audit_details(details))
}

pub async fn delete_guard(
    State(controls): State<Arc<OrgControls>>,
    Conditional(admin): Conditional,
    Segments(name): Segments<Slug>,
) -> Reply<NoContent> {
    controls.delete_guard(&admin, &name).await?;
    Ok(no_content())
}

pub async fn recording(
    State(controls): State<Arc<OrgControls>>,
    Viewer(admin): Viewer<Admin>,
) -> Reply<Json<Recording>> {
    let recording = controls.get(&admin).await?.recording;
    Ok(Json::of(&recording).tagged(Tag::of(&recording)))
}

pub async fn put_recording(
    State(controls): State<Arc<OrgControls>>,
    Conditional(admin): Conditional,
    JsonBody(wanted): JsonBody<Recording>,
) -> Reply<Json<Recording>> {
    controls.put_recording(&admin, &wanted).await?;
    Ok(Json::of(&wanted)
        .tagged(Tag::of(&wanted))
        .audit_resource(admin.org())
        .audit_details(&wanted))
}
