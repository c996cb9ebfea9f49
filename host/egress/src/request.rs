//! What a sender asks for, and what it is allowed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use bytes::Bytes;
use toolbay_model::{Caller, Origin};

use crate::{Placeholders, Reach};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub header_text: HeaderText,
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
            header_text: HeaderText::Utf8,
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

/// How the text of headers stands for their bytes, in a request and in its reply.
#[derive(Debug, Clone, Copy)]
pub enum HeaderText {
    Utf8,
    /// One character for each byte, as `fetch` has it.
    Latin1,
}

impl HeaderText {
    pub(crate) fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Latin1 if !text.is_ascii() => text
                .chars()
                .map(|character| u8::try_from(character).ok())
                .collect(),
            Self::Latin1 | Self::Utf8 => Some(text.as_bytes().into()),
        }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> String {
        match self {
            Self::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
            Self::Latin1 => bytes.iter().copied().map(char::from).collect(),
        }
    }
}

/// What the sender may do.
pub struct Grant<'a> {
    pub origins: &'a BTreeSet<Origin>,
    pub reach: Reach,
    pub placeholders: &'a Placeholders,
    /// Only for a guest that takes no part of a path from its caller.
    pub allows_secret_in_path: bool,
    /// Set to tell the upstream who is calling.
    pub identity: Option<&'a Caller>,
    pub max_reply_bytes: usize,
}
