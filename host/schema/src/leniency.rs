//! Schemas that servers really list, and that a strict reading would refuse.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use super::watch::{DATA, MAPS};

/// Where the targets of references go that an older draft would have us drop.
const MOVED: &str = "x-toolbay-moved";
/// Null is a value of its own for these.
const TAKES_NULL: [&str; 5] = ["const", "default", "example", "examples", "enum"];

fn for_each_schema(value: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| for_each_schema(item, visit)),
        Value::Object(schema) => {
            visit(schema);
            for (keyword, member) in schema {
                match member {
                    _ if DATA.contains(&keyword.as_str())
                        || TAKES_NULL.contains(&keyword.as_str()) => {}
                    Value::Object(named) if MAPS.contains(&keyword.as_str()) => named
                        .values_mut()
                        .for_each(|value| for_each_schema(value, visit)),
                    _ => for_each_schema(member, visit),
                }
            }
        }
        _ => {}
    }
}

/// Some languages write a field that they leave out as null, and draft 3 put `required` in the property itself.
/// Clients refuse a whole list for either, so the schema is stored as it was meant. `None` when it has neither.
pub fn mended(text: &str) -> Option<String> {
    let original: Value = serde_json::from_str(text).ok()?;
    let mut schema = original.clone();
    for_each_schema(&mut schema, &mut |schema| {
        schema.retain(|keyword, value| {
            !value.is_null()
                || (TAKES_NULL.contains(&keyword.as_str())
                    && !matches!(keyword.as_str(), "enum" | "examples"))
        });
        schema.retain(|keyword, value| !(keyword == "required" && value.is_boolean()));
        let properties = schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let flagged: Vec<Value> = properties
            .filter(|(_, property)| property["required"] == true)
            .map(|(name, _)| name.as_str().into())
            .collect();
        if !flagged.is_empty() {
            schema.entry("required").or_insert(flagged.into());
        }
    });
    (schema != original).then(|| schema.to_string())
}

/// The schema under each draft that it may have been written for, when its own reading fails.
pub fn under_other_drafts(schema: &Value) -> impl Iterator<Item = Value> {
    let drafts = [
        "http://json-schema.org/draft-07/schema#",
        "http://json-schema.org/draft-04/schema#",
    ];
    drafts
        .into_iter()
        .filter(|_| schema.is_object())
        .map(|draft| {
            let mut schema = schema.clone();
            schema["$schema"] = draft.into();
            schema
        })
}

/// Before 2019, what stands beside a `$ref` is ignored, and our copy drops it. A reference may still point into it,
/// so its target is copied to a place of its own.
pub fn rescue_siblings(root: &mut Value, max_bytes: usize) -> Result<(), String> {
    if !matches!(
        Draft::Draft202012.detect(root),
        Draft::Draft4 | Draft::Draft6 | Draft::Draft7
    ) {
        return Ok(());
    }
    let original = root.clone();
    let mut pointers: Vec<String> = Vec::new();
    for_each_schema(root, &mut |schema| {
        let reference = schema
            .get("$ref")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
        if let Some(pointer) = pointer
            .strip_prefix('#')
            .filter(|pointer| passes_a_reference(&original, pointer))
        {
            let number = pointers
                .iter()
                .position(|known| known == pointer)
                .unwrap_or_else(|| {
                    pointers.push(pointer.to_owned());
                    pointers.len() - 1
                });
            schema["$ref"] = format!("#/{MOVED}/{number}").into();
        }
    });
    let mut moved = Vec::new();
    let mut bytes = 0;
    for pointer in &pointers {
        let target = root
            .pointer(pointer)
            .ok_or_else(|| format!("the reference #{pointer} points at nothing"))?;
        bytes += target.to_string().len();
        if bytes > max_bytes {
            return Err("its references beside other references are too large".to_owned());
        }
        moved.push(target.clone());
    }
    if !moved.is_empty() {
        root[MOVED] = json!(moved);
    }
    Ok(())
}

fn passes_a_reference(root: &Value, pointer: &str) -> bool {
    let mut node = root;
    for segment in pointer.split('/').skip(1) {
        if node["$ref"].is_string() && segment != "definitions" {
            return true;
        }
        match node.pointer(&format!("/{segment}")) {
            Some(inner) => node = inner,
            None => return false,
        }
    }
    false
}
