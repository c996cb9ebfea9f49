//! toolbay as a client of the company's OpenID provider.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use oauth2::basic::{
    BasicErrorResponse, BasicErrorResponseType, BasicRevocationErrorResponse,
    BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointNotSet, EndpointSet, ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardRevocableToken,
    StandardTokenResponse, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolbay_auth::{Issuer, ServerMetadata};
use toolbay_egress::{Answer, Egress, Keyring, Request};
use toolbay_model::{Code, Digest, Error, Identity, Result, excerpt, parse_url};
use url::Url;

use crate::{LoginSettings, is_loopback};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 256 * 1024;
/// Each is asked for where the provider lists it.
const STANDARD_SCOPES: [&str; 3] = ["profile", "email", "offline_access"];

#[derive(Debug, Serialize, Deserialize)]
pub struct IdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for IdToken {}

pub type Issued = StandardTokenResponse<IdToken, BasicTokenType>;
type Client = oauth2::Client<
    BasicErrorResponse,
    Issued,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

pub struct Provider {
    settings: Arc<LoginSettings>,
    issuer: Arc<Issuer>,
    egress: Arc<Egress>,
    /// Of the issuer, and our client id there.
    pub digest: Digest,
}

/// What the provider says of a person, from its ID token and from `userinfo`.
pub struct Description {
    in_id_token: Option<Map<String, Value>>,
    in_userinfo: Option<Map<String, Value>>,
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Code::IssuerUnavailable.because(format!("your company's sign-in provider {cause}"))
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Code::SignInFailed.because(format!("your company's sign-in provider {cause}"))
}

/// Our secret and people's tokens go there.
fn endpoint(text: &str) -> Result<Url> {
    parse_url(text)
        .ok()
        .filter(|url| url.scheme() == "https" || is_loopback(url))
        .ok_or_else(|| failed("publishes an endpoint that is missing, or is not https"))
}

/// The errors that are about the person, and not about toolbay or the provider.
const REFUSALS: [&str; 5] = [
    "access_denied",
    "consent_required",
    "interaction_required",
    "invalid_grant",
    "login_required",
];

fn no_longer_accepted() -> Error {
    Code::Unauthenticated.because("your company's sign-in provider no longer accepts this sign-in")
}

/// The provider's description is left out, as it may repeat what was sent.
fn token_error(error: RequestTokenError<Error, BasicErrorResponse>) -> Error {
    match error {
        RequestTokenError::Request(error) => error,
        RequestTokenError::ServerResponse(refusal) => match refusal.error() {
            word if REFUSALS.contains(&word.as_ref()) => no_longer_accepted(),
            BasicErrorResponseType::InvalidClient => {
                failed("refuses toolbay's client id or secret: tell the operator")
            }
            other => failed(format!("answered {:?}", excerpt(other.as_ref(), 64))),
        },
        RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
            failed("answered with no usable token")
        }
    }
}

impl<'a> AsyncHttpClient<'a> for Provider {
    type Error = Error;
    type Future = BoxFuture<'a, Result<HttpResponse>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let headers = head.headers.iter().map(|(name, value)| {
                (
                    name.to_string(),
                    String::from_utf8_lossy(value.as_bytes()).into_owned(),
                )
            });
            let request = Request {
                method: head.method.to_string(),
                headers: headers.collect(),
                body: body.into(),
                ..Request::get(head.uri.to_string())
            };
            let answer = self.send(request).await?;
            oauth2::http::Response::builder()
                .status(answer.status)
                .body(answer.body)
                .map_err(Error::internal)
        })
    }
}

impl Provider {
    pub fn new(settings: Arc<LoginSettings>, issuer: Arc<Issuer>, egress: Arc<Egress>) -> Self {
        Self {
            digest: Digest::of_parts(&[&issuer.settings().issuer, &settings.client_id]),
            settings,
            issuer,
            egress,
        }
    }

    async fn send(&self, mut request: Request) -> Result<Answer> {
        request.follow_redirects = false;
        match self
            .egress
            .exchange(request, Keyring::default(), MAX_REPLY_BYTES, TIMEOUT)
            .await
        {
            Ok(answer) if answer.status >= 500 || answer.status == 429 => Err(unavailable(
                format!("answered HTTP {}: try again later", answer.status),
            )),
            Ok(answer) => Ok(answer),
            Err(error) => {
                tracing::warn!(%error, "cannot reach the sign-in provider");
                Err(unavailable("cannot be reached: try again later"))
            }
        }
    }

