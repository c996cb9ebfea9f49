//! A reply, read piece by piece under a limit, with its secrets taken out.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use hyper::ext::ReasonPhrase;
use toolbay_model::Origin;

use crate::redaction::{Redactor, StreamRedactor};
use crate::{EgressError, HeaderText, SendError};

/// How long a reply that was dropped before its end may take to end, so that its connection is kept.
const LINGER: Duration = Duration::from_millis(250);

/// A reply with its secrets taken out. Dropping it closes the connection.
pub struct Response {
    pub status: u16,
    /// The words after the status.
    pub reason: Cow<'static, str>,
    pub headers: Vec<(String, String)>,
    pub url: String,
    pub origin: Origin,
    pub is_redirected: bool,
    body: Option<reqwest::Response>,
    redactor: Option<StreamRedactor>,
    received: usize,
    max_bytes: usize,
}

impl Response {
    pub(crate) fn new(
        reply: reqwest::Response,
        origin: Origin,
        header_text: HeaderText,
        redactor: Option<&Arc<Redactor>>,
        max_bytes: usize,
    ) -> Self {
        let clean = |bytes: &[u8]| match redactor {
            Some(redactor) => header_text.decode(&redactor.redact(bytes)),
            None => header_text.decode(bytes),
        };
        let mut headers = Vec::with_capacity(reply.headers().len());
        for (name, value) in reply.headers() {
            // Redaction can change the length.
            if redactor.is_some() && name == CONTENT_LENGTH {
                continue;
            }
            headers.push((clean(name.as_ref()), clean(value.as_bytes())));
        }
        // hyper keeps the words only where they are not the usual ones.
        let reason = match reply.extensions().get::<ReasonPhrase>() {
            Some(words) => clean(words.as_bytes()).into(),
            None => reply.status().canonical_reason().unwrap_or_default().into(),
        };
        Self {
            status: reply.status().as_u16(),
            reason,
            headers,
            url: clean(reply.url().as_str().as_bytes()),
            origin,
            is_redirected: false,
            body: Some(reply),
            redactor: redactor.cloned().map(StreamRedactor::new),
            received: 0,
            max_bytes,
        }
    }

    /// The next piece of the decoded body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, EgressError> {
        while let Some(body) = &mut self.body {
            let clean = match body.chunk().await {
                Ok(Some(chunk)) => self.accept(chunk)?,
                Ok(None) => self.finish(),
                Err(error) => {
                    return Err(SendError::of_transport(&error.into(), &self.origin).cause);
                }
            };
            if !clean.is_empty() {
                return Ok(Some(clean));
            }
        }
        Ok(None)
    }

    /// The rest of the body.
    pub async fn bytes(&mut self) -> Result<Vec<u8>, EgressError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend(chunk);
        }
        Ok(body)
    }

    /// Lets go of a reply that is probably about to end, such as an event stream that has given its
    /// answer. Waiting for that end in the background keeps the connection for the next request.
    pub fn release(&mut self) {
        if let Some(mut body) = self.body.take() {
            tokio::spawn(async move { drop(tokio::time::timeout(LINGER, body.chunk()).await) });
        }
    }

    fn accept(&mut self, chunk: Bytes) -> Result<Vec<u8>, EgressError> {
        self.received += chunk.len();
        if self.received > self.max_bytes {
            self.body = None;
            return Err(EgressError::TooLarge(self.origin.clone(), self.max_bytes));
        }
        Ok(match &mut self.redactor {
            Some(redactor) => redactor.push(&chunk),
            None => chunk.into(),
        })
    }

    /// Gives what the redactor was still holding back.
    fn finish(&mut self) -> Vec<u8> {
        self.body = None;
        match self.redactor.take() {
            Some(redactor) => redactor.finish(),
            None => Vec::new(),
        }
    }
}
