//! Installs: reading, writing and deleting them. Servers, skills and plugins are views of these.

mod check;
mod entries;
mod gate;
mod npm;
mod patch;
mod request;
mod rollback;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::endpoint_keys;
pub use entries::StoredEntry;
use futures_util::future::BoxFuture;
pub use gate::StagedVersion;
pub(crate) use gate::{Gate, VersionRequest};
pub use npm::ResolvedVersions;
pub use patch::InstallPatch;
pub use request::InstallRequest;
pub use rollback::{KeptVersion, RollbackRequest};
use serde_json::value::RawValue;
use toolbay_auth::{Credentials, credential_names};
use toolbay_limits::off_thread;
use toolbay_limits::{Claim, KeyedLock};
use toolbay_model::{
    Admin, Caller, Code, Error, Install, OrgId, Origin, Result, Runs, SecretName, Slug, Source,
    ToolName, Withheld, boxed,
};
use toolbay_npm::NpmRegistry;
use toolbay_store::{CodeStore, CredentialRow, InstallStore};

use crate::packages::Signers;
use crate::prepared::changed_this_instant;
use crate::tenant_code::{CodeBuilder, TenantCode};
use crate::{Listings, Packages, Sources};

pub struct InstallReport {
    pub install: Install,
    /// JSON text. Another org's shared install keeps it to itself, and a member reads no skill, code or key in it.
    pub config: Option<String>,
    pub secrets: Vec<SecretName>,
    /// The caller's own.
    pub credential: Option<CredentialRow>,
    pub has_org_sign_in: bool,
    /// What an admin registers for its OAuth client.
    pub redirect_url: Option<String>,
    pub tools: Vec<ToolName>,
    pub withheld: Vec<Withheld>,
    /// Of a server from npm, for whoever sees its config.
    pub resolved: Option<ResolvedVersions>,
    /// The names under which it would read a caller's own secrets.
    pub credential_names: BTreeSet<String>,
}

/// The right to change one install, which may not exist yet.
pub(crate) struct Edit {
    pub source: Source,
    pub name: Slug,
    pub current: Option<Install>,
    pub signers: Signers,
    pub private_origins: BTreeSet<Origin>,
    /// Whether the install gets no origin or tool that it does not have, whatever its source derives.
    pub keeps_grants: bool,
    _claim: Claim,
}

impl Edit {
    pub fn existing(&self) -> Result<&Install> {
        self.current
            .as_ref()
            .ok_or_else(|| no_such_install(&self.source.name, &self.name))
    }
}

pub struct Installs {
    pub(crate) store: InstallStore,
    pub(crate) code: CodeStore,
    pub(crate) gate: Gate,
    pub(crate) builder: Arc<CodeBuilder>,
    pub(crate) packages: Arc<Packages>,
    pub(crate) npm: NpmRegistry,
    pub(crate) builds: npm::Builds,
    pub(crate) sources: Arc<Sources>,
    pub(crate) listings: Arc<Listings>,
    pub(crate) credentials: Arc<Credentials>,
    /// One change at a time to each install, by org, source and name.
    pub(crate) edits: KeyedLock<(OrgId, Slug, Slug)>,
}

impl Installs {
    /// The org's own, and those shared with it.
    #[boxed]
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Install>> {
        Ok(self.store.installs_offered_to(caller.org()).await?)
    }

    #[boxed]
    pub async fn own(&self, caller: &Caller, source: &Slug, name: &Slug) -> Result<Install> {
        let found = self.store.own_install(caller.org(), source, name).await?;
        let install = found.ok_or_else(|| no_such_install(source, name))?;
        install.check_is_within(caller)?;
        Ok(install)
    }

    /// The org's own install of that name or, if there is none or `only_shared` is set, the shared one.
    #[boxed]
    pub async fn in_reach(
        &self,
        caller: &Caller,
        source: &Slug,
        name: &Slug,
        only_shared: bool,
    ) -> Result<Install> {
        if !only_shared
            && let Some(own) = self.store.own_install(caller.org(), source, name).await?
        {
            return Ok(own);
        }
        let shared = self.store.shared_install(source, name).await?;
        shared.ok_or_else(|| no_such_install(source, name))
    }

