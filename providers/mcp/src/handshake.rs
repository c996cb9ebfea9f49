//! Finds the revision that a server speaks and, in the legacy era, opens a session.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::http::Response;
use toolbay_sdk::{Failure, Result, Value, json};

use crate::message::{self, Params};
use crate::over_sse;
use crate::rejection::Rejection;
use crate::transport::Endpoint;

/// Some legacy servers never answer a method that they do not know.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(2);
const MAX_INSTRUCTION_CHARACTERS: usize = 4000;
const MODERN: &str = "2026-07-28";
/// Newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Handshake {
    pub version: String,
    pub session: Option<String>,
    /// Each as `name=value`. A balancer may need one to find the node that has the session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cookies: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// `None` in one that an earlier toolbay stored.
    #[serde(default)]
    pub offers: Option<Offers>,
    /// The server speaks HTTP+SSE, where each call connects anew.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_over_sse: bool,
}

/// The server's capabilities that matter here.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Offers {
    pub tools: bool,
    pub prompts: bool,
    pub resources: bool,
}

impl Offers {
    /// Some servers with tools declare nothing at all.
    fn of(greeting: &Value) -> Self {
        let has = |name: &str| greeting["capabilities"][name].is_object();
        Self {
            tools: has("tools") || !(has("prompts") || has("resources")),
            prompts: has("prompts"),
            resources: has("resources"),
        }
    }
}

impl Handshake {
    pub fn is_modern(&self) -> bool {
        self.version == MODERN
    }

    /// Reads the result of `initialize`.
    pub fn take_in(&mut self, result: &str) -> Result<()> {
        let result: Value = serde_json::from_str(result)?;
        self.instructions = instructions_in(&result);
        self.offers = Some(Offers::of(&result));
        let chosen = &result["protocolVersion"];
        self.version = match chosen.as_str() {
            Some(version) if LEGACY.contains(&version) => version.to_owned(),
            _ => return Err(no_shared_version(chosen)),
        };
        Ok(())
    }
}

/// What a server said to `server/discover`.
#[derive(Default)]
struct Discovery {
    /// An array, when the server named its versions.
    versions: Value,
    was_accepted: bool,
    instructions: Option<String>,
    offers: Option<Offers>,
    /// It gave no answer in time.
    was_silent: bool,
}

/// `known` is an earlier handshake with the same server. One of the legacy era spares the discovery.
pub fn negotiate(endpoint: &Endpoint, known: Option<&Handshake>) -> Result<Handshake> {
    let negotiated = match known.filter(|known| !known.is_modern()) {
        Some(_) => initialize(endpoint, LEGACY[0]).or_else(|_| discover_and_greet(endpoint)),
        None => discover_and_greet(endpoint),
    };
    negotiated.map_err(|failure| match failure.data {
        Some(_) => failure,
        None => failure.with_data(&json!({ "step": "handshake" })),
    })
}

fn discover_and_greet(endpoint: &Endpoint) -> Result<Handshake> {
    let mut patience = Some(DISCOVERY_PATIENCE);
    let mut retried = false;
    loop {
        let discovery = discover(endpoint, patience)?;
        let Some(versions) = discovery.versions.as_array() else {
            match initialize(endpoint, LEGACY[0]) {
                // A modern server may only have been slow to start.
                Err(failure) if discovery.was_silent && failure.code == "upstream_error" => {
                    patience = None
                }
                greeted => return greeted,
            }
            continue;
        };
        let offers = |version: &str| versions.iter().any(|offered| offered == version);
        if offers(MODERN) && discovery.was_accepted {
            return Ok(Handshake {
                instructions: discovery.instructions,
                offers: discovery.offers,
                ..modern()
            });
        }
        if offers(MODERN) && !retried {
            retried = true;
            continue;
        }
        return match LEGACY.into_iter().find(|version| offers(version)) {
            Some(version) => initialize(endpoint, version),
            None => Err(no_shared_version(&discovery.versions)),
        };
    }
}

