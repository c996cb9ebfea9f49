//! Sends a request under a kept handshake, and renews that once.

use std::time::Duration;

use toolbay_sdk::Result;
use toolbay_sdk::state::Versioned;

use crate::abilities::Abilities;
use crate::handshake::{Handshake, Offers};
use crate::message::{self, Params};
use crate::rejection::Rejection;
use crate::sessions::Sessions;
use crate::transport::{Answer, Endpoint};

const GREETING_KEPT_FOR: Duration = Duration::from_hours(1);
const PING_PATIENCE: Duration = Duration::from_secs(2);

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

    pub fn instructions(&self) -> Option<&str> {
        self.current.value.instructions.as_deref()
    }

    /// A listing is the time to learn that a server has more to offer than it had.
    pub fn greet_again_if_outdated(&mut self) -> Result<()> {
        let handshake = &self.current.value;
        let is_old = handshake.session.is_none() && self.sessions.age()? > GREETING_KEPT_FOR;
        if handshake.offers.is_none() || is_old {
            let old = self.renew()?;
            drop(self.endpoint.end_session(&old));
        }
        Ok(())
    }

    pub fn written_url(&self) -> &str {
        &self.endpoint.written_url
    }

    pub fn offers(&self) -> Option<Offers> {
        self.current.value.offers
    }

    pub fn abilities(&self) -> &Abilities {
        &self.endpoint.abilities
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
        if self.current.value.session.is_some() {
            return self.renew_session_after(rejection, method);
        }
        if rejection.is_about_the_request() || !matches!(rejection.status, 400 | 404 | 405) {
            return Ok(false);
        }
        let old = self.renew()?;
        let new = &self.current.value;
        Ok(old.version != new.version
            || old.is_over_sse != new.is_over_sse
            || new.session.is_some())
    }

    /// Servers say in many ways that they have forgotten a session, so the session itself is asked: one that is gone
    /// refuses a ping as it did the request.
    fn renew_session_after(&mut self, rejection: &Rejection, method: &str) -> Result<bool> {
        let mut is_sure =
            rejection.status == 404 || rejection.code() == Some(message::UNSUPPORTED_VERSION);
        let is_standard = is_sure;
        if !is_standard {
            let may_be_about_the_session =
                rejection.status != 429 && rejection.code() != Some(message::METHOD_NOT_FOUND);
            match may_be_about_the_session
                .then(|| self.refusal_of_a_ping())
                .flatten()
            {
                Some(other)
                    if other.status == rejection.status && other.code() == rejection.code() =>
                {
                    // After any other status the server may have run the call, and then died.
                    is_sure = matches!(rejection.status, 400 | 401 | 403 | 410)
                        && other.words() == rejection.words();
                }
                _ => return Ok(false),
            }
        }
        let Ok(old) = self.renew() else {
            return Ok(false);
        };
        if rejection.status != 404 && old.session != self.current.value.session {
            drop(self.endpoint.end_session(&old));
        }
        // A server that refuses a ping in a new session too has said nothing about the old one.
        Ok(method != "tools/call"
            || is_standard
            || (is_sure
                && self
                    .refusal_of_a_ping()
                    .is_none_or(|other| other.words() != rejection.words())))
    }

    fn refusal_of_a_ping(&self) -> Option<Rejection> {
        let params = Params {
            idle_limit: Some(PING_PATIENCE),
            ..Params::default()
        };
        self.exchange("ping", &params).ok()?.err()
    }

    /// Gives the handshake that it replaced.
    fn renew(&mut self) -> Result<Handshake> {
        let renewed = self.sessions.obtain(&self.endpoint, Some(&self.current))?;
        Ok(std::mem::replace(&mut self.current, renewed).value)
    }
}
