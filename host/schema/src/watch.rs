//! A few references can make validation exponential, and the validator cannot be interrupted. So our
//! copy of a schema gets one more keyword all through it, which always passes and watches the clock.
//! While errors are being gathered, it also counts the memory that they may take.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use jsonschema::{Draft, Keyword, ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::patterns::{self, LongStrings, Patterns};
use super::{MAX_SCHEMA_BYTES, leniency};

pub const KEYWORD: &str = "x-toolbay-step";
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// Their members are named by the author, and are not keywords.
pub const MAPS: [&str; 8] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "dependentRequired",
    "$vocabulary",
];
/// What they hold is compared with the instance, so it must stay as it is.
pub const DATA: [&str; 2] = ["const", "enum"];
/// `unevaluatedProperties` follows a chain of them by recursion, and takes no step on the way.
pub const MAX_REFERENCES: usize = 2000;
const MAX_STACK_BYTES: usize = 1 << 20;
const MAX_ERROR_BYTES: usize = 8 << 20;
const BYTES_AN_ERROR: usize = 256;
/// The errors of their branches are all kept, each with a copy of the value.
const CHOICES: [&str; 2] = ["anyOf", "oneOf"];
/// An error of one of these holds a copy of it.
const COPIED: [&str; 4] = ["const", "enum", "not", "required"];

#[derive(Clone, Copy)]
struct Allowance {
    deadline: Instant,
    stack_base: usize,
    long_strings: LongStrings,
}

thread_local! {
    static ALLOWANCE: Cell<Option<Allowance>> = const { Cell::new(None) };
    static ROOM_FOR_ERRORS: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Why a check ended without a verdict.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// Its time or its stack ran out.
    Exhausted,
    /// A string is too long for its pattern.
    TooLong,
    /// A string has met a pattern that we cannot read.
    Unreadable,
}

pub fn stop(cause: Stop) -> ! {
    resume_unwind(Box::new(cause))
}

/// Nothing is tried outside a check.
pub fn long_strings() -> LongStrings {
    ALLOWANCE
        .get()
        .map_or(LongStrings::LeftToUpstream, |allowance| {
            allowance.long_strings
        })
}

/// Unwinds out of a gathering of errors that has used its room.
struct OutOfRoom;

/// What a subschema's errors may take.
#[derive(Default, Serialize, Deserialize)]
pub struct Step {
    bytes: usize,
    /// Of the value that is checked. Only a branch of a choice makes any.
    copies: usize,
}

impl Step {
    pub fn new(keyword: &Value) -> Self {
        Self::deserialize(keyword).unwrap_or_default()
    }

    fn of(schema: &Map<String, Value>, is_branch: bool) -> Self {
        let copied = COPIED.iter().filter_map(|keyword| schema.get(*keyword));
        Self {
            bytes: BYTES_AN_ERROR
                + copied
                    .map(|value| bytes_of(value, usize::MAX))
                    .sum::<usize>(),
            copies: if is_branch { schema.len() } else { 0 },
        }
    }

    fn take_room(&self, instance: &Value) {
        let room = ROOM_FOR_ERRORS.get();
        let copied = if self.copies > 0 {
            self.copies * bytes_of(instance, room)
        } else {
            0
        };
        match room.checked_sub(self.bytes + copied) {
            Some(left) => ROOM_FOR_ERRORS.set(left),
            None => resume_unwind(Box::new(OutOfRoom)),
        }
    }
}

/// Roughly. It stops counting once it is past `enough`.
fn bytes_of(value: &Value, enough: usize) -> usize {
    let mut bytes = 2 * size_of::<Value>();
    let mut add = |key: &str, inner: &Value| {
        bytes += key.len() + bytes_of(inner, enough.saturating_sub(bytes));
        bytes <= enough
    };
    match value {
        Value::String(text) => return bytes + text.len(),
        Value::Array(items) => items.iter().all(|item| add("", item)),
        Value::Object(members) => members.iter().all(|(key, member)| add(key, member)),
        _ => true,
    };
    bytes
}

/// `None` when the errors would take too much memory.
pub fn with_room_for_errors<T>(gather: impl FnOnce() -> T) -> Option<T> {
    ROOM_FOR_ERRORS.set(MAX_ERROR_BYTES);
    let outcome = catch_unwind(AssertUnwindSafe(gather));
    ROOM_FOR_ERRORS.set(usize::MAX);
    match outcome {
        Ok(errors) => Some(errors),
        Err(cause) if cause.is::<OutOfRoom>() => None,
        Err(cause) => resume_unwind(cause),
    }
}

