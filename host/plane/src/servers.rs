//! External MCP servers: a view of the installs of source `mcp`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use toolbay_model::{Admin, Caller, Code, Install, Result, Secret, SecretName, Slug, excerpt, parse_url};

use crate::built_in::slug;
use crate::installs::null_as_default;
use crate::{InstallRequest, Plane, internal};

const SOURCE: &str = "mcp";
const SECRET: &str = "secret";
const NAME_LABEL: &str = "name";
const MAX_NAME_BYTES: usize = 128;
const MAX_URL_BYTES: usize = 2048;

/// An empty field is one that was left out.
#[derive(Debug, Default, Deserialize)]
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
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_header: Option<String>,
}

pub struct Server {
    pub install: Install,
    pub name: String,
    pub url: String,
    pub auth_header: Option<String>,
    pub has_secret: bool,
}

impl ServerRequest {
    /// Gives the id to try first.
    fn check(&self) -> Result<Slug> {
        let refuse = |detail: &str| Err(Code::InvalidRequest.because(detail));
        if self.url.is_empty() == self.listing.is_empty() {
            return refuse("give exactly one of `url` and `listing`");
        }
        if !self.listing.is_empty() {
            return Err(Code::NotFound.because(format!(
                "there is no catalog listing {:?}: give the server's `url`",
                excerpt(&self.listing, 200)
            )));
        }
        if !(1..=MAX_NAME_BYTES).contains(&self.name.trim().len()) {
            return refuse(&format!("`name` must be 1-{MAX_NAME_BYTES} bytes"));
        }
        if self.url.len() > MAX_URL_BYTES {
            return Err(Code::InvalidUrl.because(format!("`url` is over the limit of {MAX_URL_BYTES} bytes")));
        }
        parse_url(&self.url)?;
        if toolbay_egress::is_stripped(&self.auth_header) {
            return refuse("`authHeader` names a header that only the host may set");
        }
        if self.id.is_empty() {
            return Ok(Slug::from_display_name(&self.name, "server"));
        }
        // With `_` in an id, one server could list names that look like another's.
        let id = Slug::parse(&self.id).ok().filter(|id| !id.as_str().contains('_'));
        id.ok_or_else(|| Code::InvalidName.because("`id` must be 1-64 of a-z 0-9 -, starting with a letter or digit"))
    }

    fn into_install_request(self) -> Result<InstallRequest> {
        let config = Config {
            url: self.url.trim().to_owned(),
            auth_header: Some(self.auth_header).filter(|header| !header.is_empty()),
        };
        Ok(InstallRequest {
            config: Some(to_raw_value(&config).map_err(internal)?),
            secrets: [(SecretName::parse(SECRET)?, self.secret.filter(|secret| !secret.expose().is_empty()))].into(),
            labels: Some([(NAME_LABEL.to_owned(), self.name.trim().to_owned())].into()),
            ..InstallRequest::default()
        })
    }
}

impl Plane {
    /// By name.
    pub async fn servers(&self, caller: &Caller) -> Result<Vec<Server>> {
        let mut servers = Vec::new();
        for (install, config) in self.registry().installs_with_config(caller.org(), &slug(SOURCE)).await? {
            let has_secret = !self.registry().secrets(&install.id).await?.is_empty();
            servers.push(read(install, &config, has_secret)?);
        }
        servers.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(servers)
    }

    /// An id that is taken gets the next number.
    pub async fn add_server(self: &Arc<Self>, admin: &Admin, request: ServerRequest) -> Result<Server> {
        let (source, first_choice) = (slug(SOURCE), request.check()?);
        let mut number = 1;
        let (id, edit) = loop {
            let id = first_choice.numbered(number);
            let edit = self.edit(admin, &source, &id).await?;
            // A shared server of that id would win every name.
            if self.registry().install(admin.org(), &source, &id, true).await?.is_none() {
                break (id, edit);
            }
            number += 1;
        };
        self.write_install(admin, &edit, request.into_install_request()?).await?;
        let report = self.install(admin, &source, &id).await?;
        read(report.install, &report.config.unwrap_or_default(), !report.secrets.is_empty())
    }

    pub async fn delete_server(&self, admin: &Admin, id: &str) -> Result<()> {
        let unknown = |_| Code::NotFound.because(format!("your org has no server {:?}", excerpt(id, 64)));
        self.delete_install(admin, &slug(SOURCE), &Slug::parse(id).map_err(unknown)?).await
    }
}

fn read(install: Install, config: &str, has_secret: bool) -> Result<Server> {
    let Config { url, auth_header } = serde_json::from_str(config).map_err(internal)?;
    let name = install.settings.labels.get(NAME_LABEL).cloned().unwrap_or_else(|| install.name.to_string());
    Ok(Server { install, name, url, auth_header, has_secret })
}
