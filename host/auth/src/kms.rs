//! Where the values of secrets are kept: in the store under the master key, or in Vault. A value opens
//! only for the org and the reference that it was sealed for.

mod master_key;
mod vault;

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
pub use master_key::MasterKey;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolbay_egress::Egress;
use toolbay_limits::Tasks;
use toolbay_model::{Code, Digest, Error, OrgId, Result, Secret, boxed, random_hex, time};
use toolbay_store::{Sealed, SealedStore};
pub use vault::{Vault, VaultToken};

/// A value that still belongs to nothing after this long was left by a crash.
const ORPHANED_AFTER: Duration = Duration::from_hours(1);
const TOKEN_RETRY: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
const MOVE_INTERVAL: Duration = Duration::from_hours(1);
const IN_VAULT: &str = "vault";

pub struct KmsSettings {
    pub master_key: MasterKey,
    /// Opens what it sealed, and seals nothing.
    pub previous_key: Option<MasterKey>,
    pub vault: Option<Vault>,
    /// Start although some secrets are under a key that is lost.
    pub accepts_loss: bool,
}

pub struct Kms {
    store: SealedStore,
    settings: KmsSettings,
    egress: Arc<Egress>,
}

fn binding(org: &OrgId, reference: &str) -> Digest {
    Digest::of_parts(&["secret", org.as_str(), reference])
}

impl Kms {
    #[boxed]
    pub async fn start(
        settings: KmsSettings,
        store: SealedStore,
        egress: Arc<Egress>,
        tasks: &Tasks,
    ) -> Result<Arc<Self>> {
        let kms = Arc::new(Self {
            store,
            settings,
            egress,
        });
        if let Some(vault) = &kms.settings.vault {
            vault.check_mount(&kms.egress).await?;
            tasks.in_background(Arc::clone(&kms).keep_vault_token_alive());
        }
        kms.check_keys().await?;
        kms.store
            .agree_on_master_key(&kms.settings.master_key.id, true)
            .await?;
        if let Err(error) = kms.seal_afresh().await {
            tracing::warn!(%error, "some secrets are still under a master key, and will be moved later");
        }
        tasks.repeat(SWEEP_INTERVAL, &kms, |kms| async move {
            kms.destroy_orphans().await
        });
        tasks.repeat(
            MOVE_INTERVAL,
            &kms,
            |kms| async move { kms.seal_afresh().await },
        );
        Ok(kms)
    }

