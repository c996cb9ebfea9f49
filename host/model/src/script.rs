//! A script: a caller's own code, which runs once and calls that caller's tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::approval::ApprovalLink;

/// What rules, guards and records know a script as.
pub const RUN_CODE: &str = "run_code";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ScriptReport<'a> {
    /// What the script returned.
    #[serde(borrow)]
    pub result: &'a RawValue,
    pub logs: Vec<String>,
    /// In the order in which they began.
    pub calls: Vec<ScriptCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScriptCall {
    pub name: String,
    pub outcome: ScriptCallOutcome,
    /// Of its error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// Their start, as text. They are given only when the script has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalLink>,
    /// Where the caller can sign in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScriptCallOutcome {
    Ok,
    /// The tool ran, and reports that it did not succeed.
    ToolError,
    /// It was refused, or failed before it had any effect.
    NotRun,
    /// It may have taken effect.
    Unknown,
}
