//! The built-in KMS. A ciphertext opens only for the org and the reference that it was sealed for.

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use toolbay_model::{Code, Digest, OrgId, Result, Secret, random_hex};
use toolbay_store::Registry;
use zeroize::Zeroizing;

use crate::internal;

const NONCE_BYTES: usize = 24;

pub struct MasterKey(Zeroizing<[u8; 32]>);

impl MasterKey {
    /// A new key, as the text that [`Self::parse`] takes.
    pub fn generate() -> Secret {
        BASE64_STANDARD.encode(Zeroizing::new(rand::random::<[u8; 32]>())).into()
    }

    pub fn parse(text: &Secret) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(text.expose().trim()).ok().map(Zeroizing::new);
        let key = bytes.and_then(|bytes| <[u8; 32]>::try_from(bytes.as_slice()).ok());
        key.map(|key| Self(Zeroizing::new(key))).ok_or_else(|| {
            Code::InvalidRequest.because("the master key must be 32 bytes in base64, as from `openssl rand -base64 32`")
        })
    }
}

pub(crate) struct Kms {
    cipher: XChaCha20Poly1305,
    /// Names the master key in each row without giving it away.
    key_id: Digest,
}

impl Kms {
    fn new(key: &MasterKey) -> Self {
        let key_id = Digest::of_parts(&[b"toolbay master key id".as_slice(), key.0.as_slice()]);
        Self { cipher: XChaCha20Poly1305::new((&*key.0).into()), key_id }
    }

    pub async fn open(key: &MasterKey, registry: &Registry) -> Result<Self> {
        let kms = Self::new(key);
        if registry.has_sealed_under_another_key(kms.key_id).await? {
            return Err(Code::SecretUnavailable.because(
                "the stored secrets were sealed with another master key: restore master.key or TOOLBAY_MASTER_KEY",
            ));
        }
        Ok(kms)
    }

    pub fn new_reference() -> String {
        format!("local:{}", random_hex(16))
    }

    pub async fn seal(&self, registry: &Registry, org: &OrgId, reference: &str, secret: &Secret) -> Result<()> {
        let sealed = self.encrypt(binding(org, reference), secret.expose().as_bytes())?;
        Ok(registry.add_sealed(reference, self.key_id, &sealed).await?)
    }

    /// `None` when the material is gone or has been tampered with.
    pub async fn unseal(&self, registry: &Registry, org: &OrgId, reference: &str) -> Result<Option<Secret>> {
        let sealed = registry.sealed(reference).await?;
        let plain = sealed.and_then(|sealed| self.decrypt(binding(org, reference), &sealed));
        Ok(plain.and_then(|plain| String::from_utf8(plain).ok()).map(Secret::from))
    }

    pub async fn destroy(&self, registry: &Registry, references: &[String]) -> Result<()> {
        if references.is_empty() { Ok(()) } else { Ok(registry.destroy_sealed(references).await?) }
    }

    /// The result decrypts only with the same `binding`.
    pub fn encrypt(&self, binding: Digest, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self
            .cipher
            .encrypt(&XNonce::from(nonce), Payload { msg: plain, aad: binding.as_ref() })
            .map_err(internal)?;
        Ok([nonce.as_slice(), &sealed].concat())
    }

    pub fn decrypt(&self, binding: Digest, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher.decrypt(&XNonce::from(*nonce), Payload { msg: rest, aad: binding.as_ref() }).ok()
    }
}

fn binding(org: &OrgId, reference: &str) -> Digest {
    Digest::of_parts(&["secret", org.as_str(), reference])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ciphertext_opens_only_for_its_key_org_and_reference() {
        let new_kms = || Kms::new(&MasterKey::parse(&MasterKey::generate()).unwrap());
        let (kms, acme, other) = (new_kms(), OrgId::parse("acme").unwrap(), OrgId::parse("other").unwrap());
        let mut sealed = kms.encrypt(binding(&acme, "a"), b"value").unwrap();
        assert_eq!(kms.decrypt(binding(&acme, "a"), &sealed).unwrap(), b"value");
        assert_eq!(kms.decrypt(binding(&other, "a"), &sealed), None);
        assert_eq!(kms.decrypt(binding(&acme, "b"), &sealed), None);
        assert_eq!(new_kms().decrypt(binding(&acme, "a"), &sealed), None);
        sealed[NONCE_BYTES] ^= 1;
        assert_eq!(kms.decrypt(binding(&acme, "a"), &sealed), None);
    }
}
