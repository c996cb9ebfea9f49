//! The key that the built-in KMS seals with.

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use toolbay_model::{Code, Digest, Error, Result, Secret};
use zeroize::Zeroizing;

const NONCE_BYTES: usize = 24;
const TAG_DIGITS: usize = 24;

pub struct MasterKey {
    cipher: XChaCha20Poly1305,
    tag_key: Digest,
    /// Names the key in each row without giving it away.
    pub id: String,
}

impl MasterKey {
    /// A new key, as the text that [`Self::parse`] takes.
    pub fn generate() -> Secret {
        BASE64_STANDARD
            .encode(Zeroizing::new(rand::random::<[u8; 32]>()))
            .into()
    }

    /// Enough of an id for a person to tell keys apart.
    pub fn short_id(id: &str) -> &str {
        id.get(..8).unwrap_or(id)
    }

    pub fn parse(text: &Secret) -> Result<Self> {
        let bytes = Zeroizing::new(
            BASE64_STANDARD
                .decode(text.expose().trim())
                .unwrap_or_default(),
        );
        let cipher = XChaCha20Poly1305::new_from_slice(&bytes).map_err(|_| {
            Code::InvalidRequest.because(
                "a master key must be 32 bytes in base64, as from `openssl rand -base64 32`",
            )
        })?;
        Ok(Self {
            cipher,
            tag_key: Digest::of_parts(&[b"toolbay tags".as_slice(), &bytes]),
            id: Digest::of_parts(&[b"toolbay master key id".as_slice(), &bytes]).to_string(),
        })
    }

    pub(super) fn tag(&self, binding: Digest) -> String {
        let mut tag = Digest::of_parts(&[self.tag_key, binding]).to_string();
        tag.truncate(TAG_DIGITS);
        tag
    }

    pub(super) fn encrypt(&self, binding: Digest, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self
            .cipher
            .encrypt(
                &XNonce::from(nonce),
                Payload {
                    msg: plain,
                    aad: binding.as_ref(),
                },
            )
            .map_err(Error::internal)?;
        Ok([nonce.as_slice(), &sealed].concat())
    }

    pub(super) fn decrypt(&self, binding: Digest, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher
            .decrypt(
                &XNonce::from(*nonce),
                Payload {
                    msg: rest,
                    aad: binding.as_ref(),
                },
            )
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use toolbay_model::OrgId;

    use super::*;
    use crate::kms::binding;

    #[test]
    fn a_ciphertext_opens_only_as_it_was_sealed() {
        let new_key = || MasterKey::parse(&MasterKey::generate()).unwrap();
        let key = new_key();
        let acme = OrgId::parse("acme").unwrap();
        let other = OrgId::parse("other").unwrap();
        let mut sealed = key.encrypt(binding(&acme, "a"), b"value").unwrap();
        assert_eq!(key.decrypt(binding(&acme, "a"), &sealed).unwrap(), b"value");
        assert_eq!(key.decrypt(binding(&other, "a"), &sealed), None);
        assert_eq!(key.decrypt(binding(&acme, "b"), &sealed), None);
        assert_eq!(new_key().decrypt(binding(&acme, "a"), &sealed), None);
        sealed[NONCE_BYTES] ^= 1;
        assert_eq!(key.decrypt(binding(&acme, "a"), &sealed), None);
    }
}
