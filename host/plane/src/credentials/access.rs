//! The secrets that one run has: the org's, with those of one credential in place of any of the same name.

use std::sync::Arc;

use toolbay_egress::{BoundSecret, Keyring};
use toolbay_model::{Caller, Code, Digest, GrantType, Result, Secret, SecretName, time};
use toolbay_store::{CredentialRow, SecretRow};

use super::{Material, ORG, main_secret};
use crate::cache::Weigh;
use crate::oauth::CLIENT_SECRET;
use crate::runnable::Runnable;
use crate::{Model, Plane};

#[derive(Clone, Copy)]
pub(crate) enum For<'a> {
    Listing,
    Caller(&'a Caller),
}

#[derive(Default)]
pub(crate) struct Access {
    pub keyring: Arc<Keyring>,
    /// Names this set of secrets, so that state kept under one is not seen under another. Empty when there are none.
    pub state_name: String,
    pub credential: Option<CredentialRow>,
    /// The secrets that the credential gave.
    pub own_names: Vec<SecretName>,
    /// Set when the credential is a token from OAuth.
    pub scopes: Option<Vec<String>>,
    secret_bytes: usize,
}

impl Weigh for Access {
    /// The redactor holds each secret in many encodings.
    fn bytes(&self) -> usize {
        4096 + 256 * self.secret_bytes
    }
}

impl Runnable {
    /// An install that requires a user's own credential gives them none of the org's beside it.
    fn guest_secrets(
        &self,
        has_credential: bool,
    ) -> impl Iterator<Item = (&SecretName, &SecretRow)> {
        let are_withheld = has_credential && self.install.settings.require_user_credential;
        self.secrets
            .rows
            .iter()
            .filter(move |(name, _)| !are_withheld && name.as_str() != CLIENT_SECRET)
    }

    fn state_name(&self, credential: Option<&CredentialRow>) -> String {
        let parts: Vec<_> = self
            .guest_secrets(credential.is_some())
            .map(|(_, row)| &row.reference)
            .chain(credential.map(|row| &row.id))
            .collect();
        if parts.is_empty() {
            String::new()
        } else {
            Digest::of_parts(&parts).to_string()
        }
    }

    /// Whether a call with no credential is known to be in vain.
    fn awaits_sign_in(&self) -> bool {
        let install = &self.install;
        (install.settings.oauth.is_some()
            && main_secret(install).is_ok_and(|name| !self.secrets.rows.contains_key(&name)))
            || (install.needs.challenge.is_some() && self.secrets.rows.is_empty())
    }
}

impl Plane {
    pub(crate) async fn access(
        self: &Arc<Self>,
        runnable: &Arc<Runnable>,
        who: For<'_>,
    ) -> Result<Arc<Access>> {
        let settings = &runnable.install.settings;
        let is_plain = !runnable.has_credentials
            && !settings.require_user_credential
            && !runnable.awaits_sign_in()
            && settings.oauth.is_none();
        if let Some(access) = runnable.plain_access.get().filter(|_| is_plain) {
            return Ok(Arc::clone(access));
        }
        match Box::pin(self.find_access(runnable, who)).await {
            // A rotation can destroy a value between the reading of its row and of itself.
            Err(error)
                if error.code == Code::SecretUnavailable
                    && runnable.secrets.unsealed.is_empty() =>
            {
                let secrets = self.stored_secrets(&runnable.install).await?;
                let again = self
                    .prepare(runnable.install.clone(), runnable.config.clone(), secrets)
                    .await?;
                Box::pin(self.find_access(&Arc::new(again), who)).await
            }
            found => found,
        }
    }

    async fn find_access(
        self: &Arc<Self>,
        runnable: &Arc<Runnable>,
        who: For<'_>,
    ) -> Result<Arc<Access>> {
        match self.choose_credential(runnable, who).await? {
            Some(row) if row.renew_at_ms.is_some_and(|due| due <= time::now_ms()) => {
                self.renewed_access(runnable, row).await
            }
            Some(row) => self.access_with(runnable, row).await,
            None => {
                if let Some(access) = runnable.plain_access.get() {
                    return Ok(Arc::clone(access));
                }
                let access = Arc::new(self.unseal_all(runnable, None, Material::default()).await?);
                if self.kms.allows_caching() || access.state_name.is_empty() {
                    drop(runnable.plain_access.set(Arc::clone(&access)));
                }
                Ok(access)
            }
        }
    }

