//! The stage that checks a guest's reply before anybody sees it.

use serde::Deserialize;
use serde_json::value::RawValue;
use toolbay_model::{ByteSize, Called, Code, Limits, Result, json};
use toolbay_runner::Reply;

/// The result, and the reply that is made of it. Over MCP that has it twice, and is built in two steps.
pub const COPIES_OF_A_RESULT: usize = 4;

#[derive(Deserialize)]
struct Hints {
    format: Option<String>,
}

pub fn screen(reply: Reply, limits: &Limits) -> Result<Called> {
    check_size(&reply.value, "the result", limits.result_bytes, limits)?;
    // It is put into other JSON as it is, so it has to be exactly one value.
    let value = RawValue::from_string(reply.value).map_err(|error| {
        Code::InvalidResult.because(format!("the result must be JSON: {error}"))
    })?;
    let hints = reply
        .hints
        .and_then(|hints| serde_json::from_str::<Hints>(&hints).ok());
    let in_mcp_form = hints.is_some_and(|hints| hints.format.as_deref() == Some("mcp"));
    if in_mcp_form && !value.get().starts_with('{') {
        return Err(Code::InvalidResult
            .because("the result is said to be in MCP's form, and is not an object"));
    }
    Ok(Called {
        value,
        is_error: reply.is_error,
        in_mcp_form,
        receipt: None,
        is_replay: false,
    })
}

/// The length and the nesting of JSON text. `what` names it in a refusal.
pub fn check_size(text: &str, what: &str, max_bytes: usize, limits: &Limits) -> Result<()> {
    if text.len() > max_bytes {
        return Err(Code::ResultTooLarge.because(format!(
            "at {} bytes, {what} went over the limit of {}",
            text.len(),
            ByteSize(max_bytes)
        )));
    }
    if json::depth(text.as_bytes()) > limits.json_depth {
        return Err(Code::ResultTooLarge.because(format!(
            "{what} nested past the limit of {} levels",
            limits.json_depth
        )));
    }
    Ok(())
}
