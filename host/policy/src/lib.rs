//! May this caller do this? Activation, pins, rules, approvals, guards, an org's policy and its rate limits, and all that is seen
//! for one caller: a resolved tool, lists, notices of changes and published skills. An org's file and its
//! webhooks are here too, as each reads all of that.
//!
//! Depends on `toolbay-registry`, which says what exists. [`decide`] is the one place that says what of it a project may
//! use, and `toolbay-rules` the one that says what of that a caller may.

mod activations;
mod approvals;
mod controls;
mod decision;
mod explanation;
mod guards;
mod notices;
mod org_files;
mod policies;
mod project_tools;
mod quotas;
mod rates;
mod resolve;
mod sight;
mod skills;
mod tool_rules;
mod webhooks;

pub use activations::{ActivationChange, Activations, ChangedTool};
pub use approvals::{ApprovalHold, ApprovalNeed, ApprovalReport, Approvals};
pub use controls::{OrgControls, VersionedRules};
pub use decision::{Decision, decide};
pub use explanation::{Explained, Explainer, Persona};
pub use guards::{Guard, GuardKind, Guards};
pub use notices::{ChangedLists, Notices, ToolWatch};
pub use org_files::{Applied, ApplyOptions, OrgFiles};
pub use policies::{CurrentPolicy, Policies};
pub use project_tools::{ProjectTool, ProjectTools, Route, ToolLists, ToolQuery, WantedUri};
pub use quotas::OrgQuotas;
pub use rates::{RateHold, Rates};
pub use resolve::{Resolved, Resolver};
pub use sight::HiddenInstalls;
pub use skills::PublishedSkills;
pub use tool_rules::{ToolRules, denial};
pub use toolbay_rules::{CallFacts, Judgement, Match};
pub use toolbay_store::{QuotaUse, Revisions};
pub use webhooks::{StoredWebhook, Watched, WebhookReport, WebhookRequest, Webhooks};

// The tests link to it only if it is named.
#[cfg(test)]
use toolbay_prelinked as _;
