//! Keeps tokens fresh. A refresh token may be good only once, so one renewal runs however many calls need it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_model::{Code, Digest, OAuthSettings, Result, SecretName, time};
use toolbay_store::CredentialRow;

use super::tokens::Exchange;
use super::{CLIENT_SECRET, Grant, TIMEOUT};
use crate::credentials::{MACHINE, new_row};
use crate::kms::Kms;
use crate::runnable::Runnable;
use crate::{Plane, internal};

const LEASE: Duration = TIMEOUT.saturating_mul(3);
/// The error of a grant that will never be renewed.
const LAPSED: &str = "lapsed";
const POLL: Duration = Duration::from_millis(25);
/// How long a failed renewal stands for the calls behind it.
const PAUSE: Duration = Duration::from_secs(2);

impl Plane {
    /// Runs in a task of its own, as a call that timed out midway would lose the new refresh token.
    pub(crate) async fn renew(
        self: &Arc<Self>,
        runnable: &Arc<Runnable>,
        stale: CredentialRow,
    ) -> Result<CredentialRow> {
        let (plane, runnable) = (Arc::clone(self), Arc::clone(runnable));
        self.calls
            .spawn(async move { plane.renew_in_turn(&runnable, &stale).await })
            .await
            .map_err(internal)?
    }

    async fn renew_in_turn(
        self: &Arc<Self>,
        runnable: &Runnable,
        stale: &CredentialRow,
    ) -> Result<CredentialRow> {
        let install = &runnable.install;
        let _turn = self
            .renewals
            .take(&(install.id.clone(), stale.holder.clone()))
            .await?;
        let lapsed = || {
            Code::NeedsCredential
                .because(format!("`{}` no longer accepts the sign-in", install.name))
        };
        loop {
            let row = self
                .registry()
                .credential(&install.id, &stale.holder)
                .await?
                .ok_or_else(lapsed)?;
            if row.reference != stale.reference {
                return Ok(row);
            }
            if row.leased_until_ms > time::now_ms() {
                match row.renewal_error {
                    Some(detail) if detail == LAPSED => return Err(lapsed()),
                    Some(detail) => return Err(Code::SignInFailed.because(detail)),
                    None => tokio::time::sleep(POLL).await,
                }
            } else if self
                .registry()
                .lease_credential(&row.reference, time::ms_from_now(LEASE))
                .await?
            {
                match self.renew_leased(runnable, &row).await {
                    Ok(()) => {}
                    // The row stays, so that its owner is asked to sign in, and does not become the org unawares.
                    Err(error) if error.code == Code::NeedsCredential && row.holder != MACHINE => {
                        self.registry()
                            .fail_renewal(&row.reference, LAPSED, i64::MAX)
                            .await?;
                        return Err(lapsed());
                    }
                    Err(error) => {
                        self.registry()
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
        runnable: &Runnable,
        row: &CredentialRow,
    ) -> Result<()> {
        let (install, lapsed) = (&runnable.install, || Code::NeedsCredential.because(LAPSED));
        let grant = self
            .material(install, row)
            .await?
            .grant
            .ok_or_else(lapsed)?;
        let is_current = |oauth: &OAuthSettings| {
            oauth.client_id.as_ref() == Some(&grant.client.id)
                && oauth.server() == Some(&grant.client.server)
        };
        if grant.client.is_given && !install.settings.oauth.as_ref().is_some_and(is_current) {
            return Err(lapsed());
        }
        let exchange = if row.holder == MACHINE {
            Exchange::ClientCredentials
        } else {
            Exchange::Refresh(grant.refresh_token.clone().ok_or_else(lapsed)?)
        };
        let (material, renew_at_ms) = self.exchange(runnable, grant, exchange).await?;
        let store = async || {
            let new = CredentialRow {
                reference: Kms::new_reference(),
                renew_at_ms,
                ..row.clone()
            };
            self.seal_material(install, &new.reference, &material)
                .await?;
            Ok::<_, toolbay_model::Error>(
                if self.registry().finish_renewal(&row.reference, &new).await? {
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
        self.kms.destroy(self.registry(), &[unused]).await
    }

    /// The token of the install's own client, which is got anew when the client or the origins change.
    pub(crate) async fn machine_credential(
        self: &Arc<Self>,
        runnable: &Runnable,
    ) -> Result<CredentialRow> {
        let install = &runnable.install;
        let secret = runnable
            .secrets
            .rows
            .get(&SecretName::parse(CLIENT_SECRET)?);
        let terms = (
            &install.settings.oauth,
            secret.map(|secret| &secret.reference),
            &runnable.origins,
        );
        let id = Digest::of(serde_json::to_vec(&terms).map_err(internal)?).to_string();
        let stored = async || {
            Ok::<_, toolbay_model::Error>(
                self.registry()
                    .credential(&install.id, MACHINE)
                    .await?
                    .filter(|row| row.id == id),
            )
        };
        if let Some(row) = stored().await? {
            return Ok(row);
        }
        let _turn = self
            .renewals
            .take(&(install.id.clone(), MACHINE.to_owned()))
            .await?;
        if let Some(row) = stored().await? {
            return Ok(row);
        }
        let found = self
            .discover(install, install.needs.challenge.as_ref())
            .await?;
        let grant = Grant {
            client: self.client_at(install, &found.server).await?,
            resource: found.resource,
            scopes: found.scopes,
            refresh_token: None,
        };
        let (material, renew_at_ms) = self
            .exchange(runnable, grant, Exchange::ClientCredentials)
            .await?;
        let origins = secret.map_or_else(|| install.api_origins(), |secret| secret.origins.clone());
        let row = CredentialRow {
            id,
            renew_at_ms,
            ..new_row(MACHINE.to_owned(), origins)
        };
        self.seal_material(install, &row.reference, &material)
            .await?;
        // An install is first listed before its row exists. That token is left for the sweep.
        let unused = self
            .registry()
            .put_credential(install, &row)
            .await?
            .filter(|unused| *unused != row.reference);
        self.kms.destroy(self.registry(), unused.as_slice()).await?;
        Ok(row)
    }
}
