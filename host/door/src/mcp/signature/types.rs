//! A JSON Schema as a TypeScript type.

use indexmap::IndexSet;
use serde_json::{Value, json};
use toolbay_index::plain_prose;

pub const LEFT_OUT: &str = "…";
pub const LEAST_BYTES: usize = LEFT_OUT.len();
/// References and choices, one inside another, with no property between them.
const MAX_INDIRECTIONS: usize = 8;
const MAX_COMMENT_CHARACTERS: usize = 400;
const MAX_OUTLINED_NAME_BYTES: usize = 48;

#[derive(Clone, Copy)]
pub struct Detail {
    /// Of properties.
    levels: usize,
    /// The optional properties of an object, and the values of an enum.
    breadth: usize,
    /// The levels whose properties have their descriptions.
    commented_levels: usize,
}

impl Detail {
    /// From the most to the least.
    pub const ALL: [Self; 14] = [
        Self::new(10, 1000, 10),
        Self::new(5, 200, 3),
        Self::new(3, 100, 2),
        Self::new(6, 100, 0),
        Self::new(4, 40, 0),
        Self::new(3, 40, 0),
        Self::new(3, 20, 0),
        Self::new(3, 10, 0),
        Self::new(2, 24, 0),
        Self::new(2, 12, 0),
        Self::new(2, 6, 0),
        Self::new(1, 8, 0),
        Self::new(1, 3, 0),
        Self::new(1, 0, 0),
    ];

    const fn new(levels: usize, breadth: usize, commented_levels: usize) -> Self {
        Self {
            levels,
            breadth,
            commented_levels,
        }
    }

    pub fn without_comments() -> &'static [Self] {
        &Self::ALL[Self::ALL.partition_point(|detail| detail.commented_levels > 0)..]
    }
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte))
}

pub struct TypeWriter<'a> {
    root: &'a Value,
    detail: Detail,
    /// No pin covers an outline, so none of its free text is shown.
    is_outline: bool,
    max_bytes: usize,
    /// References can make a small schema into a vast one.
    steps_left: usize,
}

impl<'a> TypeWriter<'a> {
    /// In the first of `details` that fits.
    pub fn best(schema: &'a Value, details: &[Detail], max_bytes: usize) -> String {
        Self::first_that_fits(schema, details, max_bytes, false)
    }

    pub fn best_outline(schema: &'a Value, details: &[Detail], max_bytes: usize) -> String {
        Self::first_that_fits(schema, details, max_bytes, true)
    }

    fn first_that_fits(
        root: &'a Value,
        details: &[Detail],
        max_bytes: usize,
        is_outline: bool,
    ) -> String {
        let attempt = |detail: &Detail| {
            Self {
                root,
                detail: *detail,
                is_outline,
                max_bytes,
                steps_left: max_bytes,
            }
            .write(root, 0, 0)
        };
        details
            .iter()
            .find_map(attempt)
            .unwrap_or_else(|| LEFT_OUT.to_owned())
    }

    /// `None` once it is too long.
    fn write(&mut self, schema: &'a Value, level: usize, indirections: usize) -> Option<String> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let values = schema["enum"]
            .as_array()
            .map(Vec::as_slice)
            .or(schema.get("const").map(std::slice::from_ref));
        let text = if indirections > MAX_INDIRECTIONS {
            LEFT_OUT.to_owned()
        } else if let Some(values) = values.filter(|values| !values.is_empty() && !self.is_outline)
        {
            let shown = values.iter().take(self.detail.breadth.max(2)).map(literal);
            let more = (values.len() > self.detail.breadth.max(2)).then(|| LEFT_OUT.to_owned());
            shown.chain(more).collect::<Vec<_>>().join(" | ")
        } else {
            self.write_parts(schema, level, indirections + 1)?
        };
        (text.len() <= self.max_bytes).then_some(text)
    }

    /// All that must hold at once: its own type, what it refers to, and its choices.
    fn write_parts(
        &mut self,
        schema: &'a Value,
        level: usize,
        indirections: usize,
    ) -> Option<String> {
        let list = |key| schema[key].as_array().into_iter().flatten();
        let referred = schema["$ref"]
            .as_str()
            .and_then(|reference| self.root.pointer(reference.strip_prefix('#')?));
        let mut parts = IndexSet::new();
        for part in referred.into_iter().chain(list("allOf")) {
            parts.insert(self.write(part, level, indirections)?);
        }
        let options: Option<IndexSet<_>> = list("anyOf")
            .chain(list("oneOf"))
            .map(|option| self.write(option, level, indirections))
            .collect();
        let options = options?;
        if !options.contains("unknown") {
            parts.insert(Vec::from_iter(options).join(" | "));
        }
        let says_something = |part: &String| !part.is_empty() && part != "unknown";
        parts.retain(says_something);
        if parts.is_empty() || schema.get("properties").is_some() || schema.get("items").is_some() {
            parts.shift_insert(0, self.write_own_types(schema, level, indirections)?);
        }
        if parts.len() == 1 {
            return parts.pop();
        }
        Some(
            parts
                .iter()
                .map(|part| bracketed(part))
                .collect::<Vec<_>>()
                .join(" & "),
        )
    }

