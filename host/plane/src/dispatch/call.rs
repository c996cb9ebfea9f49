//! What goes into dispatch, and what comes out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolbay_model::{Caller, Code, Result};
use toolbay_sandbox::{Progress, Usage};

use super::Lineage;
use crate::Trace;

/// The member of a refusal that came only after the tool had begun its work.
pub(super) const MAY_HAVE_RUN: &str = "mayHaveRun";

pub struct Call {
    pub(super) caller: Caller,
    pub(super) request_id: Arc<str>,
    pub(super) name: String,
    /// JSON text, which reaches the source as it is.
    pub(super) arguments: String,
    /// What the caller pays with, as JSON text. A free tool ignores it.
    pub tender: Option<Vec<u8>>,
    pub idempotency_key: Option<String>,
    pub trace: Option<Trace>,
    pub progress: Option<mpsc::Sender<Progress>>,
    /// The JSON that a guest finds as `interaction` in its context.
    pub interaction: Option<String>,
    pub cancel: CancellationToken,
    /// Gets the guest's log in place of the host's, and what the call spent.
    pub observer: Option<mpsc::UnboundedSender<Observation>>,
    /// Set when another call made this one.
    pub(crate) lineage: Option<Lineage>,
}

impl Call {
    pub fn new(
        caller: Caller,
        request_id: Arc<str>,
        name: String,
        arguments: Option<String>,
    ) -> Self {
        let arguments = arguments.unwrap_or_else(|| "{}".to_owned());
        Self {
            caller,
            request_id,
            name,
            arguments,
            tender: None,
            idempotency_key: None,
            trace: None,
            progress: None,
            interaction: None,
            cancel: CancellationToken::new(),
            observer: None,
            lineage: None,
        }
    }
}

#[derive(Debug)]
pub enum Observation {
    Log { level: String, text: String },
    Usage(Usage),
}

/// A completed run. Stored as JSON under an idempotency key, so a new field needs a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Called {
    /// JSON text, as the source gave it.
    pub value: String,
    /// The tool reports that it did not succeed.
    pub is_error: bool,
    /// The value is a whole MCP tool result.
    pub in_mcp_form: bool,
    /// The proof of what was paid for it.
    pub receipt: Option<Value>,
    /// It is an earlier call's, by its idempotency key.
    #[serde(skip)]
    pub is_repeat: bool,
}

impl Called {
    /// The tool has not done its work yet, and asks the client for something first.
    fn needs_input(&self) -> bool {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Kind {
            result_type: String,
        }

        self.in_mcp_form
            && serde_json::from_str::<Kind>(&self.value)
                .is_ok_and(|kind| kind.result_type == "input_required")
    }
}

/// How far a call got, which decides what a payment or an idempotency key has bought.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Run {
    /// The tool surely did not do its work.
    Never,
    Completed,
    /// It may have had its effect, and there is no result.
    Broken,
}

impl Run {
    pub fn of(guest_started: bool, ending: &Result<Called>) -> Self {
        match ending {
            Ok(called) if called.needs_input() => Self::Never,
            Ok(_) => Self::Completed,
            Err(error) if !guest_started || error.code == Code::Unreachable => Self::Never,
            Err(error)
                if error.code == Code::NeedsCredential
                    && !error.extra.contains_key(MAY_HAVE_RUN) =>
            {
                Self::Never
            }
            Err(_) => Self::Broken,
        }
    }
}
