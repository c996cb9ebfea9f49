//! Installs as the entries of an org file: reading them, and making ready the versions that a file asks for.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::value::to_raw_value;
use toolbay_auth::CLIENT_SECRET;
use toolbay_limits::{briefly, keep};
use toolbay_model::org_file::{InstallEntry, Plan, SecretEntry};
use toolbay_model::{
    Admin, Code, Error, Install, Result, Runs, Secret, SecretName, Slug, Status, boxed,
    differences, json,
};
use toolbay_store::{ListingChange, SecretRow};

use super::npm::keep_version_that_meets;
use super::request::OAuthRequest;
use super::{Edit, InstallRequest, Installs, StagedVersion, VersionRequest};
use crate::prepared::changed_this_instant;
use crate::tenant_code::{Authored, Form, TenantCode};
use crate::{Offered, PackageAccess};

/// One version of an install.
#[derive(Default)]
pub struct StoredEntry {
    /// Its `secrets` are empty.
    pub entry: InstallEntry,
    pub secrets: BTreeMap<SecretName, SecretRow>,
}

/// What a file does to an install's secrets.
#[derive(Default)]
struct SecretChanges {
    new_values: BTreeMap<SecretName, Secret>,
    /// Given with the value that is stored.
    same_values: BTreeMap<SecretName, Secret>,
    dropped: BTreeSet<SecretName>,
}

impl Installs {
    #[boxed]
    pub async fn entry_of(&self, install: &Install) -> Result<StoredEntry> {
        let changed = || changed_this_instant(install);
        let config = self.store.config(install).await?.ok_or_else(changed)?;
        keep(json::parsed_bytes(config.as_bytes())).await?;
        let settings = install.settings.clone();
        let mut entry = InstallEntry {
            labels: Some(settings.labels).filter(|labels| !labels.is_empty()),
            allow: settings.allow,
            tools: settings.tools,
            limits: settings.limits,
            shared: install.shared,
            identity: settings.identity,
            require_user_credential: settings.require_user_credential,
            oauth: settings.oauth,
            secret_use: settings.secret_use,
            config: serde_json::from_str(&config).map_err(|error| {
                Code::InvalidConfig
                    .because(format!("its stored config cannot go in a file: {error}"))
            })?,
            ..InstallEntry::default()
        };
        if install.source.capabilities.runs == Runs::UploadedCode
            && let Some(code) = self.stored_code(install).await?
        {
            match code.authored {
                Some(authored) => entry.files = Some(Authored::parse(&authored)?.into_files()),
                None if code.package.is_some() => {
                    entry.oci = code.package.map(|package| package.oci)
                }
                None => {
                    let component = self.code.content(code.digest).await?.ok_or_else(changed)?;
                    entry.component = Some(BASE64_STANDARD.encode(component));
                }
            }
        }
        let secrets = self.store.secrets(install).await?.ok_or_else(changed)?;
        Ok(StoredEntry {
            entry,
            secrets: secrets.of_org,
        })
    }

    /// Builds, checks and lists the version that the entry asks for, and stores nothing. `None` when it is the current one.
    #[boxed]
    pub async fn stage_entry(
        &self,
        admin: &Admin,
        (source, name): (&Slug, &Slug),
        mut wanted: InstallEntry,
        prune: bool,
        access: &PackageAccess,
        plan: &mut Plan,
    ) -> Result<Option<StagedVersion>> {
        let key = format!("{source}/{name}");
        let mut edit = self.edit(admin, source, name).await?;
        edit.signers = self
            .packages
            .signers(admin.org(), access.trust.as_ref())
            .await?;
        if let Some(origins) = &access.private_origins {
            edit.private_origins.clone_from(origins);
        }
        let stored = match &edit.current {
            Some(current) => briefly(self.entry_of(current)).await?,
            None => StoredEntry::default(),
        };
        if !prune && wanted.oauth.is_none() && stored.entry.oauth.is_some() {
            wanted.oauth = stored.entry.oauth.clone();
            plan.warnings.push(format!(
                "{key} keeps its `oauth`, which the file leaves out: only pruning removes it"
            ));
        }
        fill_in(&edit, &mut wanted, &stored.entry)?;
        let secrets = self
            .compare_secrets(admin, &mut wanted, &stored, prune)
            .await?;

        let mut details = match &edit.current {
            Some(_) => differences(&stored.entry, &wanted),
            None => Vec::new(),
        };
        details.extend(secrets.details(&stored));
        if edit.current.is_some() && details.is_empty() {
            return Ok(None);
        }

        let code = self
            .code_for(admin, &edit, &wanted, &stored.entry, access)
            .await?;
        let mut request = self.request_of(&edit, wanted, &stored.entry).await?;
        let rebindable = secrets.put_into(&mut request)?;
        let package = self
            .package_code(admin, &edit, edit.current.as_ref(), &mut request)
            .await?;
        let version = VersionRequest {
            request,
            code: code.or(package),
            restored_from: None,
            migrates: false,
        };
        let staged = self.gate.stage(admin, &edit, version, rebindable).await?;
        check_secrets_reach_the_upstream(&edit, &staged)?;

        let sign = if edit.current.is_some() { '~' } else { '+' };
        plan.add(format!("{sign} install {key}"), details);
        plan.warnings.extend(warning_on_listing(&key, &staged));
        if staged.version.install.settings.package.is_some() {
            let missing = staged.version.install.missing_grants().into_iter();
            plan.warnings.extend(missing.map(|grant| {
                format!("{key} asks for {grant}, which `allow` or `tools` must name")
            }));
        }
        Ok(Some(staged))
    }

