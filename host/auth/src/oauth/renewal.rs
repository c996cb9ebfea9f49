//! Keeps tokens fresh. A refresh token may be good only once, so one renewal runs however many calls need it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_model::{Code, Digest, Error, OAuthSettings, Result, SecretName, time};
use toolbay_store::CredentialRow;

use super::tokens::{Exchange, Issued, TokenError};
use super::{CLIENT_SECRET, TIMEOUT, TokenGrant};
use crate::OAuth;
use crate::PreparedInstall;
use crate::credentials::{CLIENT, MACHINE, new_row};
use crate::kms::Kms;

const LEASE: Duration = TIMEOUT.saturating_mul(3);
/// The lease of a grant that will never be renewed.
const FOR_EVER: i64 = i64::MAX;
const LAPSED: &str = "lapsed";
const REFUSAL_PAUSE: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(25);
/// How long a failed renewal stands for the calls behind it.
const PAUSE: Duration = Duration::from_secs(2);

impl OAuth {
    /// Runs in a task of its own, as a call that timed out midway would lose the new refresh token.
    pub(crate) async fn renew(
        self: &Arc<Self>,
        prepared: &Arc<PreparedInstall>,
        stale: CredentialRow,
    ) -> Result<CredentialRow> {
        let oauth = Arc::clone(self);
        let prepared = Arc::clone(prepared);
        self.tasks
            .run_to_end(async move { oauth.renew_in_turn(&prepared, &stale).await })
            .await?
    }

    async fn renew_in_turn(
        self: &Arc<Self>,
        prepared: &PreparedInstall,
        stale: &CredentialRow,
    ) -> Result<CredentialRow> {
        let install = &prepared.install;
        let _claim = self
            .renewals
            .lock(&(install.id.clone(), stale.holder.clone()))
            .await;
        let lapsed = || {
            Code::NeedsCredential
                .because(format!("`{}` no longer accepts the sign-in", install.name))
        };
        loop {
            let row = self
                .credentials
                .store
                .credential(&install.id, &stale.holder)
                .await?
                .ok_or_else(lapsed)?;
            if row.reference != stale.reference {
                return Ok(row);
            }
            if row.leased_until_ms == FOR_EVER
                || !time::is_due(row.leased_until_ms, LEASE.max(REFUSAL_PAUSE))
            {
                match row.renewal_error {
                    Some(cause) if cause == LAPSED => return Err(lapsed()),
                    Some(detail) => return Err(Code::SignInFailed.because(detail)),
                    None => tokio::time::sleep(POLL).await,
                }
            } else if self
                .credentials
                .store
                .lease_credential(&row, time::ms_from_now(LEASE))
                .await?
            {
                match self.renew_leased(prepared, &row).await {
                    Ok(()) => {}
                    // The row stays, so that its owner is asked to sign in, and does not become the org unawares.
                    Err(error) if error.ends_grant() && row.holder != MACHINE => {
                        self.credentials
                            .store
                            .fail_renewal(&row.reference, LAPSED, FOR_EVER)
                            .await?;
                        if let TokenError::InvalidClient { .. } = error {
                            // The next sign-in registers anew.
                            let _ = self.credentials.discard_current(install, CLIENT).await?;
                        }
                        return Err(lapsed());
                    }
                    // The cause may also be the client's set-up, so the token is tried again later.
                    Err(TokenError::Refused(_)) if row.holder != MACHINE => {
                        self.credentials
                            .store
                            .fail_renewal(&row.reference, LAPSED, time::ms_from_now(REFUSAL_PAUSE))
                            .await?;
                        return Err(lapsed());
                    }
                    Err(error) => {
                        let error = error.into_error();
                        self.credentials
                            .store
                            .fail_renewal(&row.reference, &error.detail, time::ms_from_now(PAUSE))
                            .await?;
                        return Err(error);
                    }
                }
            }
        }
    }

