//! From a client's request to the provider and back. Meanwhile the login travels sealed in `state`, bound to its browser.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use oauth2::{PkceCodeChallenge, TokenResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_model::grant::{
    AccessToken, CodeRequest, Confirmation, Grant, GrantedClient, IssuedTokens, Stage,
};
use toolbay_model::{Code, Digest, Error, Identity, Result, boxed, excerpt, random_hex, time};

use crate::clients::{self, Applicant};
use crate::tokens::{Kind, new_grant_id};
use crate::{Logins, consent};

/// For signing in at the provider, and again for consenting.
pub const LOGIN_LIFETIME: Duration = Duration::from_mins(10);
pub const SESSION_LIFETIME: Duration = Duration::from_hours(7 * 24);
const MAX_STATE_BYTES: usize = 2048;
const MAX_PAGE_BYTES: usize = 200;
const CHALLENGE_BYTES: usize = 32;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuthorizationRequest {
    response_type: String,
    client_id: String,
    redirect_uri: String,
    code_challenge: String,
    code_challenge_method: String,
    state: Option<String>,
    resource: Option<String>,
}

/// What the provider sends the browser back with.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderAnswer {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

/// What comes next for a person who has signed in.
pub enum Arrival {
    Console { session: String, page: String },
    Consent { grant: Box<Grant>, ticket: String },
}

#[derive(Serialize, Deserialize)]
struct Login {
    purpose: Purpose,
    verifier: String,
    nonce: String,
}

#[derive(Serialize, Deserialize)]
enum Purpose {
    /// `page` is the fragment of the console's URL.
    Console { page: String },
    Client {
        applicant: Applicant,
        request: CodeRequest,
    },
}

fn invalid(cause: impl Into<String>) -> Error {
    Code::InvalidRequest.because(cause)
}

fn binding(browser: &str) -> Digest {
    Digest::of_parts(&["login", browser])
}

impl Logins {
    /// Gives the provider's URL. `browser` is a secret that only that browser holds.
    ///
    /// A refusal is for the person, and never for the client's redirect URI: anybody can register one, so that
    /// would make this host an open redirector (RFC 9700, 4.11.2).
    #[boxed]
    pub async fn authorize(&self, asked: AuthorizationRequest, browser: &str) -> Result<String> {
        let applicant = Applicant::new(&asked.client_id, &asked.redirect_uri)?;
        if asked.response_type != "code" {
            return Err(invalid("the client must send `response_type=code`"));
        }
        let is_a_digest = BASE64_URL_SAFE_NO_PAD
            .decode(&asked.code_challenge)
            .is_ok_and(|bytes| bytes.len() == CHALLENGE_BYTES);
        if asked.code_challenge_method != "S256" || !is_a_digest {
            return Err(invalid(
                "the client must use PKCE: a `code_challenge`, with `code_challenge_method=S256`",
            ));
        }
        if asked
            .state
            .as_ref()
            .is_some_and(|state| state.len() > MAX_STATE_BYTES)
        {
            return Err(invalid(format!(
                "the client's `state` is over {MAX_STATE_BYTES} bytes"
            )));
        }
        self.check_resource(asked.resource.as_deref())?;
        let request = CodeRequest {
            redirect_uri: asked.redirect_uri,
            code_challenge: asked.code_challenge,
            state: asked.state,
        };
        self.send_to_provider(Purpose::Client { applicant, request }, browser)
            .await
    }

    /// As [`Self::authorize`], for the console, which then opens at `page`.
    #[boxed]
    pub async fn authorize_console(&self, page: String, browser: &str) -> Result<String> {
        if page.len() > MAX_PAGE_BYTES {
            return Err(invalid(format!("`page` is over {MAX_PAGE_BYTES} bytes")));
        }
        self.send_to_provider(Purpose::Console { page }, browser)
            .await
    }

    /// A client names the URL that it was given, which may end in `/` or have a query (RFC 8707).
    pub(crate) fn check_resource(&self, resource: Option<&str>) -> Result<()> {
        let Some(resource) = resource else {
            return Ok(());
        };
        let own = &self.settings.public_url;
        let place = resource
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        if !matches!(place.strip_prefix(own), Some("" | "/mcp" | "/v1/mcp")) {
            return Err(invalid(format!(
                "this host gives tokens only for {own}/v1/mcp, and not for {:?}",
                excerpt(resource, 200)
            )));
        }
        Ok(())
    }