    fn client(&self, server: &ServerMetadata) -> Result<Client> {
        let takes_basic = server
            .token_endpoint_auth_methods_supported
            .as_ref()
            .is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        let client = oauth2::Client::new(ClientId::new(self.settings.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint(&server.authorization_endpoint)?))
            .set_token_uri(TokenUrl::from_url(endpoint(&server.token_endpoint)?))
            .set_redirect_uri(
                RedirectUrl::new(self.settings.callback_url.clone()).map_err(Error::internal)?,
            )
            .set_auth_type(if takes_basic {
                AuthType::BasicAuth
            } else {
                AuthType::RequestBody
            });
        Ok(match &self.settings.client_secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.expose().to_owned())),
            None => client,
        })
    }

    /// The provider is asked for its metadata first, so that nobody is sent to a page that is down.
    pub async fn authorization_url(
        &self,
        state: String,
        nonce: &str,
        challenge: PkceCodeChallenge,
    ) -> Result<String> {
        self.issuer.fetch_keys().await.map_err(|_| {
            unavailable("cannot be reached, so nobody can sign in now. Those who are signed in can go on. The operator's log has the cause")
        })?;
        let server = self.issuer.metadata().await?;
        let is_offered = |scope: &&str| {
            server
                .scopes_supported
                .iter()
                .any(|offered| offered == scope)
        };
        let mut scopes = vec!["openid"];
        for scope in STANDARD_SCOPES
            .into_iter()
            .filter(is_offered)
            .chain(self.settings.scopes.iter().map(String::as_str))
        {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        let client = self.client(&server)?;
        let mut request = client
            .authorize_url(|| CsrfToken::new(state))
            .add_scopes(scopes.into_iter().map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .add_extra_param("nonce", nonce);
        for (name, value) in &self.settings.parameters {
            request = request.add_extra_param(name, value);
        }
        Ok(request.url().0.into())
    }

    /// `named_issuer` is the callback's `iss` (RFC 9207).
    pub async fn redeem(
        &self,
        code: String,
        verifier: String,
        named_issuer: Option<&str>,
    ) -> Result<Issued> {
        let server = self.issuer.metadata().await?;
        let is_own = match named_issuer {
            Some(named) => named == server.issuer,
            None => !server.authorization_response_iss_parameter_supported,
        };
        if !is_own {
            return Err(Code::InvalidRequest
                .because("this answer is not from your company's sign-in provider"));
        }
        self.client(&server)?
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier))
            .request_async(self)
            .await
            .map_err(token_error)
    }

    /// Fails with `Unauthenticated` only when the provider has ended the sign-in.
    pub async fn refresh(&self, token: String) -> Result<Issued> {
        let server = self.issuer.metadata().await?;
        self.client(&server)?
            .exchange_refresh_token(&RefreshToken::new(token))
            .request_async(self)
            .await
            .map_err(token_error)
    }

    pub async fn describe(&self, issued: &Issued) -> Result<Description> {
        let in_id_token = match &issued.extra_fields().id_token {
            Some(token) => Some(self.read_id_token(token).await?),
            None => None,
        };
        let in_userinfo = match &self.issuer.metadata().await?.userinfo_endpoint {
            Some(url) => Some(
                self.read_userinfo(url, issued.access_token().secret())
                    .await?,
            ),
            None => None,
        };
        if let (Some(one), Some(other)) = (&in_id_token, &in_userinfo)
            && one.get("sub") != other.get("sub")
        {
            return Err(failed("named two different people"));
        }
        Ok(Description {
            in_id_token,
            in_userinfo,
        })
    }

    async fn read_id_token(&self, token: &str) -> Result<Map<String, Value>> {
        let claims = self
            .issuer
            .claims_of(token)
            .await
            .map_err(|error| match error.code {
                Code::Unauthenticated => {
                    failed(format!("gave an ID token that is refused: {error}"))
                }
                _ => error,
            })?;
        let own = self.settings.client_id.as_str();
        let audiences = claims["aud"]
            .as_array()
            .map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let is_given_to_us = match claims.get("azp") {
            Some(party) => party == own,
            None => audiences.len() == 1,
        };
        if !is_given_to_us || !audiences.iter().any(|audience| audience == own) {
            return Err(failed("gave an ID token that is for another client"));
        }
        serde_json::from_value(claims).map_err(Error::internal)
    }

    async fn read_userinfo(&self, url: &str, access_token: &str) -> Result<Map<String, Value>> {
        let mut request = Request::get(endpoint(url)?.into());
        request
            .headers
            .push(("authorization".to_owned(), format!("Bearer {access_token}")));
        let answer = self.send(request).await?;
        if matches!(answer.status, 401 | 403) {
            return Err(Code::Forbidden.because(format!(
                "your company's sign-in provider refuses this account, with HTTP {} at `userinfo`",
                answer.status
            )));
        }
        // Going on without it could leave out groups that a rule denies.
        serde_json::from_slice(&answer.body)
            .ok()
            .filter(|_| answer.status == 200)
            .ok_or_else(|| {
                failed(format!(
                    "answered HTTP {} at `userinfo`, with no claims in JSON",
                    answer.status
                ))
            })
    }

    /// Fails with `Forbidden` for a person whom the settings do not let in.
    pub fn person_in(&self, description: &Description) -> Result<Identity> {
        let sources = description
            .in_userinfo
            .iter()
            .chain(&description.in_id_token);
        self.person_of(sources.flat_map(Map::clone).collect())
    }

    /// Whether `userinfo` alone would describe the person otherwise.
    pub fn needs_id_token(&self, description: &Description, person: &Identity) -> bool {
        let alone = description
            .in_userinfo
            .clone()
            .and_then(|claims| self.person_of(claims).ok());
        alone.as_ref() != Some(person)
    }

    fn person_of(&self, claims: Map<String, Value>) -> Result<Identity> {
        let claims = Value::Object(claims);
        let settings = self.issuer.settings();
        let refuse = |cause: &str| {
            Code::Forbidden.because(format!("toolbay cannot take this account: {cause}"))
        };
        let identity = settings
            .identity(&claims)
            .map_err(|error| refuse(&error.detail))?;
        Ok(Identity {
            expires_at_ms: None,
            issued_at_ms: None,
            ..identity
        })
    }
}

impl Description {
    pub fn has_id_token(&self) -> bool {
        self.in_id_token.is_some()
    }

    pub fn has_nonce(&self, nonce: &str) -> bool {
        self.in_id_token
            .as_ref()
            .and_then(|claims| claims.get("nonce"))
            .is_some_and(|own| own == nonce)
    }
}
