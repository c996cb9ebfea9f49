//! Installs: reading, writing and deleting them. Servers and skills are views of these.

mod request;

use std::sync::Arc;
use std::time::Duration;

pub use request::InstallRequest;
pub(crate) use request::null_as_default;
use tokio::sync::OwnedSemaphorePermit;
use toolbay_model::{
    Admin, Caller, Code, Error, Health, Install, InstallId, Needs, Result, SecretName, Slug, ToolName, Withheld, time,
};
use toolbay_sandbox::Program;
use toolbay_store::{ListingUpdate, NewVersion, SecretRow};

use crate::Plane;
use crate::kms::Kms;
use crate::refresh::Patience;
use crate::runnable::{Secrets, reach};

/// How long a change waits for a slot.
pub(crate) const EDIT_WAIT: Duration = Duration::from_secs(30);

pub struct InstallReport {
    pub install: Install,
    /// JSON text. Another org's shared install keeps it to itself.
    pub config: Option<String>,
    pub secrets: Vec<SecretName>,
    pub tools: Vec<ToolName>,
    pub withheld: Vec<Withheld>,
}

/// The right to change one install, which may not exist yet.
pub(crate) struct Edit {
    source: Slug,
    name: Slug,
    pub current: Option<Install>,
    _turn: OwnedSemaphorePermit,
}

impl Edit {
    fn existing(&self) -> Result<&Install> {
        self.current.as_ref().ok_or_else(|| not_found(&self.source, &self.name))
    }
}

impl Plane {
    /// The org's own, and those shared with it.
    pub async fn installs(&self, caller: &Caller) -> Result<Vec<Install>> {
        Ok(self.registry().installs_offered_to(caller.org()).await?)
    }

    pub async fn install(&self, caller: &Caller, source: &Slug, name: &Slug) -> Result<InstallReport> {
        let install =
            self.registry().install(caller.org(), source, name, true).await?.ok_or_else(|| not_found(source, name))?;
        let is_own = install.org == *caller.org();
        Ok(InstallReport {
            config: if is_own { self.registry().config(&install).await? } else { None },
            secrets: self.registry().secrets(&install.id).await?.into_keys().collect(),
            tools: self.registry().tool_names(&install.id).await?,
            withheld: self.registry().withheld(&install.id).await?,
            install,
        })
    }

    /// Also gives whether it is new.
    pub async fn put_install(
        self: &Arc<Self>,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
        request: InstallRequest,
    ) -> Result<(bool, InstallReport)> {
        let edit = self.edit(admin, source, name).await?;
        self.write_install(admin, &edit, request).await?;
        Ok((edit.current.is_none(), self.install(admin, source, name).await?))
    }

    pub async fn refresh_install(self: &Arc<Self>, admin: &Admin, source: &Slug, name: &Slug) -> Result<InstallReport> {
        let install =
            self.registry().install(admin.org(), source, name, false).await?.ok_or_else(|| not_found(source, name))?;
        let _slot = self.admission.edits.enter(admin.org(), EDIT_WAIT).await?;
        self.refresh(install).await?;
        self.install(admin, source, name).await
    }

    /// Also switches off the names that it had won, and destroys its secrets and state.
    pub async fn delete_install(&self, admin: &Admin, source: &Slug, name: &Slug) -> Result<()> {
        let edit = self.edit(admin, source, name).await?;
        let install = edit.existing()?;
        request::check_may_change(admin, install)?;
        let references = self.registry().delete_install(install).await?;
        self.caches.runnables.remove(&install.id);
        self.kms.destroy(self.registry(), &references).await
    }

    pub(crate) async fn edit(&self, admin: &Admin, source: &Slug, name: &Slug) -> Result<Edit> {
        let turn = self.edits.take(&(admin.org().clone(), source.clone(), name.clone())).await?;
        let current = self.registry().install(admin.org(), source, name, false).await?;
        Ok(Edit { source: source.clone(), name: name.clone(), current, _turn: turn })
    }

