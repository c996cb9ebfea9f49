use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_model::{Admin, Caller, json as json_text, time};
use toolbay_plane::{Skill, ToolQuery};

use crate::changes::Noting;
use crate::extract::{Auth, Flag, Query, Segments, parse_json, read_upload};
use crate::reply::{self, Reply, created, ok, without_nulls};
use crate::rest::tools::write_tool;
use crate::routes::AppState;

#[derive(Deserialize)]
pub struct ListQuery {
    #[serde(default)]
    activated: Flag,
}

fn shown(Skill { install, description, content, files }: Skill) -> Value {
    without_nulls(json!({
        "id": install.name,
        "org": install.org,
        "name": install.name,
        "description": description,
        "content": content,
        "files": Some(files).filter(|files| !files.is_empty()),
        "createdAt": time::to_seconds(install.created_at_ms),
    }))
}

pub async fn as_tools(app: AppState, Auth(caller): Auth<Caller>, Query(query): Query<ListQuery>) -> Reply {
    let toolbox = app.plane.toolbox(&caller).await?;
    let page = toolbox
        .page(&ToolQuery {
            source: Some("skill".to_owned()),
            only_activated: query.activated.0,
            ..ToolQuery::default()
        })
        .await?;
    let body = json_text::object(|body| {
        json_text::write_array(body.string("source", "skill").key("tools"), page.items, write_tool)
    });
    Ok(reply::json_text(StatusCode::OK, body))
}

pub async fn authored(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    ok(&json!({ "skills": app.plane.skills(&caller).await?.into_iter().map(shown).collect::<Value>() }))
}

pub async fn put(app: AppState, Auth(admin): Auth<Admin>, body: Body) -> Reply {
    let limits = app.plane.limits();
    let request = parse_json(&read_upload(body, limits).await?, limits)?;
    let skill = app.plane.put_skill(&admin, request).await?;
    let (name, version) = (skill.install.name.clone(), skill.install.version);
    created(&json!({ "skill": shown(skill) })).naming(name).noting(json!({ "version": version }))
}

pub async fn delete(app: AppState, Auth(admin): Auth<Admin>, Segments(id): Segments<String>) -> Reply {
    app.plane.delete_skill(&admin, &id).await?;
    ok(&json!({ "deleted": id })).naming(id)
}

/// The list's path hides `/skills/{id}` from a skill that is named `authored`.
pub async fn delete_named_authored(app: AppState, admin: Auth<Admin>) -> Reply {
    delete(app, admin, Segments("authored".to_owned())).await
}
