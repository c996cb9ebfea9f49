//! The caller's activated skills, where Agent Skills discovery looks for them.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use toolbay_model::{Caller, Code, excerpt};
use toolbay_policy::PublishedSkills;
use toolbay_registry::{MAIN_FILE, PublishedFile};

use crate::extract::{Auth, Segments};
use crate::problem::Problem;
use crate::reply::{Reply, json_response};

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
    for skill in skills.of(&caller, None).await? {
        let artifact = skill.artifact().await?;
        entries.push(json!({
            "name": skill.name,
            "type": if artifact.path == MAIN_FILE { "skill-md" } else { "archive" },
            "description": skill.description,
            "url": format!("{}/{}", skill.name, artifact.path),
            "digest": format!("sha256:{}", artifact.digest),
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
    let Some(skill) = skills.of(&caller, Some(&path.name)).await?.pop() else {
        return Err(not_found(&path));
    };
    if path.file == MAIN_FILE {
        return Ok(download(&skill.files[0], "text/markdown; charset=utf-8"));
    }
    let archive = skill.artifact().await?;
    if archive.path != path.file {
        return Err(not_found(&path));
    }
    Ok(download(archive, "application/gzip"))
}

fn download(file: &PublishedFile, media_type: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, PRIVATE),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, file.bytes.clone()).into_response()
}

fn not_found(path: &ArtifactPath) -> Problem {
    let path = excerpt(&format!("{}/{}", path.name, path.file), 140);
    Problem(Code::NotFound.because(format!(
        "no activated skill is at {path:?}: index.json lists them"
    )))
}
