//! A document's schemas as one self-contained JSON Schema 2020-12, of a size that a model can take.
//!
//! References are written out in place. Only one that leads back to itself goes to `$defs`. A schema
//! that would be too large is made again less deep, and what lies below is left unchecked.

mod keywords;

use std::collections::BTreeSet;

use serde_json::Map;
use toolbay_sdk::{Value, json};

use crate::document::Document;

const MAX_BYTES: usize = 64 * 1024;
/// Levels of properties and items, tried in turn. The arguments themselves are level 1.
const DEPTHS: [usize; 7] = [12, 6, 5, 4, 3, 2, 1];
/// Schemas inside schemas of every kind, each of which is two levels of JSON.
const MAX_NESTING: usize = 40;
const CUT_NOTE: &str = "Not spelled out here: see the API's documentation.";

pub struct Field<'a> {
    pub name: String,
    pub shape: Shape<'a>,
    pub description: Option<&'a str>,
    pub required: bool,
}

pub enum Shape<'a> {
    Plain(&'a Value),
    /// Its binary strings are files of a multipart form.
    WithFiles(&'a Value),
    /// A whole body of that media type.
    Text(String),
    Base64,
}

enum Stop {
    TooLarge,
    Unusable(String),
}

pub fn of_fields(document: &Document, fields: &[Field]) -> Result<Value, String> {
    for max_depth in DEPTHS {
        // The last try has room for an operation with thousands of plain parameters.
        let bytes_left = if max_depth == 1 {
            8 * MAX_BYTES
        } else {
            MAX_BYTES
        };
        let mut converter = Converter {
            document,
            max_depth,
            bytes_left,
            has_files: false,
            trail: Vec::new(),
            cyclic: BTreeSet::new(),
            nesting: 0,
        };
        match converter.arguments(fields) {
            Ok(schema) => return Ok(schema),
            Err(Stop::Unusable(reason)) => return Err(reason),
            Err(Stop::TooLarge) => {}
        }
    }
    Err("its parameters alone make a schema that is too large".to_owned())
}

pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

struct Converter<'a> {
    document: &'a Document,
    max_depth: usize,
    bytes_left: usize,
    has_files: bool,
    /// The references that are being written out, outermost first.
    trail: Vec<&'a str>,
    cyclic: BTreeSet<&'a str>,
    nesting: usize,
}

impl<'a> Converter<'a> {
    fn arguments(&mut self, fields: &[Field<'a>]) -> Result<Value, Stop> {
        let mut properties = Map::new();
        for field in fields {
            self.has_files = matches!(field.shape, Shape::WithFiles(_));
            let mut schema = match &field.shape {
                Shape::Plain(schema) | Shape::WithFiles(schema) => self.convert(schema, 1)?,
                Shape::Text(media_type) => {
                    json!({ "type": "string", "contentMediaType": media_type })
                }
                Shape::Base64 => {
                    json!({ "type": "string", "contentEncoding": "base64", "description": "The bytes, in base64" })
                }
            };
            self.describe(&mut schema, field.description, 1)?;
            properties.insert(field.name.clone(), schema);
        }
        let required: Vec<_> = fields
            .iter()
            .filter(|field| field.required)
            .map(|field| &field.name)
            .collect();
        // An argument that has no slot would otherwise be dropped without a word.
        let mut root = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        while let Some(reference) = self
            .cyclic
            .iter()
            .copied()
            .find(|reference| root["$defs"].get(definition_name(reference)).is_none())
        {
            root["$defs"][definition_name(reference)] = self.write_out(reference, 2)?;
        }
        Ok(root)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Stop> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Stop::TooLarge)?;
        Ok(())
    }

