//! The replies of requests that succeed.

use std::marker::PhantomData;

use axum::http::header::{CONTENT_TYPE, ETAG};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use toolbay_model::Tag;

use crate::json;
use crate::problem::Problem;

pub type Reply<T = Response> = Result<T, Problem>;

/// A response whose body is a `T`, with the status `STATUS` or else `OTHER_STATUS`. The description
/// of the API is made from these parameters.
pub struct Json<T, const STATUS: u16 = 200, const OTHER_STATUS: u16 = 0> {
    pub response: Response,
    body: PhantomData<T>,
}

pub type Created<T> = Json<T, 201>;
/// 201 when the thing is new, and 200 when it was replaced.
pub type Stored<T> = Json<T, 200, 201>;
pub type NoContent = Json<(), 204>;

impl<T, const STATUS: u16, const OTHER_STATUS: u16> Json<T, STATUS, OTHER_STATUS> {
    pub fn of(body: &T) -> Self
    where
        T: Serialize,
    {
        Self::of_borrowed(body)
    }

    /// For a `T` that borrows from the handler's variables, which a return type cannot express.
    pub fn of_borrowed(body: &impl Serialize) -> Self {
        let status = StatusCode::from_u16(STATUS).unwrap_or_default();
        Self::of_response(json_response(status, body))
    }

    /// What a later change gives as `If-Match`.
    pub fn tagged(mut self, tag: Tag) -> Self {
        self.response.headers_mut().insert(ETAG, etag(tag));
        self
    }

    /// For a body in another form, such as CSV.
    pub fn of_response(response: impl IntoResponse) -> Self {
        Self {
            response: response.into_response(),
            body: PhantomData,
        }
    }
}

impl<T> Stored<T> {
    pub fn created_if(mut self, is_new: bool) -> Self {
        if is_new {
            *self.response.status_mut() = StatusCode::CREATED;
        }
        self
    }
}

impl<T, const STATUS: u16, const OTHER_STATUS: u16> IntoResponse for Json<T, STATUS, OTHER_STATUS> {
    fn into_response(self) -> Response {
        self.response
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    pub deleted: String,
}

pub fn etag(tag: Tag) -> HeaderValue {
    HeaderValue::try_from(format!("\"{tag}\"")).expect("a tag is hexadecimal")
}

pub fn no_content() -> NoContent {
    Json::of_response(StatusCode::NO_CONTENT)
}

pub fn json_response(status: StatusCode, body: &impl Serialize) -> Response {
    let content_type = HeaderValue::from_static("application/json");
    (status, [(CONTENT_TYPE, content_type)], json::to_bytes(body)).into_response()
}

/// The API leaves an empty list out.
pub fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    if items.is_empty() { None } else { Some(items) }
}
