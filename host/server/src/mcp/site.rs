//! Keeps web pages away from the endpoint, also those that rebind their own name to this host.

use std::net::SocketAddr;

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use toolbay_model::{Code, Result, excerpt};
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
        let hosts = headers
            .get_all(HOST)
            .iter()
            .filter(|_| !self.takes_any_host)
            .map(|value| ("Host", "http://", value));
        for (header, scheme, value) in hosts.chain(
            headers
                .get_all(ORIGIN)
                .iter()
                .map(|value| ("Origin", "", value)),
        ) {
            let text = String::from_utf8_lossy(value.as_bytes());
            if !Url::parse(&format!("{scheme}{text}"))
                .is_ok_and(|url| url.host().is_some_and(|host| self.allows(&host)))
            {
                return Err(Code::Forbidden.because(format!(
                    "the {header} {:?} is not allowed here: the operator can add its name to TOOLBAY_ALLOWED_HOSTS",
                    excerpt(&text, 200)
                )));
            }
        }
        Ok(())
    }

    fn allows(&self, host: &Host<&str>) -> bool {
        let is_loopback = match host {
            Host::Domain(name) => *name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        is_loopback || self.allowed.iter().any(|allowed| allowed == host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_origins() {
        let cases = [
            ("127.0.0.1:1", "", "localhost:7700", "", true),
            (
                "127.0.0.1:1",
                "",
                "[::1]:7700",
                "http://127.0.0.1:3000",
                true,
            ),
            ("127.0.0.1:1", "", "evil.example", "", false),
            ("127.0.0.1:1", "", "localhost.evil.example", "", false),
            (
                "127.0.0.1:1",
                "",
                "localhost",
                "https://evil.example",
                false,
            ),
            ("127.0.0.1:1", "", "localhost", "null", false),
            (
                "127.0.0.1:1",
                "tools.example",
                "TOOLS.example:443",
                "https://tools.example",
                true,
            ),
            ("0.0.0.0:1", "", "anything.example", "", true),
            (
                "0.0.0.0:1",
                "",
                "evil.example",
                "http://evil.example",
                false,
            ),
            ("0.0.0.0:1", "tools.example", "anything.example", "", false),
        ];
        for (listener, allowed, host, origin, passes) in cases {
            let site = Site::new(
                Host::parse(allowed).into_iter().collect(),
                listener.parse().unwrap(),
            );
            let given = [(HOST, host), (ORIGIN, origin)]
                .into_iter()
                .filter(|(_, value)| !value.is_empty());
            let headers = given
                .map(|(name, value)| (name, value.parse().unwrap()))
                .collect();
            assert_eq!(
                site.check(&headers).is_ok(),
                passes,
                "{listener} {allowed} {host} {origin}"
            );
        }
    }
}
