//! Activated skills, through the skills extension and as resources at `skill://<name>/<path>`.

use std::sync::Arc;

use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use toolbay_model::{excerpt, json as json_text};
use toolbay_plane::{MAIN_FILE, PublishedFile, PublishedSkill};

use super::envelope::Era;
use super::rpc::{self, INVALID_PARAMS, Params, RpcError};
use super::{PAGE, Request, write_cache_hints};
use crate::reply::without_nulls;

const LEGACY_NOT_FOUND: i64 = -32002;
const CURSOR_START: &str = "after:";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub async fn answer(
    request: &Request<'_>,
    method: &str,
    params: &Params<'_>,
) -> Result<Response, RpcError> {
    let members = match method {
        "skills/list" => page(request, params, "skills", entry).await?,
        "resources/list" => page(request, params, "resources", resource).await?,
        "skills/get" => {
            let found = find(request, params)
                .await?
                .filter(|(_, index)| *index == 0);
            json!({ "skill": entry(&found.ok_or_else(|| not_found(params, INVALID_PARAMS))?.0) })
        }
        "resources/read" => {
            let code = if request.era == Era::Legacy {
                LEGACY_NOT_FOUND
            } else {
                INVALID_PARAMS
            };
            let (skill, index) = find(request, params)
                .await?
                .ok_or_else(|| not_found(params, code))?;
            json!({ "contents": [contents(&skill, &skill.files[index])] })
        }
        _ => json!({ "resourceTemplates": [] }),
    };
    let result = json_text::object(|result| {
        result.members_of(&members.to_string());
        if request.era == Era::Modern {
            write_cache_hints(result);
        }
    });
    Ok(rpc::respond(request.id, &result))
}

async fn page(
    request: &Request<'_>,
    params: &Params<'_>,
    key: &str,
    show: fn(&PublishedSkill) -> Value,
) -> Result<Value, RpcError> {
    let after = params
        .cursor
        .as_deref()
        .filter(|cursor| !cursor.is_empty())
        .map_or(Some(""), |cursor| cursor.strip_prefix(CURSOR_START));
    let after = after
        .ok_or_else(|| RpcError::new(INVALID_PARAMS, "`cursor` is not one that this list gave"))?;
    let mut skills = request
        .app
        .plane
        .published_skills(&request.caller, None)
        .await?;
    skills.retain(|skill| skill.name.as_str() > after);
    skills.sort_by(|left, right| left.name.cmp(&right.name));
    let next = (skills.len() > PAGE).then(|| format!("{CURSOR_START}{}", skills[PAGE - 1].name));
    Ok(without_nulls(
        json!({ key: skills.iter().take(PAGE).map(|skill| show(skill)).collect::<Value>(), "nextCursor": next }),
    ))
}

/// The skill that `params.uri` is in, and the place of that file among its own.
async fn find(
    request: &Request<'_>,
    params: &Params<'_>,
) -> Result<Option<(Arc<PublishedSkill>, usize)>, RpcError> {
    let Some((name, path)) = params
        .uri
        .as_ref()
        .and_then(|uri| uri.strip_prefix("skill://")?.split_once('/'))
    else {
        return Ok(None);
    };
    let (skill, path) = (
        request
            .app
            .plane
            .published_skills(&request.caller, Some(name))
            .await?
            .pop(),
        percent_decode_str(path).decode_utf8_lossy(),
    );
    Ok(skill.and_then(|skill| {
        skill
            .files
            .iter()
            .position(|file| file.path == path)
            .map(|index| (skill, index))
    }))
}

fn not_found(params: &Params, code: i64) -> RpcError {
    let uri = excerpt(params.uri.as_deref().unwrap_or_default(), 1000);
    RpcError::new(
        code,
        format!("no activated skill is at {uri:?}: skills/list gives the URIs"),
    )
    .with_data(json!({ "uri": uri }))
}

fn uri(skill: &PublishedSkill, path: &str) -> String {
    format!(
        "skill://{}/{}",
        skill.name,
        utf8_percent_encode(path, ESCAPED)
    )
}

fn entry(skill: &PublishedSkill) -> Value {
    let files = skill.files.iter().map(|file| {
        json!({ "uri": uri(skill, &file.path), "digest": format!("sha256:{}", file.digest), "size": file.bytes.len() })
    });
    json!({ "uri": uri(skill, MAIN_FILE), "frontmatter": skill.front_matter, "resources": files.collect::<Value>() })
}

fn resource(skill: &PublishedSkill) -> Value {
    json!({
        "uri": uri(skill, MAIN_FILE),
        "name": skill.name,
        "description": skill.description,
        "mimeType": "text/markdown",
        "size": skill.files[0].bytes.len(),
    })
}

fn contents(skill: &PublishedSkill, PublishedFile { path, bytes, .. }: &PublishedFile) -> Value {
    let (uri, kind) = (uri(skill, path), mime_guess::from_path(path).first_raw());
    match str::from_utf8(bytes) {
        Ok(text) => json!({ "uri": uri, "mimeType": kind.unwrap_or("text/plain"), "text": text }),
        Err(_) => {
            json!({ "uri": uri, "mimeType": kind.unwrap_or("application/octet-stream"), "blob": BASE64_STANDARD.encode(bytes) })
        }
    }
}
