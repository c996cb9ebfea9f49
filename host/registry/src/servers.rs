//! External MCP servers: a view of the installs of source `mcp`.

mod listed;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use toolbay_catalog::Catalog;
use toolbay_limits::KeyedLock;
use toolbay_model::json::null_as_default;
use toolbay_model::npm::{NpmPackage, PackageConfig};
use toolbay_model::secret_use::SecretUses;
use toolbay_model::{
    Admin, Caller, Code, Error, Install, OrgId, Origin, Result, Secret, SecretName, Slug, boxed,
    excerpt, parse_url,
};
use toolbay_store::InstallStore;

use crate::built_in::slug;
use crate::installs::Edit;
use crate::{InstallReport, InstallRequest, Installs};

pub(crate) const SOURCE: &str = "mcp";
const SECRET: &str = "secret";
const NAME_LABEL: &str = "name";
pub(crate) const LISTING_LABEL: &str = "listing";
const MAX_NAME_BYTES: usize = 128;
const MAX_URL_BYTES: usize = 2048;

/// An empty field is one that was left out.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerRequest {
    #[serde(deserialize_with = "null_as_default")]
    id: String,
    #[serde(deserialize_with = "null_as_default")]
    name: String,
    #[serde(deserialize_with = "null_as_default")]
    url: String,
    #[serde(deserialize_with = "null_as_default")]
    listing: String,
    #[serde(deserialize_with = "null_as_default")]
    auth_header: String,
    secret: Option<Secret>,
    /// What the listing asks for.
    #[serde(deserialize_with = "null_as_default")]
    inputs: BTreeMap<String, Secret>,
    /// In place of `url`.
    package: Option<NpmPackage>,
    /// That the package keeps nothing between calls. With a `listing`, it chooses the package over a remote.
    #[serde(deserialize_with = "null_as_default")]
    stateless: bool,
    #[serde(deserialize_with = "null_as_default")]
    args: Vec<String>,
    #[serde(deserialize_with = "null_as_default")]
    env: BTreeMap<String, String>,
    /// Each becomes the package's variable of its name.
    #[serde(deserialize_with = "null_as_default")]
    secrets: BTreeMap<SecretName, Secret>,
    /// The variables that each caller stores a secret for.
    #[serde(deserialize_with = "null_as_default")]
    user_secrets: BTreeSet<SecretName>,
    #[serde(deserialize_with = "null_as_default")]
    secret_use: SecretUses,
    #[serde(deserialize_with = "null_as_default")]
    allow: BTreeSet<Origin>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    #[serde(default)]
    url: String,
    #[serde(skip_serializing)]
    package: Option<NpmPackage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_header: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
}

pub struct Server {
    /// The id of the listing that it was enabled from.
    pub listing: Option<String>,
    pub install: Install,
    pub name: String,
    /// Empty for a package.
    pub url: String,
    pub package: Option<NpmPackage>,
    pub auth_header: Option<String>,
    pub has_secret: bool,
}

impl ServerRequest {
    /// Gives the id to try first, which is a slug of `words` unless the request has one.
    fn check(&self, words: &str) -> Result<Slug> {
        let refuse = |detail: &str| Err(Code::InvalidRequest.because(detail));
        if !(1..=MAX_NAME_BYTES).contains(&self.name.trim().len()) {
            return refuse(&format!("`name` must be 1-{MAX_NAME_BYTES} bytes"));
        }
        if self.package.is_none() {
            self.check_endpoint()?;
        } else if self.secret.is_some() || !self.auth_header.is_empty() {
            return refuse(
                "`secret` and `authHeader` are for a `url`: a package takes `secrets`, each under the name of its variable",
            );
        }
        if self.id.is_empty() {
            return Ok(Slug::from_display_name(words, "server"));
        }
        // With `_` in an id, one server could list names that look like another's.
        let id = Slug::parse(&self.id)
            .ok()
            .filter(|id| !id.as_str().contains('_'));
        id.ok_or_else(|| {
            Code::InvalidName
                .because("`id` must be 1-64 of a-z 0-9 -, starting with a letter or digit")
        })
    }

    fn check_endpoint(&self) -> Result<()> {
        if self.url.len() > MAX_URL_BYTES {
            return Err(Code::InvalidUrl
                .because(format!("`url` is over the limit of {MAX_URL_BYTES} bytes")));
        }
        parse_url(&self.url)?;
        if toolbay_egress::is_host_owned(&self.auth_header) {
            return Err(Code::InvalidRequest
                .because("`authHeader` names a header that only the host may set"));
        }
        let is_plain = self.args.is_empty()
            && self.env.is_empty()
            && self.secrets.is_empty()
            && self.user_secrets.is_empty();
        if self.stateless || !is_plain {
            return Err(Code::InvalidRequest.because(
                "`stateless`, `args`, `env`, `secrets` and `userSecrets` are for a package",
            ));
        }
        Ok(())
    }

