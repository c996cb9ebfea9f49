//! Reads one version of an install whole, and keeps it for the calls that follow.

use std::sync::Arc;

use toolbay_auth::PreparedInstall;
use toolbay_limits::{Cache, Weigh};
use toolbay_model::{Code, Error, Install, InstallId, MIB, Result, boxed};
use toolbay_store::{InstallStore, Revisions};

pub struct PreparedInstalls {
    store: InstallStore,
    cache: Cache<InstallId, Cached>,
}

struct Cached {
    listing_revision: i64,
    prepared: Arc<PreparedInstall>,
}

impl Weigh for Cached {
    fn bytes(&self) -> usize {
        16 * 1024 + self.prepared.config.len()
    }
}

pub(crate) fn changed_this_instant(install: &Install) -> Error {
    Code::Conflict.because(format!(
        "`{}` was changed this instant: nothing ran, so try again",
        install.name
    ))
}

impl PreparedInstalls {
    pub(crate) fn new(store: InstallStore) -> Self {
        Self {
            store,
            cache: Cache::new(128 * MIB),
        }
    }

    /// `revisions` were read before `install` was.
    pub async fn get(
        &self,
        install: &Install,
        revisions: Revisions,
    ) -> Result<Arc<PreparedInstall>> {
        let listing_revision = revisions.of(install).listing;
        if let Some(cached) = self.cache.get(&install.id)
            && cached.listing_revision == listing_revision
            && cached.prepared.install.runs_as(install)
        {
            return Ok(Arc::clone(&cached.prepared));
        }
        let prepared = Arc::new(self.read(install.clone()).await?);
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
            (Some(config), Some(secrets)) => Ok(PreparedInstall::new(install, config, secrets)),
            _ => Err(changed_this_instant(&install)),
        }
    }

    /// Wipes what is unsealed of its secrets.
    pub(crate) fn forget(&self, install: &InstallId) {
        self.cache.remove(install);
    }
}
