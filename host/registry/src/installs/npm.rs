//! The code of a server whose config names a package from npm.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use toolbay_auth::CLIENT_SECRET;
use toolbay_limits::keep;
use toolbay_model::npm::{NpmPackage, PackageConfig};
use toolbay_model::{Admin, Code, Digest, Error, Install, OrgId, Result, SecretName, Slug, boxed};
use toolbay_npm::is_met_by;
use toolbay_runner::Bundle;

use super::{Edit, InstallRequest, Installs};
use crate::prepared::changed_this_instant;
use crate::tenant_code::{TenantCode, check_size};
use crate::{BundleJob, endpoint_keys};

const MAX_CONFIG_BYTES: usize = 256 * 1024;
const FORM: &str = "server";

/// The checksum of each `name@version` in a bundle.
pub type ResolvedVersions = BTreeMap<String, String>;

/// Stored in the bundle, so its form is fixed.
#[derive(Serialize, Deserialize)]
struct Launch {
    args: Vec<String>,
    env: BTreeMap<String, String>,
    secrets: BTreeSet<SecretName>,
    notes: Vec<String>,
}

struct BundledPackage {
    code: String,
    notes: Vec<String>,
    /// [`ResolvedVersions`], as JSON.
    resolved: Option<String>,
}

/// The step that each of this replica's builds is at.
pub(crate) type Builds = Arc<Mutex<BTreeMap<(OrgId, Slug), String>>>;

struct Building {
    builds: Builds,
    key: (OrgId, Slug),
}

impl Building {
    fn is_at(&self, step: String) {
        self.builds.lock().insert(self.key.clone(), step);
    }
}

impl Drop for Building {
    fn drop(&mut self) {
        self.builds.lock().remove(&self.key);
    }
}

fn names_package(config: &str) -> bool {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(config)
        .is_ok_and(|members| members.contains_key("package"))
}

fn read_config(text: &str) -> Result<PackageConfig> {
    check_size("a package's config", text.len(), MAX_CONFIG_BYTES)?;
    let config: PackageConfig = serde_json::from_str(text)
        .map_err(|error| Code::InvalidConfig.because(format!("in the config, {error}")))?;
    if !config.stateless {
        return Err(Code::NotEnableable.because(format!(
            "each call starts `{}` afresh, so it runs here only with `stateless: true`, which says that it keeps nothing between calls. \
             `toolbay bridge` runs any other server on a machine of your own",
            toolbay_model::excerpt(&config.package.name, 214)
        )));
    }
    Ok(config)
}

/// A range or a tag in a file stays at the version that is installed, for as long as that meets it.
pub(super) fn keep_version_that_meets(
    wanted: &mut Map<String, Value>,
    stored: &Map<String, Value>,
) {
    let package_of =
        |config: &Map<String, Value>| NpmPackage::deserialize(config.get("package")?).ok();
    if let (
        Some(asked),
        Some(NpmPackage {
            name,
            version: Some(installed),
            ..
        }),
    ) = (package_of(wanted), package_of(stored))
        && asked.name == name
        && is_met_by(asked.version.as_deref(), &installed)
    {
        wanted["package"]["version"] = installed.into();
    }
}

impl Installs {
    /// Each name, with the step that its build is at.
    pub fn builds(&self, admin: &Admin) -> Vec<(Slug, String)> {
        let builds = self.builds.lock();
        let own = builds.iter().filter(|((org, name), _)| {
            org == admin.org() && admin.identity().has_tool(&format!("{name}_*"))
        });
        own.map(|((_, name), step)| (name.clone(), step.clone()))
            .collect()
    }

    pub(super) async fn resolved_versions(
        &self,
        install: &Install,
    ) -> Result<Option<ResolvedVersions>> {
        let content = self.store.content(install).await?;
        let text = content.and_then(|content| content.authored);
        text.map(|text| serde_json::from_str(&text).map_err(Error::internal))
            .transpose()
    }

