//! What changes together, and so commits together: keys, sources, installs, tools and activation.

mod activations;
mod approvals;
mod code;
mod config_keys;
mod controls;
mod credentials;
mod events;
mod grants;
mod guest_state;
mod installs;
mod keys;
mod listings;
mod names;
mod offboarding;
mod orgs;
mod origins;
mod packages;
mod prices;
mod quotas;
mod revisions;
mod rollouts;
mod sealed;
mod sources;
mod state_use;
mod vectors;
mod versions;
mod webhooks;

use std::sync::Arc;

pub use activations::{ActiveName, NewActivation, PolicyStore};
pub use approvals::ApprovalStore;
pub use code::CodeStore;
pub use config_keys::StoredConfigs;
pub use credentials::{CredentialRow, CredentialStore};
pub use events::EventStore;
pub use grants::{GrantStore, StoredGrant};
pub use guest_state::{StateBeside, StateCondition, StateEntry, StateSpace, StateStore};
pub use installs::{InstallSecrets, InstallStore, SecretRow};
pub use keys::{AdminKeyNumbers, Key, KeyStore};
pub use listings::{Candidate, Listing, ListingChange, ListingFate, ListingNumber, ListingUpdate};
pub use offboarding::Offboarded;
pub use orgs::{OrgChange, OrgSetup, OrgStore};
pub use packages::StoredLogin;
pub use quotas::{Holdings, QuotaStore, QuotaUse, StoreLimits};
pub use revisions::{ListingRevision, Revision, Revisions};
pub use rollouts::{MigratedConfig, MovedInstall, SourceMove};
pub use sealed::{Sealed, SealedStore, select_master_key};
pub use state_use::StateRoom;
use toolbay_limits::Job;
use toolbay_model::{Digest, OrgId};
pub use vectors::Unembedded;
pub use versions::{NewVersion, StoredVersion, VersionContent};
pub use webhooks::{Delivery, DeliveryStatus, NewEvent, Webhook, WebhookStore};

use self::events::{Event, Listeners};
use self::revisions::Change;
use self::state_use::StateUse;
use crate::Result;
use crate::database::{Audience, Database, Statement, Transaction};
use crate::memo::Memo;

pub struct RegistryDatabase {
    database: Arc<dyn Database>,
    limits: StoreLimits,
    state_use: StateUse,
    listeners: Listeners,
    /// What every call reads.
    revisions: Memo<OrgId, Revisions>,
    keys: Memo<Digest, Key>,
    grants: Memo<String, StoredGrant>,
    state: Memo<Digest, StateEntry>,
}

impl RegistryDatabase {
    pub fn new(database: Arc<dyn Database>, limits: StoreLimits) -> Arc<Self> {
        Arc::new(Self {
            database,
            limits,
            state_use: StateUse::default(),
            listeners: Listeners::default(),
            revisions: Memo::new(4096),
            keys: Memo::new(4096),
            grants: Memo::new(4096),
            state: Memo::new(512),
        })
    }

    /// Runs the last statements and commits. The audience's revision moves in the same commit, which
    /// is what makes a change hold on the next call, and then its listeners are told.
    async fn commit(
        &self,
        mut transaction: Box<dyn Transaction>,
        mut statements: Vec<Statement>,
        audience: Audience<'_>,
        change: Change,
    ) -> Result<()> {
        let event = Event::changed(audience);
        statements.push(revisions::bump(audience, change));
        if self.database.is_shared() {
            statements.push(event.insert());
        }
        transaction.run(statements).await?;
        transaction.commit().await?;
        self.listeners.tell(event);
        if let Some(job) = Job::current() {
            job.mark_committed();
        }
        Ok(())
    }
}
