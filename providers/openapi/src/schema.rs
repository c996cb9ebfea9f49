//! A document's schemas as one self-contained JSON Schema 2020-12, of a size that a model can take.
//!
//! References are written out in place. Only one that leads back to itself goes to `$defs`. A schema
//! that would be too large is made again less deep, and what lies below is left unchecked.

mod keywords;

use std::collections::BTreeSet;

use serde_json::Map;
use toolbay_sdk::{Value, json};

pub use self::keywords::may_be;
use crate::document::Document;
use crate::lenient;

const MAX_BYTES: usize = 64 * 1024;
/// Levels of properties and items, tried in turn. The arguments themselves are level 1.
const DEPTHS: [usize; 7] = [12, 6, 5, 4, 3, 2, 1];
/// Schemas inside schemas of every kind, each of which is two levels of JSON.
const MAX_NESTING: usize = 40;
const MAX_REFERENCES_OPEN: usize = 256;
const CUT_NOTE: &str = "Not spelled out here: see the API's documentation.";

/// One property of a tool's input schema.
pub struct ToolArgument<'a> {
    pub name: String,
    /// The API's name for it, where that cannot be its name here.
    pub title: Option<&'a str>,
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
    /// One of these strings.
    OneOf(Vec<String>),
    /// A body in several types. `also` names further JSON types that any value of will do.
    AnyOf {
        shapes: Vec<Shape<'a>>,
        also: Vec<&'static str>,
    },
}

enum ConvertError {
    TooLarge,
    Unusable(String),
}

pub fn of_arguments(document: &Document, arguments: &[ToolArgument]) -> Result<Value, String> {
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
            open_references: Vec::new(),
            cyclic: BTreeSet::new(),
            nesting: 0,
            read_only_in_group: None,
        };
        match converter.input_schema(arguments) {
            Ok(schema) => return Ok(schema),
            Err(ConvertError::Unusable(reason)) => return Err(reason),
            Err(ConvertError::TooLarge) => {}
        }
    }
    Err("its parameters alone make a schema that is too large".to_owned())
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

struct Converter<'a> {
    document: &'a Document,
    max_depth: usize,
    bytes_left: usize,
    has_files: bool,
    /// The references that are being written out, outermost first.
    open_references: Vec<&'a str>,
    cyclic: BTreeSet<&'a str>,
    nesting: usize,
    /// Set while the parts of an `allOf` are written: the properties that any of them has as `readOnly`.
    read_only_in_group: Option<BTreeSet<&'a str>>,
}

impl<'a> Converter<'a> {
    fn input_schema(&mut self, arguments: &[ToolArgument<'a>]) -> Result<Value, ConvertError> {
        let mut properties = Map::new();
        for argument in arguments {
            let mut schema = self.convert_shape(&argument.shape)?;
            self.describe(&mut schema, argument.description, 1)?;
            if let Some(title) = argument.title {
                schema["title"] = title.into();
            }
            properties.insert(argument.name.clone(), schema);
        }
        let required: Vec<_> = arguments
            .iter()
            .filter(|argument| argument.required)
            .map(|argument| &argument.name)
            .collect();
        // An argument that has no slot would otherwise be dropped without a word.
        let mut root = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        // Writing one definition can find more cycles.
        while let Some(reference) = self.next_undefined(&root["$defs"]) {
            root["$defs"][definition_name(reference)] = self.inline(reference, 2)?;
        }
        Ok(root)
    }

    fn convert_shape(&mut self, shape: &Shape<'a>) -> Result<Value, ConvertError> {
        self.has_files = matches!(shape, Shape::WithFiles(_));
        Ok(match shape {
            Shape::Plain(schema) | Shape::WithFiles(schema) => self.convert(schema, 1)?,
            Shape::Text(media_type) => json!({ "type": "string", "contentMediaType": media_type }),
            Shape::Base64 => {
                json!({ "type": "string", "contentEncoding": "base64", "description": "The bytes, in base64" })
            }
            Shape::OneOf(values) => json!({ "type": "string", "enum": values }),
            Shape::AnyOf { shapes, also } => {
                let mut options = Vec::new();
                for shape in shapes {
                    let option = self.convert_shape(shape)?;
                    if !options.contains(&option) {
                        options.push(option);
                    }
                }
                let mut schema = if options.len() == 1 {
                    options.remove(0)
                } else {
                    json!({ "anyOf": options })
                };
                for kind in also {
                    keywords::allow_type(&mut schema, kind);
                }
                schema
            }
        })
    }

    fn next_undefined(&self, definitions: &Value) -> Option<&'a str> {
        self.cyclic
            .iter()
            .copied()
            .find(|reference| definitions.get(definition_name(reference)).is_none())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), ConvertError> {
        self.bytes_left = self
            .bytes_left
            .checked_sub(bytes)
            .ok_or(ConvertError::TooLarge)?;
        Ok(())
    }

    /// Less is said of what lies deeper.
    fn describe(
        &mut self,
        schema: &mut Value,
        text: Option<&str>,
        depth: usize,
    ) -> Result<(), ConvertError> {
        let text = text.unwrap_or_default().trim();
        if text.is_empty() {
            return Ok(());
        }
        let text = shortened(text, if depth <= 2 { 600 } else { 160 });
        self.spend(text.len() + 18)?;
        schema["description"] = text.into();
        Ok(())
    }

