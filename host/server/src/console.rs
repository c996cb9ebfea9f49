//! Serves the web console.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use toolbay_door::reply::etag;
use toolbay_model::Tag;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; media-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Clone, Copy)]
pub struct ConsoleFiles {
    pub page: &'static str,
    pub script: &'static str,
    pub styles: &'static str,
}

pub async fn page(State(files): State<ConsoleFiles>, headers: HeaderMap) -> Response {
    file("text/html; charset=utf-8", files.page, &headers)
}

pub async fn script(State(files): State<ConsoleFiles>, headers: HeaderMap) -> Response {
    file("text/javascript; charset=utf-8", files.script, &headers)
}

pub async fn styles(State(files): State<ConsoleFiles>, headers: HeaderMap) -> Response {
    file("text/css; charset=utf-8", files.styles, &headers)
}

/// A browser asks again each time, so that it never runs the console of an earlier release.
fn file(media_type: &'static str, content: &'static str, asked: &HeaderMap) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    static TAGS: Mutex<BTreeMap<&str, HeaderValue>> = Mutex::new(BTreeMap::new());
    let tag = TAGS
        .lock()
        .entry(media_type)
        .or_insert_with(|| etag(Tag::of(&content)))
        .clone();
    if asked.get(IF_NONE_MATCH) == Some(&tag) {
        return (StatusCode::NOT_MODIFIED, headers, [(ETAG, tag)]).into_response();
    }
    (headers, [(ETAG, tag)], content).into_response()
}
