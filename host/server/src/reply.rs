//! JSON replies and problem bodies.

use std::marker::PhantomData;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use toolbay_model::{Code, Error};
use toolbay_plane::{CHALLENGE, RECEIPT};

pub type Reply<T = Response> = Result<T, Problem>;

/// Declares what a reply shows. The fields of the second group are left out when they are `None`.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty),* $(,)? }
     $(optional { $($(#[$about_optional:meta])* $optional:ident: $optional_type:ty),* $(,)? })?) => {
        #[derive(serde::Serialize, schemars::JsonSchema)]
        $(#[$doc])*
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $($(#[$about])* $field: $type,)*
            $($($(#[$about_optional])* #[serde(skip_serializing_if = "Option::is_none")] $optional: Option<$optional_type>,)*)?
        }
    };
}
pub(crate) use view;

/// A response whose body is a `T`, with one of those statuses. The description of the API is made from this.
pub struct Shown<T, const STATUS: u16 = 200, const OR: u16 = 0>(pub Response, PhantomData<T>);
pub type Created<T> = Shown<T, 201>;
/// 201 when it is new.
pub type Stored<T> = Shown<T, 200, 201>;

impl<T, const STATUS: u16, const OR: u16> Shown<T, STATUS, OR> {
    /// For a body that is not made by serialising a `T`, such as one with a source's own text spliced in.
    pub fn of_response(response: impl IntoResponse) -> Reply<Self> {
        Ok(Self(response.into_response(), PhantomData))
    }

    pub fn of_text(text: String) -> Reply<Self> {
        Self::of_response(json_text(
            StatusCode::from_u16(STATUS).unwrap_or_default(),
            text,
        ))
    }
}

impl<T> Stored<T> {
    pub fn created_if(mut self, is_new: bool) -> Self {
        *self.0.status_mut() = if is_new {
            StatusCode::CREATED
        } else {
            StatusCode::OK
        };
        self
    }
}

impl<T, const STATUS: u16, const OR: u16> IntoResponse for Shown<T, STATUS, OR> {
    fn into_response(self) -> Response {
        self.0
    }
}

pub fn show<T: Serialize, const STATUS: u16, const OR: u16>(
    body: &T,
) -> Reply<Shown<T, STATUS, OR>> {
    Shown::of_text(
        serde_json::to_string(body).map_err(|error| Code::Internal.because(error.to_string()))?,
    )
}

pub fn no_content() -> Reply<Shown<(), 204>> {
    Shown::of_response(StatusCode::NO_CONTENT)
}

/// A reply whose body is JSON text already.
pub fn json_text(status: StatusCode, text: String) -> Response {
    (
        status,
        [(CONTENT_TYPE, HeaderValue::from_static("application/json"))],
        text,
    )
        .into_response()
}

view! {
    /// A refusal may have more members, such as `diagnostics`, `errors` or `url`.
    ProblemBody { r#type: &'static str, title: &'static str, status: u16, code: &'static str, detail: String, error: String }
}

pub fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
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
        let Error {
            code,
            detail,
            extra,
        } = self.0;
        let status =
            StatusCode::from_u16(code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let title = status.canonical_reason().unwrap_or_default();
        let mut body = json!(ProblemBody {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            code: code.as_str(),
            error: detail.clone(),
            detail
        });
        for (member, value) in *extra {
            body[member] = value;
        }
        let mut response = json_text(status, body.to_string());
        response.extensions_mut().insert(code);
        let headers = response.headers_mut();
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/problem+json"),
        );
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(
                WWW_AUTHENTICATE,
                HeaderValue::from_static("Bearer realm=\"toolbay\""),
            );
        }
        let is_passing = matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        );
        headers.extend(
            body[Error::RETRY_AFTER]
                .as_u64()
                .or(is_passing.then_some(1))
                .map(|wait| (RETRY_AFTER, wait.into())),
        );
        headers.extend(
            body.get(CHALLENGE)
                .and_then(|challenge| x402_header("payment-required", challenge)),
        );
        headers.extend(body.get(RECEIPT).and_then(receipt_header));
        response
    }
}

pub fn receipt_header(receipt: &Value) -> Option<(HeaderName, HeaderValue)> {
    x402_header("payment-response", receipt)
}

fn x402_header(name: &'static str, value: &Value) -> Option<(HeaderName, HeaderValue)> {
    Some((
        HeaderName::from_static(name),
        BASE64_STANDARD.encode(value.to_string()).try_into().ok()?,
    ))
}
