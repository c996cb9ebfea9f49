//! An A2A agent's card: what it does, and where and in which version it answers.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use toolbay_sdk::http::Request;
use toolbay_sdk::{Failure, Result, Value};
use url::Url;

const WELL_KNOWN: &str = "/.well-known/agent-card.json";
pub const SECRET: &str = "secret";
const MAX_DESCRIBED_SKILLS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Version {
    #[serde(rename = "0.3")]
    V0_3,
    #[serde(rename = "1.0")]
    V1_0,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        if text.starts_with("1.") {
            Some(Self::V1_0)
        } else if text.starts_with("0.3") {
            Some(Self::V0_3)
        } else {
            None
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Endpoint {
    pub url: String,
    pub version: Version,
    pub tenant: Option<String>,
    /// The header that carries the secret as it is. Without one, it is a bearer token.
    key_header: Option<String>,
}

impl Endpoint {
    pub fn request(&self) -> Result<Request> {
        let mut request = Request::post(&self.url).keeping_method();
        if self.version == Version::V1_0 {
            request = request.header("a2a-version", "1.0");
        }
        let context = toolbay_sdk::context()?;
        let Some(secret) = context.secrets.get(SECRET) else {
            return Ok(request);
        };
        Ok(match &self.key_header {
            Some(header) => request.header(header, secret),
            None => request.bearer_auth(secret),
        })
    }
}

/// One way to reach the agent, as its card declares it.
struct Interface<'a> {
    members: &'a Value,
    transport: Option<&'a str>,
    version: &'a str,
}

pub struct Card {
    members: Value,
    location: Url,
}

impl Card {
    /// `url` is the card's own, the agent's base, or its endpoint.
    pub fn fetch(url: &str) -> Result<Self> {
        let given = Url::parse(url)
            .map_err(|error| Failure::invalid_config(format!("`url` is malformed: {error}")))?;
        let mut status = 0;
        let mut found_other_page = false;
        for location in card_locations(given) {
            let response = Request::get(location.as_str())
                .header("a2a-version", "1.0")
                .send()?;
            status = response.status();
            if !response.is_success() {
                continue;
            }
            // A site may answer any path with its home page.
            match response.json::<Value>() {
                Ok(members)
                    if members.get("name").is_some()
                        || members.get("url").is_some()
                        || members.get("supportedInterfaces").is_some() =>
                {
                    return Ok(Self { members, location });
                }
                _ => found_other_page = true,
            }
        }
        if found_other_page {
            return Err(Failure::upstream(
                "what stands in place of the agent's card is not JSON, or is no card: give the card's own URL",
            ));
        }
        Err(Failure::upstream(format!(
            "the agent has no card at {WELL_KNOWN} (HTTP {status}): give the card's own URL"
        )))
    }

    pub fn description(&self) -> String {
        let line = |entry: &Value| {
            format!(
                "{}: {}",
                entry["name"].as_str().unwrap_or("An agent"),
                entry["description"].as_str().unwrap_or_default()
            )
        };
        let mut description = line(&self.members);
        for skill in self.list("skills").iter().take(MAX_DESCRIBED_SKILLS) {
            description += &format!("\n- {}", line(skill));
        }
        description
    }

    /// The newest version that it offers over JSON-RPC. Among equals, the first is taken.
    pub fn endpoint(&self) -> Result<Endpoint> {
        self.interfaces()
            .iter()
            .filter_map(|interface| self.endpoint_of(interface))
            .min_by_key(|endpoint| Reverse(endpoint.version))
            .ok_or_else(|| {
                Failure::upstream("the agent's card offers neither A2A 1.0 nor 0.3 over JSON-RPC")
            })
    }

    fn interfaces(&self) -> Vec<Interface<'_>> {
        let mut interfaces = Vec::new();
        for members in self.list("supportedInterfaces") {
            interfaces.push(Interface {
                members,
                transport: members["protocolBinding"].as_str(),
                version: members["protocolVersion"].as_str().unwrap_or("1.0"),
            });
        }
        // In 0.3, the card itself describes the preferred interface.
        interfaces.push(Interface {
            members: &self.members,
            transport: self.members["preferredTransport"].as_str(),
            version: "0.3",
        });
        for members in self.list("additionalInterfaces") {
            interfaces.push(Interface {
                members,
                transport: members["transport"].as_str(),
                version: "0.3",
            });
        }
        interfaces
    }

    /// `None` for an interface that this client cannot use.
    fn endpoint_of(&self, interface: &Interface) -> Option<Endpoint> {
        let transport = interface.transport.unwrap_or("JSONRPC");
        if !transport.eq_ignore_ascii_case("JSONRPC") {
            return None;
        }
        let url = interface.members["url"].as_str()?;
        let tenant = interface.members["tenant"]
            .as_str()
            .filter(|tenant| !tenant.is_empty());
        Some(Endpoint {
            url: self.location.join(url).ok()?.into(),
            version: Version::parse(interface.version)?,
            tenant: tenant.map(str::to_owned),
            key_header: self.key_header(),
        })
    }

    /// Goes by the first requirement that one secret can meet or, if the card has none, by all its schemes.
    fn key_header(&self) -> Option<String> {
        let schemes = self.members["securitySchemes"].as_object()?;
        let requirements = self
            .list("securityRequirements")
            .iter()
            .chain(self.list("security"));
        let required: Vec<_> = requirements
            .filter_map(|requirement| {
                requirement
                    .get("schemes")
                    .unwrap_or(requirement)
                    .as_object()
            })
            .filter(|names| names.len() == 1)
            .filter_map(|names| schemes.get(names.keys().next()?))
            .collect();
        match required.first() {
            Some(scheme) => header_of(scheme),
            None => schemes.values().find_map(header_of),
        }
    }

    fn list(&self, member: &str) -> &[Value] {
        match &self.members[member] {
            Value::Array(items) => items,
            _ => &[],
        }
    }
}

fn header_of(scheme: &Value) -> Option<String> {
    let scheme = scheme.get("apiKeySecurityScheme").unwrap_or(scheme);
    let is_in_header = scheme["in"] == "header" || scheme["location"] == "header";
    scheme["name"]
        .as_str()
        .filter(|_| is_in_header)
        .map(str::to_owned)
}

/// Where to look for the card, in order.
fn card_locations(given: Url) -> Vec<Url> {
    if given.path().ends_with(".json") {
        return vec![given];
    }
    let under = |path: &str| {
        given
            .join(&format!("{}{WELL_KNOWN}", path.trim_end_matches('/')))
            .unwrap_or_else(|_| given.clone())
    };
    let mut locations = vec![under(given.path())];
    if given.path() != "/" {
        locations.push(given.clone());
    }
    locations.push(under(""));
    locations.dedup();
    locations
}
