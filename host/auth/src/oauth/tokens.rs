//! Requests to a token endpoint.

use std::sync::Arc;
use std::time::Duration;

use oauth2::basic::{BasicClient, BasicErrorResponseType};
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse,
    PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use toolbay_egress::{HeaderText, Request};
use toolbay_model::{Error, Install, Result, SecretName, excerpt, time};

use super::{CLIENT_SECRET, Client, TokenGrant, failed};
use crate::OAuth;
use crate::PreparedInstall;
use crate::check_fits_a_header;
use crate::credentials::Material;

/// So that a token does not expire during a call.
const RENEWED_EARLY: Duration = Duration::from_secs(60);

pub(super) enum Exchange {
    Code {
        code: String,
        verifier: String,
        redirect_url: String,
    },
    Refresh(String),
    ClientCredentials,
}

pub(super) struct Issued {
    pub material: Material,
    pub renew_at_ms: Option<i64>,
}

pub(super) enum TokenError {
    /// The grant is of no more use.
    InvalidGrant,
    /// The authorization server does not know the client.
    InvalidClient {
        is_given: bool,
    },
    Other(Error),
}

impl TokenError {
    /// Whether only a new sign-in can help. An admin can mend a client that they gave, so its grants stay.
    pub fn ends_grant(&self) -> bool {
        matches!(
            self,
            Self::InvalidGrant | Self::InvalidClient { is_given: false }
        )
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::InvalidGrant => answered("invalid_grant"),
            Self::InvalidClient { .. } => answered("invalid_client"),
            Self::Other(error) => error,
        }
    }
}

impl From<Error> for TokenError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// The server's description is left out, as it may repeat what was sent.
fn answered(code: &str) -> Error {
    failed(format!(
        "the authorization server answered {:?}",
        excerpt(code, 64)
    ))
}

impl OAuth {
    /// A given client's secret goes only to the server that the install named when it was stored.
    async fn client_secret(
        &self,
        prepared: &PreparedInstall,
        client: &Client,
    ) -> Result<Option<String>> {
        let name = SecretName::parse(CLIENT_SECRET)?;
        let Some(row) = prepared
            .secrets
            .of_org
            .get(&name)
            .filter(|_| client.is_given)
        else {
            return Ok(client.secret.clone());
        };
        match self
            .credentials
            .org_secret(prepared, &name, row)
            .await?
            .expose()
            .rsplit_once('\n')
        {
            Some((server, secret)) if server == client.server => Ok(Some(secret.to_owned())),
            _ => Err(failed(
                "the client's secret was stored for another authorization server: give it again",
            )),
        }
    }

    async fn post_form(
        self: Arc<Self>,
        install: Install,
        request: HttpRequest,
    ) -> Result<HttpResponse> {
        let (head, body) = request.into_parts();
        let headers = head
            .headers
            .iter()
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
            .collect();
        let request = Request {
            method: head.method.to_string(),
            url: head.uri.to_string(),
            headers,
            body: body.into(),
            follow_redirects: false,
            keep_method: true,
            follow_see_other: false,
            header_text: HeaderText::Utf8,
        };
        let answer = self.send(&install, request).await?;
        oauth2::http::Response::builder()
            .status(answer.status)
            .body(answer.body)
            .map_err(failed)
    }

    pub(super) async fn exchange(
        self: &Arc<Self>,
        prepared: &PreparedInstall,
        mut grant: TokenGrant,
        exchange: Exchange,
    ) -> Result<Issued, TokenError> {
        let mut client = BasicClient::new(ClientId::new(grant.client.id.clone()))
            .set_token_uri(
                TokenUrl::new(grant.client.token_url.clone())
                    .map_err(|_| failed("the authorization server has no token endpoint"))?,
            )
            .set_auth_type(if grant.client.secret_in_body {
                AuthType::RequestBody
            } else {
                AuthType::BasicAuth
            });
        if let Some(secret) = self.client_secret(prepared, &grant.client).await? {
            client = client.set_client_secret(ClientSecret::new(secret));
        }
        let oauth = Arc::clone(self);
        let install = prepared.install.clone();
        let http = move |request| Arc::clone(&oauth).post_form(install.clone(), request);
        macro_rules! send {
            ($request:expr) => {{
                let mut request = $request;
                if let Some(resource) = grant.resource.clone() {
                    request = request.add_extra_param("resource", resource);
                }
                request.request_async(&http).await
            }};
        }
        let answer = match exchange {
            Exchange::Code {
                code,
                verifier,
                redirect_url,
            } => send!(
                client
                    .exchange_code(AuthorizationCode::new(code))
                    .set_pkce_verifier(PkceCodeVerifier::new(verifier))
                    .add_extra_param("redirect_uri", redirect_url)
            ),
            Exchange::Refresh(token) => {
                let token = RefreshToken::new(token);
                send!(client.exchange_refresh_token(&token))
            }
            Exchange::ClientCredentials => {
                send!(
                    client
                        .exchange_client_credentials()
                        .add_scopes(grant.scopes.iter().cloned().map(Scope::new))
                )
            }
        };
        let token = answer.map_err(|error| match error {
            RequestTokenError::Request(error) => TokenError::Other(error),
            RequestTokenError::ServerResponse(response) => match response.error() {
                BasicErrorResponseType::InvalidGrant => TokenError::InvalidGrant,
                BasicErrorResponseType::InvalidClient => TokenError::InvalidClient {
                    is_given: grant.client.is_given,
                },
                other => answered(other.as_ref()).into(),
            },
            _ => failed("the token endpoint's reply is not OAuth's").into(),
        })?;
        let name = prepared.install.main_secret()?;
        let value = token.access_token().secret().clone();
        check_fits_a_header(&name, &value)
            .map_err(|_| failed("the access token cannot go in a header"))?;
        grant.refresh_token = token
            .refresh_token()
            .map(|token| token.secret().clone())
            .or(grant.refresh_token);
        let renew_at_ms = token
            .expires_in()
            .map(|life| time::ms_from_now(life - RENEWED_EARLY.min(life / 10)));
        let material = Material {
            secrets: [(name, value)].into(),
            grant: Some(grant),
        };
        Ok(Issued {
            material,
            renew_at_ms,
        })
    }
}
