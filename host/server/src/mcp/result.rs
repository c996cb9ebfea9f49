//! The end of a call, in MCP's form.

use serde_json::{Value, json};
use toolbay_model::json::{self as json_text, ObjectWriter};
use toolbay_model::{Code, Error};
use toolbay_plane::{CHALLENGE, Called, Plane, RECEIPT, Round};

use super::definition::{members, with_meta};
use super::envelope::Era;
use super::rpc::{INVALID_PARAMS, MISSING_CAPABILITY, RpcError};

/// Gives the JSON text of the result.
pub fn of_call(
    plane: &Plane,
    round: &Round,
    era: Era,
    outcome: Result<Called, Error>,
) -> Result<String, RpcError> {
    match outcome {
        Ok(called) if called.in_mcp_form => Ok(with_receipt(
            passed_on(plane, round, era, &called)?,
            called.receipt.as_ref(),
        )),
        Ok(called) => Ok(with_receipt(
            of_value(era, called.value.trim(), called.is_error),
            called.receipt.as_ref(),
        )),
        Err(error) if matches!(error.code, Code::UnknownTool | Code::InvalidName) => {
            Err(RpcError::new(INVALID_PARAMS, error.detail))
        }
        Err(error) => {
            missing_capability(era, &error).map_or_else(|| Ok(of_refusal(era, &error)), Err)
        }
    }
}

fn with_receipt(result: String, receipt: Option<&Value>) -> String {
    receipt
        .map(|receipt| with_meta(&result, "x402/payment-response", &receipt.to_string()))
        .unwrap_or(result)
}

/// Text for the model, and the same value for programs.
pub fn of_value(era: Era, value: &str, is_error: bool) -> String {
    json_text::object(|result| {
        json_text::write_array(result.key("content"), [value], |text, value| {
            let mut block = ObjectWriter::new(text);
            block.string("type", "text");
            if value.starts_with('"') {
                block.raw("text", value)
            } else {
                block.string("text", value)
            };
        });
        // A client would hold a failure's value against the tool's output schema.
        if is_error {
            _ = result.flag("isError", true)
        } else {
            write_structured(result, era, value)
        }
        if era == Era::Modern {
            result.string("resultType", "complete");
        }
    })
}

fn write_structured(result: &mut ObjectWriter, era: Era, value: &str) {
    if era == Era::Modern || value.starts_with('{') {
        result.raw("structuredContent", value);
    } else {
        ObjectWriter::new(result.key("structuredContent")).raw("result", value);
    }
}

/// Every member goes on as its own text. Only what the client's era demands is added.
fn passed_on(plane: &Plane, round: &Round, era: Era, called: &Called) -> Result<String, RpcError> {
    let given = members(&called.value);
    let needs_input = given
        .get("resultType")
        .is_some_and(|kind| kind.get() == r#""input_required""#);
    if needs_input && era == Era::Legacy {
        let cause = "the tool asks for more input, which takes a client of MCP 2026-07-28";
        return Ok(of_refusal(era, &Code::NotDispatchable.because(cause)));
    }
    let state = given
        .get("requestState")
        .filter(|_| needs_input)
        .and_then(|state| serde_json::from_str::<String>(state.get()).ok());
    let sealed = state
        .map(|state| plane.seal_continuation(round, &state))
        .transpose()?;
    Ok(json_text::object(|result| {
        for (key, value) in &given {
            match (key.as_str(), &sealed) {
                ("requestState", Some(sealed)) => _ = result.string(key, sealed),
                ("structuredContent", _) if era == Era::Legacy && value.get() == "null" => {}
                ("structuredContent", _) => write_structured(result, era, value.get()),
                _ => _ = result.raw(key, value.get()),
            }
        }
        let demanded = [
            ("content", "[]", !needs_input),
            ("isError", "true", called.is_error),
            ("resultType", r#""complete""#, era == Era::Modern),
        ];
        for (key, value, _) in demanded
            .into_iter()
            .filter(|(key, _, applies)| *applies && !given.contains_key(*key))
        {
            result.raw(key, value);
        }
    }))
}

/// An upstream's word that the client lacks a capability is for the client, and not for its model.
fn missing_capability(era: Era, error: &Error) -> Option<RpcError> {
    let upstream = error
        .extra
        .get("data")
        .map_or(&Value::Null, |data| &data["rpcError"]);
    (era == Era::Modern
        && upstream["code"] == MISSING_CAPABILITY
        && upstream["data"]["requiredCapabilities"].is_object())
    .then(|| {
        RpcError::bad_request(MISSING_CAPABILITY, error.detail.clone())
            .with_data(upstream["data"].clone())
    })
}

/// A result and not a protocol error, since only a result reaches the model.
pub fn of_refusal(era: Era, error: &Error) -> String {
    let text = format!(
        "{}. {}",
        error.detail.trim_end_matches('.'),
        next_step(error.code)
    );
    let meta =
        json!({ "toolbay/error": { "code": error.code.as_str(), "status": error.code.status() } });
    let mut result =
        json!({ "content": [{ "type": "text", "text": text }], "isError": true, "_meta": meta });
    if let Some(url) = error.extra.get("url") {
        result["_meta"]["toolbay/error"]["url"] = url.clone();
    }
    if let Some(challenge) = error.extra.get(CHALLENGE) {
        (result["content"][0]["text"], result["structuredContent"]) =
            (challenge.to_string().into(), challenge.clone());
    }
    if era == Era::Modern {
        result["resultType"] = "complete".into();
    }
    with_receipt(result.to_string(), error.extra.get(RECEIPT))
}

fn next_step(code: Code) -> &'static str {
    match code {
        Code::InvalidArguments | Code::InvalidRequest => "Correct the arguments and call again.",
        Code::UnknownTool | Code::InvalidName => "Search again, and use a name from the results.",
        Code::NeedsCredential => {
            "Show this to the user, with any link unchanged, and call again once they have done it."
        }
        Code::RateLimited => "Wait that long, and call again.",
        Code::InProgress => "Wait for the earlier call to end.",
        Code::TooManyCalls | Code::Unreachable | Code::Conflict => {
            "The tool did not run. Wait a few seconds and call again."
        }
        Code::Timeout | Code::OutcomeUnknown | Code::Cancelled | Code::StoreUnavailable => {
            "Check whether it took effect before you call again."
        }
        Code::ResultTooLarge | Code::MemoryLimit => {
            "Ask for less, with a narrower query or a smaller page."
        }
        Code::ToolFailed | Code::UpstreamError => {
            "If the message points at your arguments, change them. Otherwise tell the user."
        }
        _ => "Calling again will not help. Tell the user, or use another tool.",
    }
}
