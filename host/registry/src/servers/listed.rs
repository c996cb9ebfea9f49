//! Enabling a server from the catalog. It comes out as the same install as one added by its URL.

use std::collections::BTreeMap;

use toolbay_auth::CLIENT_SECRET;
use toolbay_catalog::{Given, Template, inputs_of};
use toolbay_model::catalog::{CatalogEntry, EntryStatus, Package};
use toolbay_model::npm::{NpmPackage, PackageRegistry};
use toolbay_model::{Admin, Code, Error, Install, Result, SecretName};

use super::{
    Config, LISTING_LABEL, MAX_NAME_BYTES, NAME_LABEL, SECRET, SOURCE, Server, ServerRequest,
};

use crate::{InstallRequest, Servers};

impl Servers {
    /// A listing that the org has enabled already keeps its id, its settings and the secrets that are not given again.
    pub(super) async fn enable_listing(
        &self,
        admin: &Admin,
        mut request: ServerRequest,
    ) -> Result<Server> {
        let entry = self
            .catalog
            .listing_by_id(&request.listing, false)
            .await?
            .entry;
        let _claim = self
            .enablings
            .lock(&(admin.org().clone(), request.listing.clone()))
            .await;
        let enabled = match self.enabled_from(admin, &request.listing).await? {
            Some(install) => Some(self.installs.report_on(admin, install).await?),
            None => None,
        };
        let stored = match &enabled {
            Some(enabled) => enabled.secrets.clone(),
            None if entry.status == EntryStatus::Deleted => {
                return Err(Code::NotEnableable.because(format!(
                    "the registry has deleted `{}`, so it cannot be enabled",
                    entry.name
                )));
            }
            None => Vec::new(),
        };
        if let Some(config) = enabled.as_ref().and_then(|enabled| enabled.config.as_ref())
            && request.secret.is_none()
            && request.auth_header.is_empty()
        {
            // A secret that is kept stays in its header.
            let earlier: Config = serde_json::from_str(config).map_err(Error::internal)?;
            request.auth_header = earlier.auth_header.unwrap_or_default();
        }
        let enabled = enabled.map(|enabled| enabled.install);
        if request.name.trim().is_empty() {
            let earlier = enabled
                .as_ref()
                .and_then(|install| install.settings.labels.get(NAME_LABEL));
            let name = earlier.or(entry.title.as_ref()).unwrap_or(&entry.name);
            name[..name.floor_char_boundary(MAX_NAME_BYTES)].clone_into(&mut request.name);
        }
        let wants_package = request.stateless || entry.usable_remote().is_none();
        let new = match entry.usable_package().filter(|_| wants_package) {
            Some(package) => request.fill_from_package(package, &stored)?,
            None => request.fill_from(&entry, &stored)?,
        };
        let first_choice = request.check(&entry.vendor_domain())?;
        let Some(install) = enabled else {
            return self
                .write_server(admin, &self.edit_free_id(admin, &first_choice).await?, new)
                .await;
        };
        let edit = self
            .installs
            .edit(admin, &install.source.name, &install.name)
            .await?;
        let kept = self
            .installs
            .request_for(edit.current.as_ref().unwrap_or(&install))
            .await?;
        self.write_server(
            admin,
            &edit,
            InstallRequest {
                config: new.config,
                secrets: new.secrets,
                labels: Some(
                    kept.labels
                        .into_iter()
                        .chain(new.labels)
                        .flatten()
                        .collect(),
                ),
                allow: &kept.allow | &new.allow,
                secret_use: kept.secret_use.into_iter().chain(new.secret_use).collect(),
                ..kept
            },
        )
        .await
    }

    async fn enabled_from(&self, admin: &Admin, listing: &str) -> Result<Option<Install>> {
        Ok(self
            .installs
            .list(admin)
            .await?
            .into_iter()
            .find(|install| {
                (install.org == *admin.org() && install.source.name.as_str() == SOURCE)
                    && install
                        .settings
                        .labels
                        .get(LISTING_LABEL)
                        .is_some_and(|label| label == listing)
            }))
    }
}

impl ServerRequest {
    /// The request's own `env`, `args` and `secrets` are added to the listing's.
    fn fill_from_package(
        &mut self,
        package: &Package,
        stored: &[SecretName],
    ) -> Result<InstallRequest> {
        self.package = Some(NpmPackage {
            registry: PackageRegistry::Npm,
            name: package.identifier.clone(),
            version: package.version.clone(),
            bin: None,
        });
        // It is refused for that, before it is asked for inputs.
        if !self.stateless {
            return self.install_request(BTreeMap::new());
        }
        let template = Template::of_package(package);
        let answered = stored
            .iter()
            .chain(self.secrets.keys())
            .chain(&self.user_secrets);
        let mut given = Given {
            values: std::mem::take(&mut self.inputs),
            stored: answered.map(ToString::to_string).collect(),
        };
        if let Some(input) = template.only_open_secret(&given) {
            given
                .values
                .extend(self.secret.take().map(|secret| (input, secret)));
        }
        let filled = template.fill(given)?;
        self.env = filled
            .named
            .into_iter()
            .chain(std::mem::take(&mut self.env))
            .collect();
        self.args.splice(..0, filled.arguments);
        self.secrets.extend(
            filled
                .secrets
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        self.install_request(BTreeMap::new())
    }

    /// Takes its URL from the listing, and gives the install that results.
    fn fill_from(&mut self, entry: &CatalogEntry, stored: &[SecretName]) -> Result<InstallRequest> {
        let remote = entry.usable_remote().ok_or_else(|| {
            Code::NotEnableable.because(format!(
                "`{}` has no remote and no npm package: run one of its packages with `toolbay bridge`, and add that by its `url`",
                entry.name
            ))
        })?;
        let mut given = Given {
            values: std::mem::take(&mut self.inputs),
            stored: stored.iter().map(ToString::to_string).collect(),
        };
        if self.auth_header.is_empty()
            && let Some(input) = Template::new(remote, None).only_open_secret(&given)
        {
            given
                .values
                .extend(self.secret.take().map(|secret| (input, secret)));
        }
        let header = if self.auth_header.is_empty() {
            "authorization"
        } else {
            &self.auth_header
        };
        let is_given = |name: &str| {
            given
                .values
                .keys()
                .any(|key| key.eq_ignore_ascii_case(name))
        };
        let has_secret_input = inputs_of(remote)
            .iter()
            .any(|input| input.secret && (input.name == SECRET || is_given(&input.name)));
        let has_plain_secret =
            self.secret.is_some() || (!has_secret_input && given.stored.contains(SECRET));
        let filled = Template::new(remote, has_plain_secret.then_some(header)).fill(given)?;
        self.url = filled.url;
        let mut request = self.install_request(filled.named)?;
        request.secrets.retain(|_, secret| secret.is_some());
        let is_used = |name: &SecretName| {
            filled.secrets.contains_key(name) || (has_plain_secret && name.as_str() == SECRET)
        };
        request.secrets.extend(
            stored
                .iter()
                .filter(|name| !is_used(name) && name.as_str() != CLIENT_SECRET)
                .map(|name| (name.clone(), None)),
        );
        request.secrets.extend(
            filled
                .secrets
                .into_iter()
                .filter(|(_, secret)| secret.is_some()),
        );
        Ok(request)
    }
}
