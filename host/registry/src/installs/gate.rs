//! What a change to an install goes through. Nothing is stored until it has passed, and then all of it at once.

mod secrets;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use toolbay_auth::{Credentials, Kms, OAuth, reach_at};
use toolbay_egress::Egress;
use toolbay_limits::{SlotPool, off_thread};
use toolbay_model::controls::REDACT;
use toolbay_model::{
    Admin, Class, Code, Diagnostic, Digest, Error, Health, Install, InstallId, Limits, Needs,
    Result, Secret, SecretName, Status, boxed, json, time,
};
use toolbay_runner::{Program, Programs};
use toolbay_store::{Disk, InstallStore, ListingChange, NewVersion, Refusal, StoreError};

use super::{Edit, InstallRequest};
use crate::refresh::{Attempt, BRIEF_WAIT, ListingJob, is_short_of_room};
use crate::sessions::Sessions;
use crate::tenant_code::TenantCode;
use crate::{Listings, PreparedInstalls, Sources, endpoint_keys, skills};

const MAX_WITHHELD_REPORTED: usize = 20;

pub(crate) struct VersionRequest {
    pub request: InstallRequest,
    pub code: Option<TenantCode>,
    /// The version that a rollback copies.
    pub restored_from: Option<i64>,
    /// Whether the config may be one for an earlier version of the code.
    pub migrates: bool,
}

/// A version that has passed, and is not stored yet.
pub struct StagedVersion {
    pub version: NewVersion,
    /// What its code derives, and it was tried without.
    pub(crate) ungranted: Vec<String>,
    unsealed: BTreeMap<SecretName, Secret>,
}

impl StagedVersion {
    pub(crate) fn has_new_value(&self, secret: &SecretName) -> bool {
        self.unsealed.contains_key(secret)
    }
}

pub(crate) struct Gate {
    pub store: InstallStore,
    pub sources: Arc<Sources>,
    pub listings: Arc<Listings>,
    pub prepared: Arc<PreparedInstalls>,
    pub programs: Arc<Programs>,
    pub cache_disk: Option<Disk>,
    pub egress: Arc<Egress>,
    pub kms: Arc<Kms>,
    pub credentials: Arc<Credentials>,
    pub oauth: Arc<OAuth>,
    pub sessions: Arc<Sessions>,
    pub edit_slots: Arc<SlotPool>,
    pub limits: Limits,
}

impl Gate {
    /// The store checks the project again when it writes. This spares the work before that.
    pub async fn check_may_change(&self, admin: &Admin, install: &Install) -> Result<()> {
        install.check_may_change(admin)?;
        if let Some(project) = &admin.identity().project {
            self.store.check_only_project(install, project).await?;
        }
        Ok(())
    }

    pub async fn check_request(
        &self,
        admin: &Admin,
        edit: &Edit,
        request: &InstallRequest,
    ) -> Result<()> {
        let current = edit.current.as_ref();
        if let Some(current) = current {
            self.check_may_change(admin, current).await?;
        }
        request.check(admin, &edit.source, current, &self.limits)
    }

    #[boxed]
    pub async fn write(&self, admin: &Admin, edit: &Edit, version: VersionRequest) -> Result<()> {
        let code = version.code.as_ref().map(|code| code.digest);
        let written = async {
            let staged = [self.stage(admin, edit, version, BTreeMap::new()).await?];
            let save = async { Ok(self.store.save_version(&staged[0].version).await?) };
            self.commit(&staged, &[], save).await
        };
        let written = written.await;
        if written.is_err() {
            self.release_code(code).await;
        }
        written
    }

    /// A failure here leaves only a file, which a sweep finds later.
    pub async fn release_code(&self, code: Option<Digest>) {
        if let Some(code) = code
            && let Err(error) = self.programs.release(code).await
        {
            tracing::warn!(%error, "cannot delete compiled code");
        }
    }

