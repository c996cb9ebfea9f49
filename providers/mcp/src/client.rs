//! Sends a request under a kept handshake, and renews that once.

use toolbay_sdk::Result;
use toolbay_sdk::state::Versioned;

use crate::handshake::Handshake;
use crate::message::{self, Params};
use crate::rejection::Rejection;
use crate::sessions::Sessions;
use crate::transport::{Answer, Endpoint};

pub struct Client {
    endpoint: Endpoint,
    sessions: Sessions,
    current: Versioned<Handshake>,
}

impl Client {
    pub fn connect(endpoint: Endpoint, sessions: Sessions) -> Result<Self> {
        let current = sessions.obtain(&endpoint, None)?;
        Ok(Self {
            endpoint,
            sessions,
            current,
        })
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
            // Other calls may be using the session, and one bad call says nothing against it. The next
            // listing will tell.
            _ => self.current.value.session.is_none() || method != "tools/call",
        }
    }

    /// Gives the handshake that it replaced.
    fn renew(&mut self) -> Result<Handshake> {
        let renewed = self.sessions.obtain(&self.endpoint, Some(&self.current))?;
        Ok(std::mem::replace(&mut self.current, renewed).value)
    }
}
