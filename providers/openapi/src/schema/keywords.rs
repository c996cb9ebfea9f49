//! The keywords that hold no schema. One whose value would make the whole schema invalid is left out.

use std::collections::BTreeSet;

use toolbay_sdk::{Value, json};

use crate::lenient;

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];
const BOUNDS: [&str; 5] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];
const COUNTS: [&str; 6] = [
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

/// More would not fit in a schema, and are left for the API to judge.
const MAX_ENUM_VALUES: usize = 4096;

pub fn plain(source: &Value) -> Value {
    let mut schema = json!({});
    for (keyword, value) in lenient::members(source) {
        let unquoted = unquoted_number(keyword, value);
        let value = unquoted.as_ref().unwrap_or(value);
        if is_kept(keyword, value) {
            schema[keyword] = value.clone();
        }
    }
    // Before OpenAPI 3.1 these were flags on the bounds.
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if source[flag] == true
            && let Some(keywords) = schema.as_object_mut()
            && let Some(limit) = keywords.remove(bound)
        {
            schema[flag] = limit;
        }
    }
    let types =
        if source["format"] == "int-or-string" || source["x-kubernetes-int-or-string"] == true {
            vec!["string", "integer"]
        } else {
            known_types(&source["type"])
        };
    match types.as_slice() {
        [] => {}
        [only] => schema["type"] = json!(only),
        several => schema["type"] = json!(several),
    }
    let values = enum_values(&source["enum"], &types);
    if !values.is_empty() {
        schema["enum"] = Value::Array(values);
    }
    schema
}

/// Documents that were converted from another format often have their numbers in quotes.
fn unquoted_number(keyword: &str, value: &Value) -> Option<Value> {
    if !BOUNDS.contains(&keyword) && !COUNTS.contains(&keyword) {
        return None;
    }
    let number = value.as_str()?.parse().ok()?;
    Some(Value::Number(number))
}

fn is_kept(keyword: &str, value: &Value) -> bool {
    match keyword {
        "format" | "pattern" => value.is_string(),
        "uniqueItems" | "deprecated" => *value == true,
        // A fraction would refuse 0.07 as a multiple of 0.01.
        "multipleOf" => value.as_u64().is_some_and(|step| step > 0),
        "const" | "default" => !value.to_string().contains("\"$ref\""),
        _ if BOUNDS.contains(&keyword) => value.is_number(),
        _ if COUNTS.contains(&keyword) => value.is_u64(),
        _ => false,
    }
}

fn known_types(declared: &Value) -> Vec<&'static str> {
    let declared = match declared {
        Value::Array(several) => several.as_slice(),
        only => std::slice::from_ref(only),
    };
    TYPES
        .into_iter()
        .filter(|known| declared.iter().any(|declared| declared == known))
        .collect()
}

fn enum_values(declared: &Value, types: &[&str]) -> Vec<Value> {
    if lenient::items(declared).len() > MAX_ENUM_VALUES {
        return Vec::new();
    }
    let mut values = Vec::new();
    let mut seen = BTreeSet::new();
    for value in lenient::items(declared) {
        let value = match value {
            // YAML makes numbers and booleans of an enum's unquoted strings.
            Value::Number(_) | Value::Bool(_) if types == ["string"] => value.to_string().into(),
            _ => value.clone(),
        };
        let is_new = seen.insert(value.to_string());
        if is_new {
            values.push(value);
        }
    }
    values
}

pub fn may_be(schema: &Value, kind: &str) -> bool {
    let declared = &schema["type"];
    declared == kind || lenient::items(declared).iter().any(|each| each == kind)
}

pub fn allow_null(schema: &mut Value) {
    if ["$ref", "allOf", "anyOf", "const"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
    {
        *schema = json!({ "anyOf": [schema.take(), { "type": "null" }] });
        return;
    }
    if let Some(kind) = schema["type"].as_str()
        && kind != "null"
    {
        schema["type"] = json!([kind, "null"]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(values)) = schema.get_mut(keyword)
            && !values.contains(&null)
        {
            values.push(null);
        }
    }
}

/// Lets any value of that JSON type pass. The keywords of objects say nothing of other values, so they can stay.
pub fn allow_type(schema: &mut Value, kind: &str) {
    if may_be(schema, kind) {
        return;
    }
    let mut any = json!({ "type": kind });
    if kind == "array" {
        any["items"] = json!({});
    }
    if ["$ref", "allOf", "anyOf", "const", "enum"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
    {
        *schema = json!({ "anyOf": [schema.take(), any] });
        return;
    }
    let mut types = known_types(&schema["type"]);
    if !types.is_empty() {
        types.push(kind);
        schema["type"] = json!(types);
        if let Some(items) = any.get("items") {
            schema["items"] = items.clone();
        }
    }
}

pub fn is_file(source: &Value) -> bool {
    source["type"] == "file"
        || source["format"] == "binary"
        || source.get("contentMediaType").is_some()
}

pub fn file() -> Value {
    let text = json!({ "type": "string" });
    json!({
        "type": "object",
        "properties": { "filename": text, "base64": text, "contentType": text },
        "required": ["filename", "base64"],
    })
}
