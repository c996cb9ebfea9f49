//! A tool as MCP lists it. The source's text is kept, except where a client would refuse the whole list for it.

use std::borrow::Cow;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_index::VIEW_POINTERS;
use toolbay_model::{Install, ListedTool};

use super::envelope::Era;
use super::meta::with_meta;
use super::uris;
use crate::json::{Members, is_object, members_of, to_raw};

/// The characters that a strict pattern in JavaScript allows after a backslash.
const STRICT_ESCAPES: &str = "^$.*+?()[]{}|/bBdDsSwWfnrtvpuxk0123456789";

static MAY_BE_A_TASK: LazyLock<Box<RawValue>> =
    LazyLock::new(|| to_raw(&json!({ "taskSupport": "optional" })));

/// Does its work while it is serialised, so that a long list holds one tool's members at a time.
pub struct McpTool<'a> {
    pub tool: &'a ListedTool,
    pub install: &'a Install,
    pub era: Era,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Written<'a> {
    name: &'a str,
    #[serde(flatten)]
    declared: Members<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<Cow<'a, RawValue>>,
    input_schema: Cow<'a, RawValue>,
}

impl Serialize for McpTool<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let definition = &self.tool.definition;
        let members = match &self.tool.price {
            Some(price) => Cow::Owned(with_meta(
                &definition.members,
                "toolbay/price",
                &price.as_listed(),
            )),
            None => Cow::Borrowed(&*definition.members),
        };
        let mut declared = members_of(&members);
        let meta = declared
            .get("_meta")
            .and_then(|meta| with_routed_view(meta, self.install));
        declared.extend(meta.as_deref().map(|meta| ("_meta".to_owned(), meta)));
        // Only the legacy era says which tools can be tasks, and an MCP server says so of its own.
        if self.era == Era::Modern {
            declared.shift_remove("execution");
        } else if !self.install.source.capabilities.answers_in_mcp_form {
            declared.insert("execution".to_owned(), &MAY_BE_A_TASK);
        }
        let output_schema = declared
            .shift_remove("outputSchema")
            // Older clients hold even a request for payment to the schema.
            .filter(|_| self.tool.price.is_none() || self.era == Era::Modern)
            .and_then(|schema| output_schema(schema, self.era));
        let input_schema = match &definition.input_schema {
            Some(schema) => object_schema(schema, self.era),
            None => Cow::Owned(to_raw(&json!({ "type": "object" }))),
        };
        let written = Written {
            name: self.tool.name.as_str(),
            declared,
            output_schema,
            input_schema,
        };
        written.serialize(serializer)
    }
}

/// `None` when it names no view that can be read here.
fn with_routed_view(meta: &RawValue, install: &Install) -> Option<Box<RawValue>> {
    if !install.needs.has_resources {
        return None;
    }
    let mut meta: Value = serde_json::from_str(meta.get()).ok()?;
    let mut has_view = false;
    for pointer in VIEW_POINTERS {
        if let Some(Value::String(uri)) = meta.pointer_mut(pointer) {
            *uri = uris::listed(&install.authority(), uri);
            has_view = true;
        }
    }
    has_view.then(|| to_raw(&meta))
}

/// The legacy era can describe only a result that is an object.
fn output_schema(schema: &RawValue, era: Era) -> Option<Cow<'_, RawValue>> {
    if era == Era::Modern {
        return Some(Cow::Borrowed(schema));
    }
    let parsed: Value = serde_json::from_str(schema.get()).ok()?;
    if parsed["type"] != "object" || fails_legacy_clients(&parsed) {
        return None;
    }
    Some(object_schema(schema, era))
}

/// They compile each output schema as they list, with OpenAPI's `nullable` and JavaScript's strict patterns.
fn fails_legacy_clients(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(fails_legacy_clients),
        Value::Object(members) => {
            let is_nullable_without_type =
                schema["nullable"].is_boolean() && !members.contains_key("type");
            is_nullable_without_type
                || schema["pattern"].as_str().is_some_and(is_loose_pattern)
                || members.values().any(fails_legacy_clients)
        }
        _ => false,
    }
}

fn is_loose_pattern(pattern: &str) -> bool {
    let mut after_backslashes = pattern.split('\\').skip(1);
    let mut after_groups = pattern.split("(?").skip(1);
    after_backslashes.any(|rest| rest.starts_with(|next| !STRICT_ESCAPES.contains(next)))
        || after_groups.any(|rest| !rest.starts_with([':', '=', '!', '<']))
}

/// The same schema with `type` spelled out and, for the legacy era, with no property that is a bare `true` or `false`.
fn object_schema(schema: &RawValue, era: Era) -> Cow<'_, RawValue> {
    #[derive(Serialize)]
    struct ObjectSchema<'a> {
        r#type: &'static str,
        #[serde(flatten)]
        keywords: Members<'a>,
    }

    let mut keywords = members_of(schema);
    let new_properties = match keywords.get("properties") {
        Some(properties) if era == Era::Legacy => without_boolean_schemas(properties),
        _ => None,
    };
    if keywords.contains_key("type") && new_properties.is_none() {
        return Cow::Borrowed(schema);
    }
    keywords.shift_remove("type");
    if let Some(properties) = &new_properties {
        keywords.insert("properties".to_owned(), properties);
    }
    Cow::Owned(to_raw(&ObjectSchema {
        r#type: "object",
        keywords,
    }))
}

/// `None` when each property is an object already.
fn without_boolean_schemas(properties: &RawValue) -> Option<Box<RawValue>> {
    let properties = members_of(properties);
    if properties.values().copied().all(is_object) {
        return None;
    }
    let mut spelled_out = IndexMap::new();
    for (name, schema) in properties {
        let schema = match schema.get() {
            "true" => to_raw(&json!({})),
            "false" => to_raw(&json!({ "not": {} })),
            _ => schema.to_owned(),
        };
        spelled_out.insert(name, schema);
    }
    Some(to_raw(&spelled_out))
}
