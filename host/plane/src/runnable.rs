//! An install made ready to run: its program, config, grants and secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolbay_egress::Reach;
use toolbay_model::{Code, Digest, Install, Limits, MIB, Origin, Result, Secret, SecretName};
use toolbay_sandbox::{Program, Recipe};
use toolbay_store::{Revisions, SecretRow};

use crate::built_in::Standing;
use crate::cache::Weigh;
use crate::credentials::Access;
use crate::{Model, Plane, built_in, internal};

pub(crate) struct Runnable {
    pub install: Install,
    pub config: String,
    pub origins: BTreeSet<Origin>,
    pub secrets: Secrets,
    /// Whether a call has to look for its caller's own credential.
    pub has_credentials: bool,
    /// With the org's secrets alone, which is what most calls have.
    pub plain_access: OnceLock<Arc<Access>>,
    /// Of the audience that the install belongs to, when it was read.
    revision: i64,
}

impl Weigh for Runnable {
    fn bytes(&self) -> usize {
        16 * 1024 + self.config.len()
    }
}

/// An install's secrets, with the values of those that are not sealed yet.
#[derive(Default)]
pub(crate) struct Secrets {
    pub rows: BTreeMap<SecretName, SecretRow>,
    pub unsealed: BTreeMap<SecretName, Secret>,
}

impl Runnable {
    pub fn timeout(&self, limits: &Limits) -> Duration {
        self.install.settings.limits.timeout_ms.map_or_else(
            || built_in::default_timeout(&self.install.source.name, limits),
            |ms| Duration::from_millis(ms.into()),
        )
    }

    pub fn memory_bytes(&self, limits: &Limits) -> usize {
        self.install
            .settings
            .limits
            .memory_mb
            .map_or(limits.call_memory_bytes, |mb| {
                (mb as usize).saturating_mul(MIB)
            })
    }
}

/// Only a SuperAdmin can share an install, so its origins are the operator's word.
pub(crate) fn reach(install: &Install) -> Reach {
    if install.shared {
        Reach::Operator
    } else {
        Reach::Tenant
    }
}

impl Plane {
    /// `revisions` were read before `install` was.
    pub(crate) async fn runnable(
        &self,
        install: &Install,
        revisions: Revisions,
    ) -> Result<Arc<Runnable>> {
        let revision = revisions.listing[usize::from(install.shared)];
        let is_current =
            |cached: &Arc<Runnable>| cached.revision == revision && cached.install.runs_as(install);
        if let Some(runnable) = self.caches.runnables.get(&install.id).filter(is_current) {
            return Ok(runnable);
        }
        let runnable = self.read_runnable(install.clone()).await?;
        Ok(self.caches.runnables.insert(
            install.id.clone(),
            Runnable {
                revision,
                ..runnable
            },
        ))
    }

    pub(crate) async fn read_runnable(&self, install: Install) -> Result<Runnable> {
        let (config, secrets) = (
            self.stored_config(&install).await?,
            self.stored_secrets(&install).await?,
        );
        self.prepare(install, config, secrets).await
    }

    pub(crate) fn model_lent_to(&self, install: &Install) -> Option<&Model> {
        self.model.as_ref().filter(|_| {
            install.needs.model && built_in::standing(&install.source.name) == Standing::Agent
        })
    }

    pub(crate) async fn stored_config(&self, install: &Install) -> Result<String> {
        let gone = || {
            Code::Conflict.because(format!(
                "`{}` was changed this instant: nothing ran, so try again",
                install.name
            ))
        };
        self.registry().config(install).await?.ok_or_else(gone)
    }

    pub(crate) async fn stored_secrets(&self, install: &Install) -> Result<Secrets> {
        Ok(Secrets {
            rows: self.registry().secrets(&install.id).await?,
            unsealed: BTreeMap::new(),
        })
    }

    pub(crate) async fn prepare(
        &self,
        install: Install,
        config: String,
        secrets: Secrets,
    ) -> Result<Runnable> {
        let (origins, has_credentials) = (
            install.granted_origins(),
            self.registry().has_credentials(&install.id).await?,
        );
        Ok(Runnable {
            install,
            config,
            origins,
            secrets,
            has_credentials,
            plain_access: OnceLock::new(),
            revision: 0,
        })
    }

    pub(crate) async fn program(&self, install: &Install) -> Result<Program> {
        match install.code {
            Some(code) => self.own_program(install, code, None).await,
            None => self.component(install.source.component).await,
        }
    }

    pub(crate) async fn component(&self, digest: Digest) -> Result<Program> {
        match self.sandbox.loaded_program(digest) {
            Some(program) => Ok(program),
            None => Box::pin(self.sandbox.program(digest, self.recipe(digest))).await,
        }
    }

    async fn recipe(&self, digest: Digest) -> Result<Recipe> {
        match built_in::component(digest) {
            Some(component) => Ok(Recipe::Component(component.to_vec())),
            None => self.blob(digest).await.map(Recipe::Component),
        }
    }

    pub(crate) async fn blob(&self, digest: Digest) -> Result<Vec<u8>> {
        self.registry()
            .blob(digest)
            .await?
            .ok_or_else(|| internal(format!("the store lacks the code {digest}")))
    }
}
