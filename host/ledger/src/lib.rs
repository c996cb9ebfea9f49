//! What happened, and what is owed: audit records, usage, budgets, idempotency keys and payments,
//! and the closing of what a stopped host left in flight.
//!
//! Depends on `toolbay-auth`, whose key service seals the results that are kept.

mod audit;
mod health;
mod idempotency;
mod kept;
mod payments;
mod record;
mod refusals;
mod replica;
mod sealed_texts;
mod task_book;
mod usage;
mod window;

pub use audit::{AuditQuery, ChangeNote, RecordInContext, RecordSettings, Records};
pub use health::{CallSummary, InstallHealth};
pub use idempotency::{Idempotency, IdempotencyHold, IdempotencySettings, KeyedCall, Use};
pub use payments::{
    Asset, Facilitator, PaymentHold, PaymentQuery, PaymentRequest, Payments, Receipt, Resolution,
    RunEnding,
};
pub use record::{CallRecord, RecordOutcome};
pub use replica::Replica;
pub use sealed_texts::{Part, SealedTexts};
pub use task_book::{
    Answers, NewTask, OpenTask, Questions, Task, TaskBook, TaskChanges, TaskStatus,
};
pub use usage::{UsageQuery, UsageReport};
pub use window::Window;
