//! Serves the web console.

use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Clone, Copy)]
pub struct ConsoleFiles {
    pub page: &'static str,
    pub script: &'static str,
    pub styles: &'static str,
}

pub async fn page(State(files): State<ConsoleFiles>) -> Response {
    file("text/html; charset=utf-8", files.page)
}

pub async fn script(State(files): State<ConsoleFiles>) -> Response {
    file("text/javascript; charset=utf-8", files.script)
}

pub async fn styles(State(files): State<ConsoleFiles>) -> Response {
    file("text/css; charset=utf-8", files.styles)
}

fn file(media_type: &'static str, content: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, content).into_response()
}
