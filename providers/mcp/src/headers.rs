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
        match self
            .path
            .iter()
            .try_fold(arguments, |value, key| value.get(key))?
        {
            Value::String(text) => Some(encode(text)),
            value @ (Value::Bool(_) | Value::Number(_)) => Some(value.to_string()),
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
    match found
        .iter()
        .find(|parameter| !seen.insert(parameter.header.to_ascii_lowercase()))
    {
        Some(repeated) => Err(format!(
            "two properties have the {MARK} `{}`",
            repeated.header
        )),
        None => Ok(found),
    }
}

/// `path` is `None` once the way down has left `properties`.
fn collect(
    schema: &Value,
    path: Option<&[&str]>,
    found: &mut Vec<MirroredParameter>,
) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas
            .iter()
            .try_for_each(|schema| collect(schema, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => found.push(marked(schema, value, path)?),
            "const" | "enum" | "default" | "examples" => {}
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let deeper = path
                        .filter(|_| keyword == "properties")
                        .map(|path| [path, &[name]].concat());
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
    let types = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    if !types.iter().all(|name| {
        matches!(
            name.as_str(),
            Some("string" | "integer" | "boolean" | "null")
        )
    }) {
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

    #[test]
    fn marks_are_valid_only_on_plain_properties() {
        let mark = |kind: &str, header: &str| json!({ "type": kind, MARK: header });
        let nested =
            json!({ "properties": { "a": { "properties": { MARK: mark("integer", "N") } } } });
        let found = mirrored_parameters(&nested).unwrap();
        assert_eq!(
            found[0].value_in(&json!({ "a": { MARK: 7 } })).as_deref(),
            Some("7")
        );
        assert_eq!(found[0].value_in(&json!({ "a": { MARK: null } })), None);
        for (properties, reason) in [
            (
                json!({ "a": mark("number", "A") }),
                "string, integer or boolean",
            ),
            (json!({ "a": mark("string", "A B") }), "HTTP token"),
            (
                json!({ "a": mark("string", "A"), "b": mark("string", "a") }),
                "two properties",
            ),
            (
                json!({ "a": { "items": mark("string", "A") } }),
                "`properties` alone",
            ),
            (
                json!({ "a": { "anyOf": [{ "properties": { "b": mark("string", "A") } }] } }),
                "`properties` alone",
            ),
        ] {
            let error = mirrored_parameters(&json!({ "properties": properties })).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_becomes_a_safe_header_that_decodes_to_it(text in r"(=\?base64\?)?(?s:.{0,8})(\?=)?") {
            let header = encode(&text);
            prop_assert!(header.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && header.trim() == header);
            let decoded = match header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
                Some(wrapped) => BASE64_STANDARD.decode(wrapped).unwrap(),
                None => header.into_bytes(),
            };
            prop_assert_eq!(decoded, text.into_bytes());
        }
    }
}
