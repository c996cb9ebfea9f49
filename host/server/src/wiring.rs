//! Builds the services from the settings, each from the ones below it.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use toolbay_auth::{Continuations, Credentials, Issuer, Keys, Kms, OAuth, Secrets};
use toolbay_calls::{CallMetrics, CallServices, Calls};
use toolbay_catalog::Catalog;
use toolbay_door::public_url::PublicUrl;
use toolbay_egress::{AddressPolicy, Egress};
use toolbay_index::{Embeddings, ToolIndexes, ToolSearch};
use toolbay_ledger::{Idempotency, Payments, Records, Replica, SealedTexts, TaskBook};
use toolbay_limits::{Caches, Jobs, SlotPools, Tasks};
use toolbay_login::Logins;
use toolbay_model::quota::Quotas;
use toolbay_model::{Limits, boxed};
use toolbay_policy::{
    Activations, Approvals, Explainer, Guards, Notices, OrgControls, OrgFiles, OrgQuotas, Policies,
    PublishedSkills, Resolver, ToolLists, Watched, Webhooks,
};
use toolbay_registry::{Bundler, RegistryDependencies, RegistryServices, RegistrySettings};
use toolbay_runner::{BuiltInProviders, GuestLogs, GuestState, Programs, Runner};
use toolbay_sandbox::{CompileCommand, Sandbox, SandboxSettings};
use toolbay_store::{EventStore, FolderLock, StoreError, StoreLimits, StoreLocation, Stores};

use crate::console::ConsoleFiles;
use crate::key_files::{self, MasterKeys};
use crate::rotation::Rotation;
use crate::settings::Settings;
use crate::telemetry::Traces;
use crate::upkeep::Upkeep;

/// What the binary brings with it.
pub struct Assets {
    pub providers: BuiltInProviders,
    /// The script that bundles plugins.
    pub bundler: &'static str,
    pub console: ConsoleFiles,
    /// The TypeScript that `--example` installs.
    pub example_plugin: &'static str,
    /// Starts the process that compiles a component.
    pub compile_command: CompileCommand,
}

/// The services that something outside them calls. No service and no handler is given this whole.
pub struct Services {
    pub limits: Arc<Limits>,
    pub(crate) public_url: PublicUrl,
    pub(crate) tasks: Tasks,
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) upkeep: Arc<Upkeep>,
    pub(crate) events: EventStore,
    pub(crate) keys: Arc<Keys>,
    pub(crate) logins: Option<Arc<Logins>>,
    pub(crate) oauth: Arc<OAuth>,
    pub(crate) continuations: Arc<Continuations>,
    pub(crate) records: Arc<Records>,
    pub(crate) payments: Arc<Payments>,
    pub(crate) logs: Arc<GuestLogs>,
    pub(crate) catalog: Arc<Catalog>,
    pub registry: RegistryServices,
    pub(crate) indexes: Arc<ToolIndexes>,
    pub(crate) resolver: Arc<Resolver>,
    pub lists: Arc<ToolLists>,
    pub(crate) policies: Arc<Policies>,
    pub(crate) controls: Arc<OrgControls>,
    pub(crate) explainer: Arc<Explainer>,
    pub(crate) approvals: Arc<Approvals>,
    pub guards: Arc<Guards>,
    pub(crate) recordings: Arc<SealedTexts>,
    pub(crate) quotas: Arc<OrgQuotas>,
    pub activations: Arc<Activations>,
    pub(crate) org_files: Arc<OrgFiles>,
    pub(crate) webhooks: Arc<Webhooks>,
    pub(crate) notices: Arc<Notices>,
    pub(crate) published_skills: Arc<PublishedSkills>,
    pub calls: Arc<Calls>,
    replica: Arc<Replica>,
    traces: Traces,
    /// Keeps other hosts out of the data folder.
    _folder_lock: Option<FolderLock>,
}