    /// Less is said of what lies deeper.
    fn describe(
        &mut self,
        schema: &mut Value,
        text: Option<&str>,
        depth: usize,
    ) -> Result<(), Stop> {
        let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(());
        };
        let text = shortened(text, if depth <= 2 { 600 } else { 160 });
        self.spend(text.len() + 18)?;
        schema["description"] = text.into();
        Ok(())
    }

    fn write_out(&mut self, reference: &'a str, depth: usize) -> Result<Value, Stop> {
        let target = self.document.lookup(reference).map_err(Stop::Unusable)?;
        self.trail.push(reference);
        let schema = self.convert(target, depth);
        self.trail.pop();
        schema
    }

    /// Always an object.
    fn convert(&mut self, source: &'a Value, depth: usize) -> Result<Value, Stop> {
        self.nesting += 1;
        self.spend(16)?;
        let mut schema = match source["$ref"].as_str() {
            _ if self.nesting > MAX_NESTING => json!({ "description": CUT_NOTE }),
            Some(reference) if self.trail.contains(&reference) => {
                self.cyclic.insert(reference);
                json!({ "$ref": format!("#/$defs/{}", definition_name(reference)) })
            }
            Some(reference) => self.write_out(reference, depth)?,
            None if *source == false => json!({ "not": {} }),
            None => self.convert_own(source, depth)?,
        };
        if source["nullable"] == true || source["x-nullable"] == true {
            keywords::allow_null(&mut schema);
        }
        self.describe(&mut schema, source["description"].as_str(), depth)?;
        self.nesting -= 1;
        Ok(schema)
    }

    fn convert_own(&mut self, source: &'a Value, depth: usize) -> Result<Value, Stop> {
        if self.has_files
            && (source["type"] == "file"
                || source["format"] == "binary"
                || source.get("contentMediaType").is_some())
        {
            return Ok(keywords::file());
        }
        let mut schema = keywords::plain(source);
        self.spend(schema.to_string().len())?;
        // Real documents' `oneOf` alternatives overlap, and a cut makes more of them do so.
        for (keyword, written) in [("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")] {
            if let Some(options) = source[keyword]
                .as_array()
                .filter(|options| !options.is_empty() && schema.get(written).is_none())
            {
                schema[written] = options
                    .iter()
                    .map(|option| self.convert(option, depth))
                    .collect::<Result<_, _>>()?;
            }
        }
        if depth < self.max_depth {
            self.add_members(source, &mut schema, depth + 1)?;
        } else if source.get("properties").is_some() {
            self.describe(&mut schema, Some(CUT_NOTE), depth)?;
        }
        if keywords::may_be(&schema, "array") && schema.get("items").is_none() {
            schema["items"] = json!({});
        }
        Ok(schema)
    }

    fn add_members(
        &mut self,
        source: &'a Value,
        schema: &mut Value,
        depth: usize,
    ) -> Result<(), Stop> {
        let document = self.document;
        let is_read_only = |property: &Value| {
            property["readOnly"] == true
                || document
                    .follow(property)
                    .is_ok_and(|target| target["readOnly"] == true)
        };
        for (name, property) in source["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, property)| !is_read_only(property))
        {
            self.spend(name.len() + 4)?;
            schema["properties"][name] = self.convert(property, depth)?;
        }
        let required = source["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let required: BTreeSet<_> = required
            .filter(|name| !is_read_only(&source["properties"][name]))
            .collect();
        if !required.is_empty() {
            self.spend(required.iter().map(|name| name.len() + 3).sum::<usize>() + 14)?;
            schema["required"] = json!(required);
        }
        match &source["additionalProperties"] {
            _ if source.get("patternProperties").is_some() => {}
            Value::Bool(false) => {
                self.spend(30)?;
                schema["additionalProperties"] = false.into();
            }
            others @ Value::Object(_) => {
                schema["additionalProperties"] = self.convert(others, depth)?
            }
            _ => {}
        }
        // A tuple's positions are left unchecked.
        if source["items"].is_object() && source.get("prefixItems").is_none() {
            schema["items"] = self.convert(&source["items"], depth)?;
        }
        Ok(())
    }
}

/// Needs no escaping in a reference, and differs for each.
fn definition_name(reference: &str) -> String {
    let name = ["#/components/schemas/", "#/definitions/"]
        .iter()
        .find_map(|start| reference.strip_prefix(start))
        .unwrap_or(reference);
    name.chars()
        .map(|each| {
            if each.is_ascii_alphanumeric() || "_.".contains(each) {
                each.to_string()
            } else {
                format!("-{:x}-", u32::from(each))
            }
        })
        .collect()
}
