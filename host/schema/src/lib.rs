//! JSON Schema from strangers: each by its own draft, with no network, in bounded time and stack.

mod dialect;
mod leniency;
mod patterns;
mod watch;
mod weight;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;
use serde_json::value::RawValue;
use toolbay_limits::{Cache, Caches, Job, KeyedLock, Weigh, briefly, keep, off_thread};
use toolbay_model::{
    ByteSize, Code, Digest, MIB, OrgId, Result, SchemaFault, UnknownName, boxed, excerpt, json,
};

use self::patterns::{LongStrings, Patterns};
use self::watch::Stop;
use self::weight::Weight;

const MAX_SCHEMA_BYTES: usize = MIB;
const MAX_STRUCTURE_BYTES: usize = 96 * MIB;
const MAX_MATCH_CACHE_BYTES: usize = 128 * 1024;
const MAX_BACKTRACKING_STEPS: usize = 100_000;
const MAX_REPORTED: usize = 50;
const MAX_FULLY_REPORTED_BYTES: usize = 128 * 1024;
/// Most checks take microseconds. A large or slow one moves off the async threads.
const INLINE_BYTES: usize = 32 * 1024;
const INLINE_TIME: Duration = Duration::from_millis(2);
const MAX_TIME: Duration = Duration::from_secs(1);

pub struct Schema {
    validator: Validator,
    bytes: usize,
    matches_keys: bool,
    /// Its own properties, each with its `title`.
    names: BTreeMap<String, Option<String>>,
}

impl Weigh for Schema {
    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

impl Schema {
    /// The error is the reason, for whoever wrote the schema.
    pub fn compile(text: &str) -> Result<Self, String> {
        Self::compile_with(text, [Patterns::Trusted, Patterns::Tested])
    }

    fn compile_with(
        text: &str,
        [at_first, after_a_failure]: [Patterns; 2],
    ) -> Result<Self, String> {
        let (schema, weight) = Self::parse(text)?;
        Self::build(schema.clone(), weight.total(), at_first).or_else(|reason| {
            let mut readings =
                std::iter::once(schema.clone()).chain(leniency::under_other_drafts(&schema));
            readings
                .find_map(|reading| Self::build(reading, weight.total(), after_a_failure).ok())
                .ok_or(reason)
        })
    }

    fn parse(text: &str) -> Result<(Value, Weight), String> {
        if text.len() > MAX_SCHEMA_BYTES {
            return Err(format!(
                "it is over the limit of {}",
                ByteSize(MAX_SCHEMA_BYTES)
            ));
        }
        let schema = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let weight = Weight::of(&schema);
        if weight.structure > MAX_STRUCTURE_BYTES {
            return Err(format!(
                "compiled, it would be over the limit of {}",
                ByteSize(MAX_STRUCTURE_BYTES)
            ));
        }
        Ok((schema, weight))
    }

    /// Gives the text to list in its place, if it is usable only once it has been mended.
    pub fn usable(text: &str) -> Result<Option<Box<RawValue>>, String> {
        let compile = |text: &str| Self::compile_with(text, [Patterns::Skipped; 2]);
        let Err(reason) = compile(text) else {
            return Ok(None);
        };
        let mended = leniency::mended(text)
            .filter(|mended| compile(mended).is_ok())
            .ok_or(reason)?;
        RawValue::from_string(mended)
            .map(Some)
            .map_err(|error| error.to_string())
    }

