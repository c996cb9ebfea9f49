//! Finds the revision that a server speaks and, in the legacy era, opens a session.

use serde::{Deserialize, Serialize};
use toolbay_sdk::{Failure, Result, Value, json};

use crate::message::{self, Params};
use crate::rejection::Rejection;
use crate::transport::Endpoint;

const MODERN: &str = "2026-07-28";
/// Newest first.
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handshake {
    pub version: String,
    pub session: Option<String>,
}

impl Handshake {
    pub fn is_modern(&self) -> bool {
        self.version == MODERN
    }
}

/// What a server said to `server/discover`.
#[derive(Default)]
struct Discovery {
    /// An array, when the server named its versions.
    versions: Value,
    was_accepted: bool,
}

pub fn negotiate(endpoint: &Endpoint) -> Result<Handshake> {
    let modern = Handshake {
        version: MODERN.to_owned(),
        session: None,
    };
    let mut retried = false;
    loop {
        let discovery = discover(endpoint, &modern)?;
        let Some(versions) = discovery.versions.as_array() else {
            return initialize(endpoint, LEGACY[0]);
        };
        let offers = |version: &str| versions.iter().any(|offered| offered == version);
        if offers(MODERN) && discovery.was_accepted {
            return Ok(modern);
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

fn discover(endpoint: &Endpoint, modern: &Handshake) -> Result<Discovery> {
    let answer = match endpoint.exchange(modern, "server/discover", &Params::default()) {
        Ok(answer) => answer,
        // Some legacy servers acknowledge a method that they do not know with an empty reply.
        Err(failure) if failure.code == "upstream_error" => return Ok(Discovery::default()),
        Err(failure) => return Err(failure),
    };
    match answer {
        Ok(result) => Ok(Discovery {
            versions: serde_json::from_str::<Value>(&result)?["supportedVersions"].clone(),
            was_accepted: true,
        }),
        Err(rejection) if matches!(rejection.status, 401 | 403 | 429 | 500..) => {
            Err(rejection.into_failure())
        }
        Err(rejection) => match rejection.error {
            Some(error) if error.code == message::UNSUPPORTED_VERSION => Ok(Discovery {
                versions: error.data["supported"].clone(),
                was_accepted: false,
            }),
            _ => Ok(Discovery::default()),
        },
    }
}

fn initialize(endpoint: &Endpoint, version: &str) -> Result<Handshake> {
    let id = message::new_id();
    let params = json!({
        "protocolVersion": version,
        "capabilities": {},
        "clientInfo": message::CLIENT_INFO,
    });
    let response = endpoint
        .post(None, message::envelope(id, "initialize", params)?)
        .without_effect()
        .send()?;
    let mut handshake = Handshake {
        version: version.to_owned(),
        session: response.header("mcp-session-id").map(str::to_owned),
    };
    let result = endpoint
        .read_answer(&handshake, id, response)?
        .map_err(initialize_failure)?;
    let chosen = serde_json::from_str::<Value>(&result)?["protocolVersion"].clone();
    handshake.version = match chosen.as_str() {
        Some(version) if LEGACY.contains(&version) => version.to_owned(),
        _ => return Err(no_shared_version(&chosen)),
    };
    endpoint.tell(
        &handshake,
        &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
    )?;
    Ok(handshake)
}

fn initialize_failure(rejection: Rejection) -> Failure {
    let may_be_old_transport = matches!(rejection.status, 400 | 404 | 405);
    let mut failure = rejection.into_failure();
    if may_be_old_transport {
        failure.message += ". Check that the URL is a Streamable HTTP endpoint: \
            the deprecated HTTP+SSE transport is not supported";
    }
    failure
}

fn no_shared_version(offered: &Value) -> Failure {
    Failure::upstream(format!(
        "the server speaks MCP {offered}, and toolbay speaks {MODERN}, {}",
        LEGACY.join(", ")
    ))
}
