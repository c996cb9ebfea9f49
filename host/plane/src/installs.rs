//! Installs: reading, writing and deleting them. Servers, skills and plugins are views of these.

mod gate;
mod request;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use request::InstallRequest;
pub(crate) use request::{check_may_change, check_secret, check_secret_count, null_as_default};
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;
use toolbay_model::{
    Admin, Caller, Code, Error, Install, InstallSettings, Result, SecretName, Slug, ToolName,
    Withheld,
};
use toolbay_store::CredentialRow;

use crate::credentials::ORG;
use crate::refresh::Patience;
use crate::{Plane, built_in, internal};

/// How long a change waits for a slot.
pub(crate) const EDIT_WAIT: Duration = Duration::from_secs(30);

pub struct InstallReport {
    pub install: Install,
    /// JSON text. Another org's shared install keeps it to itself.
    pub config: Option<String>,
    pub secrets: Vec<SecretName>,
    /// The caller's own.
    pub credential: Option<CredentialRow>,
    pub has_org_sign_in: bool,
    pub tools: Vec<ToolName>,
    pub withheld: Vec<Withheld>,
}

/// The right to change one install, which may not exist yet.
pub(crate) struct Edit {
    pub source: Slug,
    pub name: Slug,
    pub current: Option<Install>,
    _turn: OwnedSemaphorePermit,
}

impl Edit {
    pub fn next_version(&self) -> i64 {
        self.current
            .as_ref()
            .map_or(1, |current| current.version + 1)
    }

    fn existing(&self) -> Result<&Install> {
        self.current
            .as_ref()
            .ok_or_else(|| not_found(&self.source, &self.name))
    }
}

impl Plane {
    /// The org's own, and those shared with it.
    pub async fn installs(&self, caller: &Caller) -> Result<Vec<Install>> {
        Ok(self.registry().installs_offered_to(caller.org()).await?)
    }

    pub async fn install(
        &self,
        caller: &Caller,
        source: &Slug,
        name: &Slug,
    ) -> Result<InstallReport> {
        self.report_on(
            caller,
            self.install_in_reach(caller, source, name, false).await?,
        )
        .await
    }

    pub async fn report_on(&self, caller: &Caller, install: Install) -> Result<InstallReport> {
        let is_own = install.org == *caller.org();
        Ok(InstallReport {
            config: if is_own {
                self.registry().config(&install).await?
            } else {
                None
            },
            secrets: self
                .registry()
                .secrets(&install.id)
                .await?
                .into_keys()
                .collect(),
            credential: self
                .registry()
                .credential(&install.id, &caller.identity().holder().to_string())
                .await?,
            has_org_sign_in: self
                .registry()
                .credential(&install.id, ORG)
                .await?
                .is_some(),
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
        Ok((
            edit.current.is_none(),
            self.install(admin, source, name).await?,
        ))
    }

    pub async fn refresh_install(
        self: &Arc<Self>,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
    ) -> Result<InstallReport> {
        let install = self
            .registry()
            .install(admin.org(), source, name, false)
            .await?
            .ok_or_else(|| not_found(source, name))?;
        let _slot = self.admission.edits.enter(admin.org(), EDIT_WAIT).await?;
        self.refresh(install, Patience::Full).await?;
        self.install(admin, source, name).await
    }

    /// Goes back one version, through the same gate. Secrets, and whether it is shared, stay as they are.
    pub async fn roll_back_install(
        self: &Arc<Self>,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
    ) -> Result<InstallReport> {
        let edit = self.edit(admin, source, name).await?;
        let none_older =
            || Code::Conflict.because(format!("`{name}` has no earlier version to go back to"));
        let previous = self
            .registry()
            .previous_version(edit.existing()?)
            .await?
            .ok_or_else(none_older)?;
        let (request, code) = (
            self.request_for(&previous).await?,
            self.stored_code(&previous).await?,
        );
        self.write_version(admin, &edit, request, code, previous.version)
            .await?;
        self.install(admin, source, name).await
    }

    /// The request that would make that version again.
    pub(crate) async fn request_for(&self, install: &Install) -> Result<InstallRequest> {
        let InstallSettings {
            allow,
            tools,
            limits,
            identity,
            labels,
            require_user_credential,
            oauth,
            ..
        } = install.settings.clone();
        Ok(InstallRequest {
            config: Some(
                RawValue::from_string(self.stored_config(install).await?).map_err(internal)?,
            ),
            allow,
            tools,
            secrets: BTreeMap::new(),
            limits,
            shared: install.shared,
            identity: identity && install.shared,
            require_user_credential,
            oauth: oauth.map(|settings| request::OAuthRequest {
                settings,
                client_secret: None,
            }),
            labels: Some(labels),
        })
    }

    /// Also switches off the names that it had won, and destroys its secrets and state.
    pub async fn delete_install(&self, admin: &Admin, source: &Slug, name: &Slug) -> Result<()> {
        let edit = self.edit(admin, source, name).await?;
        let install = edit.existing()?;
        check_may_change(admin, install)?;
        let references = self
            .registry()
            .delete_install(install, built_in::own_prefix(install).as_deref())
            .await?;
        self.caches.runnables.remove(&install.id);
        self.caches
            .accesses
            .retain(|(cached, _)| *cached != install.id);
        self.kms.destroy(self.registry(), &references).await
    }

    pub(crate) async fn edit(&self, admin: &Admin, source: &Slug, name: &Slug) -> Result<Edit> {
        let turn = self
            .edits
            .take(&(admin.org().clone(), source.clone(), name.clone()))
            .await?;
        let current = self
            .registry()
            .install(admin.org(), source, name, false)
            .await?;
        Ok(Edit {
            source: source.clone(),
            name: name.clone(),
            current,
            _turn: turn,
        })
    }
}

pub(crate) fn not_found(source: &Slug, name: &Slug) -> Error {
    Code::NotFound.because(format!(
        "your org has no install `{name}` of source `{source}`"
    ))
}
