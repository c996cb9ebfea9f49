//! The caller's activated skills, where Agent Skills discovery looks for them.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use serde_json::json;
use toolbay_model::{Caller, Code, excerpt};
use toolbay_plane::MAIN_FILE;

use crate::extract::{Auth, Segments};
use crate::reply::Reply;
use crate::routes::AppState;

const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
const PRIVATE: &str = "private, no-cache";

pub async fn index(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    let mut skills = Vec::new();
    for skill in app.plane.published_skills(&caller, None).await? {
        let artifact = skill.artifact().await?;
        skills.push(json!({
            "name": skill.name,
            "type": if artifact.path == MAIN_FILE { "skill-md" } else { "archive" },
            "description": skill.description,
            "url": format!("{}/{}", skill.name, artifact.path),
            "digest": format!("sha256:{}", artifact.digest),
        }));
    }
    Ok((
        [(CACHE_CONTROL, PRIVATE)],
        axum::Json(json!({ "$schema": SCHEMA, "skills": skills })),
    )
        .into_response())
}

pub async fn artifact(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Segments((name, path)): Segments<(String, String)>,
) -> Reply {
    let missing = || {
        Code::NotFound.because(format!(
            "no activated skill is at {:?}: index.json lists them",
            excerpt(&format!("{name}/{path}"), 140)
        ))
    };
    let skill = app
        .plane
        .published_skills(&caller, Some(&name))
        .await?
        .pop()
        .ok_or_else(missing)?;
    let (file, kind) = match path.as_str() {
        MAIN_FILE => (&skill.files[0], "text/markdown; charset=utf-8"),
        _ => (
            Some(skill.artifact().await?)
                .filter(|file| file.path == path)
                .ok_or_else(missing)?,
            "application/gzip",
        ),
    };
    Ok((
        [
            (CONTENT_TYPE, kind),
            (CACHE_CONTROL, PRIVATE),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ],
        file.bytes.clone(),
    )
        .into_response())
}
