//! Where the values of secrets are kept: in the store under the master key, or in Vault. A value opens
//! only for the org and the reference that it was sealed for.

mod master_key;
mod vault;

use std::sync::Arc;
use std::time::Duration;

pub use master_key::MasterKey;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolbay_egress::Egress;
use toolbay_model::{Code, Digest, OrgId, Result, Secret, random_hex, time};
use toolbay_store::{Registry, Sealed};
pub use vault::{Vault, VaultToken};

use crate::internal;

const IN_VAULT: &str = "vault";

pub struct KmsSettings {
    pub master_key: MasterKey,
    /// Opens what it sealed, and seals nothing.
    pub previous_key: Option<MasterKey>,
    pub vault: Option<Vault>,
    /// Start although some secrets are under a key that is lost.
    pub accepts_loss: bool,
}

pub(crate) struct Kms {
    settings: KmsSettings,
    egress: Arc<Egress>,
}

fn binding(org: &OrgId, reference: &str) -> Digest {
    Digest::of_parts(&["secret", org.as_str(), reference])
}

impl Kms {
    pub async fn open(
        settings: KmsSettings,
        egress: Arc<Egress>,
        registry: &Registry,
    ) -> Result<Self> {
        let kms = Self { settings, egress };
        let (id, refuse) = (&kms.settings.master_key.id, |detail| {
            Err(Code::SecretUnavailable.because(detail))
        });
        let (in_vault, mut lost): (Vec<_>, Vec<_>) = registry
            .sealed_by_others(id)
            .await?
            .into_iter()
            .partition(|(_, keeper)| keeper == IN_VAULT);
        lost.retain(|(_, keeper)| kms.key(keeper).is_none());
        if !in_vault.is_empty() && kms.settings.vault.is_none() {
            return refuse("the stored secrets are in Vault: set TOOLBAY_VAULT_URL and its token");
        }
        if kms.settings.accepts_loss {
            tracing::warn!(
                secrets = lost.len(),
                "discarding the secrets that are under another master key"
            );
            registry
                .destroy_sealed(
                    &lost
                        .iter()
                        .map(|(reference, _)| reference)
                        .collect::<Vec<_>>(),
                )
                .await?;
        } else if !lost.is_empty()
            || kms
                .key(&registry.agree_on_master_key(id, false).await?)
                .is_none()
        {
            return refuse(
                "this store was sealed with another master key: restore master.key or TOOLBAY_MASTER_KEY or, to change it, give the old one as TOOLBAY_PREVIOUS_MASTER_KEY",
            );
        }
        registry.agree_on_master_key(id, true).await?;
        if let Err(error) = kms.seal_afresh(registry).await {
            tracing::warn!(%error, "some secrets are still under a master key, and will be moved later");
        }
        Ok(kms)
    }

    fn keys(&self) -> impl Iterator<Item = &MasterKey> {
        std::iter::once(&self.settings.master_key).chain(&self.settings.previous_key)
    }

    fn key(&self, id: &str) -> Option<&MasterKey> {
        self.keys().find(|key| key.id == id)
    }

    /// Sealing Vault is to stop the use of its secrets, so those are read for each call.
    pub fn allows_caching(&self) -> bool {
        self.settings.vault.is_none()
    }

    pub fn new_reference() -> String {
        random_hex(16)
    }

    fn row_for(&self, org: &OrgId, reference: &str, secret: &Secret) -> Result<Sealed> {
        let (keeper, ciphertext) = match self.settings.vault {
            Some(_) => (IN_VAULT, Vec::new()),
            None => (
                &*self.settings.master_key.id,
                self.encrypt(binding(org, reference), secret.expose().as_bytes())?,
            ),
        };
        Ok(Sealed {
            org: org.clone(),
            keeper: keeper.to_owned(),
            ciphertext,
        })
    }

