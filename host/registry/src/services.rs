//! Builds this crate's services, each with only the ones that it uses.

use std::sync::Arc;
use std::time::Duration;

use toolbay_auth::{Credentials, Kms, Llm, OAuth, Secrets};
use toolbay_catalog::Catalog;
use toolbay_egress::Egress;
use toolbay_ledger::{Payments, Records};
use toolbay_limits::{Caches, Jobs, KeyedLock, SlotPool, Tasks};
use toolbay_model::{Limits, Result, boxed};
use toolbay_npm::NpmRegistry;
use toolbay_runner::{Programs, Runner};
use toolbay_schema::Schemas;
use toolbay_store::{CodeStore, Disk, InstallStore, OrgStore, StateStore};

use crate::installs::Gate;
use crate::key_sealing::seal_keys_in_configs;
use crate::llm::LlmClient;
use crate::sessions::Sessions;
use crate::tenant_code::CodeBuilder;
use crate::{
    Bundler, Drafts, InstallCredentials, Installs, Listings, OperatorTrust, Packages, Plugins,
    PreparedInstalls, Prices, PrivateOrigins, Servers, Skills, Sources, Upgrades,
};

pub struct RegistrySettings {
    pub limits: Limits,
    /// How often a healthy upstream is listed again.
    pub refresh_interval: Duration,
    pub bundler: Bundler,
    pub npm: toolbay_npm::RegistrySettings,
    pub llm: Option<Llm>,
    pub trust: OperatorTrust,
}

/// What the crates below have to give. It is taken apart at the start, and nothing keeps it.
pub struct RegistryDependencies {
    pub install_store: InstallStore,
    pub org_store: OrgStore,
    pub code_store: CodeStore,
    pub state_store: StateStore,
    pub egress: Arc<Egress>,
    pub kms: Arc<Kms>,
    pub credentials: Arc<Credentials>,
    pub oauth: Arc<OAuth>,
    pub secrets: Arc<Secrets>,
    pub records: Arc<Records>,
    pub payments: Arc<Payments>,
    pub programs: Arc<Programs>,
    pub runner: Arc<Runner>,
    pub catalog: Arc<Catalog>,
    pub edit_slots: Arc<SlotPool>,
    pub pull_slots: Arc<SlotPool>,
    pub refresh_slots: Arc<SlotPool>,
    pub retry_slots: Arc<SlotPool>,
    pub compile_slots: Arc<SlotPool>,
    pub jobs: Arc<Jobs>,
    pub caches: Arc<Caches>,
    /// That of the cache of compiled code.
    pub cache_disk: Option<Disk>,
    pub tasks: Tasks,
}

pub struct RegistryServices {
    pub schemas: Arc<Schemas>,
    pub prepared: Arc<PreparedInstalls>,
    pub sources: Arc<Sources>,
    pub listings: Arc<Listings>,
    pub installs: Arc<Installs>,
    pub credentials: Arc<InstallCredentials>,
    pub prices: Arc<Prices>,
    pub private_origins: Arc<PrivateOrigins>,
    pub servers: Arc<Servers>,
    pub skills: Arc<Skills>,
    pub plugins: Arc<Plugins>,
    pub packages: Arc<Packages>,
    pub upgrades: Arc<Upgrades>,
    pub drafts: Drafts,
}

