//! Keeps web pages away from the endpoint, also those that rebind their own name to this host.

use std::net::SocketAddr;

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use toolbay_login::is_loopback;
use toolbay_model::{Code, Error, Result, excerpt};
use url::{Host, Url};

pub struct Site {
    allowed: Vec<Host>,
    /// A host that listens publicly and was told no names cannot know its own.
    takes_any_host: bool,
}

impl Site {
    pub fn new(allowed: Vec<Host>, listener: SocketAddr) -> Self {
        Self {
            takes_any_host: allowed.is_empty() && !listener.ip().is_loopback(),
            allowed,
        }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        if !self.takes_any_host {
            for value in headers.get_all(HOST) {
                let authority = String::from_utf8_lossy(value.as_bytes());
                if !self.allows_url(&format!("http://{authority}")) {
                    return Err(refusal("Host", &authority));
                }
            }
        }
        for value in headers.get_all(ORIGIN) {
            let origin = String::from_utf8_lossy(value.as_bytes());
            if !self.allows_url(&origin) {
                return Err(refusal("Origin", &origin));
            }
        }
        Ok(())
    }

    fn allows_url(&self, url: &str) -> bool {
        let is_allowed = |url: &Url| {
            url.host()
                .is_some_and(|host| self.allowed.iter().any(|allowed| *allowed == host))
        };
        Url::parse(url).is_ok_and(|url| is_loopback(&url) || is_allowed(&url))
    }
}

fn refusal(header: &str, value: &str) -> Error {
    Code::Forbidden.because(format!(
        "the {header} {:?} is not allowed here: the operator can add its name to TOOLBAY_ALLOWED_HOSTS",
        excerpt(value, 200)
    ))
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;

    use super::*;

    const LOOPBACK: &str = "127.0.0.1:1";
    const PUBLIC: &str = "0.0.0.0:1";

    fn site(listener: &str, allowed: &[&str]) -> Site {
        let allowed = allowed
            .iter()
            .map(|name| Host::parse(name).unwrap())
            .collect();
        Site::new(allowed, listener.parse().unwrap())
    }

    fn passes(site: &Site, header: HeaderName, value: &str) -> bool {
        let headers = HeaderMap::from_iter([(header, value.parse().unwrap())]);
        site.check(&headers).is_ok()
    }

    #[test]
    fn loopback_names_pass() {
        let site = site(LOOPBACK, &[]);
        assert!(passes(&site, HOST, "localhost:7700"));
        assert!(passes(&site, HOST, "[::1]:7700"));
        assert!(passes(&site, ORIGIN, "http://127.0.0.1:3000"));
    }

    #[test]
    fn a_host_on_loopback_refuses_other_names() {
        let site = site(LOOPBACK, &[]);
        assert!(!passes(&site, HOST, "evil.example"));
        assert!(!passes(&site, HOST, "localhost.evil.example"));
        assert!(!passes(&site, ORIGIN, "https://evil.example"));
        assert!(!passes(&site, ORIGIN, "null"));
    }

    #[test]
    fn an_allowed_name_passes_in_any_case() {
        let site = site(LOOPBACK, &["tools.example"]);
        assert!(passes(&site, HOST, "TOOLS.example:443"));
        assert!(passes(&site, ORIGIN, "https://tools.example"));
    }

    #[test]
    fn a_public_host_that_knows_no_name_checks_only_the_origin() {
        let site = site(PUBLIC, &[]);
        assert!(passes(&site, HOST, "anything.example"));
        assert!(!passes(&site, ORIGIN, "http://evil.example"));
    }

    #[test]
    fn a_public_host_that_knows_its_name_refuses_others() {
        let site = site(PUBLIC, &["tools.example"]);
        assert!(!passes(&site, HOST, "anything.example"));
    }
}
