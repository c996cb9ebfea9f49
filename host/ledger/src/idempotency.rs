//! `Idempotency-Key`: a repeat gets the first call's ending, and nothing runs or is charged again.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use toolbay_auth::Kms;
use toolbay_limits::Tasks;
use toolbay_model::{
    ByteSize, Called, Caller, Code, Digest, Effect, MIB, OrgId, Result, boxed, time,
};
use toolbay_store::{ClaimedKey, IdempotencyClaim, IdempotencyEnding, IdempotencyStore};

use crate::CallRecord;
use crate::kept::Kept;

const MAX_KEY_BYTES: usize = 255;
const MAX_RESULT_BYTES: usize = MIB;
/// About what a row and its indexes take.
const BYTES_A_KEY: usize = 384;
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);

pub struct IdempotencySettings {
    pub lifetime: Duration,
    pub bytes_per_org: usize,
}

/// A call that came with a key.
#[derive(Clone, Copy)]
pub struct KeyedCall<'a> {
    pub key: &'a str,
    pub caller: &'a Caller,
    pub tool: &'a str,
    pub canonical_arguments: &'a str,
}

/// Which use of its key a call is.
pub enum Use {
    First(IdempotencyHold),
    /// With the ending of the first.
    Repeat(Result<Called>),
}

/// A key that one call holds.
pub struct IdempotencyHold {
    name: Digest,
    org: OrgId,
}

pub struct Idempotency {
    store: IdempotencyStore,
    kms: Arc<Kms>,
    settings: IdempotencySettings,
    /// What each org's keys hold, as of the latest sweep and since.
    held_bytes: Mutex<HashMap<OrgId, usize>>,
}

fn name_of(key: &str, caller: &Caller) -> Digest {
    Digest::of_parts(&[
        b"idempotency".as_slice(),
        caller.identity().holder().as_ref(),
        key.as_bytes(),
    ])
}

impl Idempotency {
    pub fn start(
        store: IdempotencyStore,
        kms: Arc<Kms>,
        settings: IdempotencySettings,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let interval = settings.lifetime.min(SWEEP_INTERVAL);
        let keys = Arc::new(Self {
            store,
            kms,
            settings,
            held_bytes: Mutex::default(),
        });
        tasks.repeat(interval, &keys, |keys| async move {
            let held = keys.store.sweep().await?;
            *keys.held_bytes.lock() = held;
            Ok(())
        });
        keys
    }

    /// Puts every result that is under the previous master key under the current one.
    #[boxed]
    pub async fn seal_afresh(&self) -> Result<()> {
        let mut last_name = None;
        loop {
            let results = self.store.results_after(last_name).await?;
            let Some((name, _)) = results.last() else {
                return Ok(());
            };
            last_name = Some(*name);
            let mut moved = Vec::new();
            for (name, old) in results {
                if let Some(plain) = self.kms.decrypt_with_previous_key(name, &old) {
                    moved.push((name, old, self.kms.encrypt(name, &plain)?));
                }
            }
            if !moved.is_empty() {
                self.store.replace_results(&moved).await?;
            }
        }
    }

    /// Whether a call with that key would be a repeat.
    #[boxed]
    pub async fn is_used(&self, key: &str, caller: &Caller) -> Result<bool> {
        Ok(self.store.claimed(name_of(key, caller)).await?.is_some())
    }

    #[boxed]
    pub async fn claim(&self, call: KeyedCall<'_>, record: &CallRecord) -> Result<Use> {
        let KeyedCall { key, caller, .. } = call;
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(Code::InvalidRequest.because(format!(
                "an idempotency key must be 1-{MAX_KEY_BYTES} bytes"
            )));
        }
        let claim = IdempotencyClaim {
            name: name_of(key, caller),
            org: caller.org().clone(),
            request: Digest::of_parts(&[
                caller.scope().project.as_str(),
                call.tool,
                call.canonical_arguments,
            ]),
            record: record.id,
            expires_at_ms: time::ms_from_now(self.settings.lifetime),
            bytes: BYTES_A_KEY,
        };
        loop {
            if let Some(first) = self.store.claimed(claim.name).await? {
                record.note("repeatOf", first.record.to_string());
                return Ok(Use::Repeat(self.replay(&claim, first)));
            }
            self.check_room(&claim.org)?;
            if self.store.claim(&claim).await? {
                return Ok(Use::First(IdempotencyHold {
                    name: claim.name,
                    org: claim.org,
                }));
            }
        }
    }

    /// Frees the key of a call that had no effect, and keeps the ending of any other for its repeats.
    pub fn finish(
        &self,
        hold: IdempotencyHold,
        effect: Effect,
        ending: &Result<Called>,
    ) -> IdempotencyEnding {
        if effect == Effect::None {
            return IdempotencyEnding::Release(hold.name);
        }
        let kept = match ending {
            Ok(called) if called.value.get().len() > MAX_RESULT_BYTES => Kept::TooLarge,
            ending => Kept::of(ending),
        };
        // With nothing kept, a repeat is still told that the call ran.
        let plain = serde_json::to_vec(&kept).unwrap_or_default();
        let sealed = self.kms.encrypt(hold.name, &plain).unwrap_or_default();
        *self.held_bytes.lock().entry(hold.org).or_default() += BYTES_A_KEY + sealed.len();
        IdempotencyEnding::Keep(hold.name, sealed)
    }

    fn check_room(&self, org: &OrgId) -> Result<()> {
        let limit = self.settings.bytes_per_org;
        if self
            .held_bytes
            .lock()
            .get(org)
            .is_some_and(|held| *held >= limit)
        {
            let detail = format!(
                "your org's idempotency keys are at their limit of {}: nothing ran, so try again once some have expired",
                ByteSize(limit)
            );
            return Err(Code::RateLimited.because(detail).retry_after(60));
        }
        Ok(())
    }

    fn replay(&self, claim: &IdempotencyClaim, first: ClaimedKey) -> Result<Called> {
        if first.request != claim.request {
            return Err(Code::IdempotencyKeyReused
                .because("this idempotency key was used with another project, tool or arguments: make a new one for each call"));
        }
        if first.is_running {
            let detail = "the first call with this idempotency key is still running: try again";
            return Err(Code::InProgress.because(detail).retry_after(1));
        }
        let Some(sealed) = first.result else {
            let mut crashed = Code::OutcomeUnknown
                .because("the host stopped during the first call with this idempotency key: it may have run, and it was not run again");
            crashed.extra.may_have_run = true;
            return Err(crashed);
        };
        let not_kept = |why: &str| {
            Code::ResultNotKept.because(format!(
                "the first call with this idempotency key ran, and {why}"
            ))
        };
        let plain = self.kms.decrypt(claim.name, &sealed).unwrap_or_default();
        match serde_json::from_slice(&plain) {
            Ok(Kept::Result(called)) => Ok(Called {
                is_replay: true,
                ..called
            }),
            Ok(Kept::Error(error)) => Err(error.into()),
            Ok(Kept::TooLarge) => Err(not_kept(&format!(
                "its result was over the {} that is kept",
                ByteSize(MAX_RESULT_BYTES)
            ))),
            Err(_) => Err(not_kept("its result cannot be read with this master key")),
        }
    }
}
