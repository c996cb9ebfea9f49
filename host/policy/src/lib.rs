//! May this caller do this? Activation, pins, an org's policy and its rate limits, and all that is seen
//! for one caller: a resolved tool, lists, notices of changes and published skills. An org's file and its
//! webhooks are here too, as each reads all of that.
//!
//! Depends on `toolbay-registry`, which says what exists. [`decide`] is the one place that says what of it is allowed.

mod activations;
mod decision;
mod notices;
mod org_files;
mod policies;
mod project_tools;
mod quotas;
mod rates;
mod resolve;
mod skills;
mod webhooks;

pub use activations::{ActivationChange, Activations, ChangedTool};
pub use decision::{Decision, decide};
pub use notices::{Notices, ToolWatch};
pub use org_files::{Applied, ApplyOptions, OrgFiles};
pub use policies::{CurrentPolicy, Policies};
pub use project_tools::{ProjectTool, ProjectTools, ToolLists, ToolQuery};
pub use quotas::OrgQuotas;
pub use rates::{RateHold, Rates};
pub use resolve::{Resolved, Resolver};
pub use skills::PublishedSkills;
pub use toolbay_store::{QuotaUse, Revisions};
pub use webhooks::{StoredWebhook, Watched, WebhookReport, WebhookRequest, Webhooks};