impl<'i> Keyword<'i> for Step {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
    }

    fn iter_errors(
        &self,
        instance: &'i Value,
    ) -> Box<dyn Iterator<Item = ValidationError<'i>> + 'i> {
        self.is_valid(instance);
        self.take_room(instance);
        Box::new(std::iter::empty())
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        let spent = |allowance: Allowance| {
            Instant::now() > allowance.deadline
                || stack_position().abs_diff(allowance.stack_base) > MAX_STACK_BYTES
        };
        if ALLOWANCE.get().is_some_and(spent) {
            stop(Stop::Exhausted);
        }
        true
    }
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

pub fn within<T>(
    time: Duration,
    long_strings: LongStrings,
    validate: impl FnOnce() -> T,
) -> Result<T, Stop> {
    ALLOWANCE.set(Some(Allowance {
        deadline: Instant::now() + time,
        stack_base: stack_position(),
        long_strings,
    }));
    let outcome = catch_unwind(AssertUnwindSafe(validate));
    ALLOWANCE.set(None);
    outcome.map_err(|payload| {
        *payload
            .downcast()
            .unwrap_or_else(|panic| resume_unwind(panic))
    })
}

pub fn instrument(schema: &mut Value, patterns: Patterns) -> Result<(), String> {
    check_references(schema)?;
    leniency::rescue_siblings(schema, MAX_SCHEMA_BYTES)?;
    check_references(schema)?;
    visit(schema, Draft::Draft202012, patterns, false)
}

fn check_references(schema: &Value) -> Result<(), String> {
    if references(schema) > MAX_REFERENCES {
        return Err(format!(
            "it has over {MAX_REFERENCES} references, which is the limit"
        ));
    }
    Ok(())
}

fn references(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(references).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| usize::from(REFERENCES.contains(&key.as_str())) + references(value))
            .sum(),
        _ => 0,
    }
}

fn visit(
    value: &mut Value,
    draft: Draft,
    patterns: Patterns,
    is_branch: bool,
) -> Result<(), String> {
    let schema = match value {
        Value::Array(items) => {
            return items
                .iter_mut()
                .try_for_each(|item| visit(item, draft, patterns, is_branch));
        }
        Value::Object(schema) => schema,
        _ => return Ok(()),
    };
    let draft = schema.get("$schema").map_or(draft, |declared| {
        draft.detect(&json!({ "$schema": declared }))
    });
    let step = json!(Step::of(schema, is_branch));
    for (keyword, member) in schema.iter_mut() {
        match member {
            _ if DATA.contains(&keyword.as_str()) => refuse_hidden_references(member)?,
            Value::Object(named) if MAPS.contains(&keyword.as_str()) => named
                .values_mut()
                .try_for_each(|value| visit(value, draft, patterns, false))?,
            _ => visit(member, draft, patterns, CHOICES.contains(&keyword.as_str()))?,
        }
    }
    let confined = patterns::confine(schema, draft, patterns);
    add_to_all_of(schema, confined);
    if REFERENCES
        .iter()
        .any(|keyword| schema.get(*keyword).is_some_and(Value::is_string))
    {
        step_before_reference(schema, draft, step);
    } else {
        schema.insert(KEYWORD.to_owned(), step);
    }
    Ok(())
}

/// A custom keyword runs after its siblings, and not at all once one fails. `allOf` runs before a reference.
fn step_before_reference(schema: &mut Map<String, Value>, draft: Draft, step: Value) {
    let mut steps = vec![json!({ KEYWORD: step })];
    if matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7) {
        // These drafts ignore whatever stands beside a `$ref`, and would ignore the step too.
        let Some(reference) = schema.remove("$ref") else {
            return;
        };
        steps.push(json!({ "$ref": reference }));
        schema.retain(|keyword, _| {
            !draft.is_known_keyword(keyword)
                || matches!(keyword.as_str(), "$schema" | "definitions")
        });
    }
    add_to_all_of(schema, steps);
}

fn add_to_all_of(schema: &mut Map<String, Value>, more: impl IntoIterator<Item = Value>) {
    for subschema in more {
        if let Value::Array(all) = schema.entry("allOf").or_insert_with(|| json!([])) {
            all.push(subschema);
        }
    }
}

/// A reference into such data would make a schema of it, and one that has no steps.
fn refuse_hidden_references(data: &Value) -> Result<(), String> {
    match data {
        Value::Array(items) => items.iter().try_for_each(refuse_hidden_references),
        Value::Object(members)
            if REFERENCES
                .iter()
                .any(|keyword| members.get(*keyword).is_some_and(Value::is_string)) =>
        {
            Err("a `const` or `enum` holds a `$ref`, which is not supported".to_owned())
        }
        Value::Object(members) => members.values().try_for_each(refuse_hidden_references),
        _ => Ok(()),
    }
}