    pub async fn seal(
        &self,
        registry: &Registry,
        org: &OrgId,
        reference: &str,
        secret: &Secret,
    ) -> Result<()> {
        // The row comes first, so that a sweep knows of all that is in Vault.
        registry
            .add_sealed(reference, &self.row_for(org, reference, secret)?)
            .await?;
        match &self.settings.vault {
            Some(vault) => vault.write(&self.egress, org, reference, secret).await,
            None => Ok(()),
        }
    }

    /// `None` when the value is gone or has been tampered with.
    pub async fn unseal(
        &self,
        registry: &Registry,
        org: &OrgId,
        reference: &str,
    ) -> Result<Option<Secret>> {
        let Some(Sealed {
            keeper, ciphertext, ..
        }) = registry.sealed(reference).await?
        else {
            return Ok(None);
        };
        if let Some(vault) = self.settings.vault.as_ref().filter(|_| keeper == IN_VAULT) {
            return vault.read(&self.egress, org, reference).await;
        }
        Ok(self
            .decrypt(binding(org, reference), &ciphertext)
            .and_then(|plain| String::from_utf8(plain).ok())
            .map(Secret::from))
    }

    /// What Vault cannot erase now is left for the sweep.
    pub async fn destroy(&self, registry: &Registry, references: &[String]) -> Result<()> {
        let (mut erased, mut is_vault_down) = (Vec::new(), false);
        for reference in references {
            if let Some(vault) = &self.settings.vault {
                is_vault_down =
                    is_vault_down || vault.erase(&self.egress, reference).await.is_err();
            }
            if is_vault_down {
                registry.abandon_sealed(reference).await?
            } else {
                erased.push(reference)
            }
        }
        if erased.is_empty() {
            Ok(())
        } else {
            Ok(registry.destroy_sealed(&erased).await?)
        }
    }

    /// Moves every secret to where a new one would go.
    pub async fn seal_afresh(&self, registry: &Registry) -> Result<()> {
        let keeper = if self.settings.vault.is_some() {
            IN_VAULT
        } else {
            &self.settings.master_key.id
        };
        let mut moved = 0;
        for (reference, _) in registry.sealed_by_others(keeper).await? {
            let Some(Sealed { org, .. }) = registry.sealed(&reference).await? else {
                continue;
            };
            let Some(secret) = self.unseal(registry, &org, &reference).await? else {
                continue;
            };
            if let Some(vault) = &self.settings.vault {
                vault.write(&self.egress, &org, &reference, &secret).await?;
            }
            if !registry
                .replace_sealed(&reference, &self.row_for(&org, &reference, &secret)?)
                .await?
            {
                self.destroy(registry, &[reference]).await?;
            }
            moved += 1;
        }
        if moved > 0 {
            registry.scrub().await?;
            tracing::info!(
                secrets = moved,
                "every secret is now under the current master key, or in Vault"
            );
        }
        Ok(())
    }

    /// The result decrypts only with the same `binding`.
    pub fn encrypt(&self, binding: Digest, plain: &[u8]) -> Result<Vec<u8>> {
        self.settings.master_key.encrypt(binding, plain)
    }

    pub fn decrypt(&self, binding: Digest, sealed: &[u8]) -> Option<Vec<u8>> {
        self.keys().find_map(|key| key.decrypt(binding, sealed))
    }

    /// For what somebody else holds for a short while.
    pub fn wrap(
        &self,
        binding: Digest,
        value: &impl Serialize,
        lifetime: Duration,
    ) -> Result<Vec<u8>> {
        self.encrypt(
            binding,
            &serde_json::to_vec(&(time::ms_from_now(lifetime), value)).map_err(internal)?,
        )
    }

    /// `None` when it was altered, has expired or has another binding.
    pub fn unwrapped<T: DeserializeOwned>(&self, binding: Digest, wrapped: &[u8]) -> Option<T> {
        let (expiry, value): (i64, T) =
            serde_json::from_slice(&self.decrypt(binding, wrapped)?).ok()?;
        (expiry > time::now_ms()).then_some(value)
    }
}
