//! The registry and the one door: who may call what, with which secrets, and the record of it.
//! To follow a call, read `dispatch`.
//!
//! Joins the store, egress and the sandbox. Knows nothing of HTTP routes.

mod activation;
mod admission;
mod audit;
mod background;
mod built_in;
mod bundler;
mod cache;
mod catalog;
mod continuation;
mod cpu;
mod credentials;
mod dispatch;
mod entry;
mod guest_host;
mod guest_logs;
mod guest_state;
mod idempotency;
mod installs;
mod key_scan;
mod keys;
mod kms;
mod listing;
mod metrics;
mod model;
mod oauth;
mod oidc;
mod own_code;
mod page;
mod payment;
mod plugins;
mod policy;
mod rates;
mod refresh;
mod replica;
mod resolve;
mod runnable;
mod schema;
mod search;
mod servers;
mod shelf;
mod skills;
mod sources;
mod trace;
mod usage;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use activation::{ActivationChange, ChangedTool};
pub use audit::{AuditQuery, Note};
pub use bundler::{Bundler, Job};
pub use catalog::{CatalogPage, CatalogQuery, Input, RegistrySettings, SyncReport, inputs_of};
pub use continuation::Round;
pub use credentials::{CredentialRequest, Serving};
pub use dispatch::{Call, Called, Observation};
pub use entry::Verdict;
pub use installs::{InstallReport, InstallRequest};
pub use keys::NewKey;
pub use kms::{KmsSettings, MasterKey, Vault, VaultToken};
pub use model::Model;
pub use oauth::CLIENT_SECRET;
pub use oauth::{Callback, PublicFace, SignedIn};
pub use oidc::OidcSettings;
pub use page::{Page, Window};
pub use payment::{Asset, CHALLENGE, Facilitator, PaymentQuery, RECEIPT, Resolution};
pub use plugins::{BuildRequest, Built, Plugin, PluginCode, PluginSettings};
pub use servers::{Server, ServerRequest};
pub use shelf::{Listed, ToolQuery, Toolbox};
pub use skills::{MAIN_FILE, PublishedFile, PublishedSkill, Skill, SkillRequest};
pub use sources::SourceReport;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolbay_egress::{AddressPolicy, Egress};
use toolbay_model::{
    Code, Digest, InstallId, Limits, MIB, OrgId, Result, Scope, Secret, Slug, ToolName,
};
pub use toolbay_sandbox::Progress;
use toolbay_sandbox::{CompileLimits, Sandbox, SandboxSettings};
pub use toolbay_store::{Grouping, Key, LogLine, Place, Tally, back_up, restore};
use toolbay_store::{Registry, StoreError, Stores};
pub use trace::{Collector, Trace};
pub use usage::{Accounting, UsageQuery, UsageReport};
pub use watch::ToolWatch;

use crate::admission::{Admission, Turns};
use crate::cache::Cache;

use crate::kms::Kms;

pub struct PlaneSettings {
    pub place: Place,
    pub collector: Option<Collector>,
    pub cache_folder: PathBuf,
    pub admin_key: Secret,
    pub kms: KmsSettings,
    pub oidc: Option<OidcSettings>,
    pub face: PublicFace,
    pub addresses: AddressPolicy,
    pub model: Option<Model>,
    pub registry: RegistrySettings,
    pub limits: Limits,
    pub accounting: Accounting,
    pub asset: Asset,
    pub facilitator: Option<Facilitator>,
    pub compile: CompileLimits,
    /// How often a healthy upstream is listed again.
    pub refresh_interval: Duration,
}

pub struct Plane {
    stores: Stores,
    sandbox: Sandbox,
    egress: Arc<Egress>,
    tollgate: Box<dyn payment::Tollgate>,
    accounting: Accounting,
    rates: rates::Rates,
    repeats: idempotency::Held,
    bundler: Bundler,
    model: Option<Model>,
    syncer: catalog::Syncer,
    kms: Kms,
    issuer: Option<oidc::Issuer>,
    face: PublicFace,
    limits: Limits,
    refresh_interval: Duration,
    admin_key: Digest,
    replica: replica::Replica,
    cpu: cpu::Cpu,
    metrics: metrics::Metrics,
    tracer: trace::Tracer,
    logs: guest_logs::WaitingLogs,
    admission: Admission,
    /// One change to an install at a time.
    edits: Turns<(OrgId, Slug, Slug)>,
    /// One build at a time for each org, which leaves a compiler for the others.
    builds: Turns<OrgId>,
    /// One rebuild of an org's list at a time.
    shelving: Turns<OrgId>,
    /// One renewal at a time of each holder's token.
    renewals: Turns<(InstallId, String)>,
    caches: Caches,
    /// Calls outlive their callers, and a stop waits for them.
    calls: TaskTracker,
    stopping: CancellationToken,
}