fn modern() -> Handshake {
    Handshake {
        version: MODERN.to_owned(),
        ..Handshake::default()
    }
}

fn instructions_in(result: &Value) -> Option<String> {
    let text = result["instructions"].as_str()?.trim();
    Some(text.chars().take(MAX_INSTRUCTION_CHARACTERS).collect()).filter(|_| !text.is_empty())
}

fn discover(endpoint: &Endpoint, idle_limit: Option<Duration>) -> Result<Discovery> {
    let params = Params {
        idle_limit,
        ..Params::default()
    };
    let answer = match endpoint.exchange(&modern(), "server/discover", &params) {
        Ok(answer) => answer,
        // Some legacy servers meet a method that they do not know with an empty reply, a dropped connection or silence.
        Err(failure) if matches!(failure.code.as_str(), "upstream_error" | "outcome_unknown") => {
            let was_silent = idle_limit.is_some() && failure.code == "outcome_unknown";
            return Ok(Discovery {
                was_silent,
                ..Discovery::default()
            });
        }
        Err(failure) => return Err(failure),
    };
    match answer {
        Ok(result) => {
            let result: Value = serde_json::from_str(&result)?;
            Ok(Discovery {
                versions: result["supportedVersions"].clone(),
                was_accepted: true,
                instructions: instructions_in(&result),
                offers: Some(Offers::of(&result)),
                was_silent: false,
            })
        }
        Err(rejection) if matches!(rejection.status, 401 | 403 | 429) => {
            Err(rejection.into_failure())
        }
        Err(rejection) => match rejection.error {
            Some(error) if error.code == message::UNSUPPORTED_VERSION => Ok(Discovery {
                versions: error.data["supported"].clone(),
                ..Discovery::default()
            }),
            _ => Ok(Discovery::default()),
        },
    }
}

fn cookies_set_by(response: &Response) -> Vec<String> {
    let lines = response
        .headers()
        .iter()
        .filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
    let pairs = lines.filter_map(|(_, line)| line.split(';').next());
    pairs
        .filter(|pair| {
            pair.split_once('=')
                .is_some_and(|(_, value)| !value.is_empty())
        })
        .map(|pair| pair.trim().to_owned())
        .collect()
}

fn initialize(endpoint: &Endpoint, version: &str) -> Result<Handshake> {
    let id = message::new_id();
    let params = greeting(endpoint, version);
    let response = endpoint
        .post(None, message::envelope(id, "initialize", params)?)
        .without_effect()
        .send()?;
    let mut handshake = Handshake {
        version: version.to_owned(),
        session: response.header("mcp-session-id").map(str::to_owned),
        cookies: cookies_set_by(&response),
        ..Handshake::default()
    };
    let result = match endpoint.read_answer(&handshake, id, response, None)? {
        Ok(result) => result,
        Err(rejection) if matches!(rejection.status, 400 | 404 | 405) => {
            return match over_sse::connect(endpoint)? {
                Some(handshake) => Ok(handshake),
                None => Err(neither_transport(rejection)),
            };
        }
        Err(rejection) => return Err(rejection.into_failure()),
    };
    handshake.take_in(&result)?;
    endpoint.tell(
        &handshake,
        &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
    )?;
    // With no session the handshake serves every caller, and a cookie could make them one to the server.
    if handshake.session.is_none() {
        handshake.cookies.clear();
    }
    Ok(handshake)
}

pub fn greeting(endpoint: &Endpoint, version: &str) -> Value {
    json!({ "protocolVersion": version, "capabilities": endpoint.abilities.for_a_session(), "clientInfo": message::CLIENT_INFO })
}

fn neither_transport(rejection: Rejection) -> Failure {
    let mut failure = rejection.into_failure();
    failure.message += ". Check that the URL is an MCP endpoint, of Streamable HTTP or of HTTP+SSE";
    failure
}

fn no_shared_version(offered: &Value) -> Failure {
    Failure::upstream(format!(
        "the server speaks MCP {offered}, and toolbay speaks {MODERN}, {}",
        LEGACY.join(", ")
    ))
}
