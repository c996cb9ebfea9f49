//! Credentials beside the org's secrets: a caller's own, and tokens from OAuth. Each belongs to the key or
//! sign-in that stored it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_egress::{MIN_SECRET_BYTES, check_signing_key};
use toolbay_limits::{Cache, Caches};
use toolbay_model::quota::MAX_CREDENTIAL_BYTES;
use toolbay_model::secret_use::SecretUses;
use toolbay_model::{
    ByteSize, Caller, Code, Error, Identity, Install, InstallId, Origin, Result, Secret,
    SecretName, boxed, random_hex, time,
};
use toolbay_store::{CredentialRow, CredentialStore, KeyStore, SecretRow, StoreError};

use crate::oauth::TokenGrant;
use crate::{CallSecrets, DeletedToken, Kms, PreparedInstall, keys};

const MAX_SECRET_BYTES: usize = 8 * 1024;
const MAX_SECRETS: usize = 64;

/// The holder of the credential that serves callers who have none of their own.
pub(crate) const ORG: &str = "org";
/// The holder of the token from client credentials.
pub(crate) const MACHINE: &str = "machine";
/// The holder of the client that the host registered at the authorization server.
pub(crate) const CLIENT: &str = "client";

/// What is sealed of a credential, as JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Material {
    pub secrets: BTreeMap<SecretName, String>,
    pub grant: Option<TokenGrant>,
    /// The install's when they were stored.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uses: SecretUses,
}

/// Whom a credential is to serve.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Serving {
    /// Everybody who has none of their own, in place of the caller alone.
    pub org: bool,
    /// Listings too. `None` keeps it as it was.
    pub lend: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CredentialRequest {
    secret: Option<Secret>,
    secrets: Option<BTreeMap<SecretName, Secret>>,
    lend: Option<bool>,
}

/// Whether a change to a credential may change what its install lists.
#[must_use]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListingImpact {
    None,
    ListAgain,
}

impl ListingImpact {
    fn of(row: &CredentialRow) -> Self {
        if row.lent || row.holder == ORG {
            Self::ListAgain
        } else {
            Self::None
        }
    }
}

impl Serving {
    /// Gives the holder, if the caller may store such a credential.
    pub(crate) fn holder(self, caller: &Caller, install: &Install) -> Result<String> {
        let lends = self.lend == Some(true);
        if (self.org || lends) && install.org != *caller.org() {
            return Err(
                Code::Forbidden.because("a credential for another org's install serves only you")
            );
        }
        if self.org || (lends && install.shared) {
            install.check_may_change(&caller.clone().into_admin()?)?;
        }
        Ok(if self.org {
            ORG.to_owned()
        } else {
            caller.identity().holder().to_string()
        })
    }
}

/// For a secret that a guest is to use.
pub fn check_secret(name: &SecretName, value: &str, uses: &SecretUses) -> Result<()> {
    match uses.get(name).and_then(|own| own.sign.as_ref()) {
        Some(signing) => {
            // A key in PEM has line breaks, and goes in no header.
            check_fits_a_header(name, &value.replace(['\r', '\n'], ""))?;
            check_signing_key(signing, value).map_err(|fault| {
                Code::InvalidRequest.because(format!("the secret `{name}` {fault}"))
            })?;
        }
        None => check_fits_a_header(name, value)?,
    }
    if value.len() < MIN_SECRET_BYTES {
        return Err(Code::InvalidRequest.because(format!(
            "the secret `{name}` is under {MIN_SECRET_BYTES} bytes, so it could not be told from the data in a reply, \
             and kept from guests: use a longer one or, if it is no secret, put it in the config"
        )));
    }
    Ok(())
}

pub fn check_fits_a_header(name: &SecretName, value: &str) -> Result<()> {
    let fault = if value.is_empty() {
        "is empty: to delete it, give null".to_owned()
    } else if value.len() > MAX_SECRET_BYTES {
        format!("is over the limit of {}", ByteSize(MAX_SECRET_BYTES))
    } else if value.chars().any(char::is_control) {
        "holds a line break or a control character, which no header can carry".to_owned()
    } else {
        return Ok(());
    };
    Err(Code::InvalidRequest.because(format!("the secret `{name}` {fault}")))
}

