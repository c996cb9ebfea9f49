//! The only SQL. Queries are written once, in the subset that SQLite and PostgreSQL share, above
//! the [`database::Database`] seam.
//!
//! Depends on `toolbay-model` alone.

mod backup;
mod catalog;
mod database;
mod ledger;
mod memo;
mod migration;
mod postgres;
mod registry;
mod sqlite;
mod value;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

pub use backup::{back_up, restore};
pub use catalog::{Catalog, CatalogFilter};
pub use ledger::{
    AuditFilter, Claimed, Grouping, Ledger, LogLine, PaymentFilter, Repeat, RepeatEnding, Tally,
    UsageFilter, Whose,
};
pub use registry::{
    Approval, Claim, CredentialRow, Key, Listing, ListingUpdate, NewVersion, Registry, Revisions,
    Sealed, SecretRow, StateCondition, StateEntry, StateSpace,
};
use toolbay_model::Secret;

use crate::database::Database;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error(
        "another toolbay is using the data folder {0}: stop it, or give this one its own --data"
    )]
    InUse(PathBuf),
    #[error(
        "the {store} store has format {found}, and this toolbay knows up to {known}: run a newer toolbay"
    )]
    TooNew {
        store: &'static str,
        found: usize,
        known: usize,
    },
    #[error("{0}")]
    Refused(String),
    #[error("the store holds something unreadable: {0}")]
    Corrupt(String),
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<StoreError> for toolbay_model::Error {
    /// The cause is for the operator, so it goes to the log and not to the caller.
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "store unavailable");
        toolbay_model::Code::StoreUnavailable
            .because("the store is unavailable: the operator's log has the cause")
    }
}

/// The registry, the catalog and the ledger, as everywhere in that order.
const FILES: [&str; 3] = ["tools-registry.db", "tools-catalog.db", "tools-ledger.db"];

/// Where the stores are.
pub enum Place {
    /// SQLite files, in a folder that exists.
    Folder(PathBuf),
    Postgres {
        url: Secret,
        connections: usize,
    },
}

pub struct Stores {
    pub registry: Registry,
    pub catalog: Catalog,
    pub ledger: Ledger,
    /// Held while the stores are a folder's, which no other host can then use.
    folder_lock: Option<File>,
}

fn lock(folder: &Path) -> Result<File> {
    let failed = |error| StoreError::Failed(format!("cannot lock {}: {error}", folder.display()));
    let lock = File::create(folder.join("lock")).map_err(failed)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::InUse(folder.to_owned()),
        TryLockError::Error(error) => failed(error),
    })?;
    Ok(lock)
}

impl Place {
    /// Also brings them to the current format.
    async fn open(&self) -> Result<[Box<dyn Database>; 3]> {
        let databases: [Box<dyn Database>; 3] = match self {
            Self::Folder(folder) => {
                let [registry, catalog, ledger] = FILES.map(|file| Sqlite::open(folder.join(file)));
                [Box::new(registry?), Box::new(catalog?), Box::new(ledger?)]
            }
            Self::Postgres { url, connections } => {
                let server = Postgres::connect(url.expose(), *connections)?;
                [0, 1, 2].map(|number| Box::new(server.store(number)) as _)
            }
        };
        migration::apply(
            &databases
                .iter()
                .map(Box::as_ref)
                .zip(&migration::ALL)
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(databases)
    }
}

impl Stores {
    pub async fn open(place: &Place) -> Result<Self> {
        let folder_lock = match place {
            Place::Folder(folder) => Some(lock(folder)?),
            Place::Postgres { .. } => None,
        };
        let [registry, catalog, ledger] = place.open().await?;
        Ok(Self {
            registry: Registry::new(registry),
            catalog: Catalog::new(catalog),
            ledger: Ledger::new(ledger),
            folder_lock,
        })
    }

    /// Whether other hosts may be using them too.
    pub fn are_shared(&self) -> bool {
        self.folder_lock.is_none()
    }
}
