//! An upstream's word that a request lacked a good credential, and what the caller is told of it.

use toolbay_model::{Caller, Challenge, Code, Error, Install};

use super::{Access, MACHINE};
use crate::Plane;

const MAX_HEADER_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Refusal {
    /// Set when the upstream asks for a bearer token.
    pub challenge: Option<Challenge>,
    /// The token is good, and not for this.
    wants_scopes: bool,
}

impl Refusal {
    pub fn of(status: u16, headers: &[(String, String)]) -> Option<Self> {
        if !matches!(status, 401 | 403) {
            return None;
        }
        let values = headers
            .iter()
            .filter(|(name, value)| name == "www-authenticate" && value.len() <= MAX_HEADER_BYTES);
        let mut challenges =
            values.flat_map(|(_, value)| http_auth::parse_challenges(value).unwrap_or_default());
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let parameter = |wanted: &str| {
            Some(
                bearer
                    .as_ref()?
                    .params
                    .iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(wanted))?
                    .1
                    .to_unescaped(),
            )
        };
        let wants_scopes = parameter("error").is_some_and(|error| error == "insufficient_scope");
        let scopes = parameter("scope")
            .unwrap_or_default()
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        let challenge = bearer.is_some().then(|| Challenge {
            metadata_url: parameter("resource_metadata"),
            scopes,
        });
        (status == 401 || wants_scopes).then_some(Self {
            challenge,
            wants_scopes,
        })
    }

    /// `None` when no sign-in and no credential of the caller's would help.
    pub fn explain(&self, install: &Install, access: &Access) -> Option<Error> {
        let asked = self
            .challenge
            .iter()
            .flat_map(|challenge| &challenge.scopes);
        let settings = &install.settings;
        let cause = match &access.scopes {
            Some(_) if access.credential.as_ref()?.holder == MACHINE => return None,
            Some(granted) if self.wants_scopes => {
                asked.clone().find(|scope| !granted.contains(scope))?;
                "needs more permissions for this"
            }
            Some(_) => "no longer accepts the sign-in",
            None if access.state_name.is_empty()
                && (self.challenge.is_some()
                    || settings.oauth.is_some()
                    || settings.require_user_credential) =>
            {
                "needs a credential"
            }
            None => return None,
        };
        Some(Code::NeedsCredential.because(format!("`{}` {cause}", install.name)))
    }
}

fn route(install: &Install) -> String {
    format!(
        "/v1/tools/installs/{}/{}",
        install.source.name, install.name
    )
}

impl Plane {
    /// Adds the fix to a call's `needs_credential`. With no `caller` there is no link, as a guest would get to hold it.
    pub(crate) fn with_way_in(
        &self,
        error: Error,
        install: &Install,
        caller: Option<&Caller>,
        challenge: Option<Challenge>,
    ) -> Error {
        if error.code != Code::NeedsCredential {
            return error;
        }
        let challenge = challenge.or_else(|| install.needs.challenge.clone());
        let which = if install.shared { "?shared=true" } else { "" };
        let (route, may_sign_in) = (
            route(install),
            challenge.is_some() || install.settings.oauth.is_some(),
        );
        match caller.filter(|_| may_sign_in).and_then(|caller| self.sign_in_link(caller, install, challenge).ok()) {
            Some(url) => {
                Code::NeedsCredential.because(format!("{error}: sign in at {url} and call again")).with("url", url)
            }
            None => Code::NeedsCredential.because(format!(
                "{error}: PUT it to {route}/credential{which}, or POST {route}/authorize{which} to sign in"
            )),
        }
    }

    pub(crate) fn with_way_to_list(error: Error, install: &Install) -> Error {
        if error.code != Code::NeedsCredential {
            return error;
        }
        let fix = r#"with {"org": true} or {"lend": true}"#;
        error.code.because(format!(
            "{error} to be listed: give it a secret, or POST {}/authorize {fix}",
            route(install)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_401_or_a_want_of_scopes_is_about_the_credential() {
        let read = |status, header: &str| {
            Refusal::of(
                status,
                &[("www-authenticate".to_owned(), header.to_owned())],
            )
        };
        let challenge = Challenge {
            metadata_url: Some("https://a.example/m,1".to_owned()),
            scopes: vec!["a".to_owned(), "b".to_owned()],
        };
        let header =
            r#"Basic realm="x", bearer Scope="a  b", resource_metadata="https://a.example/m,1""#;
        assert_eq!(
            read(401, header),
            Some(Refusal {
                challenge: Some(challenge),
                wants_scopes: false
            })
        );
        assert_eq!(
            read(401, "\"broken"),
            Some(Refusal {
                challenge: None,
                wants_scopes: false
            })
        );
        assert!(
            read(403, "Bearer error=insufficient_scope")
                .unwrap()
                .wants_scopes
        );
        assert_eq!([read(403, header), read(200, header)], [None, None]);
    }
}