    fn install_request(&self, headers: BTreeMap<String, String>) -> Result<InstallRequest> {
        let mut secrets: BTreeMap<_, _> = self
            .secrets
            .iter()
            .map(|(name, value)| (name.clone(), Some(value.clone())))
            .collect();
        let config = if let Some(package) = self.package.clone() {
            to_raw_value(&PackageConfig {
                package,
                stateless: self.stateless,
                args: self.args.clone(),
                env: self.env.clone(),
                user_secrets: self.user_secrets.clone(),
            })
        } else {
            secrets.insert(SecretName::parse(SECRET)?, self.secret.clone());
            let auth_header = Some(self.auth_header.clone()).filter(|header| !header.is_empty());
            to_raw_value(&Config {
                url: self.url.trim().to_owned(),
                package: None,
                auth_header,
                headers,
            })
        };
        let labels = [
            (NAME_LABEL, self.name.trim()),
            (LISTING_LABEL, &self.listing),
        ];
        let labels = labels.into_iter().filter(|(_, text)| !text.is_empty());
        Ok(InstallRequest {
            config: Some(config.map_err(Error::internal)?),
            secrets,
            secret_use: self.secret_use.clone(),
            allow: self.allow.clone(),
            labels: Some(
                labels
                    .map(|(label, text)| (label.to_owned(), text.to_owned()))
                    .collect(),
            ),
            ..InstallRequest::default()
        })
    }
}

pub struct Servers {
    pub(crate) store: InstallStore,
    pub(crate) installs: Arc<Installs>,
    pub(crate) catalog: Arc<Catalog>,
    /// An org enables one listing once, however many ask at the same time.
    pub(crate) enablings: KeyedLock<(OrgId, String)>,
}

impl Servers {
    /// By name.
    #[boxed]
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Server>> {
        let mut servers = Vec::new();
        for (install, config) in self
            .store
            .installs_with_config(caller.org(), &slug(SOURCE))
            .await?
        {
            let Some(secrets) = self.store.secrets(&install).await? else {
                // It has just been changed or deleted.
                match self.installs.report_on(caller, install).await {
                    Ok(report) => servers.push(from_report(report)?),
                    Err(error) if error.code == Code::NotFound => {}
                    Err(error) => return Err(error),
                }
                continue;
            };
            servers.push(read(install, &config, !secrets.of_org.is_empty())?);
        }
        servers.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(servers)
    }

    #[boxed]
    pub async fn add(&self, admin: &Admin, mut request: ServerRequest) -> Result<Server> {
        request.secret.take_if(|secret| secret.expose().is_empty());
        let places = usize::from(!request.url.is_empty()) + usize::from(request.package.is_some());
        match (places, request.listing.is_empty()) {
            (1, true) if request.inputs.is_empty() => {
                let edit = self
                    .edit_free_id(admin, &request.check(&request.name)?)
                    .await?;
                self.write_server(admin, &edit, request.install_request(BTreeMap::new())?)
                    .await
            }
            (1, true) => Err(Code::InvalidRequest
                .because("`inputs` are for a `listing`: with a `url`, give `secret`, and with a `package`, `env` and `secrets`")),
            (0, false) => self.enable_listing(admin, request).await,
            _ => {
                Err(Code::InvalidRequest
                    .because("give exactly one of `url`, `package` and `listing`"))
            }
        }
    }

    /// An id that is taken gets the next number.
    async fn edit_free_id(&self, admin: &Admin, first_choice: &Slug) -> Result<Edit> {
        let mut number = 1;
        loop {
            let edit = self
                .installs
                .edit(admin, &slug(SOURCE), &first_choice.numbered(number))
                .await?;
            // A shared server of that id would win every name.
            if edit.current.is_none()
                && self
                    .store
                    .shared_install(&slug(SOURCE), &edit.name)
                    .await?
                    .is_none()
            {
                return Ok(edit);
            }
            number += 1;
        }
    }

    async fn write_server(
        &self,
        admin: &Admin,
        edit: &Edit,
        request: InstallRequest,
    ) -> Result<Server> {
        from_report(self.installs.write(admin, edit, request).await?)
    }

    #[boxed]
    pub async fn delete(&self, admin: &Admin, id: &str) -> Result<()> {
        let unknown =
            |_| Code::NotFound.because(format!("your org has no server {:?}", excerpt(id, 64)));
        self.installs
            .delete(admin, &slug(SOURCE), &Slug::parse(id).map_err(unknown)?)
            .await
    }
}

fn from_report(report: InstallReport) -> Result<Server> {
    read(
        report.install,
        &report.config.unwrap_or_default(),
        !report.secrets.is_empty(),
    )
}

fn read(install: Install, config: &str, has_secret: bool) -> Result<Server> {
    let Config {
        url,
        package,
        auth_header,
        ..
    } = serde_json::from_str(config).map_err(Error::internal)?;
    let name = install
        .settings
        .labels
        .get(NAME_LABEL)
        .cloned()
        .unwrap_or_else(|| install.name.to_string());
    Ok(Server {
        listing: install.settings.labels.get(LISTING_LABEL).cloned(),
        install,
        name,
        url,
        package,
        auth_header,
        has_secret,
    })
}
