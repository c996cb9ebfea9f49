//! The one door. REST, MCP and nested calls all go through [`Calls::call`], and `path.rs` has its stages in order.
//!
//! Depends on every service below it, and holds no cache and no table of its own.

mod arguments;
mod attempt;
mod call;
mod caller;
mod cause;
mod contact;
mod effect;
mod finish;
mod keeper;
mod link;
mod metrics;
mod path;
mod questions;
mod reserve;
mod review;
mod run;
mod screen;
mod script;
mod tasks;
mod tree;

use std::sync::Arc;

pub use call::{Call, Observation};
pub use contact::{Contact, Modes, Started, Step, TaskWish};
pub use metrics::CallMetrics;
pub use screen::PAGES_REQUIRED;
use tokio_util::sync::CancellationToken;
use toolbay_auth::{Keys, OAuth, Secrets};
use toolbay_ledger::{Idempotency, Payments, Records, SealedTexts, TaskBook};
use toolbay_limits::{Jobs, SlotPool, Tasks};
use toolbay_model::Limits;
use toolbay_policy::{Approvals, Guards, Policies, Rates, Resolver, ToolLists};
use toolbay_registry::{Listings, PreparedInstalls};
use toolbay_runner::{Programs, Runner};
pub use toolbay_runner::{Progress, RunUsage};
use toolbay_schema::Schemas;

use crate::finish::Finisher;

/// What the stages use, in the order in which a call meets them.
pub struct CallServices {
    pub jobs: Arc<Jobs>,
    pub resolver: Arc<Resolver>,
    pub keys: Arc<Keys>,
    pub policies: Arc<Policies>,
    pub rates: Arc<Rates>,
    pub schemas: Arc<Schemas>,
    pub idempotency: Arc<Idempotency>,
    pub guards: Arc<Guards>,
    pub approvals: Arc<Approvals>,
    pub recordings: Arc<SealedTexts>,
    /// By depth of nesting.
    pub slots: Vec<Arc<SlotPool>>,
    pub task_slots: Arc<SlotPool>,
    pub question_slots: Arc<SlotPool>,
    pub task_book: Arc<TaskBook>,
    pub prepared: Arc<PreparedInstalls>,
    pub programs: Arc<Programs>,
    pub secrets: Arc<Secrets>,
    pub oauth: Arc<OAuth>,
    pub payments: Arc<Payments>,
    pub runner: Arc<Runner>,
    pub lists: Arc<ToolLists>,
    pub listings: Arc<Listings>,
    pub records: Arc<Records>,
    pub metrics: Arc<CallMetrics>,
}

pub struct Calls {
    services: CallServices,
    finisher: Finisher,
    limits: Limits,
    tasks: Tasks,
    /// Cancelled once the host can wait for its tasks no longer.
    ending: CancellationToken,
}

impl Calls {
    pub fn new(services: CallServices, limits: Limits, tasks: Tasks) -> Arc<Self> {
        let finisher = Finisher::new(
            Arc::clone(&services.payments),
            Arc::clone(&services.idempotency),
            Arc::clone(&services.metrics),
        );
        Arc::new(Self {
            services,
            finisher,
            limits,
            tasks,
            ending: CancellationToken::new(),
        })
    }
}

// The tests link to it only if it is named.
#[cfg(test)]
use toolbay_prelinked as _;
