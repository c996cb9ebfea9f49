//! A few references can make validation exponential, and the validator cannot be interrupted. So our
//! copy of a schema gets one more keyword all through it, which always passes and watches the clock.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use jsonschema::{Draft, Keyword, ValidationError};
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

#[derive(Clone, Copy)]
struct Allowance {
    deadline: Instant,
    stack_base: usize,
    long_strings: LongStrings,
}

thread_local! {
    static ALLOWANCE: Cell<Option<Allowance>> = const { Cell::new(None) };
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

pub struct Step;

impl<'i> Keyword<'i> for Step {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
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
    visit(schema, Draft::Draft202012, patterns)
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

fn visit(value: &mut Value, draft: Draft, patterns: Patterns) -> Result<(), String> {
    let schema = match value {
        Value::Array(items) => {
            return items
                .iter_mut()
                .try_for_each(|item| visit(item, draft, patterns));
        }
        Value::Object(schema) => schema,
        _ => return Ok(()),
    };
    let draft = schema.get("$schema").map_or(draft, |declared| {
        draft.detect(&json!({ "$schema": declared }))
    });
    for (keyword, member) in schema.iter_mut() {
        match member {
            _ if DATA.contains(&keyword.as_str()) => refuse_hidden_references(member)?,
            Value::Object(named) if MAPS.contains(&keyword.as_str()) => named
                .values_mut()
                .try_for_each(|value| visit(value, draft, patterns))?,
            _ => visit(member, draft, patterns)?,
        }
    }
    let confined = patterns::confine(schema, draft, patterns);
    add_to_all_of(schema, confined);
    if REFERENCES
        .iter()
        .any(|keyword| schema.get(*keyword).is_some_and(Value::is_string))
    {
        step_before_reference(schema, draft);
    } else {
        schema.insert(KEYWORD.to_owned(), true.into());
    }
    Ok(())
}

/// A custom keyword runs after its siblings, and not at all once one fails. `allOf` runs before a reference.
fn step_before_reference(schema: &mut Map<String, Value>, draft: Draft) {
    let mut steps = vec![json!({ KEYWORD: true })];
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