    fn inline(&mut self, reference: &'a str, depth: usize) -> Result<Value, ConvertError> {
        let target = self
            .document
            .lookup(reference)
            .map_err(ConvertError::Unusable)?;
        // A chain of bare references adds nothing to the schema, and so nothing to its nesting.
        let is_link = self.nesting > 0
            && target.get("$ref").is_some()
            && self.open_references.len() < MAX_REFERENCES_OPEN;
        self.nesting -= usize::from(is_link);
        self.open_references.push(reference);
        let schema = self.convert(target, depth);
        self.nesting += usize::from(is_link);
        self.open_references.pop();
        schema
    }

    /// Always an object.
    fn convert(&mut self, source: &'a Value, depth: usize) -> Result<Value, ConvertError> {
        self.nesting += 1;
        self.spend(16)?;
        let mut schema = match source["$ref"].as_str() {
            _ if self.nesting > MAX_NESTING => json!({ "description": CUT_NOTE }),
            Some(reference) if self.open_references.contains(&reference) => {
                self.cyclic.insert(reference);
                json!({ "$ref": format!("#/$defs/{}", definition_name(reference)) })
            }
            Some(reference) => self.inline(reference, depth)?,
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

    fn convert_own(&mut self, source: &'a Value, depth: usize) -> Result<Value, ConvertError> {
        if self.has_files && keywords::is_file(source) {
            return Ok(keywords::file());
        }
        let outer_group = self.read_only_in_group.clone();
        if outer_group.is_none() && source.get("allOf").is_some() {
            self.read_only_in_group = Some(self.read_only_names(source)?);
        }
        let schema = self.convert_keywords(source, depth);
        self.read_only_in_group = outer_group;
        schema
    }

    /// Over the schema and all the parts of its `allOf`.
    fn read_only_names(&mut self, source: &'a Value) -> Result<BTreeSet<&'a str>, ConvertError> {
        let mut names = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut parts = vec![source];
        while let Some(part) = parts.pop() {
            let part = self.document.follow(part).unwrap_or(part);
            if seen.insert(std::ptr::from_ref(part)) {
                if seen.len() > MAX_BYTES {
                    return Err(ConvertError::TooLarge);
                }
                let read_only = lenient::members(&part["properties"])
                    .filter(|(_, property)| is_read_only(self.document, property));
                names.extend(read_only.map(|(name, _)| name.as_str()));
                parts.extend(lenient::items(&part["allOf"]));
            }
        }
        Ok(names)
    }

    fn convert_keywords(&mut self, source: &'a Value, depth: usize) -> Result<Value, ConvertError> {
        let mut schema = keywords::plain(source);
        self.spend(schema.to_string().len())?;
        // Real documents' `oneOf` alternatives overlap, and a cut makes more of them do so.
        for (keyword, written) in [("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")] {
            let options = lenient::items(&source[keyword]);
            if options.is_empty() || schema.get(written).is_some() {
                continue;
            }
            let mut converted = Vec::new();
            for option in options {
                converted.push(self.convert(option, depth)?);
            }
            schema[written] = Value::Array(converted);
        }
        if depth < self.max_depth {
            // What lies below is no part of this schema's `allOf`.
            let group = self.read_only_in_group.take();
            let added = self.add_members(source, &mut schema, depth + 1, group.as_ref());
            self.read_only_in_group = group;
            added?;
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
        group: Option<&BTreeSet<&'a str>>,
    ) -> Result<(), ConvertError> {
        let document = self.document;
        let is_left_out = |name: &str| {
            group.is_some_and(|names| names.contains(name))
                || is_read_only(document, &source["properties"][name])
        };
        for (name, property) in lenient::members(&source["properties"]) {
            if is_left_out(name) {
                continue;
            }
            self.spend(name.len() + 4)?;
            schema["properties"][name] = self.convert(property, depth)?;
        }
        let required: BTreeSet<_> = lenient::items(&source["required"])
            .iter()
            .filter_map(Value::as_str)
            .filter(|name| !is_left_out(name))
            .collect();
        if !required.is_empty() {
            self.spend(required.iter().map(|name| name.len() + 3).sum::<usize>() + 14)?;
            schema["required"] = json!(required);
        }
        match &source["additionalProperties"] {
            _ if source.get("patternProperties").is_some() => {}
            // In a part of an `allOf` it would refuse the other parts' properties, which no API means.
            Value::Bool(false) if group.is_none() => {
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

fn is_read_only(document: &Document, property: &Value) -> bool {
    let is_marked = |schema: &Value| {
        schema["readOnly"] == true
            || document
                .follow(schema)
                .is_ok_and(|target| target["readOnly"] == true)
    };
    is_marked(property) || lenient::items(&property["allOf"]).iter().any(is_marked)
}

/// Needs no escaping in a reference, and differs for each.
fn definition_name(reference: &str) -> String {
    let name = ["#/components/schemas/", "#/definitions/"]
        .iter()
        .find_map(|start| reference.strip_prefix(start))
        .unwrap_or(reference);
    let mut escaped = String::new();
    for character in name.chars() {
        if character.is_ascii_alphanumeric() || "_.".contains(character) {
            escaped.push(character);
        } else {
            escaped += &format!("-{:x}-", u32::from(character));
        }
    }
    escaped
}
