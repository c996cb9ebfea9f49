//! The end of a call, in MCP's form.

use serde::Serialize;
use serde_json::value::RawValue;
use toolbay_auth::{Continuations, Round};
use toolbay_model::{Called, Code, Error};

use super::Mode;
use super::envelope::Era;
use super::error::{INVALID_PARAMS, MISSING_CAPABILITY, RpcError};
use super::meta::{RECEIPT, with_meta};
use super::refusal;
use crate::json::{LONG_BYTES, Members, is_object, members_of, to_long_raw, to_raw};

const STRUCTURED_CONTENT: &str = "structuredContent";
const REQUEST_STATE: &str = "requestState";

/// A result that is made from a tool's plain value.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ValueResult<'a> {
    content: [TextBlock<'a>; 1],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Structured<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
}

#[derive(Serialize)]
struct TextBlock<'a> {
    r#type: &'static str,
    text: Text<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Text<'a> {
    /// A value that is a string is its own text.
    String(&'a RawValue),
    Json(&'a str),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Structured<'a> {
    Value(&'a RawValue),
    /// The legacy era takes only an object.
    Wrapped {
        result: &'a RawValue,
    },
}

/// An upstream's own result, with the members that it lacks and that the client's era demands.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UpstreamResult<'a> {
    #[serde(flatten)]
    given: Members<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<[TextBlock<'a>; 0]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
}

impl<'a> Structured<'a> {
    fn new(era: Era, value: &'a RawValue) -> Self {
        if era == Era::Modern || is_object(value) {
            Self::Value(value)
        } else {
            Self::Wrapped { result: value }
        }
    }
}

pub fn of_success(
    continuations: &Continuations,
    round: &Round,
    era: Era,
    called: &Called,
) -> Result<Box<RawValue>, RpcError> {
    let result = if called.in_mcp_form {
        of_upstream(continuations, round, era, called)?
    } else {
        of_value(era, &called.value, called.is_error)
    };
    match &called.receipt {
        Some(receipt) => Ok(with_meta(&result, RECEIPT, receipt)),
        None => Ok(result),
    }
}

pub fn of_failure(mode: Mode, era: Era, error: Error) -> Result<Box<RawValue>, RpcError> {
    // In search mode the model chose the name itself, so it is the one to be told.
    if mode == Mode::List && matches!(error.code, Code::UnknownTool | Code::InvalidName) {
        return Err(RpcError::new(INVALID_PARAMS, error.detail));
    }
    if era == Era::Modern
        && let Some(missing) = missing_capability(&error)
    {
        return Err(missing);
    }
    Ok(refusal::as_result(era, &error))
}

/// Text for the model, and the same value for programs.
pub fn of_value(era: Era, value: &RawValue, is_error: bool) -> Box<RawValue> {
    let text = if value.get().starts_with('"') {
        Text::String(value)
    } else {
        Text::Json(value.get())
    };
    let result = ValueResult {
        content: [TextBlock {
            r#type: "text",
            text,
        }],
        is_error,
        // A client would hold a failure's value against the tool's output schema.
        structured_content: (!is_error).then(|| Structured::new(era, value)),
        result_type: era.result_type(),
    };
    if value.get().len() >= LONG_BYTES {
        to_long_raw(&result)
    } else {
        to_raw(&result)
    }
}

/// Text that is for the model alone.
pub fn of_text(era: Era, text: &str) -> Box<RawValue> {
    to_raw(&ValueResult {
        content: [TextBlock {
            r#type: "text",
            text: Text::Json(text),
        }],
        is_error: false,
        structured_content: None,
        result_type: era.result_type(),
    })
}

/// Every member goes on as its own text, but for the state of a round trip and what the client's era cannot take.
fn of_upstream(
    continuations: &Continuations,
    round: &Round,
    era: Era,
    called: &Called,
) -> Result<Box<RawValue>, RpcError> {
    let mut given = members_of(&called.value);
    let needs_input = given
        .get("resultType")
        .is_some_and(|kind| kind.get() == r#""input_required""#);
    if needs_input && era == Era::Legacy {
        let cause = "the tool asks for more input, which takes a client of MCP 2026-07-28";
        return Ok(refusal::as_result(
            era,
            &Code::NotDispatchable.because(cause),
        ));
    }

    let sealed_state;
    if needs_input
        && let Some(state) = given.get_mut(REQUEST_STATE)
        && let Ok(text) = serde_json::from_str::<String>(state.get())
    {
        sealed_state = to_raw(&continuations.seal(round, &text)?);
        *state = &sealed_state;
    }

    let wrapped;
    if era == Era::Legacy
        && let Some(structured) = given.get_mut(STRUCTURED_CONTENT)
    {
        if structured.get() == "null" {
            given.shift_remove(STRUCTURED_CONTENT);
        } else if !is_object(structured) {
            wrapped = to_raw(&Structured::Wrapped { result: structured });
            *structured = &wrapped;
        }
    }

    let lacks = |member: &str| !given.contains_key(member);
    Ok(to_raw(&UpstreamResult {
        content: (lacks("content") && !needs_input).then_some([]),
        is_error: lacks("isError") && called.is_error,
        result_type: era.result_type().filter(|_| lacks("resultType")),
        given,
    }))
}

/// An upstream's word that the client lacks a capability is for the client, and not for its model.
fn missing_capability(error: &Error) -> Option<RpcError> {
    let upstream = &error.extra.data.as_ref()?["rpcError"];
    if upstream["code"] != MISSING_CAPABILITY
        || !upstream["data"]["requiredCapabilities"].is_object()
    {
        return None;
    }
    let missing = RpcError::bad_request(MISSING_CAPABILITY, error.detail.clone());
    Some(missing.with_data(upstream["data"].clone()))
}
