//! An upstream's word that a request lacked a good credential.

use toolbay_model::{BearerChallenge, Code, Error, Install};

use crate::CallSecrets;
use crate::credentials::MACHINE;

const MAX_HEADER_BYTES: usize = 4096;

/// By HTTP's rules, a request that is answered this way was not applied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    /// Set when the upstream asks for a bearer token.
    pub challenge: Option<BearerChallenge>,
    /// The token is good, and not for this.
    wants_scopes: bool,
}

impl Rejection {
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
        let challenge = bearer.is_some().then(|| BearerChallenge {
            metadata_url: parameter("resource_metadata"),
            scopes,
        });
        (status == 401 || wants_scopes).then_some(Self {
            challenge,
            wants_scopes,
        })
    }

    /// What to tell the caller. `None` when no sign-in and no credential of theirs would help.
    pub fn explain(&self, install: &Install, secrets: &CallSecrets) -> Option<Error> {
        let settings = &install.settings;
        let takes_credentials = self.challenge.is_some()
            || settings.oauth.is_some()
            || settings.require_user_credential;
        let cause = match &secrets.scopes {
            Some(_) if secrets.credential.as_ref()?.holder == MACHINE => return None,
            Some(granted) if self.wants_scopes && self.asks_beyond(granted) => {
                "needs more permissions for this"
            }
            Some(_) if self.wants_scopes => return None,
            Some(_) => "no longer accepts the sign-in",
            None if secrets.is_anonymous && takes_credentials => "needs a credential",
            None => return None,
        };
        Some(Code::NeedsCredential.because(format!("`{}` {cause}", install.name)))
    }

    fn asks_beyond(&self, granted: &[String]) -> bool {
        let mut asked = self
            .challenge
            .iter()
            .flat_map(|challenge| &challenge.scopes);
        asked.any(|scope| !granted.contains(scope))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_401_or_a_want_of_scopes_is_about_the_credential() {
        let read = |status, header: &str| {
            Rejection::of(
                status,
                &[("www-authenticate".to_owned(), header.to_owned())],
            )
        };
        let challenge = BearerChallenge {
            metadata_url: Some("https://a.example/m,1".to_owned()),
            scopes: vec!["a".to_owned(), "b".to_owned()],
        };
        let header =
            r#"Basic realm="x", bearer Scope="a  b", resource_metadata="https://a.example/m,1""#;
        assert_eq!(
            read(401, header),
            Some(Rejection {
                challenge: Some(challenge),
                wants_scopes: false
            })
        );
        assert_eq!(
            read(401, "\"broken"),
            Some(Rejection {
                challenge: None,
                wants_scopes: false
            })
        );
        assert!(
            read(403, "Bearer error=insufficient_scope")
                .unwrap()
                .wants_scopes
        );
        assert_eq!(read(403, header), None);
        assert_eq!(read(200, header), None);
    }
}
