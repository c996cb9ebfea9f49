//! The one error that services share, and its form as it crosses into or out of a guest.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::approval::ApprovalLink;
use crate::script::ScriptCall;
use crate::{Code, Diagnostic, excerpt, excerpt_of_whole_words};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub code: Code,
    pub detail: String,
    pub extra: Box<Extras>,
}

/// The further members of a problem body. Stored as JSON under an idempotency key.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Extras {
    /// When to try again, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
    /// The call failed after it had begun something that may have taken effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_have_run: bool,
    /// An MCP server has done nothing yet, and wants its user to visit some pages first.
    #[serde(skip)]
    pub asks_for_pages: bool,
    /// Where the caller can sign in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The name of the rule that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// That rule's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalLink>,
    /// The name of the guard that refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<String>,
    /// The id of the payment concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment: Option<String>,
    /// x402's `PaymentRequired`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_required: Option<Value>,
    /// x402's `SettleResponse`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_response: Option<Value>,
    /// The source's own code for its failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_code: Option<String>,
    /// What else the source said of its failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Each place that a schema refuses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<SchemaFault>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Vec<Diagnostic>>,
    /// The code that did not build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Whether a model wrote that code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<bool>,
    /// The file that holds a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of that file, or of a script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The inputs that were not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// The calls that a script had made before it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<Vec<ScriptCall>>,
    /// What that script had logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaFault {
    pub pointer: String,
    pub message: String,
}

impl Error {
    /// The cause is for the operator, so it goes to the log and not to the caller.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(error = %cause, "internal error");
        Code::Internal.because("toolbay failed: the operator's log has the cause")
    }

    /// Says where in a larger input the fault is.
    #[must_use]
    pub fn within(mut self, place: impl Display) -> Self {
        self.detail = format!("in {place}, {}", self.detail);
        self
    }

    /// For a refusal that must not read as an invitation to call again.
    #[must_use]
    pub fn after_a_run(mut self) -> Self {
        self.extra.may_have_run = true;
        self
    }

    #[must_use]
    pub fn retry_after(mut self, seconds: u64) -> Self {
        self.extra.retry_after = Some(seconds);
        self
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub code: String,
    pub message: String,
    /// JSON text.
    pub data: Option<String>,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
            data: None,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut failure = Self::new(error.code.as_str(), error.detail);
        if *error.extra != Extras::default() {
            failure.data = serde_json::to_string(&error.extra).ok();
        }
        failure
    }
}

impl From<Failure> for Error {
    /// Whatever a guest says, the fault is the source's: a guest cannot pose as one of the host's refusals.
    fn from(failure: Failure) -> Self {
        const MAX_MESSAGE_CHARACTERS: usize = 4096;
        const MAX_DATA_BYTES: usize = 64 * 1024;

        let code = match failure.code.as_str() {
            "unreachable" => Code::Unreachable,
            "outcome_unknown" => Code::OutcomeUnknown,
            "upstream_refused" => Code::UpstreamRefused,
            "upstream_error" => Code::UpstreamError,
            "egress_denied" => Code::EgressDenied,
            "too_large" => Code::ResultTooLarge,
            "timeout" => Code::Timeout,
            "cancelled" => Code::Cancelled,
            _ => Code::ToolFailed,
        };
        let mut error = code.because(excerpt_of_whole_words(
            &failure.message,
            MAX_MESSAGE_CHARACTERS,
        ));
        if code == Code::ToolFailed {
            error.extra.source_code = Some(excerpt(&failure.code, 64));
        }
        if let Some(data) = failure.data
            && data.len() <= MAX_DATA_BYTES
        {
            error.extra.data = serde_json::from_str(&data).ok();
        }
        error
    }
}
