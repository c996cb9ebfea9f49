//! `Idempotency-Key`: a repeat gets the first call's ending, and nothing runs or is charged again.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolbay_model::{ByteSize, Caller, Code, Digest, Error, MIB, OrgId, Result, json, time};
use toolbay_store::{Claimed, Repeat, RepeatEnding};

use crate::entry::Entry;
use crate::{Called, Plane};

const MAX_KEY_BYTES: usize = 255;
const MAX_RESULT_BYTES: usize = MIB;
/// About what a row and its indexes take.
const BYTES_A_KEY: usize = 384;

/// The bytes that each org's keys hold, as of the latest sweep and since.
#[derive(Default)]
pub(crate) struct Held(Mutex<HashMap<OrgId, usize>>);

impl Held {
    /// Gives what the org holds now.
    fn add(&self, org: &OrgId, bytes: usize) -> usize {
        *self
            .0
            .lock()
            .entry(org.clone())
            .and_modify(|held| *held += bytes)
            .or_insert(bytes)
    }
}

pub(crate) enum Turn {
    /// The key, which this call now has.
    First(Digest),
    Repeat(Result<Called>),
}

/// Stored as JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Kept {
    Result(Called),
    Error {
        code: String,
        detail: String,
        extra: Box<Map<String, Value>>,
    },
    TooLarge,
}

impl Plane {
    pub(crate) async fn take_turn(
        &self,
        key: &str,
        caller: &Caller,
        name: &str,
        arguments: &str,
        entry: &Entry,
    ) -> Result<Turn> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(Code::InvalidRequest.because(format!(
                "an idempotency key must be 1-{MAX_KEY_BYTES} bytes"
            )));
        }
        let repeat = Repeat {
            name: Digest::of_parts(&[
                b"idempotency".as_slice(),
                caller.identity().holder().as_ref(),
                key.as_bytes(),
            ]),
            org: caller.org(),
            request: Digest::of_parts(&[
                caller.scope().project.as_str(),
                name,
                &json::canonical(arguments),
            ]),
            record: entry.id,
            expires_at_ms: time::ms_from_now(self.accounting.idempotency_lifetime),
            bytes: BYTES_A_KEY,
        };
        loop {
            if let Some(first) = self.stores.ledger.claimed(repeat.name).await? {
                entry.note("repeatOf", first.record.to_string());
                return Ok(Turn::Repeat(self.replay(&repeat, first)));
            }
            let limit = self.accounting.idempotency_bytes_per_org;
            if self.repeats.add(repeat.org, 0) >= limit {
                let detail = format!(
                    "your org's idempotency keys are at their limit of {}: nothing ran, so try again once some have expired",
                    ByteSize(limit)
                );
                return Err(Code::RateLimited
                    .because(detail)
                    .with(Error::RETRY_AFTER, 60));
            }
            if self.stores.ledger.claim(&repeat).await? {
                return Ok(Turn::First(repeat.name));
            }
        }
    }

    fn replay(&self, repeat: &Repeat, first: Claimed) -> Result<Called> {
        if first.request != repeat.request {
            return Err(Code::IdempotencyKeyReused.because(
                "this idempotency key was used with another project, tool or arguments: make a new one for each call",
            ));
        }
        if first.is_running {
            return Err(Code::InProgress
                .because("the first call with this idempotency key is still running: try again")
                .with(Error::RETRY_AFTER, 1));
        }
        let crashed = || {
            Code::OutcomeUnknown.because("the host stopped during the first call with this idempotency key: it may have run, and it was not run again")
        };
        let plain = self
            .kms
            .decrypt(repeat.name, &first.result.ok_or_else(crashed)?);
        let not_kept = |why: String| {
            Err(Code::ResultNotKept.because(format!(
                "the first call with this idempotency key ran, and {why}"
            )))
        };
        match plain.and_then(|plain| serde_json::from_slice(&plain).ok()) {
            Some(Kept::Result(called)) => Ok(Called {
                is_repeat: true,
                ..called
            }),
            Some(Kept::Error {
                code,
                detail,
                extra,
            }) => Err(Error {
                code: Code::parse(&code).unwrap_or(Code::ToolFailed),
                detail,
                extra,
            }),
            Some(Kept::TooLarge) => not_kept(format!(
                "its result was over the {} that is kept",
                ByteSize(MAX_RESULT_BYTES)
            )),
            None => not_kept("its result cannot be read with this master key".to_owned()),
        }
    }

    /// What a repeat is to get of a call that ran.
    pub(crate) fn keep(&self, key: Digest, org: &OrgId, ending: &Result<Called>) -> RepeatEnding {
        let kept = match ending {
            Ok(called) if called.value.len() > MAX_RESULT_BYTES => Kept::TooLarge,
            Ok(called) => Kept::Result(called.clone()),
            Err(Error {
                code,
                detail,
                extra,
            }) => Kept::Error {
                code: code.as_str().to_owned(),
                detail: detail.clone(),
                extra: extra.clone(),
            },
        };
        let sealed = serde_json::to_vec(&kept)
            .ok()
            .and_then(|plain| self.kms.encrypt(key, &plain).ok())
            .unwrap_or_default();
        self.repeats.add(org, BYTES_A_KEY + sealed.len());
        RepeatEnding::Keep(key, sealed)
    }

    pub(crate) async fn sweep_repeats(&self) -> Result<()> {
        let held = self.stores.ledger.sweep_repeats().await?;
        *self.repeats.0.lock() = held;
        Ok(())
    }
}