    /// `rebindable` are values of secrets that are stored already. They are stored again if their origins or uses change.
    #[boxed]
    pub async fn stage(
        &self,
        admin: &Admin,
        edit: &Edit,
        version: VersionRequest,
        rebindable: BTreeMap<SecretName, Secret>,
    ) -> Result<StagedVersion> {
        let VersionRequest {
            mut request,
            code,
            restored_from,
            migrates,
        } = version;
        let current = edit.current.as_ref();
        self.check_request(admin, edit, &request).await?;
        let program = self.load(edit, code.as_ref()).await?;
        let _slot = self.edit_slots.take(admin.org()).await?;
        if migrates {
            request.config = Some(
                self.sources
                    .migrate(admin.org(), &program, request.config_text())
                    .await?,
            );
            request.check(admin, &edit.source, current, &self.limits)?;
        }

        if edit.source.capabilities.config_is_prompt && restored_from.is_none() {
            let config = request.config_text().to_owned();
            let max_result_bytes = self.limits.result_bytes;
            off_thread(move || skills::check_config(&config, max_result_bytes)).await??;
        }

        let mut install = next_version(admin, edit, &request, code.as_ref());
        install.check_is_within(admin)?;
        if install.capabilities().config_is_endpoint {
            endpoint_keys::refuse_keys(request.config_text(), &install.settings.labels)?;
            if let Some(current) = current {
                self.keep_digest_of_same_config(current, &mut install, request.config_text())
                    .await?;
            }
        }
        if edit.source.capabilities.config_has_headers {
            let config = request.config_text().to_owned();
            let labels = install.settings.labels.clone();
            off_thread(move || endpoint_keys::refuse_keys_in_headers(&config, &labels)).await??;
        }
        install.needs = self
            .accept_config(admin, &program, request.config_text())
            .await?;
        if install.needs.guard {
            admin.identity().check_is_not_narrow("change a guard")?;
            if install.name.as_str() == REDACT {
                return Err(Code::InvalidName
                    .because("`redact` is the built-in guard: give yours another name"));
            }
        }
        let mut ungranted = Vec::new();
        if let Some(current) = current {
            if edit.keeps_grants {
                ungranted = install.needs.hold_to(&current.needs);
            }
            carry_over_what_the_upstream_asked(current, &mut install);
        }
        self.fix_issuer(&mut install).await?;
        if let Some(oauth) = &mut install.settings.oauth
            && let Some(earlier) = current.and_then(|current| current.settings.oauth.as_ref())
        {
            oauth.keep_redirect_of(earlier);
        }
        self.vet_origins(edit, &install).await?;
        if current.is_some_and(|current| {
            current.api_origins() != install.api_origins()
                || current.settings.secret_use != install.settings.secret_use
        }) {
            let again = rebindable
                .into_iter()
                .map(|(name, value)| (name, Some(value)));
            request.secrets.extend(again);
        }

        // A source's new version is refused for an install that it cannot list, so a slow upstream gets its time.
        let is_on_trial = current.is_some_and(|current| {
            current.source.component != edit.source.component && current.health.status == Status::Ok
        });
        let job = ListingJob {
            program,
            prepared: Arc::new(
                self.with_secrets(install, edit, &request, restored_from.is_some())
                    .await?,
            ),
            max_wait: (code.is_none() && !is_on_trial).then_some(BRIEF_WAIT),
            stored_digest: None,
        };
        let attempt = self.listings.list(&job).await;
        let prepared = &job.prepared;
        judge(&attempt, &prepared.install)?;
        if current.is_some_and(|current| current.health.tools > 0) {
            check_still_lists(&attempt)?;
        }

        let (content, authored) = match code {
            Some(code) => (code.content, code.authored),
            None => (None, None),
        };
        let version = NewVersion {
            install: prepared.install.clone(),
            replaces: current.cloned(),
            restored_from,
            config: prepared.config.clone(),
            compiled_bytes: prepared
                .install
                .code
                .map_or(0, |_| job.program.native_bytes()),
            code: content,
            authored,
            secrets: prepared.secrets.of_org.clone(),
            listing: attempt.into_update(&prepared.install, self.listings.refresh_interval),
            only_project: admin.identity().project.clone(),
        };
        Ok(StagedVersion {
            version,
            ungranted,
            unsealed: prepared.unsealed.clone(),
        })
    }

