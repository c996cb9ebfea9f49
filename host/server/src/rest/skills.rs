use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolbay_model::{Admin, Caller, OrgId, Slug, json as json_text, time};
use toolbay_plane::{SkillRequest, ToolQuery};

use super::tools::{Tool, write_tool};
use crate::changes::Noting;
use crate::extract::{Auth, Flag, Query, Segments, Upload};
use crate::reply::{Created, Reply, Shown, show, unless_empty, view};
use crate::routes::AppState;

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    #[serde(default)]
    activated: Flag,
}

view! {
    Skill { id: Slug, org: OrgId, name: Slug, description: String, content: String, created_at: i64 }
    optional { files: Vec<String> }
}

view! { Skills { skills: Vec<Skill> } }
view! { StoredSkill { skill: Skill } }
view! { SkillTools { source: &'static str, tools: Vec<Tool> } }
view! { Deleted { deleted: String } }

impl From<String> for Deleted {
    fn from(deleted: String) -> Self {
        Self { deleted }
    }
}

fn shown(
    toolbay_plane::Skill {
        install,
        description,
        content,
        files,
    }: toolbay_plane::Skill,
) -> Skill {
    Skill {
        id: install.name.clone(),
        org: install.org,
        name: install.name,
        description,
        content,
        files: unless_empty(files),
        created_at: time::to_seconds(install.created_at_ms),
    }
}

pub async fn as_tools(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Shown<SkillTools>> {
    let toolbox = app.plane.toolbox(&caller).await?;
    let page = toolbox
        .page(&ToolQuery {
            source: Some("skill".to_owned()),
            only_activated: query.activated.0,
            ..ToolQuery::default()
        })
        .await?;
    Shown::of_text(json_text::object(|body| {
        json_text::write_array(
            body.string("source", "skill").key("tools"),
            page.items,
            write_tool,
        )
    }))
}

pub async fn authored(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Skills>> {
    show(&Skills {
        skills: app
            .plane
            .skills(&caller)
            .await?
            .into_iter()
            .map(shown)
            .collect(),
    })
}

pub async fn put(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Upload(request): Upload<SkillRequest>,
) -> Reply<Created<StoredSkill>> {
    let skill = app.plane.put_skill(&admin, request).await?;
    let (name, version) = (skill.install.name.clone(), skill.install.version);
    show(&StoredSkill {
        skill: shown(skill),
    })
    .naming(name)
    .noting(json!({ "version": version }))
}

pub async fn delete(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<Shown<Deleted>> {
    app.plane.delete_skill(&admin, &id).await?;
    show(&Deleted::from(id.clone())).naming(id)
}

/// The list's path hides `/skills/{id}` from a skill that is named `authored`.
pub async fn delete_named_authored(app: AppState, admin: Auth<Admin>) -> Reply<Shown<Deleted>> {
    delete(app, admin, Segments("authored".to_owned())).await
}