    async fn keep_vault_token_alive(self: Arc<Self>) -> Result<()> {
        while let Some(vault) = &self.settings.vault {
            let pause = match vault.renew_token(&self.egress).await {
                Ok(Some(life)) => (life / 3).max(TOKEN_RETRY / 10),
                Ok(None) => break,
                Err(_) => TOKEN_RETRY,
            };
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    /// Refuses to start on secrets that could not be read.
    async fn check_keys(&self) -> Result<()> {
        let id = &self.settings.master_key.id;
        let mut lost = Vec::new();
        for (reference, keeper) in self.store.sealed_by_others(id).await? {
            if keeper == IN_VAULT && self.settings.vault.is_none() {
                return Err(Code::SecretUnavailable.because(
                    "the stored secrets are in Vault: set TOOLBAY_VAULT_URL and its token",
                ));
            }
            if keeper != IN_VAULT && self.key(&keeper).is_none() {
                lost.push(reference);
            }
        }
        if self.settings.accepts_loss {
            tracing::warn!(
                secrets = lost.len(),
                "discarding the secrets that are under another master key"
            );
            return Ok(self.store.destroy_sealed(&lost).await?);
        }
        let needed = self.store.agree_on_master_key(id, false).await?;
        if !lost.is_empty() || self.key(&needed).is_none() {
            return Err(Code::SecretUnavailable.because(format!(
                "this store was sealed with another master key, whose id is {}, and not {}: restore master.key or \
                 TOOLBAY_MASTER_KEY or, to change it, give the old one as TOOLBAY_PREVIOUS_MASTER_KEY",
                MasterKey::short_id(&needed),
                MasterKey::short_id(id),
            )));
        }
        Ok(())
    }

    async fn destroy_orphans(&self) -> Result<()> {
        let orphans = self
            .store
            .orphaned_sealed(time::now_ms() - time::to_ms(ORPHANED_AFTER))
            .await?;
        self.destroy(&orphans).await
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
        let mut row = Sealed {
            org: org.clone(),
            keeper: self.keeper().to_owned(),
            ciphertext: Vec::new(),
        };
        if self.settings.vault.is_none() {
            row.ciphertext = self.encrypt(binding(org, reference), secret.expose().as_bytes())?;
        }
        Ok(row)
    }

    /// Where a new secret goes.
    fn keeper(&self) -> &str {
        match self.settings.vault {
            Some(_) => IN_VAULT,
            None => &self.settings.master_key.id,
        }
    }

    #[boxed]
    pub async fn seal(&self, org: &OrgId, reference: &str, secret: &Secret) -> Result<()> {
        // The row comes first, so that a sweep knows of all that is in Vault.
        self.store
            .add_sealed(reference, &self.row_for(org, reference, secret)?)
            .await?;
        match &self.settings.vault {
            Some(vault) => vault.write(&self.egress, org, reference, secret).await,
            None => Ok(()),
        }
    }

    /// `None` when the value is gone or has been tampered with.
    #[boxed]
    pub async fn unseal(&self, org: &OrgId, reference: &str) -> Result<Option<Secret>> {
        let Some(Sealed {
            keeper, ciphertext, ..
        }) = self.store.sealed(reference).await?
        else {
            return Ok(None);
        };
        if let Some(vault) = &self.settings.vault
            && keeper == IN_VAULT
        {
            return vault.read(&self.egress, org, reference).await;
        }
        Ok(self
            .decrypt(binding(org, reference), &ciphertext)
            .and_then(|plain| String::from_utf8(plain).ok())
            .map(Secret::from))
    }

    /// What Vault cannot erase now is left for the sweep.
    #[boxed]
    pub async fn destroy(&self, references: &[String]) -> Result<()> {
        let mut erased = Vec::new();
        let mut is_vault_down = false;
        for reference in references {
            if let Some(vault) = &self.settings.vault
                && !is_vault_down
            {
                is_vault_down = vault.erase(&self.egress, reference).await.is_err();
            }
            if is_vault_down {
                self.store.abandon_sealed(reference).await?;
            } else {
                erased.push(reference.clone());
            }
        }
        if !erased.is_empty() {
            self.store.destroy_sealed(&erased).await?;
        }
        Ok(())
    }

    /// Moves every secret to where a new one would go.
    async fn seal_afresh(&self) -> Result<()> {
        let mut moved = 0;
        for reference in self
            .store
            .sealed_by_others(self.keeper())
            .await?
            .into_keys()
        {
            let Some(Sealed { org, .. }) = self.store.sealed(&reference).await? else {
                continue;
            };
            let Some(secret) = self.unseal(&org, &reference).await? else {
                continue;
            };
            if let Some(vault) = &self.settings.vault {
                vault.write(&self.egress, &org, &reference, &secret).await?;
            }
            if !self
                .store
                .replace_sealed(&reference, &self.row_for(&org, &reference, &secret)?)
                .await?
            {
                self.destroy(&[reference]).await?;
            }
            moved += 1;
        }
        if moved > 0 {
            self.store.scrub().await?;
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

    /// A short proof that this host has said `binding`.
    pub fn tag(&self, binding: Digest) -> String {
        self.settings.master_key.tag(binding)
    }

    pub fn is_tag_of(&self, binding: Digest, tag: &str) -> bool {
        // Digests are compared, so that the time taken says nothing of the tag.
        self.keys()
            .any(|key| Digest::of(key.tag(binding)) == Digest::of(tag))
    }

    pub fn decrypt_with_previous_key(&self, binding: Digest, sealed: &[u8]) -> Option<Vec<u8>> {
        self.settings
            .previous_key
            .as_ref()?
            .decrypt(binding, sealed)
    }

    /// As [`Self::wrap`], for a URL or a cookie.
    pub fn wrap_as_text(
        &self,
        binding: Digest,
        value: &impl Serialize,
        lifetime: Duration,
    ) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(self.wrap(binding, value, lifetime)?))
    }

    pub fn unwrapped_text<T: DeserializeOwned>(&self, binding: Digest, text: &str) -> Option<T> {
        self.unwrapped(binding, &BASE64_URL_SAFE_NO_PAD.decode(text).ok()?)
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
            &serde_json::to_vec(&(time::ms_from_now(lifetime), value)).map_err(Error::internal)?,
        )
    }

    /// `None` when it was altered, has expired or has another binding.
    pub fn unwrapped<T: DeserializeOwned>(&self, binding: Digest, wrapped: &[u8]) -> Option<T> {
        let (expiry, value): (i64, T) =
            serde_json::from_slice(&self.decrypt(binding, wrapped)?).ok()?;
        (expiry > time::now_ms()).then_some(value)
    }
}