    /// Takes the secrets out of `wanted`.
    async fn compare_secrets(
        &self,
        admin: &Admin,
        wanted: &mut InstallEntry,
        stored: &StoredEntry,
        prune: bool,
    ) -> Result<SecretChanges> {
        let given = std::mem::take(&mut wanted.secrets);
        let client = wanted
            .oauth
            .as_ref()
            .filter(|oauth| oauth.client_id.is_some());
        let mut changes = SecretChanges::default();
        for name in stored
            .secrets
            .keys()
            .filter(|name| !given.contains_key(*name))
        {
            if prune {
                changes.dropped.insert(name.clone());
            } else if name.as_str() == CLIENT_SECRET && client.is_none() {
                return Err(Code::InvalidRequest
                    .because("its `oauth` has no `clientId` any more, which would delete the client secret: only pruning does that"));
            }
        }
        for (name, entry) in given {
            if name.as_str() == CLIENT_SECRET && client.is_none() {
                return Err(Code::InvalidRequest
                    .because("a client secret needs an `oauth` with a `clientId`"));
            }
            let row = stored.secrets.get(&name);
            let value = match entry {
                SecretEntry::Value(value) => value,
                SecretEntry::Place(_) if row.is_some() => continue,
                SecretEntry::Place(place) => {
                    return Err(Code::InvalidRequest.because(format!(
                        "the secret `{name}` is not stored, and no value came from {place}"
                    )));
                }
            };
            let as_stored = match client {
                Some(client) if name.as_str() == CLIENT_SECRET => client.bind_secret(&value),
                _ => value.clone(),
            };
            let held = match row {
                Some(row) => self.gate.kms.unseal(admin.org(), &row.reference).await?,
                None => None,
            };
            if held.is_some_and(|held| held.is_same_as(&as_stored)) {
                changes.same_values.insert(name, value);
            } else {
                changes.new_values.insert(name, value);
            }
        }
        Ok(changes)
    }

    /// Code that has not changed is not built again, so that its pins hold under a later bundler.
    async fn code_for(
        &self,
        admin: &Admin,
        edit: &Edit,
        wanted: &InstallEntry,
        stored: &InstallEntry,
        access: &PackageAccess,
    ) -> Result<Option<TenantCode>> {
        let runs = edit.source.capabilities.runs;
        let is_same = match runs {
            Runs::Provider => return Ok(None),
            Runs::CodeInConfig => wanted.config == stored.config,
            Runs::UploadedCode => {
                wanted.files == stored.files
                    && wanted.component == stored.component
                    && wanted.oci == stored.oci
            }
        };
        if let Some(current) = edit.current.as_ref().filter(|_| is_same) {
            return self.stored_code(current).await;
        }
        let code = if let Some(files) = &wanted.files {
            let authored = Authored::of_files(files.clone())?;
            self.builder
                .bundle(admin.org(), authored, Form::Plugin)
                .await?
                .code
        } else if let Some(component) = &wanted.component {
            let component = BASE64_STANDARD.decode(component).map_err(|error| {
                Code::InvalidRequest.because(format!("`component` is not base64: {error}"))
            })?;
            TenantCode::of_component(component)?
        } else if let Some(reference) = &wanted.oci {
            self.packages
                .code_of(admin, Offered::Package(reference.clone()), access)
                .await?
        } else {
            let config = to_raw_value(&wanted.config).map_err(Error::internal)?;
            self.builder
                .bundle_config(admin.org(), config.get())
                .await?
        };
        Ok(Some(code))
    }

    async fn request_of(
        &self,
        edit: &Edit,
        wanted: InstallEntry,
        stored: &InstallEntry,
    ) -> Result<InstallRequest> {
        let config = match &edit.current {
            // Pins cover the config's very text.
            Some(current) if wanted.config == stored.config => {
                self.request_for(current).await?.config
            }
            _ => Some(to_raw_value(&wanted.config).map_err(Error::internal)?),
        };
        Ok(InstallRequest {
            config,
            allow: wanted.allow,
            tools: wanted.tools,
            granted_tools: None,
            secrets: BTreeMap::new(),
            secret_use: wanted.secret_use,
            limits: wanted.limits,
            shared: wanted.shared,
            identity: wanted.identity,
            require_user_credential: wanted.require_user_credential,
            oauth: wanted.oauth.map(|settings| OAuthRequest {
                settings,
                client_secret: None,
            }),
            labels: Some(wanted.labels.unwrap_or_default()),
        })
    }
}