    fn write_own_types(
        &mut self,
        schema: &'a Value,
        level: usize,
        indirections: usize,
    ) -> Option<String> {
        let has = |key| schema.get(key).is_some();
        let names: Vec<_> = match &schema["type"] {
            Value::String(name) => vec![name.as_str()],
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            _ if has("properties") || has("additionalProperties") => vec!["object"],
            _ if has("items") => vec!["array"],
            _ => vec![""],
        };
        let mut types = IndexSet::new();
        for name in names {
            types.insert(match name {
                "object" => self.write_object(schema, level, indirections)?,
                "array" => bracketed(&self.write(&schema["items"], level, indirections)?) + "[]",
                "integer" => "number".to_owned(),
                "string" | "number" | "boolean" | "null" => name.to_owned(),
                _ => "unknown".to_owned(),
            });
        }
        Some(Vec::from_iter(types).join(" | "))
    }

    fn write_object(
        &mut self,
        schema: &'a Value,
        level: usize,
        indirections: usize,
    ) -> Option<String> {
        let Some(properties) = schema["properties"]
            .as_object()
            .filter(|properties| !properties.is_empty())
        else {
            return Some(match &schema["additionalProperties"] {
                others @ Value::Object(_) => format!(
                    "Record<string, {}>",
                    self.write(others, level, indirections)?
                ),
                Value::Bool(false) => "{}".to_owned(),
                _ if schema.get("properties").is_some() => "{}".to_owned(),
                _ => "object".to_owned(),
            });
        };
        if level >= self.detail.levels {
            return Some(format!("{{{LEFT_OUT}}}"));
        }
        let required: IndexSet<_> = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .take(self.max_bytes)
            .filter_map(Value::as_str)
            .collect();
        let names: Vec<_> = if self.is_outline {
            let mut all: Vec<_> = properties
                .iter()
                .map(|(name, property)| {
                    (
                        usefulness(name, property, required.contains(name.as_str())),
                        name.as_str(),
                    )
                })
                .collect();
            all.sort_by_key(|(usefulness, _)| std::cmp::Reverse(*usefulness));
            all.into_iter()
                .map(|(_, name)| name)
                .take(self.detail.breadth)
                .collect()
        } else {
            let optional = properties
                .keys()
                .map(String::as_str)
                .filter(|name| !required.contains(name));
            required
                .iter()
                .copied()
                .chain(optional.take(self.detail.breadth))
                .collect()
        };
        let mut fields = Vec::new();
        let has_comments = !self.is_outline && level < self.detail.commented_levels;
        let indent = "  ".repeat(level + 1);
        for (name, property) in names
            .into_iter()
            .filter_map(|name| properties.get_key_value(name))
        {
            if self.is_outline
                && (name.len() > MAX_OUTLINED_NAME_BYTES || name.contains(char::is_whitespace))
            {
                continue;
            }
            let key = if is_identifier(name) {
                name.clone()
            } else {
                literal(&json!(name))
            };

            let mark = if required.contains(name.as_str()) {
                ""
            } else {
                "?"
            };
            let comment = comment_on(property)
                .filter(|_| has_comments)
                .map_or_else(String::new, |text| format!("// {text}\n{indent}"));
            fields.push(format!(
                "{comment}{key}{mark}: {}",
                self.write(property, level + 1, 0)?
            ));
        }
        if fields.len() < properties.len() {
            fields.push(LEFT_OUT.to_owned());
        }
        Some(if has_comments {
            format!(
                "{{\n{indent}{}\n{}}}",
                fields.join(&format!(";\n{indent}")),
                &indent[2..]
            )
        } else {
            format!("{{{}}}", fields.join("; "))
        })
    }
}

/// In a result, a script most often needs what names a row, then the rows of a page, and then what is always there.
fn usefulness(name: &str, property: &Value, is_required: bool) -> (bool, bool, bool) {
    let has_parts = ["properties", "items"]
        .iter()
        .any(|key| property.get(key).is_some());
    let is_plain = property["type"].is_string() && property["type"] != "object";
    (
        ["id", "name", "status", "body"].contains(&name),
        has_parts || is_plain,
        is_required,
    )
}

/// JSON lets these two stand as they are, and some readers end a line at them.
fn literal(value: &Value) -> String {
    value
        .to_string()
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

fn comment_on(schema: &Value) -> Option<String> {
    let described = schema["description"]
        .as_str()
        .map(|text| plain_prose(text, MAX_COMMENT_CHARACTERS));
    let facts = ["format", "pattern", "minimum", "maximum", "default"]
        .into_iter()
        .filter_map(|key| Some(format!("@{key} {}", literal(schema.get(key)?))));
    Some(
        described
            .into_iter()
            .chain(facts)
            .collect::<Vec<_>>()
            .join(" "),
    )
    .filter(|text| !text.is_empty())
}

/// Brackets around a type that needs none do no harm, so this does not look inside an object's.
fn bracketed(text: &str) -> String {
    let is_one_object = text.starts_with('{')
        && text.ends_with('}')
        && !text.contains("} | ")
        && !text.contains("} & ")
        && !text.contains("] | ");
    if is_one_object || !text.contains(['|', '&']) {
        text.to_owned()
    } else {
        format!("({text})")
    }
}
