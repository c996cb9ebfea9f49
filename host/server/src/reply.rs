//! JSON replies and problem bodies.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolbay_model::Error;
use toolbay_plane::{CHALLENGE, RECEIPT};

pub type Reply<T = Response> = Result<T, Problem>;

/// A reply whose body is JSON text already.
pub fn json_text(status: StatusCode, text: String) -> Response {
    (status, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], text).into_response()
}

pub fn ok(body: &Value) -> Reply {
    Ok(json_text(StatusCode::OK, body.to_string()))
}

pub fn created(body: &Value) -> Reply {
    Ok(json_text(StatusCode::CREATED, body.to_string()))
}

pub fn no_content() -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub fn created_or_ok(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}

/// The API leaves an empty member out, and never sends a null for it.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

#[derive(Debug)]
pub struct Problem(pub Error);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Error { code, detail, extra } = self.0;
        let status = StatusCode::from_u16(code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut body = json!({
            "type": "about:blank",
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "code": code.as_str(),
            "detail": detail,
            "error": detail,
        });
        for (member, value) in *extra {
            body[member] = value;
        }
        let mut response = json_text(status, body.to_string());
        response.extensions_mut().insert(code);
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"toolbay\""));
        }
        let is_passing = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        headers.extend(
            body[Error::RETRY_AFTER].as_u64().or(is_passing.then_some(1)).map(|wait| (RETRY_AFTER, wait.into())),
        );
        headers.extend(body.get(CHALLENGE).and_then(|challenge| x402_header("payment-required", challenge)));
        headers.extend(body.get(RECEIPT).and_then(receipt_header));
        response
    }
}

pub fn receipt_header(receipt: &Value) -> Option<(HeaderName, HeaderValue)> {
    x402_header("payment-response", receipt)
}

fn x402_header(name: &'static str, value: &Value) -> Option<(HeaderName, HeaderValue)> {
    Some((HeaderName::from_static(name), BASE64_STANDARD.encode(value.to_string()).try_into().ok()?))
}
