//! What comes of running a tool.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Giver;

/// How far a call got. Payment, idempotency and the record all read this, and none reads the error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing outside the sandbox was changed, and there is no result. The call may be made again.
    None,
    /// Something was begun that may have taken effect, and there is no result.
    Possible,
    /// The tool ran to its end, and gave a result.
    Completed,
}

impl Effect {
    /// What a caller who gets no result is told, as `mayHaveRun`.
    pub fn may_have_run(self) -> bool {
        self != Self::None
    }
}

/// A tool's result. Stored as JSON under an idempotency key, so a new field needs a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Called {
    /// As the source wrote it.
    #[serde(with = "as_string")]
    pub value: Box<RawValue>,
    /// The tool reports that it did not succeed.
    pub is_error: bool,
    /// The value is a whole MCP tool result.
    pub in_mcp_form: bool,
    /// The proof of what was paid for it.
    pub receipt: Option<Value>,
    /// The guards that it has passed, which a replay does not pass again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_guards: Vec<String>,
    /// Set when its install has resources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub giver: Option<Box<Giver>>,
    /// It is an earlier call's result, found by its idempotency key.
    #[serde(skip)]
    pub is_replay: bool,
}

impl Called {
    /// A result that has passed no guard yet, and was not paid for.
    pub fn new(value: Box<RawValue>, in_mcp_form: bool) -> Self {
        Self {
            value,
            is_error: false,
            in_mcp_form,
            receipt: None,
            passed_guards: Vec::new(),
            giver: None,
            is_replay: false,
        }
    }

    /// The tool has not done its work yet, and asks the client for something first.
    pub fn needs_input(&self) -> bool {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Kind {
            result_type: Option<String>,
        }

        // Most results are told apart without being parsed.
        self.in_mcp_form
            && self.value.get().contains("input_required")
            && serde_json::from_str::<Kind>(self.value.get())
                .is_ok_and(|kind| kind.result_type.as_deref() == Some("input_required"))
    }
}

/// The stored form holds the value's text as a string.
mod as_string {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::value::RawValue;

    pub fn serialize<S: Serializer>(value: &RawValue, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(value.get())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Box<RawValue>, D::Error> {
        RawValue::from_string(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
