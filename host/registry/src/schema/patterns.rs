//! A pattern is matched in linear time unless it looks around or refers back. One such match can take
//! quadratic time and cannot be interrupted, so it is tried on short text only.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

/// A longer string is left for the upstream to judge.
pub const MAX_BACKTRACKED_LENGTH: usize = 1024;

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

/// What JavaScript takes and Rust's engines do not.
fn translated(pattern: &str) -> String {
    let respellings = [
        ("[^]", r"[\s\S]"),
        (r"\w-", r"\w\-"),
        (r"\d-", r"\d\-"),
        (r"\s-", r"\s\-"),
    ];
    respellings
        .iter()
        .fold(pattern.to_owned(), |pattern, (old, new)| {
            pattern.replace(old, new)
        })
}

/// Gives the subschema that takes the place of a `pattern` that backtracks.
pub fn confine(schema: &mut Map<String, Value>, draft: Draft) -> Option<Value> {
    let Value::String(pattern) = schema.get_mut("pattern")? else {
        return None;
    };
    *pattern = translated(pattern);
    if !backtracks(pattern) {
        return None;
    }
    let pattern = schema.remove("pattern");
    Some(if matches!(draft, Draft::Draft4 | Draft::Draft6) {
        json!({ "anyOf": [{ "minLength": MAX_BACKTRACKED_LENGTH + 1 }, { "pattern": pattern }] })
    } else {
        json!({ "if": { "maxLength": MAX_BACKTRACKED_LENGTH }, "then": { "pattern": pattern } })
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