impl Services {
    /// Opens the stores, mounts the built-in sources and starts the background jobs.
    #[boxed]
    pub async fn start(settings: &Settings, assets: Assets, listener: SocketAddr) -> Result<Self> {
        // Every setting is checked before the stores are opened, which may migrate them.
        let limits = settings.limits.checked()?;
        let addresses = AddressPolicy {
            allowed: settings.egress_allow()?,
            listener,
        };
        let network = settings
            .network
            .outbound(settings.store.ca_file.as_deref())?;
        let public_url = PublicUrl(settings.public_url(listener)?.into());
        let oauth_urls = public_url.for_oauth(settings.identity.client_id_url()?);
        let oidc = settings.identity.oidc(&public_url.0)?;
        let login_settings = settings.identity.login(&public_url.0)?;
        let collector = settings.telemetry.collector()?;
        let installs_with_metrics = settings.telemetry.installs_with_metrics()?;
        let llm = settings.llm()?;
        let embeddings = settings.search.embeddings()?;
        let catalog_settings = settings.catalog()?;
        let trust = settings.signing.trust()?;
        let npm = settings.npm.registry()?;
        let facilitator = settings.money.facilitator()?;
        let vault = settings.secrets.vault()?;
        let default_quotas = settings.storage.default_quotas()?;
        let master_keys = MasterKeys::find(&settings.secrets.keys, &settings.store.data)?;

        // What every service stands on.
        let tasks = Tasks::default();
        let slots = SlotPools::new(&limits);
        let all_slots = slots.all();
        let jobs = Jobs::new(&limits, &slots)?;
        let caches = Arc::new(Caches::new(limits.memory_bytes));
        let stores = open_stores(settings, &master_keys, default_quotas).await?;
        let needed_key = stores.sealed.master_key().await?;
        let kms_settings = master_keys.for_stores(needed_key.as_deref(), vault)?;
        let master_key_rotation = Rotation::of_master_key(needed_key.as_deref(), &kms_settings);
        let has_previous_master_key = kms_settings.previous_key.is_some();
        let admin_key = key_files::admin_key(settings)?;
        stores.events.follow_other_hosts(&tasks);
        let egress = Arc::new(Egress::new(addresses, network));
        let traces = Traces::install(collector, &egress, &tasks)?;

        // Who calls, and with which upstream credential.
        let kms = Kms::start(kms_settings, stores.sealed, egress.clone(), &tasks).await?;
        let credentials = Credentials::new(
            stores.credentials,
            stores.keys.clone(),
            kms.clone(),
            &caches,
        );
        let oauth = OAuth::start(
            credentials.clone(),
            egress.clone(),
            oauth_urls,
            tasks.clone(),
        );
        let secrets = Secrets::new(credentials.clone(), oauth.clone(), llm.clone());
        let issuer = oidc.map(|settings| Issuer::start(settings, egress.clone(), &tasks));
        let keys =
            Keys::start(stores.keys, credentials.clone(), &admin_key, issuer.clone()).await?;
        let continuations = Continuations::new(kms.clone());

        // What happened, and what is owed.
        let replica = Replica::join(stores.replicas, &tasks).await?;
        let records = Records::start(
            stores.records,
            replica.clone(),
            settings.money.records(),
            &tasks,
        )
        .await?;
        let idempotency = Idempotency::start(
            stores.idempotency,
            kms.clone(),
            settings.money.idempotency(),
            &tasks,
        );
        for rotation in master_key_rotation
            .into_iter()
            .chain(Rotation::of_admin_key(&keys))
        {
            rotation.record(&records).await?;
        }
        let recordings = SealedTexts::start(
            stores.sealed_texts,
            kms.clone(),
            settings.money.recording_bytes(),
            &tasks,
        );
        let task_book = TaskBook::start(
            stores.tasks,
            stores.events.clone(),
            kms.clone(),
            replica.clone(),
            settings.money.task_bytes(),
            &tasks,
        );
        if has_previous_master_key {
            idempotency.seal_afresh().await?;
            task_book.seal_afresh().await?;
            recordings.seal_afresh().await?;
        }
        let payments = Payments::new(
            stores.payments,
            egress.clone(),
            settings.money.asset(),
            facilitator,
        );

        // Which clients people have let in.
        let logins = login_settings.zip(issuer).map(|(settings, issuer)| {
            Logins::start(
                settings,
                issuer,
                stores.grants,
                kms.clone(),
                egress.clone(),
                records.clone(),
                &tasks,
            )
        });
        if has_previous_master_key && let Some(logins) = &logins {
            logins.seal_afresh().await?;
        }

        // How a guest runs.
        let sandbox = Sandbox::new(SandboxSettings {
            cache_folder: settings.cache_folder(),
            instances: slots.instances(),
            memory_budget: limits.memory_bytes,
            compile: settings.limits.for_compiling(),
            compile_command: assets.compile_command,
        })?;
        let programs = Programs::start(
            sandbox,
            stores.code.clone(),
            assets.providers,
            limits.clone(),
            slots.compiles.clone(),
            &caches,
            &tasks,
        );
        let guest_state = GuestState::start(stores.state.clone(), &tasks);
        let logs = GuestLogs::start(
            stores.logs,
            replica.ids().clone(),
            limits.guest_log_bytes,
            &tasks,
        );
        let runner = Runner::new(
            egress.clone(),
            secrets.clone(),
            guest_state,
            logs.clone(),
            limits.clone(),
            slots.upstream_requests,
            jobs.clone(),
        )?;
        let upkeep = Upkeep {
            jobs: jobs.clone(),
            caches: caches.clone(),
            programs: programs.clone(),
            slots: all_slots,
            logs: logs.clone(),
            disk: settings.storage.disk_of(&settings.store.data),
            connections: Default::default(),
            stack_bytes: Default::default(),
            idle_since: Default::default(),
        };
        let upkeep = upkeep.start(&tasks);

        // Which tools exist.
        let catalog = Catalog::start(
            stores.catalog,
            egress.clone(),
            replica.clone(),
            catalog_settings,
            limits.clone(),
            tasks.clone(),
        );
        let registry_settings = RegistrySettings {
            limits: limits.clone(),
            refresh_interval: settings.refresh_interval(),
            bundler: Bundler::new(settings.cache_folder(), assets.bundler),
            npm,
            llm,
            trust,
        };
        let registry_dependencies = RegistryDependencies {
            install_store: stores.installs.clone(),
            org_store: stores.orgs.clone(),
            code_store: stores.code,
            state_store: stores.state,
            egress: egress.clone(),
            kms: kms.clone(),
            credentials,
            oauth: oauth.clone(),
            secrets: secrets.clone(),
            records: records.clone(),
            payments: payments.clone(),
            programs: programs.clone(),
            runner: runner.clone(),
            catalog: catalog.clone(),
            edit_slots: slots.edits,
            pull_slots: slots.pulls,
            refresh_slots: slots.refreshes,
            retry_slots: slots.retries,
            compile_slots: slots.compiles,
            jobs: jobs.clone(),
            caches: caches.clone(),
            cache_disk: settings.storage.disk_of(&settings.cache_folder()),
            tasks: tasks.clone(),
        };
        let registry = RegistryServices::start(registry_settings, registry_dependencies).await?;
        let indexes = Arc::new(ToolIndexes::new(stores.installs.clone(), &caches));
        let embeddings = embeddings.map(|settings| Embeddings {
            settings,
            egress: egress.clone(),
            store: stores.installs.clone(),
            replica: replica.clone(),
            jobs: jobs.clone(),
            slots: slots.embeddings,
        });
        let search = ToolSearch::start(embeddings, &caches, &tasks);

        // What a caller may do with them.
        let events = stores.events;
        let guards = Guards::new(
            stores.installs.clone(),
            programs.clone(),
            runner.clone(),
            slots.guards,
        );
        let controls = OrgControls::new(stores.orgs.clone(), guards.clone(), &caches);
        let approvals = Approvals::start(
            stores.approvals,
            recordings.clone(),
            public_url.0.clone(),
            &tasks,
        );
        let resolver = Resolver::new(
            events.clone(),
            stores.policies.clone(),
            indexes.clone(),
            controls.clone(),
            &caches,
        );
        let lists = ToolLists::new(
            events.clone(),
            stores.policies.clone(),
            indexes.clone(),
            search,
            controls.clone(),
            &caches,
        );
        let policies = Policies::new(stores.policies.clone(), &caches);
        let watched = Watched {
            installs: stores.installs,
            policies: stores.policies.clone(),
            events: events.clone(),
            lists: lists.clone(),
            records: records.clone(),
            jobs: jobs.clone(),
        };
        let webhooks = Webhooks::start(
            stores.webhooks,
            stores.orgs.clone(),
            kms,
            egress,
            replica.clone(),
            watched,
            &tasks,
        );
        let activations = Activations::new(stores.policies, resolver.clone(), lists.clone());
        let org_files = OrgFiles::new(
            stores.orgs,
            registry.installs.clone(),
            registry.prices.clone(),
            registry.packages.clone(),
            webhooks.clone(),
            controls.clone(),
        );
        let notices = Notices::new(
            events.clone(),
            keys.clone(),
            lists.clone(),
            slots.listeners,
            jobs.clone(),
        );
        let explainer = Explainer::new(resolver.clone(), keys.clone());
        let published_skills = PublishedSkills::new(lists.clone(), registry.skills.clone());

        // The call path.
        let call_services = CallServices {
            jobs: jobs.clone(),
            resolver: resolver.clone(),
            keys: keys.clone(),
            policies: policies.clone(),
            rates: Arc::default(),
            schemas: registry.schemas.clone(),
            idempotency,
            guards: guards.clone(),
            approvals: approvals.clone(),
            recordings: recordings.clone(),
            slots: slots.calls,
            task_slots: slots.tasks,
            question_slots: slots.questions,
            task_book,
            prepared: registry.prepared.clone(),
            programs,
            secrets,
            oauth: oauth.clone(),
            payments: payments.clone(),
            runner,
            lists: lists.clone(),
            listings: registry.listings.clone(),
            records: records.clone(),
            metrics: Arc::new(CallMetrics::new(installs_with_metrics)),
        };
        let calls = Calls::new(call_services, limits.clone(), tasks.clone());

        Ok(Self {
            limits: Arc::new(limits),
            public_url,
            tasks,
            jobs,
            upkeep,
            events,
            keys,
            logins,
            oauth,
            continuations,
            records,
            payments,
            logs,
            catalog,
            registry,
            indexes,
            resolver,
            lists,
            policies,
            controls,
            explainer,
            approvals,
            guards,
            recordings,
            quotas: OrgQuotas::new(stores.quotas),
            activations,
            org_files,
            webhooks,
            notices,
            published_skills,
            calls,
            replica,
            traces,
            _folder_lock: stores.folder_lock,
        })
    }

