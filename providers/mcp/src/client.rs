//! Shares one handshake among all calls, through the host's state, and renews it once.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::state::{self, Condition, Versioned};
use toolbay_sdk::{Result, time};

use crate::handshake::{self, Handshake};
use crate::message::{self, Params};
use crate::transport::{Endpoint, Rejection};

const KEY: &str = "handshake";
/// How long others wait for an instance that died while it negotiated.
const LEASE: Duration = Duration::from_secs(5);
const LEASE_POLL: Duration = Duration::from_millis(15);

#[derive(Serialize, Deserialize)]
struct Shared {
    url: String,
    /// `None` while an instance negotiates.
    handshake: Option<Handshake>,
}

pub struct Client {
    endpoint: Endpoint,
    current: Versioned<Handshake>,
}

impl Client {
    pub fn connect(endpoint: Endpoint) -> Result<Self> {
        let current = obtain(&endpoint, None)?;
        Ok(Self { endpoint, current })
    }

    pub fn is_modern(&self) -> bool {
        self.current.value.is_modern()
    }

    /// Gives the result's JSON text.
    pub fn request(&mut self, method: &str, params: &Params) -> Result<String> {
        let rejection = match self
            .endpoint
            .exchange(&self.current.value, method, params)?
        {
            Ok(result) => return Ok(result),
            Err(rejection) => rejection,
        };
        if self.renew_after(&rejection, method)? {
            return self
                .endpoint
                .exchange(&self.current.value, method, params)?
                .map_err(Rejection::into_failure);
        }
        Err(rejection.into_failure())
    }

    /// Gives true only when the request surely did not run, and may now succeed.
    fn renew_after(&mut self, rejection: &Rejection, method: &str) -> Result<bool> {
        let about_this_request = matches!(
            rejection.code(),
            Some(message::INVALID_PARAMS | message::HEADER_MISMATCH | message::MISSING_CAPABILITY)
        );
        let forgotten = self.current.value.session.is_some() && session_is_forgotten(rejection);
        if !forgotten && (about_this_request || !matches!(rejection.status, 400 | 404 | 405)) {
            return Ok(false);
        }
        // Other calls are using that session, and one bad request says nothing against it. The next listing will tell.
        let is_about_version = rejection.code() == Some(message::UNSUPPORTED_VERSION);
        if !forgotten
            && self.current.value.session.is_some()
            && method == "tools/call"
            && !is_about_version
        {
            return Ok(false);
        }
        let renewed = obtain(&self.endpoint, Some(self.current.version))?;
        let old = std::mem::replace(&mut self.current, renewed).value;
        let new = &self.current.value;
        if !forgotten && old.session != new.session {
            self.endpoint.end_session(&old)?;
        }
        Ok(forgotten
            || old.version != new.version
            || (old.session.is_none() && new.session.is_some()))
    }
}

/// The specification says 404. Servers built on the reference examples say 400, in these words.
fn session_is_forgotten(rejection: &Rejection) -> bool {
    const WORDINGS: [&str; 5] = [
        "no valid session",
        "invalid session id",
        "invalid or missing session",
        "session not found",
        "server not initialized",
    ];
    let words = rejection
        .error
        .as_ref()
        .map_or(&rejection.excerpt, |error| &error.message)
        .to_ascii_lowercase();
    let words = words
        .trim_start_matches("bad request")
        .trim_start_matches([':', ' ']);
    rejection.status == 404
        || (rejection.status == 400 && WORDINGS.iter().any(|wording| words.starts_with(wording)))
}

/// The shared handshake, made by whichever instance first finds it missing or `stale`.
fn obtain(endpoint: &Endpoint, stale: Option<u64>) -> Result<Versioned<Handshake>> {
    let shared = |handshake| Shared {
        url: endpoint.url.clone(),
        handshake,
    };
    loop {
        let condition = match state::get::<Shared>(KEY)? {
            None => Condition::Absent,
            Some(Versioned { value, version })
                if value.url != endpoint.url || stale == Some(version) =>
            {
                Condition::Version(version)
            }
            Some(Versioned {
                value:
                    Shared {
                        handshake: Some(value),
                        ..
                    },
                version,
            }) => {
                return Ok(Versioned { value, version });
            }
            Some(_) => {
                time::sleep(LEASE_POLL)?;
                continue;
            }
        };
        let Some(lease) = state::put(KEY, &shared(None), Some(LEASE), condition)? else {
            continue;
        };
        return match handshake::negotiate(endpoint) {
            Ok(value) => {
                let version =
                    state::put(KEY, &shared(Some(value.clone())), None, Condition::Always)?;
                Ok(Versioned {
                    value,
                    version: version.unwrap_or(lease),
                })
            }
            Err(failure) => {
                state::delete(KEY, Some(lease))?;
                Err(failure)
            }
        };
    }
}
