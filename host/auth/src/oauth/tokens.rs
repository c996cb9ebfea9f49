//! Requests to a token endpoint.

use std::time::Duration;

use toolbay_model::{Error, Result, excerpt, time};

use super::token_reply::TokenReply;
use super::{TokenGrant, failed};
use crate::credentials::Material;
use crate::{OAuth, PreparedInstall, check_fits_a_header};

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
    /// In other words than the standard's, which most often mean that the grant is dead.
    Refused(String),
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
            Self::Refused(code) => answered(&code),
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

impl Exchange {
    fn into_form(self, grant: &TokenGrant, prepared: &PreparedInstall) -> Vec<(String, String)> {
        let is_unattended = matches!(self, Self::ClientCredentials);
        let mut form = match self {
            Self::Code {
                code,
                verifier,
                redirect_url,
            } => vec![
                ("grant_type", "authorization_code".to_owned()),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", redirect_url),
            ],
            Self::Refresh(token) => vec![
                ("grant_type", "refresh_token".to_owned()),
                ("refresh_token", token),
            ],
            Self::ClientCredentials => vec![("grant_type", "client_credentials".to_owned())],
        };
        if is_unattended && !grant.scopes.is_empty() {
            form.push(("scope", grant.scopes.join(" ")));
        }
        form.extend(
            grant
                .resource
                .clone()
                .map(|resource| ("resource", resource)),
        );
        let mut form = form
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        if let Some(oauth) = &prepared.install.settings.oauth {
            oauth.edit_parameters(&mut form, |name| is_unattended || name == "resource");
        }
        form
    }
}

impl OAuth {
    pub(super) async fn exchange(
        &self,
        prepared: &PreparedInstall,
        mut grant: TokenGrant,
        exchange: Exchange,
    ) -> Result<Issued, TokenError> {
        let form = exchange.into_form(&grant, prepared);
        let client = &grant.client;
        let answer = self
            .post_as_client(prepared, client, &client.token_url, form)
            .await?;
        let (access_token, refresh_token, expires_in) =
            match TokenReply::read(answer.status, &answer.body) {
                TokenReply::Issued {
                    access_token,
                    refresh_token,
                    expires_in,
                } => (access_token, refresh_token, expires_in),
                TokenReply::Refused(code) => {
                    return Err(match code.as_str() {
                        "invalid_grant" => TokenError::InvalidGrant,
                        "invalid_client" => TokenError::InvalidClient {
                            is_given: client.is_given,
                        },
                        _ => TokenError::Refused(code),
                    });
                }
                TokenReply::Unavailable => {
                    return Err(failed(format!(
                        "the token endpoint answered HTTP {}, with no token",
                        answer.status
                    ))
                    .into());
                }
            };
        let name = prepared.install.main_secret()?;
        check_fits_a_header(&name, &access_token)
            .map_err(|_| failed("the access token cannot go in a header"))?;
        let life = expires_in.map(Duration::from_secs);
        grant.refresh_token = refresh_token.or(grant.refresh_token);
        grant.expires_at_ms = life.map(time::ms_from_now);
        Ok(Issued {
            material: Material {
                secrets: [(name, access_token)].into(),
                grant: Some(grant),
                uses: prepared.install.settings.secret_use.clone(),
            },
            renew_at_ms: life.map(|life| time::ms_from_now(life - RENEWED_EARLY.min(life / 10))),
        })
    }

    /// Tells the authorization server that a token is wanted no more (RFC 7009), if it takes such word.
    pub async fn revoke(&self, prepared: &PreparedInstall, deleted: DeletedToken) -> Result<()> {
        let Material {
            secrets,
            grant: Some(grant),
            ..
        } = deleted.0?
        else {
            return Ok(());
        };
        let Some(url) = &grant.client.revocation_url else {
            return Ok(());
        };
        if grant.client.token_url.starts_with("https://") && !url.starts_with("https://") {
            return Err(failed(
                "the authorization server takes revocations only without https",
            ));
        }
        // Revoking a refresh token also ends the access tokens that came of it.
        let (kind, token) = match grant.refresh_token {
            Some(token) => ("refresh_token", token),
            None => (
                "access_token",
                secrets.into_values().next().unwrap_or_default(),
            ),
        };
        let form = vec![
            ("token".to_owned(), token),
            ("token_type_hint".to_owned(), kind.to_owned()),
        ];
        match self
            .post_as_client(prepared, &grant.client, url, form)
            .await?
            .status
        {
            200..300 => Ok(()),
            status => Err(failed(format!(
                "the authorization server answered HTTP {status} to a revocation"
            ))),
        }
    }
}

/// What a credential held before it was destroyed, or why that could not be read.
pub struct DeletedToken(pub(crate) Result<Material>);
