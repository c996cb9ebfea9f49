//! The names and types in an operation's result, as deep as a few of them reach.

use std::collections::BTreeSet;

use serde_json::Map;
use toolbay_sdk::{Value, json};

use super::{Operation, replies};
use crate::document::Document;
use crate::lenient;

/// Levels of properties, tried in turn.
const DEPTHS: [usize; 4] = [4, 3, 2, 1];
const MAX_BYTES: usize = 12_000;
/// About what `"":{"type":"integer"},` takes.
const BYTES_A_SCHEMA: usize = 24;
const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];

pub fn of_result(operation: &Operation) -> Value {
    let body = replies::json_body(operation).and_then(|schema| {
        DEPTHS.into_iter().find_map(|depth| {
            let mut outliner = Outliner {
                document: operation.document,
                bytes_left: MAX_BYTES,
            };
            outliner
                .outline(schema, depth)
                .filter(|outline| outline.to_string().len() <= 2 * MAX_BYTES)
        })
    });
    json!({
        "properties": {
            "status": { "type": "integer" },
            "headers": { "additionalProperties": { "type": "string" } },
            "body": body.unwrap_or_else(|| json!({})),
        },
        "required": ["status", "body"],
    })
}

struct Outliner<'a> {
    document: &'a Document,
    bytes_left: usize,
}

impl<'a> Outliner<'a> {
    /// `None` once it is too large.
    fn outline(&mut self, source: &'a Value, depth: usize) -> Option<Value> {
        self.bytes_left = self.bytes_left.checked_sub(BYTES_A_SCHEMA)?;
        let source = self.document.follow(source).unwrap_or(&Value::Null);
        let mut outline = Map::new();
        let declared = lenient::items(&source["type"])
            .iter()
            .chain([&source["type"]]);
        let mut types: Vec<_> = TYPES
            .into_iter()
            .filter(|name| declared.clone().any(|own| own == name))
            .collect();
        if !types.is_empty() && source["nullable"] == true {
            types.push("null");
        }
        match types[..] {
            [] => None,
            [only] => outline.insert("type".to_owned(), only.into()),
            _ => outline.insert("type".to_owned(), types.into()),
        };
        if source["items"].is_object() {
            outline.insert("items".to_owned(), self.outline(&source["items"], depth)?);
        }

        for (keyword, written) in [("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")] {
            let options = lenient::items(&source[keyword]);
            if !options.is_empty() {
                // A choice counts as a level, or one between many objects would take all the room.
                let depth = depth - usize::from(written == "anyOf" && depth > 1);
                let options: Option<Vec<_>> = options
                    .iter()
                    .map(|option| self.outline(option, depth))
                    .collect();
                outline.insert(written.to_owned(), options?.into());
            }
        }
        if depth == 0 {
            return Some(outline.into());
        }
        let mut properties = Map::new();
        for (name, property) in lenient::members(&source["properties"]) {
            self.bytes_left = self.bytes_left.checked_sub(2 * name.len())?;
            properties.insert(name.clone(), self.outline(property, depth - 1)?);
        }
        if !properties.is_empty() {
            let required = lenient::items(&source["required"])
                .iter()
                .filter_map(Value::as_str);
            let required: BTreeSet<_> = required
                .filter(|name| properties.contains_key(*name))
                .collect();
            outline.insert("required".to_owned(), json!(required));
            outline.insert("properties".to_owned(), properties.into());
        }
        Some(outline.into())
    }
}
