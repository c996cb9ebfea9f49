//! The only SQL. Queries are written once, in the subset that SQLite and PostgreSQL share, above
//! the [`database::Database`] seam.
//!
//! Each service gets a narrow handle from [`Stores`]. A handle narrows what its owner can reach, and
//! never a transaction: deleting an install spans several owners' tables, and commits once.
//!
//! Depends on `toolbay-model` and `toolbay-limits`.

mod backup;
mod catalog;
mod database;
mod error;
mod ledger;
mod location;
mod memo;
mod migration;
mod postgres;
mod registry;
mod sqlite;
mod value;

use std::fs::File;

pub use backup::{back_up, restore};
pub use catalog::{CatalogFilter, CatalogStore, Merged};
pub use error::{Refusal, Result, StoreError};
pub use ledger::{
    AuditFilter, ClaimedKey, Grouping, Heartbeat, IdempotencyClaim, IdempotencyEnding,
    IdempotencyStore, LogLine, LogStore, PaymentFilter, PaymentStore, RecordStore, RecoveryScope,
    ReplicaStore, Tally, UsageFilter, UsageGroup,
};
pub use location::StoreLocation;
pub use registry::{
    ActiveName, Candidate, CodeStore, CredentialRow, CredentialStore, EventStore, InstallSecrets,
    InstallStore, Key, KeyStore, Listing, ListingChange, ListingFate, ListingNumber,
    ListingRevision, ListingUpdate, NewActivation, NewVersion, PolicyStore, Revision, Revisions,
    Sealed, SealedStore, SecretRow, StateCondition, StateEntry, StateSpace, StateStore,
    StoredVersion, VersionContent,
};
use toolbay_model::boxed;

use crate::ledger::LedgerDatabase;
use crate::registry::RegistryDatabase;

pub struct Stores {
    pub keys: KeyStore,
    pub sealed: SealedStore,
    pub credentials: CredentialStore,
    pub state: StateStore,
    pub code: CodeStore,
    pub installs: InstallStore,
    pub policies: PolicyStore,
    pub events: EventStore,
    pub catalog: CatalogStore,
    pub records: RecordStore,
    pub payments: PaymentStore,
    pub idempotency: IdempotencyStore,
    pub replicas: ReplicaStore,
    pub logs: LogStore,
    /// While this is held no other host can use the data folder, so keep it for as long as the host runs.
    pub folder_lock: Option<File>,
}

impl Stores {
    /// Also brings them to the current format.
    #[boxed]
    pub async fn open(location: &StoreLocation) -> Result<Self> {
        let folder_lock = match location {
            StoreLocation::Folder(folder) => Some(location::lock(folder)?),
            StoreLocation::Postgres { .. } => None,
        };
        let databases = location.open().await?;
        let registry = RegistryDatabase::new(databases.registry);
        let ledger = LedgerDatabase::new(databases.ledger);
        Ok(Self {
            keys: KeyStore::new(&registry),
            sealed: SealedStore::new(&registry),
            credentials: CredentialStore::new(&registry),
            state: StateStore::new(&registry),
            code: CodeStore::new(&registry),
            installs: InstallStore::new(&registry),
            policies: PolicyStore::new(&registry),
            events: EventStore::new(&registry),
            catalog: CatalogStore::new(databases.catalog),
            records: RecordStore::new(&ledger),
            payments: PaymentStore::new(&ledger),
            idempotency: IdempotencyStore::new(&ledger),
            replicas: ReplicaStore::new(&ledger),
            logs: LogStore::new(&ledger),
            folder_lock,
        })
    }
}

/// Declares a handle, whose queries reach its database through `self.store`.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $store:ty) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name {
            pub(super) store: std::sync::Arc<$store>,
        }

        impl $name {
            pub(crate) fn new(store: &std::sync::Arc<$store>) -> Self {
                Self {
                    store: std::sync::Arc::clone(store),
                }
            }
        }
    };
}
pub(crate) use handle;
