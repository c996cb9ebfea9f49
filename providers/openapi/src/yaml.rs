//! YAML, read as the JSON that it stands for.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolbay_sdk::Value;

pub fn parse(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        // Else an enum of `on` and `off`, or a country `NO`, would be read as booleans.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        // The sandbox's own limits are what bounds a large document.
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
    serde_saphyr::from_str_with_options(text, options).map(|Node(root)| root)
}

/// A `Value` that takes an integer past 64 bits as the nearest float, as it would from JSON. Descriptions that
/// JavaScript wrote have bounds such as -9223372036854776000.
#[derive(Default)]
struct Node(Value);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default()).map(Self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty $(as $nearest:ty)?),)*) => {$(
        fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(Value::from(scalar $(as $nearest)?))
        }
    )*};
}

impl<'de> Visitor<'de> for Node {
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
        visit_f64(f64),
        visit_str(&str),
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(Self(item)) = items.next_element()? {
            array.push(item);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = serde_json::Map::new();
        while let Some((key, Self(value))) = members.next_entry()? {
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
}
