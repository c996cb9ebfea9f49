//! The only SQL. Queries are written once, in the subset that SQLite and PostgreSQL share, above
//! the [`database::Database`] seam.
//!
//! Depends on `toolbay-model` alone.

mod catalog;
mod database;
mod ledger;
mod migration;
mod registry;
mod sqlite;
mod value;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

pub use catalog::{Catalog, CatalogFilter};
pub use ledger::{AuditFilter, Claimed, Grouping, Ledger, PaymentFilter, Repeat, RepeatEnding, Tally, UsageFilter};
pub use registry::{
    Approval, Claim, CredentialRow, Key, Listing, ListingUpdate, NewVersion, Registry, Revisions, Sealed, SecretRow,
    StateCondition, StateEntry, StateSpace,
};

use crate::sqlite::Sqlite;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("another toolbay is using the data folder {0}: stop it, or give this one its own --data")]
    InUse(PathBuf),
    #[error("the {store} store has format {found}, and this toolbay knows up to {known}: run a newer toolbay")]
    TooNew { store: &'static str, found: i64, known: i64 },
    #[error("the store holds something unreadable: {0}")]
    Corrupt(String),
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<StoreError> for toolbay_model::Error {
    /// The cause is for the operator, so it goes to the log and not to the caller.
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "store unavailable");
        toolbay_model::Code::StoreUnavailable.because("the store is unavailable: the operator's log has the cause")
    }
}

pub struct Stores {
    pub registry: Registry,
    pub catalog: Catalog,
    pub ledger: Ledger,
    _folder_lock: File,
}

impl Stores {
    /// Opens the SQLite files in `folder`, which exists, and brings them to the current format.
    pub async fn open(folder: &Path) -> Result<Self> {
        let failed = |error| StoreError::Failed(format!("cannot lock {}: {error}", folder.display()));
        let lock = File::create(folder.join("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse(folder.to_owned()),
            TryLockError::Error(error) => failed(error),
        })?;
        let registry = Sqlite::open(folder.join("tools-registry.db"))?;
        let catalog = Sqlite::open(folder.join("tools-catalog.db"))?;
        let ledger = Sqlite::open(folder.join("tools-ledger.db"))?;
        migration::apply(&registry, &migration::REGISTRY).await?;
        migration::apply(&catalog, &migration::CATALOG).await?;
        migration::apply(&ledger, &migration::LEDGER).await?;
        Ok(Self {
            registry: Registry::new(Box::new(registry)),
            catalog: Catalog::new(Box::new(catalog)),
            ledger: Ledger::new(Box::new(ledger)),
            _folder_lock: lock,
        })
    }
}
