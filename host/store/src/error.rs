use std::path::PathBuf;

use toolbay_model::quota::QuotaExceeded;
use toolbay_model::{Code, Error, OrgId, Slug, ToolName};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("another toolbay is using the data folder {0}: stop it first, or use another folder")]
    InUse(PathBuf),
    #[error("{0}: put the right file back, or use a whole backup")]
    Mismatched(String),
    #[error(
        "the {store} store has format {found}, and this toolbay knows up to {known}: run a newer toolbay"
    )]
    TooNew {
        store: &'static str,
        found: usize,
        known: usize,
    },
    #[error("a newer toolbay has moved the store to a format that this one does not know")]
    Outdated,
    /// The operator named a place that cannot be used for this.
    #[error("{0}")]
    Unusable(String),
    #[error("the store holds something unreadable: {0}")]
    Corrupt(String),
    /// The database answered that a statement is bad, so its transaction surely did not commit.
    #[error("the store failed: {0}")]
    BadStatement(String),
    #[error("the store failed: {0}")]
    Failed(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The org that asked has no memory, or no turn, left for this read.
    #[error(transparent)]
    OverBudget(Error),
}

/// A change that was found wrong inside its own transaction. Nothing of it was written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error("someone else changed `{0}` meanwhile: read it, and try again")]
    Changed(Slug),
    #[error("there is no source `{0}` any more")]
    SourceGone(Slug),
    #[error(
        "this key is bound to a project, and another project has switched on a name that this install offers or could offer: ask an admin of the whole org"
    )]
    UsedByAnotherProject,
    #[error(
        "this would take over `{name}`, which org `{org}` has activated, from another install of the same rank: use another name, or switch that tool off first"
    )]
    TakesOver { org: OrgId, name: ToolName },
    #[error(transparent)]
    OverQuota(QuotaExceeded),
    #[error(
        "the host's disk is nearly full, so nothing more is stored until something is deleted or the operator adds room"
    )]
    DiskFull,
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let refusal = match error {
            StoreError::Refused(refusal) => refusal,
            StoreError::OverBudget(error) => return error,
            error => {
                // The cause is for the operator, so it goes to the log and not to the caller.
                tracing::error!(%error, "store unavailable");
                return Code::StoreUnavailable
                    .because("the store is unavailable: the operator's log has the cause");
            }
        };
        let code = match refusal {
            Refusal::Changed(_) | Refusal::TakesOver { .. } => Code::Conflict,
            Refusal::SourceGone(_) => Code::NotFound,
            Refusal::UsedByAnotherProject => Code::Forbidden,
            Refusal::OverQuota(_) => Code::QuotaExceeded,
            Refusal::DiskFull => Code::DiskFull,
        };
        code.because(refusal.to_string())
    }
}
