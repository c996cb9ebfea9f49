//! The end of a call, in MCP's form.

use serde::Serialize;
use serde_json::value::RawValue;
use toolbay_auth::Continuations;
use toolbay_calls::PAGES_REQUIRED;
use toolbay_model::{Called, Caller, Code, Error};

use super::envelope::Era;
use super::error::{INVALID_PARAMS, MISSING_CAPABILITY, RpcError};
use super::meta::{RECEIPT, with_meta};
use super::refusal;
use super::uris::Links;
use super::{Mode, Request, code};
use crate::json::{LONG_BYTES, Members, is_object, members_of, to_long_raw, to_raw};
use crate::rounds::upstream_error;

const STRUCTURED_CONTENT: &str = "structuredContent";

pub enum Subject {
    Tool,
    Script,
    /// A prompt or a completion.
    Item,
    /// The URI as its source knows it, and as the client wrote it.
    Read {
        own: String,
        as_written: String,
    },
}

/// How the ending of one request is written.
pub struct Wording {
    pub era: Era,
    mode: Mode,
    subject: Subject,
}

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

impl Wording {
    pub fn new(request: &Request, subject: Subject) -> Self {
        Self {
            era: request.era,
            mode: request.mode,
            subject,
        }
    }

    pub fn answer(
        &self,
        continuations: &Continuations,
        caller: &Caller,
        ending: Result<Called, Error>,
    ) -> Result<Box<RawValue>, RpcError> {
        let era = self.era;
        let mut called =
            match ending {
                Ok(called) if era == Era::Legacy && called.needs_input() => {
                    return self.of_failure(Code::NotDispatchable.because(
                        "the tool asks for input of a kind that this client does not take",
                    ));
                }
                Ok(called) => called,
                Err(error) => return self.of_failure(error),
            };
        let asked = match &self.subject {
            Subject::Read { own, as_written } => Some((own.as_str(), as_written.as_str())),
            _ => None,
        };
        if let Some(giver) = &called.giver
            && let Some(routed) = (Links {
                continuations,
                caller,
                giver,
                asked,
            })
            .in_result(&called.value)
        {
            called.value = routed;
        }
        let result = match self.subject {
            Subject::Script => return Ok(code::result_of(era, &called)),
            Subject::Item | Subject::Read { .. } => of_item(era, &called, asked.is_some()),
            Subject::Tool if called.in_mcp_form => of_upstream(era, &called),
            Subject::Tool => of_value(era, &called.value, called.is_error),
        };
        Ok(match &called.receipt {
            Some(receipt) => with_meta(&result, RECEIPT, receipt),
            None => result,
        })
    }

    fn of_failure(&self, error: Error) -> Result<Box<RawValue>, RpcError> {
        if let Some(for_the_client) = for_the_client(self.era, &error) {
            return Err(for_the_client);
        }
        match &self.subject {
            Subject::Read { as_written, .. }
                if error.extra.source_code.as_deref() == Some("not_found") =>
            {
                Err(RpcError::no_resource(self.era, as_written, error.detail))
            }
            Subject::Item | Subject::Read { .. } => Err(RpcError::describing(&error)),
            Subject::Tool | Subject::Script => of_failed_call(self.mode, self.era, error),
        }
    }
}

/// What was read is one caller's, and their right to it may end at once, so no cache may share or keep it.
fn of_item(era: Era, called: &Called, is_a_read: bool) -> Box<RawValue> {
    let complete = to_raw(&"complete");
    let at_once = to_raw(&0);
    let private = to_raw(&"private");
    let mut given = members_of(&called.value);
    given.retain(|name, _| !["ttlMs", "cacheScope"].contains(&name.as_str()));
    if era == Era::Modern {
        given.entry("resultType".to_owned()).or_insert(&complete);
        if is_a_read && !called.needs_input() {
            given.extend([
                ("ttlMs".to_owned(), &*at_once),
                ("cacheScope".to_owned(), &*private),
            ]);
        }
    }
    to_long_raw(&given)
}

fn of_failed_call(mode: Mode, era: Era, error: Error) -> Result<Box<RawValue>, RpcError> {
    // In search mode the model chose the name itself, so it is the one to be told.
    if mode == Mode::List && matches!(error.code, Code::UnknownTool | Code::InvalidName) {
        return Err(RpcError::new(INVALID_PARAMS, error.detail));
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

/// Every member goes on as its own text, but for what the client's era cannot take.
fn of_upstream(era: Era, called: &Called) -> Box<RawValue> {
    let mut given = members_of(&called.value);
    let needs_input = called.needs_input();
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
    to_raw(&UpstreamResult {
        content: (lacks("content") && !needs_input).then_some([]),
        is_error: lacks("isError") && called.is_error,
        result_type: era.result_type().filter(|_| lacks("resultType")),
        given,
    })
}

/// An upstream's word that the client lacks a capability, or has pages to open, is for the client and not for its model.
fn for_the_client(era: Era, error: &Error) -> Option<RpcError> {
    let upstream = upstream_error(error)?;
    let data = &upstream["data"];
    let refusal = match (era, upstream["code"].as_i64()?) {
        (Era::Modern, MISSING_CAPABILITY) if data["requiredCapabilities"].is_object() => {
            RpcError::bad_request(MISSING_CAPABILITY, error.detail.clone())
        }
        (Era::Legacy, PAGES_REQUIRED) if data["elicitations"].is_array() => {
            RpcError::new(PAGES_REQUIRED, error.detail.clone())
        }
        _ => return None,
    };
    Some(refusal.with_data(data.clone()))
}