    /// Returns once every call has its record, the background jobs have ended, and nothing waits to be written.
    pub async fn drain(&self) {
        self.tasks.drain().await;
        self.tasks.log_failure(self.logs.flush().await);
        self.tasks.log_failure(self.records.flush_health().await);
        self.tasks.log_failure(self.replica.leave().await);
        self.tasks.log_failure(self.traces.stop().await);
    }
}

async fn open_stores(
    settings: &Settings,
    master_keys: &MasterKeys,
    default_quotas: Quotas,
) -> Result<Stores> {
    settings.store.make_folder()?;
    let location = settings.store.location()?;
    // Before the stores are migrated. A folder that cannot be read is refused below.
    if let StoreLocation::Folder(folder) = &location
        && let Ok(Some(needed_id)) = toolbay_store::master_key_in(folder)
    {
        master_keys.check_serve(&needed_id)?;
    }
    if let StoreLocation::Folder(folder) = &location
        && settings.accept_mismatched_stores
    {
        tracing::warn!("taking the stores' files as they are, whether or not they belong together");
        toolbay_store::accept_mismatched_stores(folder).await?;
    }
    let disk = match &location {
        StoreLocation::Folder(folder) => settings.storage.disk_of(folder),
        StoreLocation::Postgres { .. } => None,
    };
    match Stores::open(
        &location,
        StoreLimits {
            default_quotas,
            disk,
        },
    )
    .await
    {
        Err(error @ StoreError::Mismatched(_)) => {
            bail!(
                "{error}. To go on without what it held, start once with --accept-mismatched-stores"
            )
        }
        opened => Ok(opened?),
    }
}
