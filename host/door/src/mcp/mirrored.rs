//! Arguments that a modern client repeats in `Mcp-Param-*` headers. A proxy may have acted on the
//! header, so it has to say what the body says.

use axum::http::{HeaderMap, HeaderName};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::envelope::mismatch;
use super::error::RpcError;

pub const KEYWORD: &str = "x-mcp-header";

/// A header's value, out of the wrapper that carries text which is not plain ASCII.
pub fn decode(value: &str) -> Option<String> {
    match value
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

pub fn check(headers: &HeaderMap, schema: &Value, arguments: &Value) -> Result<(), RpcError> {
    for (property, schema) in schema["properties"].as_object().into_iter().flatten() {
        let argument = &arguments[property];
        check(headers, schema, argument)?;
        if let Some(name) = header_name(schema)
            && !header_agrees(headers, &name, argument)
        {
            return Err(mismatch(
                name.as_str(),
                &format!("the argument {property:?}"),
            ));
        }
    }
    Ok(())
}

fn header_name(schema: &Value) -> Option<HeaderName> {
    let name = schema[KEYWORD].as_str()?;
    HeaderName::try_from(format!("mcp-param-{name}")).ok()
}

/// A string, a boolean or a number is repeated exactly once, and nothing else is repeated.
fn header_agrees(headers: &HeaderMap, name: &HeaderName, argument: &Value) -> bool {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else {
        return matches!(argument, Value::Null | Value::Array(_) | Value::Object(_));
    };
    if values.next().is_some() {
        return false;
    }
    let Some(sent) = value.to_str().ok().and_then(decode) else {
        return false;
    };
    match argument {
        Value::String(text) => sent == *text,
        Value::Bool(flag) => sent.parse() == Ok(*flag),
        Value::Number(number) => match (sent.parse::<i128>(), number.as_i128()) {
            (Ok(sent), Some(number)) => sent == number,
            _ => sent.parse().ok() == number.as_f64(),
        },
        Value::Null | Value::Array(_) | Value::Object(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn agrees(argument: Value, sent: &[&str]) -> bool {
        let schema = json!({ "properties": { "outer": { "properties": { "region": { KEYWORD: "Region" } } } } });
        let headers = sent
            .iter()
            .map(|value| {
                (
                    HeaderName::from_static("mcp-param-region"),
                    value.parse().unwrap(),
                )
            })
            .collect();
        check(
            &headers,
            &schema,
            &json!({ "outer": { "region": argument } }),
        )
        .is_ok()
    }

    #[test]
    fn a_header_agrees_with_an_equal_argument() {
        assert!(agrees(json!(true), &["true"]));
        assert!(agrees(json!(42), &["42.0"]));
    }

    #[test]
    fn a_header_comes_only_with_its_argument() {
        assert!(agrees(json!(null), &[]));
        assert!(!agrees(json!(null), &["eu"]));
    }

    #[test]
    fn a_header_comes_exactly_once() {
        assert!(!agrees(json!("eu"), &[]));
        assert!(!agrees(json!("eu"), &["eu", "us"]));
    }

    #[test]
    fn a_long_number_is_compared_exactly() {
        assert!(!agrees(
            json!(9_007_199_254_740_993_u64),
            &["9007199254740992"]
        ));
    }

    #[test]
    fn a_wrapper_with_broken_base64_agrees_with_nothing() {
        assert!(!agrees(json!("Hello"), &["=?base64?SGVsbG8?="]));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn wrapped_text_agrees_with_itself_alone(text: String, other: String) {
            let wrapped = format!("=?base64?{}?=", BASE64_STANDARD.encode(&text));
            prop_assert!(agrees(json!(text), &[&wrapped]));
            prop_assert_eq!(agrees(json!(other), &[&wrapped]), text == other);
        }
    }
}