pub fn check_secret_count(count: usize) -> Result<()> {
    if count > MAX_SECRETS {
        return Err(
            Code::TooLarge.because(format!("an install is limited to {MAX_SECRETS} secrets"))
        );
    }
    Ok(())
}

pub(crate) fn new_row(holder: String, origins: BTreeSet<Origin>) -> CredentialRow {
    CredentialRow {
        holder,
        id: random_hex(16),
        reference: Kms::new_reference(),
        origins,
        lent: false,
        created_at_ms: time::now_ms(),
        renew_at_ms: None,
        leased_until_ms: 0,
        renewal_error: None,
    }
}

pub struct Credentials {
    pub(crate) store: CredentialStore,
    pub(crate) kms: Arc<Kms>,
    keys: KeyStore,
    /// By install and holder.
    pub(crate) unsealed: Cache<(InstallId, String), CallSecrets>,
}

impl Credentials {
    pub fn new(
        store: CredentialStore,
        keys: KeyStore,
        kms: Arc<Kms>,
        caches: &Caches,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            kms,
            keys,
            unsealed: caches.make("credentials", 32),
        })
    }

    #[boxed]
    pub async fn own(&self, caller: &Caller, install: &Install) -> Result<Option<CredentialRow>> {
        let holder = caller.identity().holder().to_string();
        Ok(self.store.credential(&install.id, &holder).await?)
    }

    #[boxed]
    pub async fn has_org_sign_in(&self, install: &Install) -> Result<bool> {
        Ok(self.store.credential(&install.id, ORG).await?.is_some())
    }

    /// Stores the caller's own secrets.
    #[boxed]
    pub async fn put(
        &self,
        caller: &Caller,
        prepared: &PreparedInstall,
        request: CredentialRequest,
    ) -> Result<ListingImpact> {
        let install = &prepared.install;
        let serving = Serving {
            org: false,
            lend: request.lend,
        };
        let row = new_row(serving.holder(caller, install)?, install.api_origins());
        let secrets = match (request.secret, request.secrets) {
            (Some(secret), None) => [(prepared.name_of_unnamed_secret()?, secret)].into(),
            (None, Some(secrets)) if !secrets.is_empty() => secrets,
            _ => {
                return Err(
                    Code::InvalidRequest.because("give exactly one of `secret` and `secrets`")
                );
            }
        };
        check_secret_count(secrets.len())?;
        if secrets
            .values()
            .map(|value| value.expose().len())
            .sum::<usize>()
            > MAX_CREDENTIAL_BYTES
        {
            return Err(Code::TooLarge.because(format!(
                "a credential's secrets are together over the limit of {}",
                ByteSize(MAX_CREDENTIAL_BYTES)
            )));
        }
        let mut material = Material {
            uses: install.settings.secret_use.clone(),
            ..Material::default()
        };
        let known = prepared.known_secrets()?;
        for (name, value) in secrets {
            if !known.contains(name.as_str()) {
                return Err(Code::InvalidRequest.because(format!(
                    "`{}` neither declares nor has a secret `{name}`, so yours would not be used: under `secrets`, give one of {:?}",
                    install.name,
                    Vec::from_iter(known)
                )));
            }
            check_secret(&name, value.expose(), &material.uses)?;
            material.secrets.insert(name, value.expose().to_owned());
        }

        self.adopt(caller.identity(), install, row, request.lend, &material)
            .await
    }

    /// Lends the caller's own credential for listings, or stops lending it.
    #[boxed]
    pub async fn lend(&self, caller: &Caller, install: &Install, lend: bool) -> Result<()> {
        let holder = Serving {
            org: false,
            lend: Some(lend),
        }
        .holder(caller, install)?;
        if !self.store.set_lent(&install.id, &holder, lend).await? {
            return Err(Code::NotFound.because(format!(
                "you have no credential for `{}`: store one, or sign in, first",
                install.name
            )));
        }
        Ok(())
    }

    /// Deleting the org's also forgets the client that was registered, so the next sign-in registers anew.
    #[boxed]
    pub async fn delete(
        &self,
        caller: &Caller,
        install: &Install,
        of_org: bool,
    ) -> Result<(ListingImpact, DeletedToken)> {
        let holder = Serving {
            org: of_org,
            lend: None,
        }
        .holder(caller, install)?;
        let held = match self.store.credential(&install.id, &holder).await? {
            Some(row) => self.material(install, &row).await,
            None => Ok(Material::default()),
        };
        let impact = self.discard_current(install, &holder).await?;
        if of_org {
            let _ = self.discard_current(install, CLIENT).await?;
        }
        Ok((impact, DeletedToken(held)))
    }

    /// Wipes what is unsealed of an install's credentials, as its secrets have changed or gone.
    pub fn forget_install(&self, install: &InstallId) {
        self.unsealed.retain(|(cached, _)| cached != install);
    }

    pub(crate) fn forget_holder(&self, holder: &str) {
        self.unsealed.retain(|(_, cached)| cached != holder);
    }

    pub(crate) async fn is_revoked(&self, identity: &Identity) -> Result<bool> {
        keys::is_revoked(&self.keys, identity).await
    }

    /// Stores a person's credential. With no word on lending, it is lent if the one that it replaces was.
    pub(crate) async fn adopt(
        &self,
        owner: &Identity,
        install: &Install,
        mut row: CredentialRow,
        lend: Option<bool>,
        material: &Material,
    ) -> Result<ListingImpact> {
        let old = self.store.credential(&install.id, &row.holder).await?;
        row.lent = lend.unwrap_or(old.is_some_and(|old| old.lent));
        let person = (row.holder != ORG).then_some(owner);
        self.save(install, &row, person, material).await?;
        if self.is_revoked(owner).await? {
            self.discard(install, &row).await?;
            return Err(Code::Unauthenticated.because("this key has just been revoked"));
        }
        Ok(ListingImpact::of(&row))
    }

    pub(crate) async fn save(
        &self,
        install: &Install,
        row: &CredentialRow,
        person: Option<&Identity>,
        material: &Material,
    ) -> Result<()> {
        self.seal(install, &row.reference, material).await?;
        match self.store.put_credential(install, row, person).await {
            Ok(unused) => self.kms.destroy(unused.as_slice()).await,
            Err(StoreError::Refused(refusal)) => {
                self.kms
                    .destroy(std::slice::from_ref(&row.reference))
                    .await?;
                Err(StoreError::Refused(refusal).into())
            }
            Err(failure) => Err(failure.into()),
        }
    }

    pub(crate) async fn discard_current(
        &self,
        install: &Install,
        holder: &str,
    ) -> Result<ListingImpact> {
        let mut impact = ListingImpact::None;
        // A renewal may replace the reference between the reading and the deleting.
        while let Some(row) = self.store.credential(&install.id, holder).await? {
            self.discard(install, &row).await?;
            impact = ListingImpact::of(&row);
        }
        Ok(impact)
    }

    async fn discard(&self, install: &Install, row: &CredentialRow) -> Result<()> {
        self.store.delete_credential(&row.reference).await?;
        self.unsealed
            .remove(&(install.id.clone(), row.holder.clone()));
        self.kms.destroy(std::slice::from_ref(&row.reference)).await
    }

    pub(crate) async fn seal(
        &self,
        install: &Install,
        reference: &str,
        material: &Material,
    ) -> Result<()> {
        let text = serde_json::to_string(material).map_err(Error::internal)?;
        self.kms.seal(&install.org, reference, &text.into()).await
    }

    pub(crate) async fn material(
        &self,
        install: &Install,
        row: &CredentialRow,
    ) -> Result<Material> {
        let text = self.kms.unseal(&install.org, &row.reference).await?;
        let material = text.and_then(|text| serde_json::from_str(text.expose()).ok());
        material.ok_or_else(|| {
            Code::SecretUnavailable.because(format!(
                "the credential for `{}` cannot be read: store it, or sign in, again",
                install.name
            ))
        })
    }

    pub(crate) async fn org_secret(
        &self,
        prepared: &PreparedInstall,
        name: &SecretName,
        row: &SecretRow,
    ) -> Result<Secret> {
        if let Some(value) = prepared.unsealed.get(name) {
            return Ok(value.clone());
        }
        let install = &prepared.install;
        let cause = match self.kms.unseal(&install.org, &row.reference).await {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => "an admin must store it again".to_owned(),
            Err(error) => error.detail,
        };
        Err(Code::SecretUnavailable.because(format!(
            "the secret `{name}` of `{}` cannot be read: {cause}",
            install.name
        )))
    }
}
