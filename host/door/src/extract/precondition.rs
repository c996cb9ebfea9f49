//! `If-Match` and `If-None-Match`, on the routes that replace or delete something.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequestParts};
use axum::http::header::{IF_MATCH, IF_NONE_MATCH};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use toolbay_model::{Admin, Code, Precondition, Result, Tag};

use super::{Auth, Authenticator};
use crate::problem::Problem;

pub const PRECONDITION_HEADERS: [HeaderName; 2] = [IF_MATCH, IF_NONE_MATCH];

/// As `Auth<Admin>`, where the service checks what the admin expects to find.
pub struct Conditional(pub Admin);

impl<S: Sync> FromRequestParts<S> for Conditional
where
    Arc<Authenticator>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Auth::<Admin>(mut admin) = Auth::from_request_parts(parts, state).await?;
        admin.expects = precondition_in(&parts.headers)?;
        Ok(Self(admin))
    }
}

fn precondition_in(headers: &HeaderMap) -> Result<Precondition> {
    let [matching, not_matching] =
        PRECONDITION_HEADERS.map(|name| Vec::from_iter(headers.get_all(name)));
    let precondition = match (&matching[..], &not_matching[..]) {
        ([], []) => Some(Precondition::Anything),
        ([], [value]) if *value == "*" => Some(Precondition::Nothing),
        ([value], []) => value
            .to_str()
            .ok()
            .and_then(tag_in)
            .map(Precondition::Exactly),
        _ => None,
    };
    precondition.ok_or_else(|| {
        Code::InvalidRequest.because("give either `If-Match` with one `ETag` as this host sent it, quotes and all, or `If-None-Match: *`")
    })
}

/// A proxy that compresses a reply marks its tag as weak.
fn tag_in(value: &str) -> Option<Tag> {
    let quoted = value.strip_prefix("W/").unwrap_or(value);
    Tag::parse(quoted.strip_prefix('"')?.strip_suffix('"')?)
}
