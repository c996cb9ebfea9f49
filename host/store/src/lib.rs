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
mod disk;
mod error;
mod folder;
mod ledger;
mod location;
mod memo;
mod migration;
mod postgres;
mod registry;
mod scans;
mod shared_reads;
mod sqlite;
mod value;

use std::path::Path;

pub use backup::{back_up, master_key_in, restore};
pub use catalog::{CatalogFilter, CatalogStore, Merged};
use database::{Audience, Script};
pub use disk::Disk;
pub use error::{Refusal, Result, StoreError};
pub use folder::FolderLock;
pub use ledger::{
    AuditFilter, CallCount, ClaimedKey, CountKey, Grouping, HealthChanges, Heartbeat,
    IdempotencyClaim, IdempotencyEnding, IdempotencyStore, LogLine, LogStore, PaymentFilter,
    PaymentStore, Period, RecordStore, RecoveryScope, ReplicaStore, SealedTextStore, Tally,
    TaskRow, TaskStore, UsageFilter, UsageGroup, WriteChain, WriteOptions,
};
use location::Store;
pub use location::StoreLocation;
pub use registry::{
    ActiveName, AdminKeyNumbers, ApprovalStore, Candidate, CodeStore, CredentialRow,
    CredentialStore, Delivery, DeliveryStatus, EventStore, GrantStore, Holdings, InstallSecrets,
    InstallStore, Key, KeyStore, Listing, ListingChange, ListingFate, ListingNumber,
    ListingRevision, ListingUpdate, MigratedConfig, MovedInstall, NewActivation, NewEvent,
    NewVersion, Offboarded, OrgChange, OrgSetup, OrgStore, PolicyStore, QuotaStore, QuotaUse,
    Revision, Revisions, Sealed, SealedStore, SecretRow, SourceMove, StateBeside, StateCondition,
    StateEntry, StateRoom, StateSpace, StateStore, StoreLimits, StoredConfigs, StoredGrant,
    StoredLogin, StoredVersion, Unembedded, VersionContent, Webhook, WebhookStore,
};
use sqlite::progress;
use toolbay_model::boxed;

use crate::ledger::LedgerDatabase;
use crate::registry::RegistryDatabase;
use crate::sqlite::stamp;

pub struct Stores {
    pub keys: KeyStore,
    pub grants: GrantStore,
    pub sealed: SealedStore,
    pub credentials: CredentialStore,
    pub state: StateStore,
    pub code: CodeStore,
    pub installs: InstallStore,
    pub orgs: OrgStore,
    pub policies: PolicyStore,
    pub quotas: QuotaStore,
    pub webhooks: WebhookStore,
    pub approvals: ApprovalStore,
    pub events: EventStore,
    pub catalog: CatalogStore,
    pub records: RecordStore,
    pub payments: PaymentStore,
    pub idempotency: IdempotencyStore,
    pub replicas: ReplicaStore,
    pub logs: LogStore,
    pub sealed_texts: SealedTextStore,
    pub tasks: TaskStore,
    /// While this is held no other host can use the data folder, so keep it for as long as the host runs.
    pub folder_lock: Option<FolderLock>,
}

impl Stores {
    /// Also brings them to the current format.
    #[boxed]
    pub async fn open(location: &StoreLocation, limits: StoreLimits) -> Result<Self> {
        let mut folder_lock = None;
        if let StoreLocation::Folder(path) = location {
            folder_lock = Some(FolderLock::to_write(path)?);
            stamp::check_whole_or_new(path)?;
            folder::make_private(path)?;
        }
        let databases = location.open().await?;
        if let StoreLocation::Folder(path) = location {
            stamp::renew(path)?;
            for store in Store::ALL {
                // An emptied log makes a count due, which notes the new stamp before the mark.
                databases.of(store).scrub().await?;
                let mut transaction = databases.of(store).begin(Audience::Everyone).await?;
                transaction
                    .run_script(Script::for_both(progress::MARK_AS_OPEN))
                    .await?;
                transaction.commit().await?;
                // The mark and the stamp go into the file itself, where they outlast a lost log.
                databases.of(store).scrub().await?;
            }
        }
        let registry = RegistryDatabase::new(databases.registry, limits);
        let ledger = LedgerDatabase::new(databases.ledger);
        Ok(Self {
            keys: KeyStore::new(&registry),
            grants: GrantStore::new(&registry),
            sealed: SealedStore::new(&registry),
            credentials: CredentialStore::new(&registry),
            state: StateStore::new(&registry),
            code: CodeStore::new(&registry),
            installs: InstallStore::new(&registry),
            orgs: OrgStore::new(&registry),
            policies: PolicyStore::new(&registry),
            quotas: QuotaStore::new(&registry),
            webhooks: WebhookStore::new(&registry),
            approvals: ApprovalStore::new(&registry),
            events: EventStore::new(&registry),
            catalog: CatalogStore::new(databases.catalog),
            records: RecordStore::new(&ledger),
            payments: PaymentStore::new(&ledger),
            idempotency: IdempotencyStore::new(&ledger),
            replicas: ReplicaStore::new(&ledger),
            logs: LogStore::new(&ledger),
            sealed_texts: SealedTextStore::new(&ledger),
            tasks: TaskStore::new(&ledger),
            folder_lock,
        })
    }
}

/// Takes a folder's stores as they are, although some are missing or of another time. A missing one starts empty.
#[boxed]
pub async fn accept_mismatched_stores(path: &Path) -> Result<()> {
    let _lock = FolderLock::to_write(path)?;
    folder::make_private(path)?;
    StoreLocation::Folder(path.to_owned()).open().await?;
    stamp::impose(path)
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
