//! Activated skills, through the skills extension and as resources at `skill://<name>/<path>`.

use std::sync::Arc;

use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::{Page, excerpt};
use toolbay_registry::{FileOutline, MAIN_FILE, PublishedSkill, SkillOutline};

use super::Request;
use super::error::{INVALID_PARAMS, RpcError};
use super::list::{PAGE_SIZE, respond_uncached, respond_with_page};
use crate::json::to_raw;

const CURSOR_START: &str = "after:";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The file that a URI names.
struct SkillFile {
    skill: Arc<PublishedSkill>,
    index: usize,
}

impl SkillFile {
    fn file(&self) -> &FileOutline {
        &self.skill.outline.files[self.index]
    }
}

pub async fn list(request: &Request<'_>) -> Result<Response, RpcError> {
    Ok(respond_with_page(
        request,
        "skills",
        &page_of(request, entry).await?,
    ))
}

pub async fn as_resources(request: &Request<'_>) -> Result<Page<Box<RawValue>>, RpcError> {
    page_of(request, resource).await
}

pub fn is_cursor(cursor: &str) -> bool {
    cursor.starts_with(CURSOR_START)
}

pub async fn get(request: &Request<'_>) -> Result<Response, RpcError> {
    match find(request).await? {
        Some(found) if found.file().path == MAIN_FILE => Ok(respond_uncached(
            request,
            json!({ "skill": entry(&found.skill.outline) }),
        )),
        _ => Err(not_found(request)),
    }
}

/// `None` where no activated skill has that file.
pub async fn read_resource(request: &Request<'_>) -> Result<Option<Response>, RpcError> {
    Ok(find(request)
        .await?
        .map(|found| respond_uncached(request, json!({ "contents": [contents(&found)] }))))
}

async fn page_of(
    request: &Request<'_>,
    describe: fn(&SkillOutline) -> Value,
) -> Result<Page<Box<RawValue>>, RpcError> {
    let after = match request.params.cursor() {
        Some(cursor) => cursor.strip_prefix(CURSOR_START).ok_or_else(|| {
            RpcError::new(INVALID_PARAMS, "`cursor` is not one that this list gave")
        })?,
        None => "",
    };
    let mut skills = request.endpoint.skills.outlines(&request.caller).await?;
    skills.retain(|skill| skill.name.as_str() > after);
    skills.sort_by(|left, right| left.name.cmp(&right.name));
    let page = Page::cut(skills.into_iter(), PAGE_SIZE, |last| {
        format!("{CURSOR_START}{}", last.name)
    });

    Ok(Page {
        items: page
            .items
            .iter()
            .map(|skill| to_raw(&describe(skill)))
            .collect(),
        next_cursor: page.next_cursor,
    })
}

/// The URI is matched as text. A URL parser would resolve `..`, and take a query or a user's name.
async fn find(request: &Request<'_>) -> Result<Option<SkillFile>, RpcError> {
    let uri = request.params.uri.as_deref().unwrap_or_default();
    let Some((name, path)) = uri
        .strip_prefix("skill://")
        .and_then(|rest| rest.split_once('/'))
    else {
        return Ok(None);
    };
    let Some(skill) = request
        .endpoint
        .skills
        .folder(&request.caller, name)
        .await?
    else {
        return Ok(None);
    };
    let path = percent_decode_str(path).decode_utf8_lossy();
    let index = skill
        .outline
        .files
        .iter()
        .position(|file| file.path == path);
    Ok(index.map(|index| SkillFile { skill, index }))
}

fn not_found(request: &Request) -> RpcError {
    let uri = excerpt(request.params.uri.as_deref().unwrap_or_default(), 1000);
    let message = format!("no activated skill is at {uri:?}: skills/list gives the URIs");
    RpcError::new(INVALID_PARAMS, message).with_data(json!({ "uri": uri }))
}

fn uri(skill: &SkillOutline, path: &str) -> String {
    format!(
        "skill://{}/{}",
        skill.name,
        utf8_percent_encode(path, ESCAPED)
    )
}

fn entry(skill: &SkillOutline) -> Value {
    let mut resources = Vec::new();
    for file in &skill.files {
        resources.push(json!({
            "uri": uri(skill, &file.path),
            "digest": file.digest.prefixed(),
            "size": file.size,
        }));
    }
    json!({
        "uri": uri(skill, MAIN_FILE),
        "frontmatter": skill.front_matter,
        "resources": resources,
    })
}

fn resource(skill: &SkillOutline) -> Value {
    json!({
        "uri": uri(skill, MAIN_FILE),
        "name": skill.name,
        "description": skill.description,
        "mimeType": "text/markdown",
        "size": skill.files[0].size,
    })
}

fn contents(found: &SkillFile) -> Value {
    let file = found.file();
    let bytes = &found.skill.contents[found.index];
    let uri = uri(&found.skill.outline, &file.path);
    let media_type = mime_guess::from_path(&file.path).first_raw();
    match str::from_utf8(bytes) {
        Ok(text) => json!({
            "uri": uri,
            "mimeType": media_type.unwrap_or("text/plain"),
            "text": text,
        }),
        Err(_) => json!({
            "uri": uri,
            "mimeType": media_type.unwrap_or("application/octet-stream"),
            "blob": BASE64_STANDARD.encode(bytes),
        }),
    }
}