    async fn choose_credential(
        self: &Arc<Self>,
        runnable: &Runnable,
        who: For<'_>,
    ) -> Result<Option<CredentialRow>> {
        let (install, registry) = (&runnable.install, self.registry());
        let needed =
            |cause: &str| Err(Code::NeedsCredential.because(format!("`{}` {cause}", install.name)));
        if let For::Caller(caller) = who {
            match registry
                .credential(&install.id, &caller.identity().holder().to_string())
                .await?
            {
                Some(own)
                    if own.origins.is_disjoint(&runnable.origins)
                        && !runnable.origins.is_empty() =>
                {
                    return needed("has moved to another origin since you gave your credential");
                }
                Some(own) => return Ok(Some(own)),
                None if install.settings.require_user_credential => {
                    return needed("needs a credential of your own");
                }
                None => {}
            }
        }
        if install
            .settings
            .oauth
            .as_ref()
            .is_some_and(|oauth| oauth.grant == GrantType::ClientCredentials)
        {
            return self.machine_credential(runnable).await.map(Some);
        }
        match (registry.credential(&install.id, ORG).await?, who) {
            (None, For::Caller(_)) if runnable.awaits_sign_in() => needed("needs a credential"),
            (None, For::Listing) if !runnable.secrets.rows.contains_key(&main_secret(install)?) => {
                Ok(registry.lent_credential(&install.id).await?)
            }
            (of_org, _) => Ok(of_org),
        }
    }

    /// With a newer token than that row's.
    pub(crate) async fn renewed_access(
        self: &Arc<Self>,
        runnable: &Arc<Runnable>,
        stale: CredentialRow,
    ) -> Result<Arc<Access>> {
        self.access_with(runnable, self.renew(runnable, stale).await?)
            .await
    }

    async fn access_with(&self, runnable: &Runnable, row: CredentialRow) -> Result<Arc<Access>> {
        let key = (runnable.install.id.clone(), row.holder.clone());
        let is_current = |cached: &Arc<Access>| {
            cached
                .credential
                .as_ref()
                .is_some_and(|cached| cached.reference == row.reference)
                && cached.state_name == runnable.state_name(Some(&row))
        };
        if let Some(access) = self.caches.accesses.get(&key).filter(is_current) {
            return Ok(access);
        }
        let material = self.material(&runnable.install, &row).await?;
        let access = self.unseal_all(runnable, Some(row), material).await?;
        Ok(if self.kms.allows_caching() {
            self.caches.accesses.insert(key, access)
        } else {
            Arc::new(access)
        })
    }

    pub(crate) async fn org_secret(
        &self,
        Runnable {
            install, secrets, ..
        }: &Runnable,
        name: &SecretName,
        row: &SecretRow,
    ) -> Result<Secret> {
        let unreadable = |cause: &str| {
            Code::SecretUnavailable.because(format!(
                "the secret `{name}` of `{}` cannot be read: {cause}",
                install.name
            ))
        };
        let value = match secrets.unsealed.get(name) {
            Some(value) => Some(value.clone()),
            None => self
                .kms
                .unseal(self.registry(), &install.org, &row.reference)
                .await
                .map_err(|error| unreadable(&error.detail))?,
        };
        value.ok_or_else(|| unreadable("an admin must store it again"))
    }

    async fn unseal_all(
        &self,
        runnable: &Runnable,
        credential: Option<CredentialRow>,
        material: Material,
    ) -> Result<Access> {
        let mut bound = Vec::new();
        for (name, row) in runnable
            .guest_secrets(credential.is_some())
            .filter(|(name, _)| !material.secrets.contains_key(name))
        {
            bound.push(BoundSecret {
                name: name.clone(),
                value: self.org_secret(runnable, name, row).await?,
                origins: row.origins.clone(),
            });
        }
        let (own_names, origins) = (
            material.secrets.keys().cloned().collect(),
            credential
                .as_ref()
                .map(|row| row.origins.clone())
                .unwrap_or_default(),
        );
        let own: Vec<_> = material
            .secrets
            .into_iter()
            .map(|(name, value)| BoundSecret {
                name,
                value: value.into(),
                origins: origins.clone(),
            })
            .collect();
        bound.extend(
            self.model_lent_to(&runnable.install)
                .map(Model::bound_key)
                .transpose()?
                .flatten(),
        );
        Ok(Access {
            secret_bytes: bound
                .iter()
                .chain(&own)
                .map(|secret| secret.value.expose().len())
                .sum(),
            keyring: Arc::new(
                Keyring::with_own(bound, own)
                    .map_err(|error| Code::InvalidRequest.because(error.to_string()))?,
            ),
            state_name: runnable.state_name(credential.as_ref()),
            credential,
            own_names,
            scopes: material.grant.map(|grant| grant.scopes),
        })
    }
}
