//! A tool as MCP lists it. The source's text is kept, except where a client would refuse the whole list for it.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;
use toolbay_model::Offer;
use toolbay_model::json::{self, ObjectWriter};

use super::envelope::Era;

pub type Members<'a> = IndexMap<String, &'a RawValue>;

/// `object` has been checked to be one.
pub fn members(object: &str) -> Members<'_> {
    serde_json::from_str(object).unwrap_or_default()
}

/// The same object, with one member of its `_meta` set to that JSON text.
pub fn with_meta(object: &str, name: &str, value: &str) -> String {
    let mut given = members(object);
    let mut meta = given
        .shift_remove("_meta")
        .map(|meta| members(meta.get()))
        .unwrap_or_default();
    meta.shift_remove(name);
    json::object(|object| {
        given
            .iter()
            .for_each(|(key, value)| _ = object.raw(key, value.get()));
        let mut written = ObjectWriter::new(object.key("_meta"));
        meta.iter()
            .for_each(|(key, value)| _ = written.raw(key, value.get()));
        written.raw(name, value);
    })
}

pub fn write(text: &mut String, offer: &Offer, era: Era) {
    let mut tool = ObjectWriter::new(text);
    tool.string("name", offer.name.as_str());
    let priced = offer
        .price
        .as_ref()
        .map(|price| with_meta(&offer.definition.members, "toolbay/price", &price.to_json()));
    for (key, value) in members(priced.as_ref().unwrap_or(&offer.definition.members)) {
        match key.as_str() {
            // We offer no tasks, whatever the upstream does.
            "execution" => {}
            // The legacy era can describe only a result that is an object.
            "outputSchema" if era == Era::Legacy => {
                let schema: Value = serde_json::from_str(value.get()).unwrap_or_default();
                if schema["type"] == "object" && !trips_old_clients(&schema) {
                    tool.raw(&key, &object_schema(value.get(), era));
                }
            }
            _ => _ = tool.raw(&key, value.get()),
        }
    }
    tool.raw(
        "inputSchema",
        &object_schema(
            offer.definition.input_schema.as_deref().unwrap_or("{}"),
            era,
        ),
    );
}

/// They compile each output schema as they list, with OpenAPI's `nullable` and JavaScript's strict patterns.
fn trips_old_clients(schema: &Value) -> bool {
    let is_loose = |pattern: &str| {
        let has_odd_escape = pattern.split('\\').skip(1).any(|rest| {
            rest.starts_with(|next| !"^$.*+?()[]{}|/bBdDsSwWfnrtvpuxk0123456789".contains(next))
        });
        has_odd_escape
            || pattern
                .split("(?")
                .skip(1)
                .any(|rest| !rest.starts_with([':', '=', '!', '<']))
    };
    match schema {
        Value::Array(items) => items.iter().any(trips_old_clients),
        Value::Object(members) => {
            (schema["nullable"].is_boolean() && !members.contains_key("type"))
                || schema["pattern"].as_str().is_some_and(is_loose)
                || members.values().any(trips_old_clients)
        }
        _ => false,
    }
}

/// The same schema with `type` spelled out and, for the legacy era, with no property that is a bare `true` or `false`.
fn object_schema(text: &str, era: Era) -> Cow<'_, str> {
    let schema = members(text);
    let properties = schema
        .get("properties")
        .filter(|_| era == Era::Legacy)
        .map(|properties| members(properties.get()));
    let properties = properties.filter(|properties| {
        properties
            .values()
            .any(|property| !property.get().starts_with('{'))
    });
    if schema.contains_key("type") && properties.is_none() {
        return text.into();
    }
    let rewritten = json::object(|rewritten| {
        rewritten.string("type", "object");
        for (key, value) in schema.iter().filter(|(key, _)| *key != "type") {
            match properties.as_ref().filter(|_| key == "properties") {
                Some(properties) => write_spelled_out(rewritten.key(key), properties),
                None => _ = rewritten.raw(key, value.get()),
            }
        }
    });
    rewritten.into()
}

fn write_spelled_out(text: &mut String, properties: &Members) {
    let mut object = ObjectWriter::new(text);
    for (name, schema) in properties {
        let spelled_out = match schema.get() {
            "true" => "{}",
            "false" => r#"{"not":{}}"#,
            schema => schema,
        };
        object.raw(name, spelled_out);
    }
}
