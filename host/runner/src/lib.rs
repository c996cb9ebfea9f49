//! How one guest runs, fairly: loading its program, its share of the CPU, and the world as it sees it.
//!
//! Depends on `toolbay-sandbox`, `toolbay-egress` and `toolbay-auth`. It reaches the call that it runs
//! for only through [`CallLink`], which the crate above implements.

mod cpu;
mod guards;
mod guest_host;
mod link;
mod log_rate;
mod logs;
mod programs;
mod runner;
mod state;

pub use guest_host::requests::{Outgoing, for_egress};
pub use link::CallLink;
pub use logs::GuestLogs;
pub use programs::{BuiltInProviders, Bundle, Programs, Provider};
pub use runner::{CallRun, GuestCall, ListingRun, ReplyStart, Runner};
pub use state::{GuestState, check_state_key, check_state_room};
pub use toolbay_sandbox::{
    GuardCheck, Pauses, Program, Progress, Reply, RunLimits, RunUsage, Verdict,
};
