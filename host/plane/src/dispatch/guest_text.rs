//! Checks on the JSON that a guest hands over.

use serde::Deserialize;
use serde_json::value::RawValue;
use toolbay_model::{ByteSize, Code, Limits, Result, json};
use toolbay_sandbox::Reply;

use super::Called;

pub(super) fn check_reply(reply: Reply, limits: &Limits) -> Result<Called> {
    #[derive(Deserialize)]
    struct Hints {
        format: Option<String>,
    }
    check_json(&reply.value, "the result", limits.result_bytes, limits)?;
    let hints = reply
        .hints
        .and_then(|hints| serde_json::from_str::<Hints>(&hints).ok());
    let in_mcp_form = hints
        .and_then(|hints| hints.format)
        .is_some_and(|format| format == "mcp");
    if in_mcp_form && !reply.value.trim_start().starts_with('{') {
        return Err(Code::InvalidResult
            .because("the result is said to be in MCP's form, and is not an object"));
    }
    Ok(Called {
        value: reply.value,
        is_error: reply.is_error,
        in_mcp_form,
        receipt: None,
        is_repeat: false,
    })
}

/// A guest's text is spliced into other JSON, so it has to be exactly one value.
pub(super) fn check_json(text: &str, what: &str, max_bytes: usize, limits: &Limits) -> Result<()> {
    if text.len() > max_bytes {
        return Err(Code::ResultTooLarge.because(format!(
            "at {} bytes, {what} went over the limit of {}",
            text.len(),
            ByteSize(max_bytes)
        )));
    }
    if json::shape(text.as_bytes()).depth > limits.json_depth {
        return Err(Code::ResultTooLarge.because(format!(
            "{what} nested past the limit of {} levels",
            limits.json_depth
        )));
    }
    let parsed = serde_json::from_str::<&RawValue>(text);
    parsed
        .map(drop)
        .map_err(|error| Code::InvalidResult.because(format!("{what} must be JSON: {error}")))
}
