//! The stages that read the arguments: parsing them, and claiming the idempotency key that they belong to.

use serde_json::value::RawValue;
use toolbay_ledger::{KeyedCall, Use};
use toolbay_limits::{keep, off_thread};
use toolbay_model::{Called, Code, Error, Limits, Result, json};
use toolbay_policy::Resolved;

use crate::Calls;
use crate::attempt::{Attempt, Holds};
use crate::screen::{COPIES_OF_A_RESULT, check_size};

/// Longer arguments are read off the async threads.
const INLINE_BYTES: usize = 32 * 1024;

const SORTING_BYTES_A_BYTE: usize = 8;

/// A JSON object that repeats no key, within the limits.
pub struct Arguments {
    /// As the caller wrote them, which is how the source gets them.
    pub text: String,
    /// What idempotency keys and payments take their digests of.
    pub canonical: String,
}

impl Arguments {
    fn parse(text: String, is_from_guest: bool, limits: &Limits) -> Result<Self> {
        let invalid = |detail: String| Code::InvalidArguments.because(detail);
        check_size(&text, "the arguments", limits.body_bytes, limits)
            .map_err(|error| invalid(error.detail))?;
        // A caller's text came as a JSON value. Nobody has seen a guest's.
        if is_from_guest && let Err(error) = serde_json::from_str::<&RawValue>(&text) {
            return Err(invalid(format!("the arguments must be JSON: {error}")));
        }
        if !text.trim_start().starts_with('{') {
            return Err(invalid("`arguments` must be a JSON object".to_owned()));
        }
        let canonical = json::canonical(&text)
            .map_err(|repeated| invalid(format!("in the arguments, {repeated}")))?;
        Ok(Self { text, canonical })
    }
}

impl Calls {
    pub(crate) async fn parse_arguments(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        text: String,
    ) -> Result<Arguments> {
        let is_from_guest = attempt.call.parent.is_some();
        let arguments = if text.len() <= INLINE_BYTES {
            Arguments::parse(text, is_from_guest, &self.limits)?
        } else {
            // The canonical text lasts as long as the call. What sorts it lasts only for this.
            let bytes = text.len().min(self.limits.body_bytes);
            keep(bytes).await?;
            let _sorting = self
                .job_of(attempt)
                .hold(SORTING_BYTES_A_BYTE * bytes)
                .await?;
            let limits = self.limits.clone();
            off_thread(move || Arguments::parse(text, is_from_guest, &limits)).await??
        };
        self.check_schema(attempt, tool, &arguments).await?;
        Ok(arguments)
    }

    /// The parsed value lasts only for this check, as it is many times the size of its text and a call may wait.
    pub(crate) async fn check_schema(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        arguments: &Arguments,
    ) -> Result<()> {
        if attempt.call.is_incidental_to(tool) {
            return Ok(());
        }
        let (Some(digest), Some(text)) = (
            tool.schema_digest,
            tool.tool.listed.definition.input_schema_text(),
        ) else {
            return Ok(());
        };
        let schema = self
            .services
            .schemas
            .compiled(digest, text)
            .await?
            .map_err(Error::internal)?;
        let install = &tool.install;
        let text = &arguments.text;
        // A built-in provider passes the arguments on. Nothing stands behind other code.
        if install.source.built_in && install.code.is_none() {
            schema
                .check_ahead_of_upstream(text, "the arguments", Code::InvalidArguments)
                .await
        } else {
            schema
                .check(text, "the arguments", Code::InvalidArguments)
                .await
        }
    }

    /// Gives the first call's ending, when this one repeats it.
    pub(crate) async fn claim_idempotency(
        &self,
        attempt: &Attempt,
        arguments: &Arguments,
        holds: &mut Holds,
    ) -> Result<Option<Result<Called>>> {
        let call = &attempt.call;
        let Some(key) = &call.idempotency_key else {
            return Ok(None);
        };
        let keyed = KeyedCall {
            key,
            caller: &call.caller,
            tool: &call.name,
            canonical_arguments: &arguments.canonical,
        };
        match self
            .services
            .idempotency
            .claim(keyed, &attempt.record)
            .await?
        {
            Use::First(hold) => {
                holds.key = Some(hold);
                Ok(None)
            }
            Use::Repeat(ending) => {
                let bytes = ending.as_ref().map_or(0, |called| called.value.get().len());
                // It is read already, so it must not wait uncounted.
                let job = self.job_of(attempt);
                if !job.try_keep(COPIES_OF_A_RESULT * bytes).await {
                    return Err(job.out_of_memory());
                }
                Ok(Some(ending))
            }
        }
    }
}
