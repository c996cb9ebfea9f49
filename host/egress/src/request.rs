//! What a sender asks for, and what it is allowed.

use std::collections::BTreeSet;

use bytes::Bytes;
use toolbay_model::{Caller, Origin};

use crate::{Placeholders, Reach};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub follow_redirects: bool,
    /// Does not follow a redirect that would make the request a GET.
    pub keep_method: bool,
    /// Follows a 303 all the same, as that says that the request was carried out.
    pub follow_see_other: bool,
}

impl Request {
    pub fn get(url: String) -> Self {
        Self {
            method: "GET".to_owned(),
            url,
            headers: vec![("accept".to_owned(), "application/json".to_owned())],
            body: Bytes::new(),
            follow_redirects: true,
            keep_method: true,
            follow_see_other: false,
        }
    }

    pub fn post_json(url: String, body: String) -> Self {
        let mut request = Self {
            method: "POST".to_owned(),
            body: body.into(),
            ..Self::get(url)
        };
        request
            .headers
            .push(("content-type".to_owned(), "application/json".to_owned()));
        request
    }
}

/// What the sender may do.
pub struct Grant<'a> {
    pub origins: &'a BTreeSet<Origin>,
    pub reach: Reach,
    pub placeholders: &'a Placeholders,
    /// Set to tell the upstream who is calling.
    pub identity: Option<&'a Caller>,
    pub max_reply_bytes: usize,
}
