//! JSON that passes through as text still has to be measured.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// What one pass over JSON text shows, without building anything.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub depth: usize,
    /// Object members at every level, repeated keys included.
    pub members: usize,
}

pub fn shape(text: &[u8]) -> Shape {
    let mut shape = Shape::default();
    let mut depth = 0usize;
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'[' => {
                depth += 1;
                shape.depth = shape.depth.max(depth);
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b':' => shape.members += 1,
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    shape
}

/// Whether `text`, which parsed as `value`, repeats a key. Parsers disagree on which one counts, so
/// the value that was checked might not be the one that an upstream reads.
pub fn repeats_a_key(text: &str, value: &Value) -> bool {
    fn members(value: &Value) -> usize {
        match value {
            Value::Object(object) => object.len() + object.values().map(members).sum::<usize>(),
            Value::Array(items) => items.iter().map(members).sum(),
            _ => 0,
        }
    }
    shape(text.as_bytes()).members != members(value)
}

/// The same text however a client orders members, spaces tokens or escapes strings. Numbers keep their digits.
/// `text` is valid JSON, within the limit on nesting.
pub fn canonical(text: &str) -> String {
    let mut canonical = String::with_capacity(text.len());
    write_canonical(&mut canonical, text.trim());
    canonical
}

fn write_canonical(canonical: &mut String, text: &str) {
    match text.as_bytes().first() {
        Some(b'{') => {
            // A key with half a surrogate pair is no `String`, and two such objects must still differ.
            let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) else {
                return canonical.push_str(text);
            };
            let mut object = ObjectWriter::new(canonical);
            for (key, value) in members {
                write_canonical(object.key(&key), value.get());
            }
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
            write_array(canonical, items, |canonical, item| {
                write_canonical(canonical, item.get())
            });
        }
        _ => match serde_json::from_str::<String>(text) {
            Ok(string) => write_string(canonical, &string),
            Err(_) => canonical.push_str(text),
        },
    }
}

/// Writes an object whose members are partly JSON text already.
pub struct ObjectWriter<'a> {
    text: &'a mut String,
    empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub fn new(text: &'a mut String) -> Self {
        text.push('{');
        Self { text, empty: true }
    }

    fn separate(&mut self) {
        if !std::mem::take(&mut self.empty) {
            self.text.push(',');
        }
    }

    /// Writes the key, and lends the buffer for one JSON value.
    pub fn key(&mut self, key: &str) -> &mut String {
        self.separate();
        write_string(self.text, key);
        self.text.push(':');
        self.text
    }

    pub fn raw(&mut self, key: &str, json: &str) -> &mut Self {
        self.key(key).push_str(json);
        self
    }

    pub fn string(&mut self, key: &str, value: &str) -> &mut Self {
        write_string(self.key(key), value);
        self
    }

    pub fn flag(&mut self, key: &str, value: bool) -> &mut Self {
        self.raw(key, if value { "true" } else { "false" })
    }

    /// Copies in the members of `object`, which is valid JSON with no space around it.
    pub fn members_of(&mut self, object: &str) -> &mut Self {
        let inside = object
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or_default()
            .trim();
        if !inside.is_empty() {
            self.separate();
            self.text.push_str(inside);
        }
        self
    }
}

impl Drop for ObjectWriter<'_> {
    fn drop(&mut self) {
        self.text.push('}');
    }
}

/// The text of the object that `fill` writes.
pub fn object(fill: impl FnOnce(&mut ObjectWriter)) -> String {
    let mut text = String::new();
    fill(&mut ObjectWriter::new(&mut text));
    text
}

pub fn write_array<T>(
    text: &mut String,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    text.push('[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push(',');
        }
        write(text, item);
    }
    text.push(']');
}

pub fn write_string(text: &mut String, value: &str) {
    if value
        .bytes()
        .all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\')
    {
        text.extend(["\"", value, "\""]);
    } else {
        text.push_str(&Value::from(value).to_string());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const TRICKY_TEXT: &str = r#"[a:{}\[\]"\\\n é]{0,6}"#;

    fn any_json() -> impl Strategy<Value = Value> {
        prop_oneof![
            TRICKY_TEXT.prop_map(Value::from),
            any::<i64>().prop_map(Value::from)
        ]
        .prop_recursive(6, 40, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((TRICKY_TEXT, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    fn depth(value: &Value) -> usize {
        match value {
            Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or(0),
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_shape_of_the_text_is_the_shape_of_the_value(value in any_json()) {
            let text = format!("{value:#}");
            prop_assert_eq!(shape(text.as_bytes()).depth, depth(&value));
            prop_assert!(!repeats_a_key(&text, &value));
            let twice = format!(r#"[{{"k":{text},"\u006b":1}}]"#);
            prop_assert!(repeats_a_key(&twice, &serde_json::from_str(&twice).unwrap()));
        }

        #[test]
        fn canonical_text_ignores_order_and_spacing_and_keeps_every_digit(value in any_json()) {
            let mut sorted = value.clone();
            sorted.sort_all_objects();
            prop_assert_eq!(canonical(&format!("{value:#}")), canonical(&sorted.to_string()));
            prop_assert_eq!(serde_json::from_str::<Value>(&canonical(&value.to_string())).unwrap(), value);
            prop_assert_ne!(canonical("[100000000000000000001]"), canonical("[100000000000000000002]"));
        }

        #[test]
        fn written_objects_parse_to_what_was_written(key in TRICKY_TEXT, text in TRICKY_TEXT, value in any_json()) {
            let written = object(|object| {
                object.members_of("{ }").string(&key, &text).members_of(&format!("{:#}", json!({ "value": value })));
            });
            prop_assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), json!({ key: text, "value": value }));
        }
    }
}