    /// `None` when the request names no package. The bundle of `base` is used again if it is of the same package, and the
    /// request's config is given the exact version.
    #[boxed]
    pub(super) async fn package_code(
        &self,
        admin: &Admin,
        edit: &Edit,
        base: Option<&Install>,
        request: &mut InstallRequest,
    ) -> Result<Option<TenantCode>> {
        let is_package =
            edit.source.capabilities.may_run_package && names_package(request.config_text());
        // Its secrets, and its users', were given on the terms of one or the other.
        if edit
            .current
            .as_ref()
            .is_some_and(|current| current.runs_package() != is_package)
        {
            return Err(Code::InvalidConfig
                .because("a server cannot change between a `url` and a `package`: delete it, and add the other"));
        }
        if !is_package {
            return Ok(None);
        }
        let config = read_config(request.config_text())?;
        endpoint_keys::refuse_keys(
            request.config_text(),
            &request.settings(edit.current.as_ref(), None).labels,
        )?;
        self.gate.check_request(admin, edit, request).await?;
        let bundled = match self.stored_bundle(base, &config.package).await? {
            Some(stored) => stored,
            None => {
                self.fetch_and_bundle(admin, edit, &config.package, request)
                    .await?
            }
        };

        let mut secrets = self.secret_names_after(edit, request).await?;
        secrets.extend(config.user_secrets);
        let launch = Launch {
            args: config.args,
            env: config.env,
            secrets,
            notes: bundled.notes,
        };
        let bundle = Bundle {
            form: FORM.to_owned(),
            code: bundled.code,
            // Its lines are of no use to an admin.
            places: to_raw_value(&Map::new()).map_err(Error::internal)?,
            launch: Some(to_raw_value(&launch).map_err(Error::internal)?),
        };
        let content = serde_json::to_vec(&bundle).map_err(Error::internal)?;
        Ok(Some(TenantCode {
            digest: Digest::of(&content),
            content: Some(content),
            authored: bundled.resolved,
            package: None,
        }))
    }

    async fn secret_names_after(
        &self,
        edit: &Edit,
        request: &InstallRequest,
    ) -> Result<BTreeSet<SecretName>> {
        let mut names = BTreeSet::new();
        if let Some(current) = &edit.current {
            let stored = self
                .store
                .secrets(current)
                .await?
                .ok_or_else(|| changed_this_instant(current))?;
            names.extend(stored.of_org.into_keys());
        }
        names.retain(|name| name.as_str() != CLIENT_SECRET && !request.secrets.contains_key(name));
        names.extend(
            request
                .secrets
                .iter()
                .filter(|(_, value)| value.is_some())
                .map(|(name, _)| name.clone()),
        );
        Ok(names)
    }

    async fn stored_bundle(
        &self,
        base: Option<&Install>,
        wanted: &NpmPackage,
    ) -> Result<Option<BundledPackage>> {
        let Some((install, digest)) = base.and_then(|install| Some((install, install.code?)))
        else {
            return Ok(None);
        };
        let changed = || changed_this_instant(install);
        let config = self.store.config(install).await?.ok_or_else(changed)?;
        if read_config(&config)?.package != *wanted {
            return Ok(None);
        }
        let content = self.code.content(digest).await?.ok_or_else(changed)?;
        keep(3 * content.len()).await?;
        let bundle: Bundle = serde_json::from_slice(&content).map_err(Error::internal)?;
        let launch: Launch = serde_json::from_str(bundle.launch.unwrap_or_default().get())
            .map_err(Error::internal)?;
        let resolved = self
            .store
            .content(install)
            .await?
            .ok_or_else(changed)?
            .authored;
        Ok(Some(BundledPackage {
            code: bundle.code,
            notes: launch.notes,
            resolved,
        }))
    }

    async fn fetch_and_bundle(
        &self,
        admin: &Admin,
        edit: &Edit,
        wanted: &NpmPackage,
        request: &mut InstallRequest,
    ) -> Result<BundledPackage> {
        edit.signers.check(None)?;
        let building = Arc::new(Building {
            builds: Arc::clone(&self.builds),
            key: (admin.org().clone(), edit.name.clone()),
        });
        let reporter = Arc::clone(&building);
        let slot = self.packages.slots.take(admin.org()).await?;
        let unpacked = self
            .npm
            .fetch(wanted, &self.builder.folder().join("npm"), &move |step| {
                reporter.is_at(step)
            })
            .await?;
        building.is_at(format!("Bundling {} packages", unpacked.resolved.len()));
        let job = BundleJob::Packages {
            packages: unpacked.folder.path(),
            entry: &unpacked.entry,
        };
        let bundled = self.builder.run_bundler(admin.org(), &job).await?;
        drop(slot);

        let mut config: Value =
            serde_json::from_str(request.config_text()).map_err(Error::internal)?;
        config["package"]["version"] = unpacked.version.into();
        request.config = Some(to_raw_value(&config).map_err(Error::internal)?);
        let resolved = serde_json::to_string(&unpacked.resolved).map_err(Error::internal)?;
        Ok(BundledPackage {
            code: bundled.code,
            notes: bundled.notes,
            resolved: Some(resolved),
        })
    }
}