impl SecretChanges {
    fn details(&self, stored: &StoredEntry) -> Vec<String> {
        let given = self.new_values.keys().map(|name| {
            let sign = if stored.secrets.contains_key(name) {
                '~'
            } else {
                '+'
            };
            format!("{sign} secret {name}")
        });
        let dropped = self.dropped.iter().map(|name| format!("- secret {name}"));
        given.chain(dropped).collect()
    }

    /// Gives the values that may be stored again, should the install move to other origins.
    fn put_into(mut self, request: &mut InstallRequest) -> Result<BTreeMap<SecretName, Secret>> {
        let client_secret = SecretName::parse(CLIENT_SECRET)?;
        self.same_values.remove(&client_secret);
        if let Some(oauth) = &mut request.oauth {
            oauth.client_secret = self.new_values.remove(&client_secret);
        }
        let given = self
            .new_values
            .into_iter()
            .map(|(name, value)| (name, Some(value)));
        let dropped = self.dropped.into_iter().map(|name| (name, None));
        request.secrets = given.chain(dropped).collect();
        Ok(self.same_values)
    }
}

/// Checks the kind of code, and adds what the host would fill in, so that it does not show as a difference.
fn fill_in(edit: &Edit, wanted: &mut InstallEntry, stored: &InstallEntry) -> Result<()> {
    let capabilities = edit.source.capabilities;
    let kinds_of_code = usize::from(wanted.files.is_some())
        + usize::from(wanted.component.is_some())
        + usize::from(wanted.oci.is_some());
    if kinds_of_code != usize::from(capabilities.runs == Runs::UploadedCode) {
        return Err(Code::InvalidRequest.because(
            "a plugin needs one of `files`, `component` and `oci`, and nothing else takes them",
        ));
    }
    if let Some(files) = wanted.files.take() {
        wanted.files = Some(Authored::of_files(files)?.into_files());
    }
    if let (Some(reference), Some(pulled)) = (&mut wanted.oci, &stored.oci)
        && reference.is_met_by(pulled)
    {
        reference.clone_from(pulled);
    }
    if capabilities.may_run_package {
        keep_version_that_meets(&mut wanted.config, &stored.config);
    }
    if capabilities.is_service {
        wanted.shared = true;
        wanted.identity = true;
    }
    wanted.labels = match wanted.labels.take() {
        None => stored.labels.clone(),
        Some(labels) => Some(labels).filter(|labels| !labels.is_empty()),
    };
    if let Some(oauth) = &mut wanted.oauth
        && let Some(earlier) = &stored.oauth
    {
        if oauth.server().is_none() && oauth.client_id.is_some() {
            oauth.issuer.clone_from(&earlier.issuer);
        }
        oauth.keep_redirect_of(earlier);
    }
    Ok(())
}

/// A secret stays bound where it was stored, so an install that moves without its value could not use it.
fn check_secrets_reach_the_upstream(edit: &Edit, staged: &StagedVersion) -> Result<()> {
    let Some(current) = &edit.current else {
        return Ok(());
    };
    let new = &staged.version;
    let origins = new.install.api_origins();
    let has_moved = !origins.is_empty() && origins != current.api_origins();
    let server_of = |install: &Install| Some(install.settings.oauth.as_ref()?.server()?.to_owned());
    for (name, row) in &new.secrets {
        let is_stranded = if name.as_str() == CLIENT_SECRET {
            server_of(current) != server_of(&new.install) && !staged.has_new_value(name)
        } else {
            has_moved && row.origins.is_disjoint(&origins)
        };
        if is_stranded {
            return Err(Code::InvalidRequest.because(format!(
                "it moves to an address that the secret `{name}` was not stored for: give the secret's value with it"
            )));
        }
    }
    Ok(())
}

fn warning_on_listing(key: &str, staged: &StagedVersion) -> Option<String> {
    let listing = &staged.version.listing;
    if listing.status != Status::Ok {
        let reason = listing.reason.as_deref().unwrap_or_default();
        return Some(format!("{key} does not work yet: {reason}"));
    }
    let ListingChange::Replace(listing) = &listing.tools else {
        return None;
    };
    let first = listing.withheld.first()?;
    Some(format!(
        "{key} withholds {} of its tools, such as `{}`: {}",
        listing.withheld.len(),
        first.name,
        first.reason
    ))
}