    /// Nothing is stored unless the config is accepted. An upstream that is down is no reason to refuse it.
    pub(crate) async fn write_install(
        self: &Arc<Self>,
        admin: &Admin,
        edit: &Edit,
        request: InstallRequest,
    ) -> Result<()> {
        let current = edit.current.as_ref();
        let source = self.source(&edit.source).await?;
        request.check(admin, current, &self.limits)?;
        let mut install = Install {
            id: current.map_or_else(InstallId::random, |current| current.id.clone()),
            org: admin.org().clone(),
            source,
            name: edit.name.clone(),
            shared: request.shared,
            version: current.map_or(1, |current| current.version + 1),
            created_at_ms: current.map_or_else(time::now_ms, |current| current.created_at_ms),
            settings: request.settings(current),
            code: None,
            needs: Needs::default(),
            health: Health::default(),
        };
        let config = request.config_text();
        let _slot = self.admission.edits.enter(admin.org(), EDIT_WAIT).await?;
        let program = self.program(&install).await?;
        install.needs = self.accept_config(&program, config).await?;
        self.vet_origins(&install).await?;
        let secrets = self.merge_secrets(&install, &request).await?;
        let runnable = Arc::new(self.prepare(install.clone(), config.to_owned(), &secrets).await?);
        let attempt = self.list(&program, runnable, Patience::Brief).await;
        if let Some(refusal) = attempt.listing.as_ref().err().and_then(as_config_refusal) {
            return Err(refusal);
        }
        self.save(&install, current, config, &secrets, &self.conclude(&install, attempt)).await
    }

    async fn accept_config(self: &Arc<Self>, program: &Program, config: &str) -> Result<Needs> {
        self.config_schema(program).await?.1.check(config, "the config", Code::InvalidConfig).await?;
        let described = self.describe(program, Some(config)).await;
        Ok(described.map_err(|error| as_config_refusal(&error).unwrap_or(error))?.needs)
    }

    async fn vet_origins(&self, install: &Install) -> Result<()> {
        let origins = install.granted_origins();
        let checks = origins.iter().map(|origin| self.egress.vet(origin, reach(install)));
        let checked = futures_util::future::try_join_all(checks).await;
        checked.map(drop).map_err(|error| Code::AddressRefused.because(error.to_string()))
    }

    /// A secret that is left out stays bound where it was. One that is given is bound to the origins of now.
    async fn merge_secrets(&self, install: &Install, request: &InstallRequest) -> Result<Secrets> {
        let mut secrets = self.stored_secrets(install).await?;
        for (name, value) in &request.secrets {
            secrets.rows.remove(name);
            if let Some(value) = value {
                secrets.rows.insert(
                    name.clone(),
                    SecretRow { reference: Kms::new_reference(), origins: install.api_origins() },
                );
                secrets.unsealed.insert(name.clone(), value.clone());
            }
        }
        request::check_secret_count(secrets.rows.len())?;
        Ok(secrets)
    }

    async fn save(
        &self,
        install: &Install,
        current: Option<&Install>,
        config: &str,
        secrets: &Secrets,
        listing: &ListingUpdate,
    ) -> Result<()> {
        let mut sealed = Vec::new();
        for (name, value) in &secrets.unsealed {
            let reference = &secrets.rows[name].reference;
            self.kms.seal(self.registry(), &install.org, reference, value).await?;
            sealed.push(reference.clone());
        }
        let replaces = current.map(|current| current.version);
        let version = NewVersion { install, replaces, config, code: None, secrets: &secrets.rows, listing };
        let Some(dropped) = self.registry().save_install(version).await? else {
            self.kms.destroy(self.registry(), &sealed).await?;
            return Err(Code::Conflict
                .because(format!("someone else changed `{}` meanwhile: read it, and try again", install.name)));
        };
        self.caches.runnables.remove(&install.id);
        self.kms.destroy(self.registry(), &dropped).await
    }
}

/// A provider's own word that a config cannot work.
fn as_config_refusal(error: &Error) -> Option<Error> {
    let is_refusal = error.extra.get("sourceCode").is_some_and(|code| code == "invalid_config");
    is_refusal.then(|| Code::InvalidConfig.because(error.detail.clone()))
}

fn not_found(source: &Slug, name: &Slug) -> Error {
    Code::NotFound.because(format!("your org has no install `{name}` of source `{source}`"))
}