    #[boxed]
    pub async fn get(&self, caller: &Caller, source: &Slug, name: &Slug) -> Result<InstallReport> {
        self.report_on(caller, self.in_reach(caller, source, name, false).await?)
            .await
    }

    /// Also gives whether it is new.
    #[boxed]
    pub async fn put(
        &self,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
        request: InstallRequest,
    ) -> Result<(bool, InstallReport)> {
        let edit = self.edit(admin, source, name).await?;
        if let (Some(current), None) = (&edit.current, &request.config) {
            request.check_replaces(&self.request_for(current).await?)?;
        }
        let report = self.write(admin, &edit, request).await?;
        Ok((edit.current.is_none(), report))
    }

    #[boxed]
    pub async fn refresh(
        &self,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
    ) -> Result<InstallReport> {
        let install = self.own(admin, source, name).await?;
        self.listings.refresh_on_request(&install, None).await?;
        self.get(admin, source, name).await
    }

    /// Also switches off the names that it had won, and destroys its secrets and state.
    #[boxed]
    pub async fn delete(&self, admin: &Admin, source: &Slug, name: &Slug) -> Result<()> {
        let edit = self.edit(admin, source, name).await?;
        let install = edit.existing()?;
        if install.needs.guard {
            let guards = self.packages.orgs.controls(admin.org()).await?.guards;
            if let Some((user, _)) = guards.iter().find(|(_, setting)| setting.guard == *name) {
                return Err(Code::Conflict.because(format!(
                    "the guard `{user}` runs `{name}`: remove that first"
                )));
            }
        }
        self.gate.delete(admin, install).await
    }

    /// `transaction` stores and deletes those installs, and gives the references of the secrets that it drops.
    #[boxed]
    pub async fn commit_staged(
        &self,
        staged: &[StagedVersion],
        deleted: &[Install],
        transaction: BoxFuture<'_, Result<Vec<String>>>,
    ) -> Result<()> {
        self.gate.commit(staged, deleted, transaction).await
    }

    /// Reports on the install as it is now, which may be a later version than the one given.
    pub(crate) async fn report_on(
        &self,
        caller: &Caller,
        mut install: Install,
    ) -> Result<InstallReport> {
        loop {
            let is_own = install.org == *caller.org();
            // An operator sees of another org's config only what its members do.
            let sees_all = caller.is_admin() && !caller.is_onlooker();
            let config =
                if is_own && (sees_all || !install.source.capabilities.config_is_authored()) {
                    self.store.config(&install).await?
                } else {
                    None
                };
            let config = match config {
                Some(config) if !sees_all => {
                    let labels = install.settings.labels.clone();
                    off_thread(move || {
                        (!endpoint_keys::shows_key(&config, &labels)).then_some(config)
                    })
                    .await?
                }
                config => config,
            };
            let resolved = if config.is_some() && install.runs_package() {
                self.resolved_versions(&install).await?
            } else {
                None
            };
            let tools = self.store.tool_names(&install.id).await?;
            let withheld = self.store.withheld(&install.id).await?;
            // Read last, as it also shows that all the rest was read from one version.
            if let Some(secrets) = self.store.secrets(&install).await? {
                return Ok(InstallReport {
                    config,
                    tools,
                    withheld,
                    resolved,
                    credential_names: credential_names(&install, &secrets)?,
                    secrets: secrets.of_org.into_keys().collect(),
                    credential: self.credentials.own(caller, &install).await?,
                    has_org_sign_in: self.credentials.has_org_sign_in(&install).await?,
                    redirect_url: self.gate.oauth.redirect_url(&install).filter(|_| is_own),
                    install,
                });
            }
            let newer = self.store.install_by_id(&install.id).await?;
            let newer = newer.filter(|newer| is_own || newer.shared);
            install = newer.ok_or_else(|| no_such_install(&install.source.name, &install.name))?;
        }
    }

