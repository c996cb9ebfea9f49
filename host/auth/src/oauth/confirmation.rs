//! A sign-in whose browser has not proved to be its caller's waits for a code, which only that browser is shown.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolbay_model::{Code, Digest, Identity, Install, Origin, Result, boxed, time};
use toolbay_store::CredentialRow;

use super::SignInIntent;
use super::sign_in::LIFETIME;
use crate::credentials::{Material, new_row};
use crate::{ListingImpact, OAuth};

/// No two of these look alike. Ten of them are 47 bits.
const ALPHABET: &[u8] = b"34679ACDEFGHJKLMNPQRTUVWXY";
const GROUP_LENGTH: usize = 5;

/// A sign-in whose token has been issued, and serves nobody yet.
#[derive(Serialize, Deserialize)]
pub struct GrantedSignIn {
    pub intent: SignInIntent,
    /// The install's when the sign-in began.
    pub(super) origins: BTreeSet<Origin>,
    pub(super) renew_at_ms: Option<i64>,
    pub(super) material: Material,
}

fn new_code() -> String {
    let group = || -> String {
        let letter = |_| char::from(ALPHABET[rand::random_range(..ALPHABET.len())]);
        (0..GROUP_LENGTH).map(letter).collect()
    };
    format!("{}-{}", group(), group())
}

/// A code is found as people type it: in any letter case, with or without its hyphen.
fn state_of(caller: &Identity, install: &Install, code: &str) -> Digest {
    let code: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    Digest::of_parts(&[
        caller.holder().to_string(),
        install.id.to_string(),
        code.to_ascii_uppercase(),
    ])
}

impl OAuth {
    /// Makes the token serve those whom the sign-in was begun for.
    #[boxed]
    pub async fn adopt_sign_in(
        &self,
        install: &Install,
        granted: &GrantedSignIn,
    ) -> Result<ListingImpact> {
        let intent = &granted.intent;
        let origins = install.api_origins();
        if !origins.is_empty() && origins.is_disjoint(&granted.origins) {
            return Err(Code::Conflict.because(format!(
                "`{}` has moved to another origin since this sign-in began: begin again",
                install.name
            )));
        }
        let row = CredentialRow {
            renew_at_ms: granted.renew_at_ms,
            ..new_row(intent.holder(install)?, granted.origins.clone())
        };
        self.credentials
            .adopt(
                &intent.identity,
                install,
                row,
                intent.serving.lend,
                &granted.material,
            )
            .await
    }

    /// Gives the code with which its caller can take it.
    #[boxed]
    pub async fn hold_sign_in(&self, install: &Install, granted: &GrantedSignIn) -> Result<String> {
        let code = new_code();
        let caller = &granted.intent.identity;
        // Apart from a sign-in that is under way, so that opening the link again does not lose this one.
        let holder = format!("held:{}", caller.holder());
        self.keep_step(&holder, install, state_of(caller, install, &code), granted)
            .await?;
        Ok(code)
    }

    #[boxed]
    pub async fn take_held_sign_in(
        &self,
        caller: &Identity,
        install: &Install,
        code: &str,
    ) -> Result<GrantedSignIn> {
        let held = self.take_step(state_of(caller, install, code)).await?;
        held.ok_or_else(|| {
            Code::InvalidRequest.because(format!(
                "no sign-in of yours to `{}` waits for that code: check the code, and give it within ten minutes \
                 with the key that began the sign-in",
                install.name
            ))
        })
    }

    /// Keeps how far a sign-in has come, in place of any earlier one of that holder's.
    pub(super) async fn keep_step(
        &self,
        holder: &str,
        install: &Install,
        state: Digest,
        step: &(impl Serialize + Sync),
    ) -> Result<()> {
        let sealed = self.credentials.kms.wrap(state, step, LIFETIME)?;

        let expires_at_ms = time::ms_from_now(LIFETIME);
        Ok(self
            .credentials
            .store
            .put_sign_in(holder, install, state, &sealed, expires_at_ms)
            .await?)
    }

    /// Each is given once.
    pub(super) async fn take_step<T: DeserializeOwned>(&self, state: Digest) -> Result<Option<T>> {
        let sealed = self.credentials.store.take_sign_in(state).await?;
        Ok(sealed.and_then(|sealed| self.credentials.kms.unwrapped(state, &sealed)))
    }
}
