//! The id that ties a request to its records and its lines in the logs.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderName};
use toolbay_model::time;

pub static REQUEST_ID_HEADER: HeaderName = HeaderName::from_static("x-request-id");

/// Every request has one among its extensions, and in its header.
#[derive(Clone)]
pub struct RequestId(pub Arc<str>);

impl RequestId {
    /// The header's when it is a plain word, and a new one otherwise.
    pub fn in_headers(headers: &HeaderMap) -> Arc<str> {
        match headers
            .get(&REQUEST_ID_HEADER)
            .and_then(|id| id.to_str().ok())
        {
            Some(id) if is_plain_word(id) => id.into(),
            // It starts with the time, so that the ledger's index of these grows only at its end.
            _ => format!(
                "{:013x}{:011x}",
                time::since_epoch().as_micros(),
                rand::random::<u64>() >> 20
            )
            .into(),
        }
    }
}

fn is_plain_word(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
}
