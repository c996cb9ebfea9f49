//! The catalog's words: what a registry says of a public MCP server, and what the operator adds.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parse_url;

const STREAMABLE_HTTP: &str = "streamable-http";

#[derive(Debug, Clone)]
pub struct CatalogListing {
    pub entry: CatalogEntry,
    pub registry: String,
    /// When a sync last changed it.
    pub synced_at_ms: i64,
    pub curation: Curation,
}

/// The operator's word on a listing. A field that is `None` has not been set.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Curation {
    pub hidden: Option<bool>,
    pub featured: Option<bool>,
    pub official: Option<bool>,
    pub logo: Option<String>,
}

/// The registry's word on a server. Stored as JSON, so every field needs a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogEntry {
    pub name: String,
    pub title: Option<String>,
    pub description: String,
    pub version: String,
    pub repo: Option<String>,
    pub site: Option<String>,
    pub icon: Option<String>,
    pub packages: Vec<Package>,
    pub remotes: Vec<Remote>,
    pub status: EntryStatus,
    pub status_message: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Standing")]
pub enum EntryStatus {
    #[default]
    Active,
    Deprecated,
    Deleted,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Package {
    pub registry: String,
    pub identifier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    pub transport: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub environment: Vec<Declared>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<Argument>,
}

/// An argument of a package's command, as its publisher declared it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Argument {
    /// `named` or `positional`.
    #[serde(rename = "type")]
    pub kind: String,
    /// What a positional one is called.
    #[serde(rename = "valueHint", skip_serializing_if = "Option::is_none")]
    pub value_hint: Option<String>,
    #[serde(flatten)]
    pub declared: Declared,
}

/// In the registry's own form.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remote {
    #[serde(rename = "type")]
    pub transport: String,
    pub url: String,
    pub headers: Vec<Declared>,
    pub variables: BTreeMap<String, Declared>,
}

/// A header or a variable, as its publisher declared it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Declared {
    pub name: String,
    pub description: Option<String>,
    /// Set by the publisher. A header's may hold `{variables}`.
    pub value: Option<String>,
    pub default: Option<String>,
    pub is_required: bool,
    pub is_secret: bool,
    pub choices: Vec<String>,
    pub variables: BTreeMap<String, Declared>,
}

impl CatalogEntry {
    /// A vendor has no `_`, so no two names share an id.
    pub fn id(&self) -> String {
        self.name.replacen('/', "_", 1)
    }

    pub fn vendor(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// `stripe.com` for `com.stripe`.
    pub fn vendor_domain(&self) -> String {
        self.vendor()
            .rsplit('.')
            .collect::<Vec<_>>()
            .join(".")
            .to_ascii_lowercase()
    }

    pub fn transports(&self) -> BTreeSet<&str> {
        let of_packages = self
            .packages
            .iter()
            .map(|package| package.transport.as_str());
        let all = of_packages.chain(self.remotes.iter().map(|remote| remote.transport.as_str()));
        all.filter(|transport| !transport.is_empty()).collect()
    }

    /// The one that enabling uses.
    pub fn usable_remote(&self) -> Option<&Remote> {
        let over = |transport| {
            self.remotes
                .iter()
                .find(|remote| remote.transport == transport)
        };
        over(STREAMABLE_HTTP).or_else(|| over("sse"))
    }

    /// The one that can run in the sandbox.
    pub fn usable_package(&self) -> Option<&Package> {
        self.packages
            .iter()
            .find(|package| package.registry == "npm" && package.transport == "stdio")
    }

    /// Whether the vendor's own domain hosts it. Anyone can have a name under a forge's.
    fn is_hosted_by_vendor(&self) -> bool {
        let domain = format!(".{}", self.vendor_domain());
        let is_hosted = |url: &String| {
            parse_url(url).is_ok_and(|url| {
                url.domain()
                    .is_some_and(|host| format!(".{host}").ends_with(&domain))
            })
        };
        let hosted = match self.usable_remote().or(self.remotes.first()) {
            Some(remote) => is_hosted(&remote.url),
            None => self.site.iter().chain(&self.repo).any(is_hosted),
        };
        hosted
            && self.vendor().contains('.')
            && !domain.ends_with(".github.io")
            && !domain.ends_with(".gitlab.io")
    }

    pub fn is_official(&self, curation: &Curation) -> bool {
        curation
            .official
            .unwrap_or_else(|| self.is_hosted_by_vendor())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn official_means_hosted_on_the_vendor_s_own_domain() {
        let cases = [
            ("com.stripe", Some("https://mcp.stripe.com/"), None, true),
            ("com.Stripe", Some("https://stripe.com/mcp"), None, true),
            (
                "com.stripe",
                Some("https://{tenant}.stripe.com/"),
                None,
                true,
            ),
            (
                "com.stripe",
                Some("https://notstripe.com/"),
                Some("https://stripe.com"),
                false,
            ),
            (
                "com.stripe",
                Some("https://stripe.com.example.org/stripe.com"),
                None,
                false,
            ),
            ("com.stripe", None, Some("https://docs.stripe.com"), true),
            ("com.stripe", None, None, false),
            ("com", Some("https://stripe.com/"), None, false),
            (
                "io.github.someone",
                Some("https://someone.github.io/"),
                None,
                false,
            ),
            ("io.gitlab", Some("https://gitlab.io/"), None, false),
        ];
        for (vendor, remote, site, expected) in cases {
            let remote = remote.map(|url| Remote {
                transport: STREAMABLE_HTTP.into(),
                url: url.into(),
                ..Remote::default()
            });
            let entry = CatalogEntry {
                name: format!("{vendor}/mcp"),
                remotes: remote.into_iter().collect(),
                site: site.map(String::from),
                ..CatalogEntry::default()
            };
            assert_eq!(
                entry.is_official(&Curation::default()),
                expected,
                "{entry:?}"
            );
        }
    }
}