    async fn send_to_provider(&self, purpose: Purpose, browser: &str) -> Result<String> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let login = Login {
            purpose,
            verifier: verifier.into_secret(),
            nonce: random_hex(16),
        };
        let state = self
            .kms
            .wrap_as_text(binding(browser), &login, LOGIN_LIFETIME)?;
        self.provider
            .authorization_url(state, &login.nonce, challenge)
            .await
    }

    #[boxed]
    pub async fn arrive(
        &self,
        answer: ProviderAnswer,
        browser: &str,
        request_id: Arc<str>,
    ) -> Result<Arrival> {
        let login: Login = self
            .kms
            .unwrapped_text(binding(browser), &answer.state)
            .ok_or_else(|| {
                invalid("this sign-in is over ten minutes old, or began in another browser: begin again")
            })?;
        let (Some(code), None) = (answer.code, &answer.error) else {
            let cause = excerpt(&answer.error.unwrap_or_default(), 64);
            return Err(Code::Forbidden.because(format!(
                "your company's sign-in provider did not sign you in: {cause:?}"
            )));
        };
        let _turn = self.arrivals.try_acquire().map_err(|_| {
            Code::TooManyCalls
                .because("too many sign-ins wait for the provider: reload this page in a moment")
        })?;
        let id: Arc<str> = new_grant_id().into();
        let (person, confirmation) = self
            .learn_who(
                &id,
                code,
                answer.iss.as_deref(),
                login.verifier,
                &login.nonce,
            )
            .await?;
        let new_grant = |client: GrantedClient, lifetime, request, stage| Grant {
            id: Arc::clone(&id),
            person,
            client,
            created_at_ms: time::now_ms(),
            expires_at_ms: time::ms_from_now(lifetime),
            confirmation,
            request,
            stage,
        };

        match login.purpose {
            Purpose::Console { page } => {
                let session = Kind::Session.generate(&id);
                let access = vec![AccessToken {
                    digest: Digest::of(&session),
                    expires_at_ms: time::ms_from_now(SESSION_LIFETIME),
                }];
                let stage = Stage::Active(IssuedTokens {
                    access,
                    ..IssuedTokens::default()
                });
                let mut grant = new_grant(clients::console(), SESSION_LIFETIME, None, stage);
                grant.expires_at_ms = self.end_of(&grant);
                self.record(&grant, request_id, "grants.create", None)
                    .await?;
                self.store.add(&grant).await?;
                Ok(Arrival::Console { session, page })
            }
            Purpose::Client { applicant, request } => {
                let client = self.client_of(applicant, &request.redirect_uri).await?;
                let ticket = Kind::ConsentTicket.generate(&id);
                let stage = Stage::AwaitsConsent {
                    ticket: consent::ticket_digest(&ticket, browser),
                };
                let grant = new_grant(client, LOGIN_LIFETIME, Some(request), stage);
                self.store.add(&grant).await?;
                Ok(Arrival::Consent {
                    grant: Box::new(grant),
                    ticket,
                })
            }
        }
    }

    async fn learn_who(
        &self,
        grant_id: &str,
        code: String,
        named_issuer: Option<&str>,
        verifier: String,
        nonce: &str,
    ) -> Result<(Identity, Confirmation)> {
        let issued = self
            .provider
            .redeem(code, verifier, named_issuer)
            .await
            .map_err(|error| match error.code {
                Code::Unauthenticated => {
                    invalid("this sign-in was used already, or has expired: begin again")
                }
                _ => error,
            })?;
        let description = self.provider.describe(&issued).await?;
        if !description.has_nonce(nonce) {
            return Err(Code::SignInFailed
                .because("your company's sign-in provider gave no ID token for this sign-in"));
        }
        let person = self.provider.person_in(&description)?;
        let sealed_token = match issued.refresh_token() {
            Some(token) => Some(self.seal(grant_id, token.secret())?),
            None => {
                tracing::warn!(
                    "the sign-in provider gave no refresh token, so this user cannot be confirmed, and will have to sign in again"
                );
                None
            }
        };
        let confirmation = Confirmation {
            provider: self.provider.digest,
            sealed_token,
            needs_id_token: self.provider.needs_id_token(&description, &person),
            confirmed_at_ms: time::now_ms(),
            next_at_ms: time::ms_from_now(self.settings.token_lifetime),
            asking_until_ms: 0,
        };
        Ok((person, confirmation))
    }
}
