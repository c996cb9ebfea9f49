use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Code, Error, Result};

/// An http or https URL with no credentials in it. Errors never repeat the URL, which may hold one.
pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|error| {
        Code::InvalidUrl.because(format!(
            "the URL is malformed ({error}): write it whole, as https://host/path"
        ))
    })?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Code::InvalidUrl.because("the URL must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Code::InvalidUrl
            .because("the URL holds a user name or password (userinfo): give it as a secret"));
    }
    Ok(url)
}

/// A scheme, host and port, in their one normal spelling.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct Origin(String);

impl Origin {
    pub fn of(url: &Url) -> Self {
        Self(url.origin().ascii_serialization())
    }

    /// From any URL on the origin.
    pub fn parse(text: &str) -> Result<Self> {
        let url = parse_url(text)?;
        if url.host_str().is_some_and(|host| host.contains('*')) {
            return Err(
                Code::InvalidUrl.because("an origin cannot hold a wildcard: name each host")
            );
        }
        Ok(Self::of(&url))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Origin {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_has_one_spelling() {
        for (written, origin) in [
            (
                "HTTPS://API.Example.com:443/v1?x=1",
                "https://api.example.com",
            ),
            ("http://example.com:443", "http://example.com:443"),
            ("http://0x7f.1/", "http://127.0.0.1"),
            ("http://2130706433:81", "http://127.0.0.1:81"),
            ("http://[0:0::1]:80", "http://[::1]"),
            ("https://bücher.example", "https://xn--bcher-kva.example"),
        ] {
            assert_eq!(Origin::parse(written).unwrap().as_str(), origin);
        }
    }

    #[test]
    fn what_is_not_a_plain_web_origin_is_refused() {
        for written in [
            "file:///etc",
            "example.com",
            "https://u:hunter2@example.com",
            "https://*.example.com",
            "",
        ] {
            let error = Origin::parse(written).unwrap_err();
            assert_eq!(error.code, Code::InvalidUrl);
            assert!(!error.detail.contains("hunter2"));
        }
    }
}
