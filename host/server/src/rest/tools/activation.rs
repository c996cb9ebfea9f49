//! Which tools a project has switched on, and the pinned ones that have changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_door::extract::{Auth, JsonBody};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::{Admin, Caller, ProjectId, Slug, ToolName};
use toolbay_policy::{ActivationChange, Activations, ChangedTool};

#[derive(Serialize, JsonSchema)]
pub struct Enabled {
    enabled: Vec<ToolName>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Approved")]
pub struct ProjectActivation {
    enabled: Vec<ToolName>,
    pinned: Vec<ToolName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Projects {
    projects: BTreeMap<ProjectId, ProjectActivation>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changes {
    changes: Vec<Change>,
}

#[derive(Serialize, JsonSchema)]
pub struct Change {
    name: ToolName,
    #[schemars(with = "Version")]
    current: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Version>")]
    approved: Option<Box<RawValue>>,
}

#[derive(JsonSchema)]
#[expect(
    dead_code,
    reason = "it only describes stored text, which is sent as it is"
)]
struct Version {
    digest: String,
    source: Slug,
    install: Slug,
    version: i64,
    definition: Value,
    /// What the source does for a call, such as a method and a path.
    binding: Option<Value>,
}

impl From<ChangedTool> for Change {
    fn from(tool: ChangedTool) -> Self {
        Self {
            name: tool.name,
            current: tool.current,
            approved: tool.approved,
        }
    }
}

pub async fn activation(
    State(activations): State<Arc<Activations>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<Enabled>> {
    let enabled = activations.enabled_names(&caller).await?;
    Ok(Json::of(&Enabled { enabled }))
}

pub async fn change_activation(
    State(activations): State<Arc<Activations>>,
    Auth(admin): Auth<Admin>,
    JsonBody(change): JsonBody<ActivationChange>,
) -> Reply<Json<Enabled>> {
    let details = json!({
        "activate": change.activate,
        "deactivate": change.deactivate,
        "pin": change.pin,
    });
    activations.change(&admin, change).await?;
    let enabled = activations.enabled_names(&admin).await?;
    Ok(Json::of(&Enabled { enabled })
        .audit_resource(&admin.scope().project)
        .audit_details(details))
}

pub async fn by_project(
    State(activations): State<Arc<Activations>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<Projects>> {
    let mut projects = BTreeMap::<ProjectId, ProjectActivation>::new();
    for active in activations.by_project(&caller).await? {
        let project = projects.entry(active.project).or_default();
        if active.is_pinned {
            project.pinned.push(active.name);
        } else {
            project.enabled.push(active.name);
        }
    }
    Ok(Json::of(&Projects { projects }))
}

pub async fn changed(
    State(activations): State<Arc<Activations>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<Changes>> {
    let changed = activations.changed(&caller).await?;
    Ok(Json::of(&Changes {
        changes: changed.into_iter().map(Change::from).collect(),
    }))
}
