//! The way out of the operator's network: whose certificates are trusted, and through which proxy.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnusableSetting(String);

#[derive(Clone, Default)]
pub struct Network {
    /// Trusted beside the system's.
    pub authorities: Vec<CertificateDer<'static>>,
    pub proxy: Option<Proxy>,
}

#[derive(Clone)]
pub struct Proxy {
    /// Without its credentials.
    pub(crate) address: Uri,
    pub(crate) authorization: Option<HeaderValue>,
    /// It is asked for a name, and not for an address that has been checked.
    pub(crate) resolves_names: bool,
    exceptions: Vec<Exception>,
}

/// What is dialled without the proxy.
#[derive(Clone)]
enum Exception {
    Everything,
    /// With every name below it.
    Domain(String),
    /// Only where a URL has the address itself.
    Range(IpNet),
}

/// Every certificate in a PEM text, which must have one.
pub fn read_authorities(pem: &str) -> Result<Vec<CertificateDer<'static>>, UnusableSetting> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|error| UnusableSetting(format!("it is not PEM: {error}")))?;
    if certificates.is_empty() {
        return Err(UnusableSetting(
            "it has no `BEGIN CERTIFICATE` block".to_owned(),
        ));
    }
    for (number, certificate) in (1..).zip(&certificates) {
        RootCertStore::empty()
            .add(certificate.clone())
            .map_err(|error| {
                UnusableSetting(format!(
                    "its certificate number {number} is damaged: {error}"
                ))
            })?;
    }
    Ok(certificates)
}

impl Network {
    pub(crate) fn proxy_for(&self, url: &Url) -> Option<&Proxy> {
        let host = url.host()?;
        let is_excepted = |proxy: &Proxy| {
            proxy
                .exceptions
                .iter()
                .any(|exception| exception.covers(&host))
        };
        self.proxy.as_ref().filter(|proxy| !is_excepted(proxy))
    }
}

impl Proxy {
    /// No refusal repeats the URL, which may hold a password.
    pub fn parse(
        url: &str,
        exceptions: &[String],
        resolves_names: bool,
    ) -> Result<Self, UnusableSetting> {
        let expected = || {
            UnusableSetting(
                "write it as http://user:password@host:port, with any punctuation in the password percent-encoded".to_owned(),
            )
        };
        let url = Url::parse(url).map_err(|_| expected())?;
        let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        if !matches!(url.scheme(), "http" | "https") || !is_bare {
            return Err(expected());
        }
        let mut authorization = None;
        if !url.username().is_empty() || url.password().is_some() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair: Vec<u8> = percent_decode_str(&pair).collect();
            let value = format!("Basic {}", BASE64_STANDARD.encode(pair));
            authorization = Some(value.parse().map_err(|_| expected())?);
        }
        Ok(Self {
            address: url
                .origin()
                .ascii_serialization()
                .parse()
                .map_err(|_| expected())?,
            authorization,
            resolves_names,
            exceptions: exceptions
                .iter()
                .map(|text| Exception::parse(text))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl Exception {
    fn parse(text: &str) -> Result<Self, UnusableSetting> {
        if text == "*" {
            return Ok(Self::Everything);
        }
        if let Ok(range) = text.parse().or(text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Range(range));
        }
        let name = text
            .strip_prefix("*.")
            .or(text.strip_prefix('.'))
            .unwrap_or(text);
        match Host::parse(name) {
            Ok(Host::Domain(name)) if !name.contains('*') => {
                Ok(Self::Domain(name.trim_end_matches('.').to_owned()))
            }
            Ok(Host::Ipv6(address)) => Ok(Self::Range(IpAddr::from(address).into())),
            _ => Err(UnusableSetting(format!(
                "among its exceptions, {text:?} is not a domain such as corp.example, an address or a range"
            ))),
        }
    }

    fn covers(&self, host: &Host<&str>) -> bool {
        match (self, host) {
            (Self::Everything, _) => true,
            (Self::Domain(domain), Host::Domain(name)) => name
                .trim_end_matches('.')
                .strip_suffix(domain)
                .is_some_and(|start| start.is_empty() || start.ends_with('.')),
            (Self::Range(range), Host::Ipv4(address)) => range.contains(&IpAddr::from(*address)),
            (Self::Range(range), Host::Ipv6(address)) => range.contains(&IpAddr::from(*address)),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn goes_direct(exception: &str, host: &str) -> bool {
        let network = Network {
            authorities: Vec::new(),
            proxy: Some(
                Proxy::parse("http://proxy.example:3128", &[exception.to_owned()], false).unwrap(),
            ),
        };
        network
            .proxy_for(&format!("https://{host}/").parse().unwrap())
            .is_none()
    }

    #[test]
    fn only_what_an_exception_names_goes_direct() {
        for (exception, host, is_direct) in [
            ("Corp.Example", "corp.example.", true),
            (".corp.example", "corp.example", true),
            ("*.corp.example", "a.b.corp.example", true),
            ("corp.example", "corp.example.org", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("::1", "[::1]", true),
            ("[::1]", "[::1]", true),
            ("corp.example", "localhost", false),
            ("corp.example", "127.0.0.1", false),
            ("*", "anything.example", true),
        ] {
            assert_eq!(
                goes_direct(exception, host),
                is_direct,
                "{exception} {host}"
            );
        }
    }

    #[test]
    fn an_exception_that_could_match_nothing_is_refused() {
        for text in [
            "corp.example:443",
            "https://corp.example",
            "10.*",
            "10.0.0.0/33",
            "a b",
        ] {
            assert!(Exception::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_refusal_never_repeats_the_password() {
        for url in [
            "socks5://u:hunter2@proxy.example",
            "http://u:hunter2#@proxy.example",
            "u:hunter2@proxy.example",
        ] {
            let refusal = Proxy::parse(url, &[], false).err().unwrap();
            assert!(!refusal.to_string().contains("hunter2"));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_domain_covers_whole_labels_alone(label in "[a-w]{1,8}", domain in "[a-w]{1,8}\\.example") {
            let below = format!("{label}.{domain}");
            let beside = format!("{label}{domain}");
            prop_assert!(goes_direct(&domain, &below));
            prop_assert!(!goes_direct(&domain, &beside));
        }
    }
}
