//! The modern era repeats parts of a request in its headers, for proxies to route by.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use toolbay_sdk::Value;

const MARK: &str = "x-mcp-header";

/// An argument that also travels as `Mcp-Param-<header>`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct MirroredParameter {
    pub header: String,
    path: Vec<String>,
}

impl MirroredParameter {
    pub fn value_in(&self, arguments: &Value) -> Option<String> {
        let mut value = arguments;
        for key in &self.path {
            value = value.get(key)?;
        }
        match value {
            Value::String(text) => Some(encode(text)),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        }
    }
}

/// Wraps a value that a header could not carry as it is.
pub fn encode(value: &str) -> String {
    let plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if plain {
        value.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
    }
}

/// The marked properties of an input schema, or why the tool must be dropped.
pub fn mirrored_parameters(schema: &Value) -> Result<Vec<MirroredParameter>, String> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    let mut seen = BTreeSet::new();
    for MirroredParameter { header, .. } in &found {
        let is_new = seen.insert(header.to_ascii_lowercase());
        if !is_new {
            return Err(format!("two properties have the {MARK} `{header}`"));
        }
    }
    Ok(found)
}

/// `path` is `None` once the way down has left `properties`.
fn collect(
    schema: &Value,
    path: Option<&[&str]>,
    found: &mut Vec<MirroredParameter>,
) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        for schema in schemas {
            collect(schema, None, found)?;
        }
        return Ok(());
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => found.push(marked(schema, value, path)?),
            "const" | "enum" | "default" | "examples" => {}
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let deeper = match path {
                        Some(path) if keyword == "properties" => Some([path, &[name]].concat()),
                        _ => None,
                    };
                    collect(inner, deeper.as_deref(), found)?;
                }
            }
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn marked(
    schema: &Value,
    mark: &Value,
    path: Option<&[&str]>,
) -> Result<MirroredParameter, String> {
    let is_token_byte =
        |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    let Some(header) = mark
        .as_str()
        .filter(|name| !name.is_empty() && name.bytes().all(is_token_byte))
    else {
        return Err(format!("{MARK} {mark} is not an HTTP token"));
    };
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        return Err(format!(
            "{MARK} `{header}` is not on a property reached through `properties` alone"
        ));
    };
    let types = match &schema["type"] {
        Value::Array(types) => types.as_slice(),
        only => std::slice::from_ref(only),
    };
    let fits_a_header = |name: &Value| {
        matches!(
            name.as_str(),
            Some("string" | "integer" | "boolean" | "null")
        )
    };
    if !types.iter().all(fits_a_header) {
        return Err(format!(
            "{MARK} `{header}` is not on a string, integer or boolean"
        ));
    }
    Ok(MirroredParameter {
        header: header.to_owned(),
        path: path.iter().map(|&key| key.to_owned()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use toolbay_sdk::json;

    use super::*;

    fn mark(kind: &str, header: &str) -> Value {
        json!({ "type": kind, MARK: header })
    }

    fn refusal_of(properties: Value) -> String {
        mirrored_parameters(&json!({ "properties": properties })).unwrap_err()
    }

    /// Its property has the mark's own name, which must not be taken for a mark.
    fn nested_parameter() -> MirroredParameter {
        let inner = json!({ "properties": { MARK: mark("integer", "N") } });
        let schema = json!({ "properties": { "a": inner } });
        mirrored_parameters(&schema).unwrap().remove(0)
    }

    #[test]
    fn a_nested_property_is_mirrored() {
        let value = nested_parameter().value_in(&json!({ "a": { MARK: 7 } }));
        assert_eq!(value.as_deref(), Some("7"));
    }

    #[test]
    fn a_null_is_not_mirrored() {
        let value = nested_parameter().value_in(&json!({ "a": { MARK: null } }));
        assert_eq!(value, None);
    }

    #[test]
    fn a_mark_on_a_number_is_refused() {
        let refusal = refusal_of(json!({ "a": mark("number", "A") }));
        assert!(refusal.contains("string, integer or boolean"), "{refusal}");
    }

    #[test]
    fn a_mark_that_is_no_token_is_refused() {
        let refusal = refusal_of(json!({ "a": mark("string", "A B") }));
        assert!(refusal.contains("HTTP token"), "{refusal}");
    }

    #[test]
    fn two_marks_that_differ_only_in_case_are_refused() {
        let refusal = refusal_of(json!({ "a": mark("string", "A"), "b": mark("string", "a") }));
        assert!(refusal.contains("two properties"), "{refusal}");
    }

    #[test]
    fn a_mark_below_another_keyword_is_refused() {
        for property in [
            json!({ "items": mark("string", "A") }),
            json!({ "anyOf": [{ "properties": { "b": mark("string", "A") } }] }),
        ] {
            let refusal = refusal_of(json!({ "a": property }));
            assert!(refusal.contains("`properties` alone"), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_becomes_a_safe_header_that_decodes_to_it(
            text in r"(=\?base64\?)?(?s:.{0,8})(\?=)?",
        ) {
            let header = encode(&text);
            prop_assert!(header.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            prop_assert_eq!(header.trim(), &header);
            let wrapped = header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="));
            let decoded = match wrapped {
                Some(wrapped) => BASE64_STANDARD.decode(wrapped).unwrap(),
                None => header.into_bytes(),
            };
            prop_assert_eq!(decoded, text.into_bytes());
        }
    }
}
