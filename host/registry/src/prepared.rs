//! Reads one version of an install whole, and keeps it for the calls that follow.

use std::collections::BTreeSet;
use std::sync::Arc;

use toolbay_auth::PreparedInstall;
use toolbay_limits::{Cache, Caches, KeyedLock, Weigh, briefly};
use toolbay_model::{Code, Error, Install, InstallId, Result, boxed};
use toolbay_store::{InstallSecrets, InstallStore, Revisions};

pub struct PreparedInstalls {
    store: InstallStore,
    cache: Cache<InstallId, Cached>,
    readings: KeyedLock<InstallId>,
}

struct Cached {
    listing_revision: i64,
    prepared: Arc<PreparedInstall>,
}

impl Weigh for Cached {
    fn heap_bytes(&self) -> usize {
        let prepared = &self.prepared;
        // Its secrets are kept unsealed, each in many encodings.
        16 * 1024 * (1 + prepared.secrets.of_org.len())
            + prepared.install.held_bytes()
            + prepared.config.len()
    }
}

pub(crate) fn changed_this_instant(install: &Install) -> Error {
    Code::Conflict.because(format!(
        "`{}` was changed this instant: nothing ran, so try again",
        install.name
    ))
}

impl PreparedInstalls {
    pub(crate) fn new(store: InstallStore, caches: &Caches) -> Self {
        Self {
            store,
            cache: caches.make("installs", 16),
            readings: KeyedLock::default(),
        }
    }

    /// `revisions` were read before `install` was.
    pub async fn get(
        &self,
        install: &Install,
        revisions: Revisions,
    ) -> Result<Arc<PreparedInstall>> {
        if install.runs_scripts() {
            let with_nothing = PreparedInstall::new(
                install.clone(),
                "{}".to_owned(),
                InstallSecrets::default(),
                BTreeSet::new(),
            );
            return Ok(Arc::new(with_nothing));
        }
        let listing_revision = revisions.of(install).listing;
        match self.cached(install, listing_revision) {
            Some(prepared) => Ok(prepared),
            None => self.read_once(install, listing_revision).await,
        }
    }

    fn cached(&self, install: &Install, listing_revision: i64) -> Option<Arc<PreparedInstall>> {
        let cached = self.cache.get(&install.id)?;
        let is_current =
            cached.listing_revision == listing_revision && cached.prepared.install.runs_as(install);
        is_current.then(|| Arc::clone(&cached.prepared))
    }

    /// A config can be megabytes long, so the calls that come at once share one copy.
    #[boxed]
    async fn read_once(
        &self,
        install: &Install,
        listing_revision: i64,
    ) -> Result<Arc<PreparedInstall>> {
        let _claim = self.readings.lock(&install.id).await;
        if let Some(prepared) = self.cached(install, listing_revision) {
            return Ok(prepared);
        }
        let prepared = Arc::new(briefly(self.read(install.clone())).await?);
        self.cache.insert(
            install.id.clone(),
            Cached {
                listing_revision,
                prepared: Arc::clone(&prepared),
            },
        );
        Ok(prepared)
    }

    /// Fails once that version is no longer the current one.
    #[boxed]
    pub(crate) async fn read(&self, install: Install) -> Result<PreparedInstall> {
        let config = self.store.config(&install).await?;
        let secrets = self.store.secrets(&install).await?;
        match (config, secrets) {
            (Some(config), Some(secrets)) => {
                let private_origins = self.store.private_origins(&install.org).await?;
                Ok(PreparedInstall::new(
                    install,
                    config,
                    secrets,
                    private_origins,
                ))
            }
            _ => Err(changed_this_instant(&install)),
        }
    }

    /// Wipes what is unsealed of its secrets.
    pub(crate) fn forget(&self, install: &InstallId) {
        self.cache.remove(install);
    }
}