    async fn renew_leased(
        self: &Arc<Self>,
        prepared: &PreparedInstall,
        row: &CredentialRow,
    ) -> Result<(), TokenError> {
        let install = &prepared.install;
        let earlier = self.credentials.material(install, row).await?;
        let grant = earlier.grant.ok_or(TokenError::InvalidGrant)?;
        let is_current = |oauth: &OAuthSettings| {
            oauth.client_id.as_ref() == Some(&grant.client.id)
                && oauth.server() == Some(&grant.client.server)
        };
        if grant.client.is_given && !install.settings.oauth.as_ref().is_some_and(is_current) {
            return Err(TokenError::InvalidGrant);
        }
        let exchange = if row.holder == MACHINE {
            Exchange::ClientCredentials
        } else {
            Exchange::Refresh(
                grant
                    .refresh_token
                    .clone()
                    .ok_or(TokenError::InvalidGrant)?,
            )
        };
        let Issued {
            mut material,
            renew_at_ms,
        } = self.exchange(prepared, grant, exchange).await?;
        if row.holder != MACHINE {
            // A renewal is not its owner's consent to a new use.
            material.uses = earlier.uses;
        }
        let store = async || {
            let new = CredentialRow {
                reference: Kms::new_reference(),
                renew_at_ms,
                ..row.clone()
            };
            self.credentials
                .seal(install, &new.reference, &material)
                .await?;
            Ok::<_, Error>(
                if self
                    .credentials
                    .store
                    .finish_renewal(&row.reference, &new)
                    .await?
                {
                    row.reference.clone()
                } else {
                    new.reference
                },
            )
        };
        // The old refresh token is spent, so a short outage of the store or of Vault must not lose the new one.
        let give_up = Instant::now() + TIMEOUT;
        let unused = loop {
            match store().await {
                Err(_) if Instant::now() < give_up => tokio::time::sleep(PAUSE / 2).await,
                stored => break stored?,
            }
        };
        Ok(self.credentials.kms.destroy(&[unused]).await?)
    }

    /// The token of the install's own client, which is got anew when the client or the origins change.
    pub(crate) async fn machine_credential(
        self: &Arc<Self>,
        prepared: &PreparedInstall,
    ) -> Result<CredentialRow> {
        let install = &prepared.install;
        let secret = prepared
            .secrets
            .of_org
            .get(&SecretName::parse(CLIENT_SECRET)?);
        let terms = (
            &install.settings.oauth,
            secret.map(|secret| &secret.reference),
            &prepared.origins,
        );
        let id = Digest::of(serde_json::to_vec(&terms).map_err(Error::internal)?).to_string();
        let stored = async || {
            Ok::<_, Error>(
                self.credentials
                    .store
                    .credential(&install.id, MACHINE)
                    .await?
                    .filter(|row| row.id == id),
            )
        };
        if let Some(row) = stored().await? {
            return Ok(row);
        }
        let _claim = self
            .renewals
            .lock(&(install.id.clone(), MACHINE.to_owned()))
            .await;
        if let Some(row) = stored().await? {
            return Ok(row);
        }
        let found = self
            .discover(install, install.needs.challenge.as_ref())
            .await?;
        let grant = TokenGrant {
            client: self.client_at(install, &found.server).await?.client,
            resource: found.resource,
            scopes: found.scopes,
            refresh_token: None,
            expires_at_ms: None,
        };
        let issued = self
            .exchange(prepared, grant, Exchange::ClientCredentials)
            .await;
        let Issued {
            material,
            renew_at_ms,
        } = issued.map_err(TokenError::into_error)?;
        let origins = secret.map_or_else(|| install.api_origins(), |secret| secret.origins.clone());
        let row = CredentialRow {
            id,
            renew_at_ms,
            ..new_row(MACHINE.to_owned(), origins)
        };
        self.credentials
            .seal(install, &row.reference, &material)
            .await?;
        // An install is first listed before its row exists. That token is left for the sweep.
        let unused = self
            .credentials
            .store
            .put_credential(install, &row, None)
            .await?
            .filter(|unused| *unused != row.reference);
        self.credentials.kms.destroy(unused.as_slice()).await?;
        Ok(row)
    }
}
