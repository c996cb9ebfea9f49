//! Requests to a token endpoint.

use std::sync::Arc;
use std::time::Duration;

use oauth2::basic::{BasicClient, BasicErrorResponseType};
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse,
    PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use toolbay_egress::Request;
use toolbay_model::{Code, Error, Install, Result, SecretName, excerpt, time};

use super::{CLIENT_SECRET, Client, Grant, failed};
use crate::Plane;
use crate::credentials::{Material, main_secret};
use crate::installs::check_secret;
use crate::runnable::Runnable;

/// So that a token does not expire during a call.
const RENEWED_EARLY: Duration = Duration::from_secs(60);

pub(super) enum Exchange {
    Code { code: String, verifier: String },
    Refresh(String),
    ClientCredentials,
}

/// A token, and when to renew it.
pub(super) type Issued = (Material, Option<i64>);

impl Plane {
    /// A given client's secret goes only to the server that the install named when it was stored.
    async fn client_secret(&self, runnable: &Runnable, client: &Client) -> Result<Option<String>> {
        let name = SecretName::parse(CLIENT_SECRET)?;
        let Some(row) = runnable.secrets.rows.get(&name).filter(|_| client.is_given) else {
            return Ok(client.secret.clone());
        };
        match self
            .org_secret(runnable, &name, row)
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
        };
        let answer = self.ask_for(&install, request).await?;
        oauth2::http::Response::builder()
            .status(answer.status)
            .body(answer.body)
            .map_err(failed)
    }

    /// `needs_credential` says that the grant is of no more use.
    pub(super) async fn exchange(
        self: &Arc<Self>,
        runnable: &Runnable,
        mut grant: Grant,
        exchange: Exchange,
    ) -> Result<Issued> {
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
        if let Some(secret) = self.client_secret(runnable, &grant.client).await? {
            client = client.set_client_secret(ClientSecret::new(secret));
        }
        let (plane, install) = (Arc::clone(self), runnable.install.clone());
        let http = move |request| Arc::clone(&plane).post_form(install.clone(), request);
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
            Exchange::Code { code, verifier } => send!(
                client
                    .exchange_code(AuthorizationCode::new(code))
                    .set_pkce_verifier(PkceCodeVerifier::new(verifier))
                    .add_extra_param("redirect_uri", self.face.callback_url())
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
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(response) => {
                refusal(response.error(), grant.client.is_given)
            }
            _ => failed("the token endpoint's reply is not OAuth's"),
        })?;

        let (name, value) = (
            main_secret(&runnable.install)?,
            token.access_token().secret().clone(),
        );
        check_secret(&name, &value)
            .map_err(|_| failed("the access token cannot go in a header"))?;
        grant.refresh_token = token
            .refresh_token()
            .map(|token| token.secret().clone())
            .or(grant.refresh_token);
        let renew_at_ms = token
            .expires_in()
            .map(|life| time::ms_from_now(life - RENEWED_EARLY.min(life / 10)));
        Ok((
            Material {
                secrets: [(name, value)].into(),
                grant: Some(grant),
            },
            renew_at_ms,
        ))
    }
}

/// Its description is left out, as it may repeat what was sent. An admin can mend a given client, so its grants stay.
fn refusal(error: &BasicErrorResponseType, is_given: bool) -> Error {
    let is_final = *error == BasicErrorResponseType::InvalidGrant
        || (*error == BasicErrorResponseType::InvalidClient && !is_given);
    let failure = failed(format!(
        "the authorization server answered {:?}",
        excerpt(error.as_ref(), 64)
    ));
    if is_final {
        Error {
            code: Code::NeedsCredential,
            ..failure
        }
    } else {
        failure
    }
}
