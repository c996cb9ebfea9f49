//! Skills, as their authors store them and as tools.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolbay_door::extract::{Auth, Conditional, Flag, Query, Segments, Upload};
use toolbay_door::reply::{Created, Deleted, Json, Reply, unless_empty};
use toolbay_model::{Admin, Caller, OrgId, Slug, time};
use toolbay_policy::{PublishedSkills, ToolLists, ToolQuery};
use toolbay_registry::{SKILL_SOURCE, SkillRequest, Skills};

use super::tools::Tool;

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    #[serde(default)]
    activated: Flag,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skill {
    id: Slug,
    org: OrgId,
    name: Slug,
    description: String,
    content: String,
    created_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Skills")]
pub struct SkillList {
    skills: Vec<Skill>,
}

#[derive(Serialize, JsonSchema)]
pub struct StoredSkill {
    skill: Skill,
}

#[derive(Serialize, JsonSchema)]
pub struct SkillTools<'a> {
    source: &'static str,
    tools: Vec<Tool<'a>>,
}

impl From<toolbay_registry::Skill> for Skill {
    fn from(skill: toolbay_registry::Skill) -> Self {
        Self {
            id: skill.install.name.clone(),
            org: skill.install.org,
            name: skill.install.name,
            description: skill.description,
            content: skill.content,
            created_at: time::to_seconds(skill.install.created_at_ms),
            files: unless_empty(skill.files),
        }
    }
}

pub async fn as_tools(
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Json<SkillTools<'static>>> {
    let query = ToolQuery {
        source: Some(SKILL_SOURCE.to_owned()),
        only_activated: query.activated.0,
        ..ToolQuery::default()
    };
    let tools = lists.of(&caller).await?;
    let page = tools.page(&query).await?;
    Ok(Json::of_borrowed(&SkillTools {
        source: SKILL_SOURCE,
        tools: page.items.into_iter().map(Tool::from).collect(),
    }))
}

pub async fn authored(
    State(skills): State<Arc<PublishedSkills>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<SkillList>> {
    let found = skills.authored(&caller).await?;
    Ok(Json::of(&SkillList {
        skills: found.into_iter().map(Skill::from).collect(),
    }))
}

pub async fn put(
    State(skills): State<Arc<Skills>>,
    Conditional(admin): Conditional,
    Upload(request): Upload<SkillRequest>,
) -> Reply<Created<StoredSkill>> {
    let skill = skills.put(&admin, request).await?;
    let details = json!({ "version": skill.install.version });
    let stored = StoredSkill {
        skill: skill.into(),
    };
    Ok(Json::of(&stored)
        .audit_resource(&stored.skill.name)
        .audit_details(details))
}

pub async fn delete(
    State(skills): State<Arc<Skills>>,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<Json<Deleted>> {
    skills.delete(&admin, &id).await?;
    Ok(Json::of(&Deleted {
        deleted: id.clone(),
    })
    .audit_resource(id))
}

/// The list's path hides `/skills/{id}` from a skill that is named `authored`.
pub async fn delete_named_authored(
    skills: State<Arc<Skills>>,
    admin: Auth<Admin>,
) -> Reply<Json<Deleted>> {
    delete(skills, admin, Segments("authored".to_owned())).await
}
