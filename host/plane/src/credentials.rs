//! Credentials beside the org's secrets: a caller's own, and tokens from OAuth. Each belongs to the key or
//! sign-in that stored it.

mod access;
mod refusal;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use access::{Access, For};
pub(crate) use refusal::Refusal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_model::{
    Caller, Code, Identity, Install, Origin, Result, Secret, SecretName, Slug, random_hex, time,
};
use toolbay_store::CredentialRow;

use crate::guest_host::AUTH_LABEL;
use crate::installs::{EDIT_WAIT, check_may_change, check_secret, check_secret_count, not_found};
use crate::kms::Kms;
use crate::oauth::Grant;
use crate::refresh::Patience;
use crate::{Plane, internal};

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
    pub grant: Option<Grant>,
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

impl Serving {
    /// Gives the holder.
    pub(crate) fn check(self, caller: &Caller, install: &Install) -> Result<String> {
        if (self.org || self.lend == Some(true)) && install.org != *caller.org() {
            return Err(
                Code::Forbidden.because("a credential for another org's install serves only you")
            );
        }
        if self.org || (self.lend == Some(true) && install.shared) {
            check_may_change(&caller.clone().into_admin()?, install)?;
        }
        Ok(if self.org {
            ORG.to_owned()
        } else {
            caller.identity().holder().to_string()
        })
    }
}

/// The secret that an install mainly runs with.
pub(crate) fn main_secret(install: &Install) -> Result<SecretName> {
    SecretName::parse(
        install
            .settings
            .labels
            .get(AUTH_LABEL)
            .map_or("secret", String::as_str),
    )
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

impl Plane {
    /// The org's own install of that name, unless there is none or `shared` is set.
    pub async fn install_in_reach(
        &self,
        caller: &Caller,
        source: &Slug,
        name: &Slug,
        shared: bool,
    ) -> Result<Install> {
        let found = if shared {
            self.registry().shared_install(source, name).await
        } else {
            self.registry()
                .install(caller.org(), source, name, true)
                .await
        };
        found?.ok_or_else(|| not_found(source, name))
    }

    pub async fn put_credential(
        self: &Arc<Self>,
        caller: &Caller,
        install: Install,
        request: CredentialRequest,
    ) -> Result<()> {
        let secrets = match (request.secret, request.secrets) {
            (Some(secret), None) => [(main_secret(&install)?, secret)].into(),
            (None, Some(secrets)) if !secrets.is_empty() => secrets,
            _ => {
                return Err(
                    Code::InvalidRequest.because("give exactly one of `secret` and `secrets`")
                );
            }
        };
        check_secret_count(secrets.len())?;
        secrets
            .iter()
            .try_for_each(|(name, value)| check_secret(name, value.expose()))?;
        let secrets = secrets
            .into_iter()
            .map(|(name, value)| (name, value.expose().to_owned()))
            .collect();
        let holder = Serving {
            org: false,
            lend: request.lend,
        }
        .check(caller, &install)?;
        let row = new_row(holder, install.api_origins());
        self.adopt_credential(
            caller.identity(),
            install,
            row,
            request.lend,
            &Material {
                secrets,
                grant: None,
            },
        )
        .await
    }

    /// Deleting the org's also forgets the client that was registered, so the next sign-in registers anew.
    pub async fn delete_credential(
        self: &Arc<Self>,
        caller: &Caller,
        install: Install,
        of_org: bool,
    ) -> Result<()> {
        let holder = Serving {
            org: of_org,
            lend: None,
        }
        .check(caller, &install)?;
        for holder in std::iter::once(holder.as_str()).chain(of_org.then_some(CLIENT)) {
            // A renewal may replace the reference between the reading and the deleting.
            while let Some(row) = self.registry().credential(&install.id, holder).await? {
                self.discard_credential(&install, &row).await?;
                if row.lent || of_org {
                    self.registry().hasten_refresh(&install.id).await?;
                }
            }
        }
        Ok(())
    }

    /// Stores a person's credential and, if listings may use it, lists.
    pub(crate) async fn adopt_credential(
        self: &Arc<Self>,
        owner: &Identity,
        install: Install,
        mut row: CredentialRow,
        lend: Option<bool>,
        material: &Material,
    ) -> Result<()> {
        row.lent = lend.unwrap_or(
            self.registry()
                .credential(&install.id, &row.holder)
                .await?
                .is_some_and(|old| old.lent),
        );
        self.store_credential(&install, &row, material).await?;
        if self.is_revoked(owner).await? {
            self.discard_credential(&install, &row).await?;
            return Err(Code::Unauthenticated.because("this key has just been revoked"));
        }
        if row.lent || row.holder == ORG {
            let _slot = self.admission.edits.enter(&install.org, EDIT_WAIT).await?;
            self.refresh(install, Patience::Brief).await?;
        }
        Ok(())
    }

    pub(crate) async fn store_credential(
        &self,
        install: &Install,
        row: &CredentialRow,
        material: &Material,
    ) -> Result<()> {
        self.seal_material(install, &row.reference, material)
            .await?;
        let unused = self.registry().put_credential(install, row).await?;
        self.kms.destroy(self.registry(), unused.as_slice()).await
    }

    pub(crate) async fn discard_credential(
        &self,
        install: &Install,
        row: &CredentialRow,
    ) -> Result<()> {
        self.registry().delete_credential(&row.reference).await?;
        self.caches
            .accesses
            .remove(&(install.id.clone(), row.holder.clone()));
        self.kms
            .destroy(self.registry(), std::slice::from_ref(&row.reference))
            .await
    }

    pub(crate) async fn seal_material(
        &self,
        install: &Install,
        reference: &str,
        material: &Material,
    ) -> Result<()> {
        let text = serde_json::to_string(material).map_err(internal)?.into();
        self.kms
            .seal(self.registry(), &install.org, reference, &text)
            .await
    }

    pub(crate) async fn material(
        &self,
        install: &Install,
        row: &CredentialRow,
    ) -> Result<Material> {
        let text = self
            .kms
            .unseal(self.registry(), &install.org, &row.reference)
            .await?;
        text.and_then(|text| serde_json::from_str(text.expose()).ok())
            .ok_or_else(|| {
                Code::SecretUnavailable.because(format!(
                    "the credential for `{}` cannot be read: store it, or sign in, again",
                    install.name
                ))
            })
    }
}
