//! The steps on the way to an install's tools, and how each went.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckStep {
    Dns,
    Address,
    Connection,
    Tls,
    Credential,
    Handshake,
    Listing,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckedStep {
    pub step: CheckStep,
    pub ok: bool,
    pub detail: String,
    /// Of the upstream's last reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The start of that reply, with secrets taken out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// What to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Check {
    pub ok: bool,
    /// The step that failed, which is the last of `steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<CheckStep>,
    pub steps: Vec<CheckedStep>,
}

impl CheckStep {
    fn fix(self) -> &'static str {
        match self {
            Self::Dns => "Correct the host's name in the URL.",
            Self::Address => {
                "Use a public address, or have the operator open this one with TOOLBAY_EGRESS_ALLOW."
            }
            Self::Connection => {
                "Check the port, that the server is running, and any firewall on the way."
            }
            Self::Tls => {
                "Give the server a current certificate for this name, from an authority that the host's system trusts."
            }
            Self::Credential => {
                "Store the right secret with `toolbay installs secret`, or sign in with `toolbay installs sign-in`."
            }
            Self::Handshake => {
                "Give the URL of the server's Streamable HTTP endpoint, which often ends in /mcp."
            }
            Self::Listing => {
                "Check that the upstream offers tools to this credential, and that the config picks some and allows their origins."
            }
        }
    }
}

impl CheckedStep {
    pub fn new(step: CheckStep, finding: Result<String, String>) -> Self {
        let ok = finding.is_ok();
        Self {
            step,
            ok,
            detail: finding.unwrap_or_else(|cause| cause),
            status: None,
            reply: None,
            fix: (!ok).then(|| step.fix()),
        }
    }
}

impl From<Vec<CheckedStep>> for Check {
    fn from(steps: Vec<CheckedStep>) -> Self {
        let failed = steps.iter().find(|step| !step.ok).map(|step| step.step);
        Self {
            ok: failed.is_none(),
            failed,
            steps,
        }
    }
}