impl RegistryServices {
    /// Also mounts the built-in sources, and starts the refreshes.
    #[boxed]
    pub async fn start(settings: RegistrySettings, below: RegistryDependencies) -> Result<Self> {
        let limits = settings.limits;
        let store = below.install_store;
        let schemas = Arc::new(Schemas::new(&below.caches));
        let prepared = Arc::new(PreparedInstalls::new(store.clone(), &below.caches));

        let sources = Arc::new(Sources {
            store: store.clone(),
            programs: Arc::clone(&below.programs),
            runner: Arc::clone(&below.runner),
            schemas: Arc::clone(&schemas),
            edit_slots: Arc::clone(&below.edit_slots),
            limits: limits.clone(),
        });
        sources.mount_built_ins().await?;
        seal_keys_in_configs(&store, &below.kms).await?;
        let sessions = Sessions {
            tasks: below.tasks.clone(),
            installs: store.clone(),
            state: below.state_store,
            prepared: Arc::clone(&prepared),
            programs: Arc::clone(&below.programs),
            runner: Arc::clone(&below.runner),
            secrets: Arc::clone(&below.secrets),
            slots: Arc::clone(&below.refresh_slots),
        }
        .start();

        let listings = Arc::new(Listings {
            store: store.clone(),
            sources: Arc::clone(&sources),
            prepared: Arc::clone(&prepared),
            programs: Arc::clone(&below.programs),
            runner: below.runner,
            secrets: below.secrets,
            edit_slots: Arc::clone(&below.edit_slots),
            refresh_slots: below.refresh_slots,
            retry_slots: below.retry_slots,
            jobs: below.jobs,
            refresh_interval: settings.refresh_interval,
            limits: limits.clone(),
            tasks: below.tasks.clone(),
        });
        listings.start();

        let packages = Arc::new(Packages {
            orgs: below.org_store.clone(),
            installs: store.clone(),
            kms: Arc::clone(&below.kms),
            egress: Arc::clone(&below.egress),
            operator: settings.trust,
            slots: below.pull_slots,
            max_bytes: limits.upload_bytes,
        });
        let builder = Arc::new(CodeBuilder::new(
            settings.bundler,
            Arc::clone(&schemas),
            below.compile_slots,
            limits.upload_bytes,
        ));
        let installs = Arc::new(Installs {
            code: below.code_store,
            store: store.clone(),
            gate: Gate {
                store: store.clone(),
                sources: Arc::clone(&sources),
                listings: Arc::clone(&listings),
                prepared: Arc::clone(&prepared),
                programs: below.programs,
                cache_disk: below.cache_disk,
                sessions: Arc::clone(&sessions),
                egress: Arc::clone(&below.egress),
                kms: below.kms,
                credentials: Arc::clone(&below.credentials),
                oauth: Arc::clone(&below.oauth),
                edit_slots: Arc::clone(&below.edit_slots),
                limits: limits.clone(),
            },
            builder: Arc::clone(&builder),
            packages: Arc::clone(&packages),
            sources: Arc::clone(&sources),
            listings: Arc::clone(&listings),
            credentials: Arc::clone(&below.credentials),
            npm: NpmRegistry::new(settings.npm, Arc::clone(&below.egress)),
            builds: Arc::default(),
            edits: KeyedLock::default(),
        });

        let plugins = Arc::new(Plugins {
            store: store.clone(),
            installs: Arc::clone(&installs),
            llm: LlmClient {
                llm: settings.llm,
                egress: below.egress,
                limits,
            },
        });
        Ok(Self {
            credentials: Arc::new(InstallCredentials {
                store: store.clone(),
                installs: Arc::clone(&installs),
                listings: Arc::clone(&listings),
                prepared: Arc::clone(&prepared),
                credentials: below.credentials,
                oauth: below.oauth,
                sessions,
                records: below.records,
                edit_slots: below.edit_slots,
            }),
            prices: Arc::new(Prices {
                store: store.clone(),
                payments: below.payments,
            }),
            private_origins: Arc::new(PrivateOrigins {
                installs: store.clone(),
                orgs: below.org_store,
            }),
            servers: Arc::new(Servers {
                store: store.clone(),
                installs: Arc::clone(&installs),
                catalog: below.catalog,
                enablings: KeyedLock::default(),
            }),
            skills: Arc::new(Skills::new(
                store.clone(),
                Arc::clone(&installs),
                &below.caches,
            )),
            upgrades: Arc::new(Upgrades {
                store,
                installs: Arc::clone(&installs),
                plugins: Arc::clone(&plugins),
                sources: Arc::clone(&sources),
                packages: Arc::clone(&packages),
                moves: KeyedLock::default(),
            }),
            drafts: Drafts {
                builder,
                sources: Arc::clone(&sources),
            },
            plugins,
            packages,
            schemas,
            prepared,
            sources,
            listings,
            installs,
        })
    }
}