/// Each entry is good for one content hash or one revision, and none expires by time.
struct Caches {
    resolved: Cache<(Scope, ToolName), resolve::Resolved>,
    runnables: Cache<InstallId, runnable::Runnable>,
    accesses: Cache<(InstallId, String), credentials::Access>,
    schemas: Cache<Digest, schema::Schema>,
    shelves: Cache<OrgId, shelf::Shelf>,
    activations: Cache<Scope, shelf::Activations>,
    skills: Cache<Digest, PublishedSkill>,
    policies: Cache<OrgId, policy::Current>,
}

impl Plane {
    /// Opens the stores, mounts the built-in sources and starts the background work.
    pub async fn open(settings: PlaneSettings) -> Result<Arc<Self>> {
        let for_the_operator =
            |error: StoreError| Code::StoreUnavailable.because(error.to_string());
        let stores = Stores::open(&settings.place)
            .await
            .map_err(for_the_operator)?;
        let egress = Arc::new(Egress::new(settings.addresses));
        let kms = Kms::open(settings.kms, Arc::clone(&egress), &stores.registry).await?;
        let admission = Admission::new(&settings.limits);
        let sandbox = Sandbox::new(SandboxSettings {
            cache_folder: settings.cache_folder.clone(),
            instances: admission.capacity(),
            compile: settings.compile,
        })?;

        let tollgate = payment::X402 {
            ledger: stores.ledger.clone(),
            egress: Arc::clone(&egress),
            asset: settings.asset,
            facilitator: settings.facilitator,
        };
        let plane = Arc::new(Self {
            replica: replica::Replica::join(&stores).await?,
            cpu: cpu::Cpu::new()?,
            metrics: metrics::Metrics::default(),
            tracer: trace::Tracer::new(settings.collector),
            logs: guest_logs::WaitingLogs::default(),
            stores,
            sandbox,
            issuer: settings
                .oidc
                .map(|oidc| oidc::Issuer::new(oidc, Arc::clone(&egress))),
            face: settings.face,
            egress,
            tollgate: Box::new(tollgate),
            accounting: settings.accounting,
            rates: rates::Rates::default(),
            repeats: idempotency::Held::default(),
            bundler: Bundler::new(settings.cache_folder),
            model: settings.model,
            syncer: catalog::Syncer::new(settings.registry),
            kms,
            limits: settings.limits,
            refresh_interval: settings.refresh_interval,
            admin_key: Digest::of(settings.admin_key.expose()),
            admission,
            edits: Turns::new(1),
            builds: Turns::new(1),
            shelving: Turns::new(1),
            renewals: Turns::new(1),
            caches: Caches {
                resolved: Cache::new(32 * MIB),
                runnables: Cache::new(128 * MIB),
                accesses: Cache::new(128 * MIB),
                schemas: Cache::new(128 * MIB),
                shelves: Cache::new(256 * MIB),
                activations: Cache::new(32 * MIB),
                skills: Cache::new(128 * MIB),
                policies: Cache::new(16 * MIB),
            },
            calls: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        plane.mount_built_ins().await?;
        plane.start_background_work();
        Ok(plane)
    }

    pub fn face(&self) -> &PublicFace {
        &self.face
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Whether calls can be served: the stores answer, and records can be written.
    pub async fn check_ready(&self) -> Result<()> {
        self.registry().revisions(&OrgId::default()).await?;
        self.stores.ledger.newest().await?;
        Ok(self.stores.ledger.check_writable().await?)
    }

    /// Returns once every call has its record, and ends the background work.
    pub async fn drain(&self) {
        self.calls.close();
        self.calls.wait().await;
        // Only now, as a host that has stopped beating is taken for dead.
        self.stopping.cancel();
        for outcome in [
            self.store_log_lines().await,
            self.replica.leave().await,
            self.tracer.export(&self.egress).await,
        ] {
            self.log_failure(outcome);
        }
    }

    fn registry(&self) -> &Registry {
        &self.stores.registry
    }
}

/// Runs work that would hold up an async thread.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(internal)
}

fn internal(error: impl std::fmt::Display) -> toolbay_model::Error {
    tracing::error!(%error, "internal error");
    Code::Internal.because("toolbay failed: the operator's log has the cause")
}
