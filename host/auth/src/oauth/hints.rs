//! Tells a caller who lacks a credential how to give one.

use toolbay_model::{BearerChallenge, Caller, Code, Error, Install};

use crate::OAuth;

fn route(install: &Install) -> String {
    format!(
        "/v1/tools/installs/{}/{}",
        install.source.name, install.name
    )
}

impl OAuth {
    /// Adds the fix to a call's `needs_credential`. A nested call gives no `caller`, and gets no link, as a guest would hold it.
    pub fn add_sign_in_hint(
        &self,
        error: Error,
        install: &Install,
        caller: Option<&Caller>,
        challenge: Option<BearerChallenge>,
    ) -> Error {
        if error.code != Code::NeedsCredential {
            return error;
        }
        let challenge = challenge.or_else(|| install.needs.challenge.clone());
        if let Some(caller) = caller
            && (challenge.is_some() || install.settings.oauth.is_some())
            && let Ok(url) = self.sign_in_link(caller, install, challenge)
        {
            let mut hinted = error
                .code
                .because(format!("{error}: sign in at {url} and call again"));
            hinted.extra.url = Some(url);
            return hinted;
        }
        let route = route(install);
        let query = if install.shared { "?shared=true" } else { "" };
        error.code.because(format!(
            "{error}: PUT it to {route}/credential{query}, or POST {route}/authorize{query} to sign in"
        ))
    }
}

/// Adds the fix to a listing's `needs_credential`.
pub fn add_listing_hint(error: Error, install: &Install) -> Error {
    if error.code != Code::NeedsCredential {
        return error;
    }
    let route = route(install);
    let body = r#"{"org": true} or {"lend": true}"#;
    error.code.because(format!(
        "{error} to be listed: give it a secret, or POST {route}/authorize with {body}"
    ))
}