    /// Code is compiled only once it is known to be trusted.
    async fn load(&self, edit: &Edit, code: Option<&TenantCode>) -> Result<Program> {
        let Some(code) = code else {
            return self.programs.provider(edit.source.component, None).await;
        };
        let current = edit.current.as_ref();
        let is_new = current.is_none_or(|current| current.code != Some(code.digest));
        if is_new
            || current.and_then(|current| current.settings.package.as_deref())
                != code.package.as_ref()
        {
            edit.signers.check(code.package.as_ref())?;
        }
        // Half, as rows that are deleted from SQLite make room for the store and none for this file.
        let is_disk_full = self
            .cache_disk
            .as_ref()
            .is_some_and(|disk| disk.free_bytes() < disk.reserve_bytes / 2);
        if is_new && code.content.is_some() && is_disk_full {
            return Err(StoreError::Refused(Refusal::DiskFull).into());
        }
        self.programs
            .tenant_code(code.digest, code.content.as_deref())
            .await
    }

    pub async fn delete(&self, admin: &Admin, install: &Install) -> Result<()> {
        install.check_may_change(admin)?;
        let only_project = admin.identity().project.as_ref();
        let delete = async { Ok(self.store.delete_install(install, only_project).await?) };
        self.commit(&[], std::slice::from_ref(install), delete)
            .await
    }

    /// A config whose keys were sealed in place keeps the digest that its pins were made with.
    async fn keep_digest_of_same_config(
        &self,
        current: &Install,
        next: &mut Install,
        config: &str,
    ) -> Result<()> {
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        let config = parse(config);
        for stored in self.store.versions(&current.id).await? {
            let earlier = Install {
                version: stored.version,
                ..current.clone()
            };
            if self
                .store
                .config(&earlier)
                .await?
                .is_some_and(|text| parse(&text) == config)
            {
                next.settings.content = stored.settings.content;
                break;
            }
        }
        Ok(())
    }

    async fn accept_config(&self, admin: &Admin, program: &Program, config: &str) -> Result<Needs> {
        let schema = self
            .sources
            .config_schema(admin.org(), program)
            .await?
            .compiled;
        let text = config.to_owned();
        if let Err(repeated) = off_thread(move || json::canonical(&text).map(drop)).await? {
            return Err(Code::InvalidConfig.because(format!("in the config, {repeated}")));
        }
        schema
            .check(config, "the config", Code::InvalidConfig)
            .await?;
        match self
            .sources
            .describe(admin.org(), program, Some(config))
            .await
        {
            Ok(described) => Ok(described.needs),
            Err(error) => Err(as_config_refusal(&error).unwrap_or(error)),
        }
    }

    /// A given client is one issuer's, and an upstream must not be able to name another for it later.
    async fn fix_issuer(&self, install: &mut Install) -> Result<()> {
        let oauth = install.settings.oauth.as_ref();
        if oauth.is_some_and(|oauth| oauth.client_id.is_some() && oauth.server().is_none()) {
            let issuer = self.oauth.find_issuer(install).await.map_err(|error| {
                Code::InvalidRequest.because(format!(
                    "`oauth` needs an `issuer` or a `tokenUrl` here. {error}"
                ))
            })?;
            install.settings.oauth.get_or_insert_default().issuer = Some(issuer);
        }
        Ok(())
    }

    async fn vet_origins(&self, edit: &Edit, install: &Install) -> Result<()> {
        let origins = install.granted_origins();
        let checks = origins.iter().map(|origin| {
            self.egress
                .vet(origin, reach_at(origin, install, &edit.private_origins))
        });
        let checked = futures_util::future::try_join_all(checks).await;
        checked
            .map(drop)
            .map_err(|error| Code::AddressRefused.because(error.to_string()))
    }

    /// Seals the new secrets before `transaction`, and destroys after it those whose references it gives.
    pub async fn commit(
        &self,
        staged: &[StagedVersion],
        deleted: &[Install],
        transaction: impl Future<Output = Result<Vec<String>>>,
    ) -> Result<()> {
        let mut sealed = Vec::new();
        for StagedVersion {
            version, unsealed, ..
        } in staged
        {
            for (name, value) in unsealed {
                let reference = &version.secrets[name].reference;
                self.kms
                    .seal(&version.install.org, reference, value)
                    .await?;
                sealed.push(reference.clone());
            }
        }
        let mut open = Vec::new();
        for install in staged
            .iter()
            .filter_map(|staged| staged.version.replaces.as_ref())
            .chain(deleted)
        {
            open.extend(self.sessions.open_of(install, None).await);
        }
        let dropped = match transaction.await {
            Ok(dropped) => dropped,
            // The versions may have been stored all the same, so their secrets are left for the sweep to judge.
            Err(failure) if failure.code.class() == Class::Outage => return Err(failure),
            Err(refusal) => {
                if !sealed.is_empty() {
                    self.kms.destroy(&sealed).await?;
                }
                return Err(refusal);
            }
        };
        for install in staged
            .iter()
            .map(|staged| &staged.version.install)
            .chain(deleted)
        {
            self.prepared.forget(&install.id);
            self.credentials.forget_install(&install.id);
        }
        self.sessions.end_those_out_of_reach(open);
        let replaced = staged
            .iter()
            .filter_map(|staged| staged.version.replaces.as_ref());
        for install in replaced.chain(deleted) {
            self.release_code(install.code).await;
        }
        self.kms.destroy(&dropped).await
    }
}

