//! A refusal, as a problem body of RFC 9457 and the headers that go with it.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use toolbay_model::{Class, Code, Error, Extras};

use crate::reply::json_response;
use crate::x402;

#[derive(Debug)]
pub struct Problem(pub Error);

/// A refusal may have more members, such as `diagnostics`, `errors` or `url`.
#[derive(Serialize, JsonSchema)]
pub struct ProblemBody<'a> {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    code: &'static str,
    detail: &'a str,
    error: &'a str,
    #[serde(flatten)]
    #[schemars(skip)]
    extra: &'a Extras,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

pub fn status_of(code: Code) -> StatusCode {
    StatusCode::from_u16(code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = status_of(error.code);
        let body = ProblemBody {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code: error.code.as_str(),
            detail: &error.detail,
            error: &error.detail,
            extra: &error.extra,
        };
        let mut response = json_response(status, &body);
        // The audit log and the metrics read the code from here.
        response.extensions_mut().insert(error.code);

        let headers = response.headers_mut();
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/problem+json"),
        );
        if error.code == Code::Unauthenticated {
            headers.insert(
                WWW_AUTHENTICATE,
                HeaderValue::from_static("Bearer realm=\"toolbay\""),
            );
        }
        if let Some(seconds) = retry_after(&error) {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if let Some(terms) = &error.extra.payment_required {
            x402::set_payment_required(headers, terms);
        }
        if let Some(receipt) = &error.extra.payment_response {
            x402::set_receipt(headers, receipt);
        }
        response
    }
}

/// A refusal that passes by itself, and names no wait, asks for one second.
fn retry_after(error: &Error) -> Option<u64> {
    let is_passing = matches!(error.code, Code::TooManyCalls | Code::RateLimited)
        || error.code.class() == Class::Outage;
    error.extra.retry_after.or(is_passing.then_some(1))
}