    fn build(mut schema: Value, bytes: usize, patterns: Patterns) -> Result<Self, String> {
        let names = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, property)| (name.clone(), property["title"].as_str().map(str::to_owned)))
            .collect();
        watch::instrument(&mut schema, patterns)?;
        let matches_keys = schema.to_string().contains("\"patternProperties\"");
        let validator = jsonschema::options()
            .offline()
            // Whether `format` binds is the upstream's to say: we must not refuse what it accepts.
            .should_validate_formats(false)
            .with_pattern_options(
                PatternOptions::fancy_regex()
                    .backtrack_limit(MAX_BACKTRACKING_STEPS)
                    .dfa_size_limit(MAX_MATCH_CACHE_BYTES),
            )
            .with_keyword(watch::KEYWORD, |_, cost, _| {
                Ok(Box::new(watch::Step::new(cost)))
            })
            .with_keyword(patterns::KEYWORD, |_, is_readable, _| {
                Ok(Box::new(patterns::IsTried {
                    is_readable: *is_readable == true,
                }))
            })
            .build(&schema)
            .map_err(|error| {
                excerpt(
                    &format!(
                        "at {:?}, {}",
                        error.instance_path().as_str(),
                        error.masked()
                    ),
                    300,
                )
            })?;
        Ok(Self {
            validator,
            bytes,
            names,
            matches_keys,
        })
    }

    fn faults(
        &self,
        text: &str,
        allowance: Duration,
        long_strings: LongStrings,
    ) -> Result<Vec<SchemaFault>, Stop> {
        let whole = |message: String| {
            Ok(vec![SchemaFault {
                pointer: String::new(),
                message,
            }])
        };
        let value: Value = match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => return whole(error.to_string()),
        };

        if self.matches_keys && patterns::has_long_key(&value) {
            return whole(format!(
                "a key is over the limit of {} bytes",
                patterns::MAX_BACKTRACKED_LENGTH
            ));
        }
        watch::within(allowance, long_strings, || {
            if self.validator.is_valid(&value) {
                return Vec::new();
            }
            self.explain_faults(&value, text.len())
        })
    }

    /// Every error is gathered before the first is given. A long array can have millions, and so can a few choices
    /// that refer to each other. So where that would take too much memory, less is said.
    fn explain_faults(&self, value: &Value, text_bytes: usize) -> Vec<SchemaFault> {
        let all = || {
            self.validator
                .iter_errors(value)
                .take(MAX_REPORTED)
                .map(|error| explain(&error, &self.names))
                .collect()
        };
        let first = || {
            self.validator
                .validate(value)
                .err()
                .iter()
                .map(|error| explain(error, &self.names))
                .collect()
        };
        let none = || {
            let message = "it does not fit, in too many ways to say which".to_owned();
            vec![SchemaFault {
                pointer: String::new(),
                message,
            }]
        };
        let all =
            (text_bytes <= MAX_FULLY_REPORTED_BYTES).then(|| watch::with_room_for_errors(all));
        all.flatten()
            .or_else(|| watch::with_room_for_errors(first))
            .unwrap_or_else(none)
    }

    /// `text` repeats no key. `what` names it in a refusal, and `code` is the refusal's.
    pub async fn check(self: &Arc<Self>, text: &str, what: &str, code: Code) -> Result<()> {
        self.check_with(
            text,
            what,
            code,
            [LongStrings::Postponed, LongStrings::Tried],
        )
        .await
    }

    /// As [`Self::check`], but a long string whose pattern backtracks is left for the upstream to judge.
    pub async fn check_ahead_of_upstream(
        self: &Arc<Self>,
        text: &str,
        what: &str,
        code: Code,
    ) -> Result<()> {
        self.check_with(text, what, code, [LongStrings::LeftToUpstream; 2])
            .await
    }

    async fn check_with(
        self: &Arc<Self>,
        text: &str,
        what: &str,
        code: Code,
        [inline, aside]: [LongStrings; 2],
    ) -> Result<()> {
        let mut faults = Err(Stop::Exhausted);
        if text.len() <= INLINE_BYTES {
            faults = self.faults(text, INLINE_TIME, inline);
        }
        if matches!(faults, Err(Stop::Exhausted)) {
            let schema = Arc::clone(self);
            let check = async {
                keep(json::parsed_bytes(text.as_bytes())).await?;
                let text = text.to_owned();
                off_thread(move || schema.faults(&text, MAX_TIME, aside)).await
            };
            faults = briefly(check).await?;
        }
        let faults = faults.map_err(|stop| {
            code.because(match stop {
                Stop::Exhausted => format!(
                    "checking {what} against the schema went past the limit of {} ms, or recursed too deep",
                    MAX_TIME.as_millis()
                ),
                Stop::Unreadable => {
                    format!("{what} cannot be checked, as the schema has a `pattern` that the host cannot read")
                }
                Stop::TooLong => format!(
                    "a string in {what} is over {} characters, the limit for a `pattern` that looks around or refers back",
                    patterns::MAX_LONG_LENGTH
                ),
            })
        })?;
        if faults.is_empty() {
            return Ok(());
        }
        let describe = |fault: &SchemaFault| match fault.pointer.as_str() {
            "" => fault.message.clone(),
            pointer => format!("{pointer}: {}", fault.message),
        };
        let summary: Vec<_> = faults.iter().map(describe).collect();
        let mut error = code.because(format!("the schema refuses {what}: {}", summary.join("; ")));
        error.extra.errors = Some(faults);
        Err(error)
    }
}