    pub(crate) async fn edit(&self, admin: &Admin, source: &Slug, name: &Slug) -> Result<Edit> {
        let claim = self
            .edits
            .lock(&(admin.org().clone(), source.clone(), name.clone()))
            .await;
        let current = self.store.own_install(admin.org(), source, name).await?;
        admin.expects.check(
            format!("`{source}/{name}`"),
            current.as_ref().map(Install::tag),
        )?;
        Ok(Edit {
            current,
            source: self.sources.named(source, Some(admin.org())).await?,
            signers: self.packages.signers(admin.org(), None).await?,
            name: name.clone(),
            private_origins: self.store.private_origins(admin.org()).await?,
            keeps_grants: false,
            _claim: claim,
        })
    }

    /// Writes the next version, with the code that its source has it carry.
    pub(crate) async fn write(
        &self,
        admin: &Admin,
        edit: &Edit,
        mut request: InstallRequest,
    ) -> Result<InstallReport> {
        if let Some(granted) = request.granted_tools.take() {
            request.tools = granted;
        }
        let capabilities = edit.source.capabilities;
        if capabilities.is_service {
            request.shared = true;
            request.identity = true;
        }

        match (capabilities.runs, &edit.current) {
            (Runs::Provider, current) => {
                let code = self
                    .package_code(admin, edit, current.as_ref(), &mut request)
                    .await?;
                self.write_with_code(admin, edit, request, code).await
            }
            (Runs::UploadedCode, Some(current)) => {
                let code = self.stored_code(current).await?;
                self.write_with_code(admin, edit, request, code).await
            }
            (Runs::UploadedCode, None) => Err(Code::InvalidRequest
                .because("a plugin starts with its code: use POST /v1/tools/plugins/build, or `toolbay plugin push`")),
            (Runs::CodeInConfig, _) => {
                let code = self
                    .builder
                    .bundle_config(admin.org(), request.config_text())
                    .await?;
                self.write_with_code(admin, edit, request, Some(code)).await
            }
        }
    }

    #[boxed]
    async fn write_with_code(
        &self,
        admin: &Admin,
        edit: &Edit,
        request: InstallRequest,
        code: Option<TenantCode>,
    ) -> Result<InstallReport> {
        let version = VersionRequest {
            request,
            code,
            restored_from: None,
            migrates: false,
        };
        self.gate.write(admin, edit, version).await?;
        self.get(admin, &edit.source.name, &edit.name).await
    }

    /// The request that would make that version again, and leave the secrets as they are.
    pub(crate) async fn request_for(&self, install: &Install) -> Result<InstallRequest> {
        let config = self
            .store
            .config(install)
            .await?
            .ok_or_else(|| changed_this_instant(install))?;
        let settings = install.settings.clone();
        Ok(InstallRequest {
            config: Some(RawValue::from_string(config).map_err(Error::internal)?),
            allow: settings.allow,
            tools: settings.tools,
            granted_tools: None,
            secrets: BTreeMap::new(),
            secret_use: settings.secret_use,
            limits: settings.limits,
            shared: install.shared,
            identity: settings.identity && install.shared,
            require_user_credential: settings.require_user_credential,
            oauth: settings.oauth.map(|settings| request::OAuthRequest {
                settings,
                client_secret: None,
            }),
            labels: Some(settings.labels),
        })
    }

    /// The code of that version, to be used again.
    async fn stored_code(&self, install: &Install) -> Result<Option<TenantCode>> {
        let Some(digest) = install.code else {
            return Ok(None);
        };
        let content = self
            .store
            .content(install)
            .await?
            .ok_or_else(|| changed_this_instant(install))?;
        Ok(Some(TenantCode {
            digest,
            content: None,
            authored: content.authored,
            package: install.settings.package.as_deref().cloned(),
        }))
    }
}

pub fn no_such_install(source: &Slug, name: &Slug) -> Error {
    Code::NotFound.because(format!(
        "your org has no install `{name}` of source `{source}`"
    ))
}
