//! An A2A agent's card: what it does, and where and in which version it answers.

use serde::{Deserialize, Serialize};
use toolbay_sdk::http::Request;
use toolbay_sdk::{Failure, Result, Value};
use url::Url;

const WELL_KNOWN: &str = "/.well-known/agent-card.json";
const SECRET: &str = "secret";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Version {
    #[serde(rename = "0.3")]
    V0_3,
    #[serde(rename = "1.0")]
    V1_0,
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
        Ok(
            match (
                toolbay_sdk::context()?.secrets.get(SECRET),
                &self.key_header,
            ) {
                (Some(secret), Some(header)) => request.header(header, secret),
                (Some(secret), None) => request.bearer_auth(secret),
                (None, _) => request,
            },
        )
    }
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
        let under = |path: &str| {
            given
                .join(&format!("{}{WELL_KNOWN}", path.trim_end_matches('/')))
                .unwrap_or_else(|_| given.clone())
        };
        let mut places = if given.path().ends_with(".json") {
            vec![given.clone()]
        } else {
            vec![under(given.path()), under("")]
        };
        places.dedup();
        let mut status = 0;
        for location in places {
            let response = Request::get(location.as_str())
                .header("a2a-version", "1.0")
                .send()?;
            status = response.status();
            if response.is_success() {
                let members = response.json().map_err(|failure| {
                    Failure::upstream(format!("the agent's card is not JSON: {}", failure.message))
                })?;
                return Ok(Self { members, location });
            }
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
        self.members["skills"]
            .as_array()
            .into_iter()
            .flatten()
            .take(30)
            .fold(line(&self.members), |text, skill| {
                format!("{text}\n- {}", line(skill))
            })
    }

    /// The newest version that it offers over JSON-RPC.
    pub fn endpoint(&self) -> Result<Endpoint> {
        let card = &self.members;
        let each = |list: &str| card[list].as_array().into_iter().flatten();
        let current = each("supportedInterfaces").map(|offer| {
            (
                offer,
                &offer["protocolBinding"],
                offer["protocolVersion"].as_str().unwrap_or("1.0"),
            )
        });
        let older = std::iter::once((card, &card["preferredTransport"], "0.3"))
            .chain(each("additionalInterfaces").map(|offer| (offer, &offer["transport"], "0.3")));
        let usable = current
            .chain(older)
            .filter_map(|(offer, transport, version)| {
                let version = [("1.", Version::V1_0), ("0.3", Version::V0_3)]
                    .into_iter()
                    .find(|(start, _)| version.starts_with(start))?
                    .1;
                let url = self.location.join(offer["url"].as_str()?).ok()?.into();
                let tenant = offer["tenant"]
                    .as_str()
                    .filter(|tenant| !tenant.is_empty())
                    .map(str::to_owned);
                transport
                    .as_str()
                    .is_none_or(|name| name.eq_ignore_ascii_case("JSONRPC"))
                    .then(|| Endpoint {
                        url,
                        version,
                        tenant,
                        key_header: self.key_header(),
                    })
            });
        usable
            .min_by_key(|endpoint| std::cmp::Reverse(endpoint.version))
            .ok_or_else(|| {
                Failure::upstream("the agent's card offers neither A2A 1.0 nor 0.3 over JSON-RPC")
            })
    }

    fn key_header(&self) -> Option<String> {
        self.members["securitySchemes"]
            .as_object()?
            .values()
            .find_map(|scheme| {
                let scheme = scheme.get("apiKeySecurityScheme").unwrap_or(scheme);
                (scheme["in"] == "header" || scheme["location"] == "header")
                    .then(|| scheme["name"].as_str().map(str::to_owned))?
            })
    }
}
