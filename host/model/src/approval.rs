//! A call that waits for a person's decision.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::controls::Who;
use crate::{Identity, ProjectId, RecordId, Slug, ToolName, UserId, time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalState {
    Pending,
    Approved,
    Rejected,
    /// Its call has asked its client a question, and only the answer can go on with it.
    Asking,
    Used,
    /// Never stored.
    Expired,
}

#[derive(Debug, Clone)]
pub struct Approval {
    /// That of the held call's record.
    pub id: RecordId,
    pub state: ApprovalState,
    pub user: UserId,
    pub call: HeldCall,
    pub created_at_ms: i64,
    pub expires_at_ms: i64,
    pub decision: Option<ApprovalDecision>,
}

/// Stored as JSON. Its arguments are sealed apart from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HeldCall {
    pub auth: Arc<str>,
    pub project: ProjectId,
    pub tool: ToolName,
    /// The install whose code made the call.
    pub via: Option<Slug>,
    pub rule: Slug,
    pub reason: Option<String>,
    /// Of each rule that holds it. Whoever decides is in all of them.
    pub approvers: Vec<Who>,
}

/// Stored as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalDecision {
    pub by: UserId,
    pub at_ms: i64,
    pub note: Option<String>,
}

/// What a held caller is told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalLink {
    pub id: String,
    pub url: String,
    pub expires_at: i64,
}

impl Approval {
    pub fn state_now(&self) -> ApprovalState {
        let is_open = matches!(
            self.state,
            ApprovalState::Pending | ApprovalState::Approved | ApprovalState::Asking
        );
        if is_open && self.expires_at_ms <= time::now_ms() {
            ApprovalState::Expired
        } else {
            self.state
        }
    }

    /// By whichever key of theirs.
    pub fn was_asked_by(&self, identity: &Identity) -> bool {
        self.call.auth == identity.auth
            || self.user.as_str().to_lowercase() == identity.user.as_str().to_lowercase()
    }

    pub fn has_approver(&self, identity: &Identity) -> bool {
        self.call.approvers.iter().all(|who| who.includes(identity))
    }

    pub fn is_visible_to(&self, identity: &Identity) -> bool {
        let is_in_reach = identity
            .project
            .as_ref()
            .is_none_or(|only| *only == self.call.project)
            && identity.has_tool(self.call.tool.as_str());
        is_in_reach && (self.user == identity.user || self.has_approver(identity))
    }
}
