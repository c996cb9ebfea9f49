//! Shares one handshake among all calls, through the host's state, and renews it once.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::state::{self, Condition, Versioned};
use toolbay_sdk::{Result, time};

use crate::handshake::{self, Handshake};
use crate::message::{self, Params};
use crate::rejection::Rejection;
use crate::transport::{Answer, Endpoint};

const KEY: &str = "handshake";
/// How long others wait for an instance that died while it negotiated.
const LEASE: Duration = Duration::from_secs(5);
const LEASE_POLL: Duration = Duration::from_millis(15);

#[derive(Serialize, Deserialize)]
struct StoredHandshake {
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
        let rejection = match self.exchange(method, params)? {
            Ok(result) => return Ok(result),
            Err(rejection) => rejection,
        };
        let may_send_again = self.renew_after(&rejection, method)?;
        if !may_send_again {
            return Err(rejection.into_failure());
        }
        self.exchange(method, params)?
            .map_err(Rejection::into_failure)
    }

    fn exchange(&self, method: &str, params: &Params) -> Result<Answer> {
        self.endpoint.exchange(&self.current.value, method, params)
    }

    /// Gives true only when the request surely did not run, and may now succeed.
    fn renew_after(&mut self, rejection: &Rejection, method: &str) -> Result<bool> {
        if self.current.value.session.is_some() && rejection.says_session_is_forgotten() {
            self.renew()?;
            return Ok(true);
        }
        if !self.casts_doubt_on_handshake(rejection, method) {
            return Ok(false);
        }
        let old = self.renew()?;
        let new = &self.current.value;
        if old.session != new.session {
            self.endpoint.end_session(&old)?;
        }
        let has_gained_session = old.session.is_none() && new.session.is_some();
        Ok(old.version != new.version || has_gained_session)
    }

    fn casts_doubt_on_handshake(&self, rejection: &Rejection, method: &str) -> bool {
        if !matches!(rejection.status, 400 | 404 | 405) {
            return false;
        }
        match rejection.code() {
            // These are about this request alone.
            Some(
                message::INVALID_PARAMS | message::HEADER_MISMATCH | message::MISSING_CAPABILITY,
            ) => false,
            Some(message::UNSUPPORTED_VERSION) => true,
            // Other calls are using the session, and one bad call says nothing against it. The next
            // listing will tell.
            _ => self.current.value.session.is_none() || method != "tools/call",
        }
    }

    /// Gives the handshake that it replaced.
    fn renew(&mut self) -> Result<Handshake> {
        let renewed = obtain(&self.endpoint, Some(self.current.version))?;
        Ok(std::mem::replace(&mut self.current, renewed).value)
    }
}

/// The shared handshake, made by whichever instance first finds it missing or `stale`.
fn obtain(endpoint: &Endpoint, stale: Option<u64>) -> Result<Versioned<Handshake>> {
    loop {
        let mut condition = Condition::Absent;
        if let Some(Versioned { value, version }) = state::get::<StoredHandshake>(KEY)? {
            if value.url != endpoint.url || stale == Some(version) {
                condition = Condition::Version(version);
            } else if let Some(value) = value.handshake {
                return Ok(Versioned { value, version });
            } else {
                time::sleep(LEASE_POLL)?;
                continue;
            }
        }
        let negotiating = StoredHandshake {
            url: endpoint.url.clone(),
            handshake: None,
        };
        if let Some(lease) = state::put(KEY, &negotiating, Some(LEASE), condition)? {
            return negotiate_under(lease, endpoint);
        }
    }
}

/// `lease` is the version of the entry that tells other instances to wait.
fn negotiate_under(lease: u64, endpoint: &Endpoint) -> Result<Versioned<Handshake>> {
    let handshake = match handshake::negotiate(endpoint) {
        Ok(handshake) => handshake,
        Err(failure) => {
            state::delete(KEY, Some(lease))?;
            return Err(failure);
        }
    };
    let stored = StoredHandshake {
        url: endpoint.url.clone(),
        handshake: Some(handshake.clone()),
    };
    let version = state::put(KEY, &stored, None, Condition::Always)?;
    Ok(Versioned {
        value: handshake,
        version: version.unwrap_or(lease),
    })
}
