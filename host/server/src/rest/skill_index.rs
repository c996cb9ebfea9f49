//! The caller's activated skills, where Agent Skills discovery looks for them.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use toolbay_door::extract::{Auth, Segments};
use toolbay_door::problem::Problem;
use toolbay_door::reply::{Reply, json_response};
use toolbay_model::{Caller, Code, excerpt};
use toolbay_policy::PublishedSkills;
use toolbay_registry::{ARCHIVE_FILE, MAIN_FILE};

const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
const PRIVATE: &str = "private, no-cache";

#[derive(Deserialize)]
pub struct ArtifactPath {
    name: String,
    file: String,
}

pub async fn index(
    State(skills): State<Arc<PublishedSkills>>,
    Auth(caller): Auth<Caller>,
) -> Reply {
    let mut entries = Vec::new();
    for (skill, artifact) in skills.artifacts(&caller).await? {
        entries.push(json!({
            "name": skill.name,
            "type": if artifact.path == MAIN_FILE { "skill-md" } else { "archive" },
            "description": skill.description,
            "url": format!("{}/{}", skill.name, artifact.path),
            "digest": artifact.digest.prefixed(),
        }));
    }
    let index = json!({ "$schema": SCHEMA, "skills": entries });
    Ok((
        [(CACHE_CONTROL, PRIVATE)],
        json_response(StatusCode::OK, &index),
    )
        .into_response())
}

pub async fn artifact(
    State(skills): State<Arc<PublishedSkills>>,
    Auth(caller): Auth<Caller>,
    Segments(path): Segments<ArtifactPath>,
) -> Reply {
    let Some(skill) = skills.folder(&caller, &path.name).await? else {
        return Err(not_found(&path));
    };
    if path.file == MAIN_FILE {
        return Ok(download(&skill.contents[0], "text/markdown; charset=utf-8"));
    }
    if path.file != ARCHIVE_FILE || skill.contents.len() == 1 {
        return Err(not_found(&path));
    }
    Ok(download(skill.archive().await?, "application/gzip"))
}

fn download(content: &[u8], media_type: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, PRIVATE),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, content.to_vec()).into_response()
}

fn not_found(path: &ArtifactPath) -> Problem {
    let path = excerpt(&format!("{}/{}", path.name, path.file), 140);
    Problem(Code::NotFound.because(format!(
        "no activated skill is at {path:?}: index.json lists them"
    )))
}
