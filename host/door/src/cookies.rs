//! What this host keeps in a browser. No script can read any of it, and no other site's POST sends it.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use cookie::SameSite;
use toolbay_login::{IDLE_LIFETIME, LOGIN_LIFETIME, SESSION_LIFETIME};
use toolbay_model::{Error, Result};

use crate::public_url::PublicUrl;

pub struct Cookie {
    name: &'static str,
    lifetime: Duration,
}

/// Shows that this browser began a sign-in to an upstream.
pub const SIGN_IN: Cookie = Cookie {
    name: "toolbay-sign-in",
    lifetime: Duration::from_mins(10),
};
/// Shows that this browser began a login. It lasts through the provider's pages, and then the consent.
pub const LOGIN: Cookie = Cookie {
    name: "toolbay-login",
    lifetime: LOGIN_LIFETIME.saturating_mul(2),
};
/// Signs the console in.
pub const SESSION: Cookie = Cookie {
    name: "toolbay-session",
    lifetime: SESSION_LIFETIME,
};
/// Shows who last let a client in with this browser.
pub const CONSENTER: Cookie = Cookie {
    name: "toolbay-consenter",
    lifetime: IDLE_LIFETIME,
};

impl Cookie {
    pub fn read(&self, headers: &HeaderMap, public_url: &PublicUrl) -> Option<String> {
        let name = self.name_at(public_url);
        let lines = headers
            .get_all(COOKIE)
            .iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        lines
            .flat_map(cookie::Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == name)
            .map(|cookie| cookie.value().to_owned())
    }

    pub fn set(&self, response: &mut Response, value: &str, public_url: &PublicUrl) -> Result<()> {
        // Lax, as each must come along when another site sends the browser back here.
        let cookie = cookie::Cookie::build((self.name_at(public_url), value))
            .max_age(self.lifetime.try_into().map_err(Error::internal)?)
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(public_url.is_https());
        let value = HeaderValue::try_from(cookie.to_string()).map_err(Error::internal)?;
        response.headers_mut().append(SET_COOKIE, value);
        Ok(())
    }

    /// The prefix keeps a site on a sibling domain from planting a cookie of its own.
    fn name_at(&self, public_url: &PublicUrl) -> String {
        let prefix = if public_url.is_https() { "__Host-" } else { "" };
        format!("{prefix}{}", self.name)
    }
}