/// Values stay out of the message, as they may be long or private. The pointer says where they are.
fn explain(error: &ValidationError, names: &BTreeMap<String, Option<String>>) -> SchemaFault {
    let mut pointer = error.instance_path().clone();
    let message = match error.kind() {
        ValidationErrorKind::Required { property } => {
            pointer = pointer.join(property.as_str().unwrap_or_default());
            "it is required".to_owned()
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
            if pointer.as_str().is_empty() && !names.is_empty() =>
        {
            let unknown = unexpected.iter().take(3).map(|name| {
                match names.iter().find(|(_, title)| title.as_ref() == Some(name)) {
                    Some((listed, _)) => format!("{name:?} is listed as `{listed}`"),
                    None => UnknownName::among(name, names.keys()).to_string(),
                }
            });
            unknown.collect::<Vec<_>>().join("; ")
        }
        ValidationErrorKind::Not { .. } => "it matches a schema that it must not".to_owned(),
        _ => error.masked_with("it").to_string(),
    };
    SchemaFault {
        pointer: excerpt(pointer.as_str(), 300),
        message: excerpt(&message, 300),
    }
}

/// Compiled schemas, by the digest of their text.
pub struct Schemas {
    cache: Cache<Digest, Schema>,
    compiles: KeyedLock<(Option<OrgId>, Digest)>,
}

impl Schemas {
    pub fn new(caches: &Caches) -> Self {
        Self {
            cache: caches.make("schemas", 16),
            compiles: KeyedLock::default(),
        }
    }

    /// The inner error says why the schema is of no use.
    pub async fn compiled(
        &self,
        digest: Digest,
        text: &str,
    ) -> Result<Result<Arc<Schema>, String>> {
        match self.cache.get(&digest) {
            Some(schema) => Ok(Ok(schema)),
            None => self.compile_once(digest, text).await,
        }
    }

    /// By org, as a compile waits for its org's memory and turn.
    #[boxed]
    async fn compile_once(
        &self,
        digest: Digest,
        text: &str,
    ) -> Result<Result<Arc<Schema>, String>> {
        let org = Job::current().and_then(|job| job.org().cloned());
        let _claim = self.compiles.lock(&(org, digest)).await;
        if let Some(schema) = self.cache.get(&digest) {
            return Ok(Ok(schema));
        }
        let text: Arc<str> = text.into();
        let weigh = {
            let text = Arc::clone(&text);
            move || Schema::parse(&text).map_or(0, |(_, weight)| weight.total())
        };
        keep(off_thread(weigh).await?).await?;
        let compiled = off_thread(move || Schema::compile(&text)).await?;
        Ok(compiled.map(|schema| self.cache.insert(digest, schema)))
    }
}

#[cfg(test)]
mod tests;
