//! Outbound HTTP, to the origins that the install was granted.

use std::borrow::Cow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::Encoding;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::toolbay::provider::events::{Event, Head};
use crate::bindings::toolbay::provider::http as wire;
use crate::operation::{Operation, Pending};
use crate::{Failure, Result, host, sse};

#[derive(Debug, Clone)]
#[must_use]
pub struct Request(wire::Request);

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self(wire::Request {
            method: method.to_owned(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            options: None,
        })
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn from_wire(request: wire::Request) -> Self {
        Self(request)
    }

    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    pub fn bearer_auth(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    /// Either part may be a secret's placeholder.
    pub fn basic_auth(self, user: &str, password: &str) -> Self {
        let credentials = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.header("authorization", format!("Basic {credentials}"))
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.0.body = body.into();
        self
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self
            .header("content-type", "application/json")
            .body(serde_json::to_vec(body)?))
    }

    /// Gives a 3xx reply as it is.
    pub fn without_redirects(self) -> Self {
        self.option("followRedirects", false)
    }

    /// Gives as it is a redirect that would turn the request into a GET.
    pub fn keeping_method(self) -> Self {
        self.option("keepMethod", true)
    }

    /// As [`Self::keeping_method`], but follows a 303, which says that the request was carried out.
    pub fn keeping_method_unless_done(self) -> Self {
        self.keeping_method().option("followSeeOther", true)
    }

    /// Says that the request does none of the tool's work, as a handshake does not. The host takes any
    /// other request for something that may have had an effect, and then never repeats a failed call.
    pub fn without_effect(self) -> Self {
        self.option("noEffect", true)
    }

    /// Gives up with `outcome_unknown` when the upstream sends nothing for so long.
    pub fn idle_limit(self, limit: Duration) -> Self {
        self.option("idleMs", crate::time::milliseconds(limit))
    }

    fn option(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        let text = self.0.options.as_deref().unwrap_or("{}");
        let mut options: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        options[name] = value.into();
        self.0.options = Some(options.to_string());
        self
    }

    /// Waits for the status and headers. Any status is a success here.
    pub fn send(self) -> Result<Response> {
        self.start()?.wait()
    }

    /// Start several, then wait for each, and they run side by side.
    pub fn start(self) -> Result<PendingResponse> {
        Ok(PendingResponse(Operation(host::start_request(&self.0)?)))
    }

    pub fn method(&self) -> &str {
        &self.0.method
    }

    pub fn url(&self) -> &str {
        &self.0.url
    }

    pub fn header_value(&self, name: &str) -> Option<&str> {
        find_header(&self.0.headers, name)
    }

    pub fn body_bytes(&self) -> &[u8] {
        &self.0.body
    }
}

fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}

/// A request under way. Dropping it cancels it.
#[derive(Debug)]
pub struct PendingResponse(Operation);

impl PendingResponse {
    pub fn wait(mut self) -> Result<Response> {
        match self.0.next()? {
            Event::Head(head) => Ok(Response {
                head,
                body: Some(self.0),
            }),
            _ => Err(Failure::upstream("the reply had no status line")),
        }
    }
}

impl Pending for PendingResponse {
    fn operation(&self) -> Option<u32> {
        Some(self.0.0)
    }
}

impl Pending for Response {
    fn operation(&self) -> Option<u32> {
        self.body.as_ref().map(|body| body.0)
    }
}

/// A reply whose body is still to be read.
#[derive(Debug)]
pub struct Response {
    head: Head,
    body: Option<Operation>,
}

impl Response {
    pub fn status(&self) -> u16 {
        self.head.status
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.head.status)
    }

    /// Where the reply came from, after redirects.
    pub fn url(&self) -> &str {
        &self.head.url
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.head.headers, name)
    }

    pub fn headers(&self) -> &[(String, String)] {
        &self.head.headers
    }

    /// The content type in lower case, without its parameters. Empty when there is none.
    pub fn media_type(&self) -> String {
        let content_type = self.header("content-type").unwrap_or_default();
        content_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase()
    }

    /// The next piece of the body, or `None` at its end.
    pub fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(body) = &mut self.body else {
            return Ok(None);
        };
        if let Event::Chunk(bytes) = body.next()? {
            return Ok(Some(bytes));
        }
        self.body = None;
        Ok(None)
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut body = self.chunk()?.unwrap_or_default();
        while let Some(chunk) = self.chunk()? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub fn text(self) -> Result<String> {
        let charset = self.charset();
        Ok(charset.decode_lossy(&self.bytes()?).into_owned())
    }

    /// The encoding that the content type names.
    pub fn charset(&self) -> Charset {
        let content_type = self
            .header("content-type")
            .unwrap_or_default()
            .to_ascii_lowercase();
        let label = content_type
            .split("charset=")
            .nth(1)
            .and_then(|rest| rest.split(';').next());
        let encoding =
            label.and_then(|label| Encoding::for_label(label.trim_matches(['"', ' ']).as_bytes()));
        // The host could not have taken a secret out of any other.
        Charset(encoding.filter(|encoding| encoding.is_ascii_compatible()))
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let bytes = self.bytes()?;
        let without_bom = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(without_bom).map_err(|error| {
            Failure::upstream(format!("the reply is not the JSON expected: {error}"))
        })
    }

    /// Reads the body as server-sent events.
    pub fn events(self) -> sse::Events {
        sse::Events::new(self)
    }
}

/// How a reply's bytes stand for text. Servers often name the wrong encoding, so valid UTF-8 is always read as that.
#[derive(Debug, Clone, Copy, Default)]
pub struct Charset(Option<&'static Encoding>);

impl Charset {
    /// `None` when the bytes are not text.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match str::from_utf8(bytes) {
            Ok(text) => Some(text.into()),
            Err(_) => self
                .0?
                .decode_without_bom_handling_and_without_replacement(bytes),
        }
    }

    pub fn decode_lossy(self, bytes: &[u8]) -> Cow<'_, str> {
        self.decode(bytes)
            .unwrap_or_else(|| String::from_utf8_lossy(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{FakeHost, FakeResponse};

    #[test]
    fn replies_can_be_read_in_any_order() {
        let _host = FakeHost::new()
            .on_request(|request| FakeResponse::status(200).chunk(request.url()).chunk("!"));
        let first = Request::get("https://a.example/1").start().unwrap();
        let second = Request::get("https://a.example/2").start().unwrap();
        assert_eq!(
            second.wait().unwrap().text().unwrap(),
            "https://a.example/2!"
        );
        assert_eq!(
            first.wait().unwrap().text().unwrap(),
            "https://a.example/1!"
        );
    }

    #[test]
    fn a_body_that_breaks_off_is_a_failure() {
        let broken = || {
            FakeResponse::status(200)
                .chunk("half")
                .then_fail(Failure::new("outcome_unknown", "reset"))
        };
        let _host = FakeHost::new().on_request(move |_| broken());
        let response = Request::get("https://a.example").send().unwrap();
        assert_eq!(response.bytes().unwrap_err().code, "outcome_unknown");
    }
}
