//! A pattern is matched in linear time unless it looks around or refers back. One such match can take
//! quadratic time and cannot be interrupted, so the length of its text is limited.

use jsonschema::{Draft, Keyword, ValidationError};
use serde_json::{Map, Value, json};

use super::dialect::translated;
use super::watch::{self, Stop};

/// Passes a value that a pattern which backtracks is to be tried on.
pub const KEYWORD: &str = "x-toolbay-tried";
/// A string of up to this many characters is always tried.
pub const MAX_BACKTRACKED_LENGTH: usize = 1024;
pub const MAX_LONG_LENGTH: usize = 16 * 1024;

/// What becomes of a longer string.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LongStrings {
    LeftToUpstream,
    /// The check stops, and is made again off the async threads.
    Postponed,
    Tried,
}

/// Testing each pattern doubles the cost of compiling it, so that is done only for a schema that has failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patterns {
    Trusted,
    Tested,
    /// No `pattern` makes a schema unusable, so a listing need not compile any.
    Skipped,
}

pub struct IsTried {
    pub is_readable: bool,
}

impl<'i> Keyword<'i> for IsTried {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            Ok(())
        } else {
            Err(ValidationError::custom("it is too long to be tried"))
        }
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        let length = instance.as_str().map_or(0, |text| text.chars().count());
        match watch::long_strings() {
            _ if self.is_readable && length <= MAX_BACKTRACKED_LENGTH => true,
            LongStrings::LeftToUpstream => false,
            _ if !self.is_readable && instance.is_string() => watch::stop(Stop::Unreadable),
            _ if length > MAX_LONG_LENGTH => watch::stop(Stop::TooLong),
            LongStrings::Postponed => watch::stop(Stop::Exhausted),
            LongStrings::Tried => true,
        }
    }
}

pub fn backtracks(pattern: &str) -> bool {
    let refers_back = pattern
        .split('\\')
        .skip(1)
        .any(|rest| rest.starts_with(['1', '2', '3', '4', '5', '6', '7', '8', '9', 'k']));
    refers_back
        || [
            "(?=", "(?!", "(?<=", "(?<!", "(?>", "(?(", "*+", "++", "?+", "}+", "\\b", "\\B",
            "\\G", "\\K", "\\g",
        ]
        .iter()
        .any(|mark| pattern.contains(mark))
}

/// Gives the subschema that takes the place of a `pattern` that backtracks, or cannot be read.
pub fn confine(schema: &mut Map<String, Value>, draft: Draft, patterns: Patterns) -> Option<Value> {
    if let Some(Value::Object(by_pattern)) = schema.get_mut("patternProperties") {
        let respelled = std::mem::take(by_pattern)
            .into_iter()
            .map(|(pattern, schema)| (translated(&pattern), schema));
        by_pattern.extend(respelled);
    }
    let Value::String(pattern) = schema.get_mut("pattern")? else {
        return None;
    };
    if patterns == Patterns::Skipped {
        schema.remove("pattern");
        return None;
    }
    *pattern = translated(pattern);
    if patterns == Patterns::Tested
        && jsonschema::options()
            .build(&json!({ "pattern": pattern }))
            .is_err()
    {
        schema.remove("pattern");
        return Some(
            json!({ "anyOf": [{ "not": { KEYWORD: false } }, { "not": { "type": "string" } }] }),
        );
    }
    if !backtracks(pattern) {
        return None;
    }
    let pattern = schema.remove("pattern");
    Some(if matches!(draft, Draft::Draft4 | Draft::Draft6) {
        json!({ "anyOf": [{ "not": { KEYWORD: true } }, { "pattern": pattern }] })
    } else {
        json!({ "if": { KEYWORD: true }, "then": { "pattern": pattern } })
    })
}

/// `patternProperties` cannot be confined in that way, so there the keys are.
pub fn has_long_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_long_key),
        Value::Object(members) => members
            .iter()
            .any(|(key, value)| key.len() > MAX_BACKTRACKED_LENGTH || has_long_key(value)),
        _ => false,
    }
}
