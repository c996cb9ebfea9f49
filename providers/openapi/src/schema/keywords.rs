//! The keywords that hold no schema. One whose value would make the whole schema invalid is left out.

use std::collections::BTreeSet;

use toolbay_sdk::{Value, json};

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

pub fn plain(source: &Value) -> Value {
    let mut schema = json!({});
    for (keyword, value) in source.as_object().into_iter().flatten() {
        // Documents that were converted from another format often have their numbers in quotes.
        let is_numeric = BOUNDS.contains(&keyword.as_str()) || COUNTS.contains(&keyword.as_str());
        let unquoted = value
            .as_str()
            .filter(|_| is_numeric)
            .and_then(|text| text.parse().ok())
            .map(Value::Number);
        let value = unquoted.as_ref().unwrap_or(value);
        let fits = match keyword.as_str() {
            "format" | "pattern" => value.is_string(),
            "uniqueItems" | "deprecated" => *value == true,
            // A fraction would refuse 0.07 as a multiple of 0.01.
            "multipleOf" => value.as_u64().is_some_and(|step| step > 0),
            "const" | "default" => !value.to_string().contains("\"$ref\""),
            keyword if BOUNDS.contains(&keyword) => value.is_number(),
            keyword => COUNTS.contains(&keyword) && value.is_u64(),
        };
        if fits {
            schema[keyword] = value.clone();
        }
    }
    // Before OpenAPI 3.1 these were flags on the bounds.
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if let Some(limit) = schema
            .as_object_mut()
            .filter(|_| source[flag] == true)
            .and_then(|schema| schema.remove(bound))
        {
            schema[flag] = limit;
        }
    }
    let declared = source["type"]
        .as_array()
        .map_or(std::slice::from_ref(&source["type"]), Vec::as_slice);
    let types: Vec<_> = TYPES
        .into_iter()
        .filter(|known| declared.iter().any(|declared| declared == known))
        .collect();
    match types.as_slice() {
        [] => {}
        [only] => schema["type"] = json!(only),
        several => schema["type"] = json!(several),
    }
    if let Some(values) = source["enum"]
        .as_array()
        .filter(|values| !values.is_empty())
    {
        // YAML makes numbers and booleans of an enum's unquoted strings.
        let as_declared = |value: &Value| {
            if types == ["string"] && (value.is_number() || value.is_boolean()) {
                value.to_string().into()
            } else {
                value.clone()
            }
        };
        let mut seen = BTreeSet::new();
        schema["enum"] = values
            .iter()
            .map(as_declared)
            .filter(|value| seen.insert(value.to_string()))
            .collect();
    }
    schema
}

pub fn may_be(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"]
            .as_array()
            .is_some_and(|types| types.iter().any(|each| each == kind))
}

pub fn allow_null(schema: &mut Value) {
    if ["$ref", "allOf", "anyOf", "const"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
    {
        *schema = json!({ "anyOf": [schema.take(), { "type": "null" }] });
        return;
    }
    if let Some(kind) = schema["type"].as_str().filter(|kind| *kind != "null") {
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

pub fn file() -> Value {
    let text = json!({ "type": "string" });
    json!({ "type": "object", "properties": { "filename": text, "base64": text, "contentType": text }, "required": ["filename", "base64"] })
}