fn next_version(
    admin: &Admin,
    edit: &Edit,
    request: &InstallRequest,
    code: Option<&TenantCode>,
) -> Install {
    let current = edit.current.as_ref();
    Install {
        id: current.map_or_else(InstallId::random, |current| current.id.clone()),
        org: admin.org().clone(),
        source: edit.source.clone(),
        name: edit.name.clone(),
        shared: request.shared,
        version: current.map_or(1, |current| current.version + 1),
        created_at_ms: current.map_or_else(time::now_ms, |current| current.created_at_ms),
        settings: request.settings(current, code),
        code: code.map(|code| code.digest),
        needs: Needs::default(),
        health: Health::default(),
    }
}

fn carry_over_what_the_upstream_asked(current: &Install, next: &mut Install) {
    if current.code == next.code {
        next.needs.refused_origins = &current.needs.refused_origins - &next.granted_origins();
    }
    // The stored rows stay for as long as the listing fails.
    next.needs.items = current.needs.items;
    let is_same_upstream = current.needs.resource == next.needs.resource
        && current.api_origins() == next.api_origins();
    if is_same_upstream {
        next.needs.challenge = current.needs.challenge.clone();
        next.needs.lent_credential = current.needs.lent_credential;
        next.needs
            .listed_secrets
            .clone_from(&current.needs.listed_secrets);
        next.needs.has_resources = current.needs.has_resources;
        next.needs
            .instructions
            .clone_from(&current.needs.instructions);
        next.health.tools = current.health.tools;
    } else {
        next.needs.challenge = None;
    }
}

/// An upstream that is down is no reason to refuse a config. A tenant's own code has to list, though.
fn judge(attempt: &Attempt, install: &Install) -> Result<()> {
    let faults: Vec<Diagnostic> = match attempt.listed.as_ref().map(|listed| &listed.tools) {
        Err(error) if error.code.class() == Class::Outage || is_short_of_room(error) => {
            return Err(error.clone());
        }
        // Only a package that is installed can be granted the origin, or be signed in to.
        Err(_)
            if install.runs_package()
                && (attempt.used_network || !attempt.refused_origins.is_empty()) =>
        {
            Vec::new()
        }
        Err(error) => match as_config_refusal(error) {
            Some(refusal) => return Err(refusal),
            None => vec![format!("listing its tools failed: {error}").into()],
        },
        Ok(ListingChange::Replace(listing)) if listing.tools.is_empty() => {
            let withheld = listing.withheld.iter().take(MAX_WITHHELD_REPORTED);
            withheld
                .map(|tool| format!("in the tool `{}`, {}", tool.name, tool.reason).into())
                .collect()
        }
        Ok(_) => Vec::new(),
    };
    if install.code.is_some() && !faults.is_empty() {
        return Err(Error::of_build(faults));
    }
    Ok(())
}

/// Tools that work are not given up for a version whose listing no retry will mend.
fn check_still_lists(attempt: &Attempt) -> Result<()> {
    let Err(error) = &attempt.listed else {
        return Ok(());
    };
    let code = match error.code {
        Code::ResultTooLarge => Code::TooLarge,
        _ if !attempt.used_network => Code::InvalidConfig,
        _ => return Ok(()),
    };
    Err(code.because(format!(
        "this version cannot be listed, so the one before it stays: {error}"
    )))
}

/// A provider's own word that a config cannot work.
fn as_config_refusal(error: &Error) -> Option<Error> {
    match error.extra.source_code.as_deref() {
        Some("invalid_config") => Some(Code::InvalidConfig.because(error.detail.clone())),
        _ => None,
    }
}
