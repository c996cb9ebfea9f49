//! YAML, read as the JSON that it stands for.

use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

/// Their values, and the items of an `enum`, are instances of the schema that they stand in.
const INSTANCE_KEYS: [&str; 3] = ["const", "default", "example"];
/// The key of an object that stands for a number until its text has been looked up. No YAML key holds a raw NUL.
const NUMBER_AT: &str = "\0";

pub fn parse(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        // Else an enum of `on` and `off`, or a country `NO`, would be read as booleans.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        // An id such as 123e45678 is no number.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // A snippet could show a secret.
        with_snippet: false,
        // The size of the text is limited before it comes here.
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    let Node(mut root) = serde_saphyr::from_str_with_options(text, options)?;
    spell_out(&mut root, text, false);
    Ok(root)
}

/// Gives a string's unquoted values the text that they were written in: `1.10`, and not `1.1`.
fn spell_out(value: &mut Value, text: &str, is_string: bool) {
    if let Some([number, start, length]) = value
        .get(NUMBER_AT)
        .and_then(Value::as_array)
        .map(Vec::as_slice)
    {
        let written = || {
            let start = usize::try_from(start.as_u64()?).ok()?;
            text.get(start..)?
                .get(..usize::try_from(length.as_u64()?).ok()?)
        };
        *value = match written() {
            Some(written) if number.is_null() || (is_string && *number.to_string() != *written) => {
                written.into()
            }
            _ => number.clone(),
        };
        return;
    }
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| spell_out(item, text, is_string)),
        Value::Object(members) => {
            let is_string = members.get("type").is_some_and(is_only_string);
            members
                .values_mut()
                .for_each(|member| spell_out(member, text, is_string));
        }
        _ => {}
    }
}

fn is_only_string(types: &Value) -> bool {
    match types.as_array() {
        Some(types) => types.iter().all(|kind| kind == "string" || kind == "null"),
        None => types == "string",
    }
}

/// A `Value` that takes an integer past 64 bits as the nearest float, as it would from JSON. Descriptions that
/// JavaScript wrote have bounds such as -9223372036854776000.
struct Node(Value);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader {
            locates_items: false,
        }
        .deserialize(deserializer)
        .map(Self)
    }
}

/// Notes where a number is written. One that JSON cannot hold comes marked already, as null.
fn located(node: Spanned<Node>) -> Value {
    let span = node.defined.span();
    match node.value.0 {
        number @ Value::Number(_) => {
            json!({ NUMBER_AT: [number, span.byte_offset(), span.byte_len()] })
        }
        other if other.get(NUMBER_AT).is_some() => {
            json!({ NUMBER_AT: [null, span.byte_offset(), span.byte_len()] })
        }
        other => other,
    }
}

struct Reader {
    locates_items: bool,
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty $(as $nearest:ty)?),)*) => {$(
        fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(Value::from(scalar $(as $nearest)?))
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    scalars! {
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128 as f64),
        visit_u128(u128 as f64),
        visit_str(&str),
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(if number.is_finite() {
            number.into()
        } else {
            json!({ NUMBER_AT: [null, null, null] })
        })
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        loop {
            let item = if self.locates_items {
                items.next_element()?.map(located)
            } else {
                items.next_element()?.map(|Node(item)| item)
            };
            match item {
                Some(item) => array.push(item),
                None => return Ok(Value::Array(array)),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = serde_json::Map::new();
        while let Some(key) = members.next_key::<String>()? {
            let value = if INSTANCE_KEYS.contains(&key.as_str()) {
                located(members.next_value()?)
            } else {
                members.next_value_seed(Self {
                    locates_items: key == "enum",
                })?
            };
            object.insert(key, value);
        }
        Ok(Value::Object(object))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn yaml_gives_what_the_same_json_does() {
        let yaml = "200: {minimum: -9223372036854776000, enum: [on, NO, ~, 007, 1.5, true]}";
        let json = r#"{"200": {"minimum": -9223372036854776000, "enum": ["on", "NO", null, "007", 1.5, true]}}"#;
        assert_eq!(super::parse(yaml).ok(), serde_json::from_str(json).ok());
    }

    #[test]
    fn a_string_s_unquoted_values_are_as_they_were_written() {
        let yaml = "é: &v [1.10, 0x1F, 1e3, ~]\r\ndefault:\r\n  a: {enum: *v, default: 1.10, example: 123e45678, type: string, maxLength: 4}\r\n  b: {type: number, default: 1.10, maximum: .inf}";
        let parsed = super::parse(yaml).unwrap();
        let json = r#"{
            "a": {"enum": ["1.10", "0x1F", "1e3", null], "default": "1.10", "example": "123e45678", "type": "string", "maxLength": 4},
            "b": {"type": "number", "default": 1.1, "maximum": null}
        }"#;
        assert_eq!(
            parsed["default"],
            serde_json::from_str::<super::Value>(json).unwrap()
        );
    }
}
