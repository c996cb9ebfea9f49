//! Requests to the registry.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::sync::Arc;

use tokio::process::Command;
use tokio::sync::OnceCell;
use toolbay_egress::{Egress, EgressError, Grant, Placeholders, Reach, Request, Response};
use toolbay_limits::{Held, Job};
use toolbay_model::{ByteSize, Code, Error, MIB, Origin, Result, Secret, parse_url};
use url::Url;

use crate::archive::Allowance;
use crate::resolution::Resolved;
use crate::unusable;

const MAX_DOCUMENT_BYTES: usize = 64 * MIB;
const MAX_ARCHIVE_BYTES: usize = 128 * MIB;
const MAX_REDIRECTS: usize = 5;
/// The short form has all that installing needs.
const ACCEPT_DOCUMENT: &str = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8";

pub struct RegistrySettings {
    /// Without it, npm is asked which registry it uses.
    pub url: Option<Url>,
    pub token: Option<Secret>,
}

pub struct NpmRegistry {
    url: OnceCell<Url>,
    token: Option<Secret>,
    egress: Arc<Egress>,
}

pub(crate) struct Document {
    pub bytes: Vec<u8>,
    _held: Option<Held>,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Code::RegistryFailed.because(format!("the npm registry failed: {cause}"))
}

async fn registry_of_npm() -> Result<Url> {
    let mut npm = Command::new("npm");
    npm.args(["config", "get", "registry"])
        .current_dir("/")
        .kill_on_drop(true);
    let printed = npm
        .output()
        .await
        .map(|output| output.stdout)
        .unwrap_or_default();
    parse_url(String::from_utf8_lossy(&printed).trim()).map_err(|_| {
        Code::BundlerUnavailable
            .because("`npm config get registry` names no usable registry: the operator can set TOOLBAY_NPM_REGISTRY")
    })
}

impl NpmRegistry {
    pub fn new(settings: RegistrySettings, egress: Arc<Egress>) -> Self {
        Self {
            url: OnceCell::new_with(settings.url),
            token: settings.token,
            egress,
        }
    }

    pub(crate) async fn document(&self, name: &str) -> Result<Document> {
        let base = self
            .url
            .get_or_try_init(registry_of_npm)
            .await?
            .as_str()
            .trim_end_matches('/');
        let url = format!("{base}/{}", name.replace('/', "%2f"));
        let mut response = self.get(&url, ACCEPT_DOCUMENT, MAX_DOCUMENT_BYTES).await?;
        match response.status {
            200 => {}
            404 => {
                return Err(unusable(format!(
                    "the npm registry has no package `{name}`"
                )));
            }
            401 | 403 => {
                return Err(failed(format!(
                    "it refuses `{name}`, or the operator's TOOLBAY_NPM_TOKEN"
                )));
            }
            status => return Err(failed(format!("it answered HTTP {status} for `{name}`"))),
        }
        let bytes = response.bytes().await.map_err(failed)?;
        let held = match Job::current() {
            Some(job) => Some(job.hold(bytes.len()).await?),
            None => None,
        };
        Ok(Document { bytes, _held: held })
    }

    /// Gives the archive once its checksum holds, as a file in `folder` that has no name.
    pub(crate) async fn download(
        &self,
        package: &Resolved,
        folder: &Path,
        allowance: &Allowance,
    ) -> Result<File> {
        let mut response = self.get(&package.tarball, "*/*", MAX_ARCHIVE_BYTES).await?;
        if response.status != 200 {
            return Err(failed(format!(
                "it answered HTTP {} for the archive of {package}",
                response.status
            )));
        }
        let broke_off = |error| match error {
            EgressError::TooLarge(..) => unusable(format!(
                "the archive of {package} is over the limit of {}",
                ByteSize(MAX_ARCHIVE_BYTES)
            )),
            error => failed(error),
        };
        let mut file = tempfile::tempfile_in(folder).map_err(Error::internal)?;
        let mut hasher = package.checksum.hasher();
        while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
            allowance.take_bytes(chunk.len() as u64).map_err(unusable)?;
            hasher.update(&chunk);
            file.write_all(&chunk).map_err(Error::internal)?;
        }
        if !package.checksum.is_of(hasher) {
            return Err(unusable(format!(
                "the archive of {package} does not have the checksum that the registry gives for it"
            )));
        }
        file.rewind().map_err(Error::internal)?;
        Ok(file)
    }

    /// Only the registry's own origin gets the token, and only that may be at a private address.
    async fn get(&self, url: &str, accept: &str, max_reply_bytes: usize) -> Result<Response> {
        let own = Origin::of(self.url.get_or_try_init(registry_of_npm).await?);
        let placeholders = Placeholders::new(Arc::default());
        let mut url = parse_url(url).map_err(failed)?;
        for _ in 0..=MAX_REDIRECTS {
            let origin = Origin::of(&url);
            let mut request = Request {
                headers: vec![("accept".to_owned(), accept.to_owned())],
                follow_redirects: false,
                ..Request::get(url.to_string())
            };
            if let Some(token) = self.token.as_ref().filter(|_| origin == own) {
                request.headers.push((
                    "authorization".to_owned(),
                    format!("Bearer {}", token.expose()),
                ));
            }
            let grant = Grant {
                reach: if origin == own {
                    Reach::Operator
                } else {
                    Reach::Tenant
                },
                origins: &BTreeSet::from([origin]),
                placeholders: &placeholders,
                allows_secret_in_path: false,
                identity: None,
                max_reply_bytes,
            };
            let response = self.egress.send(request, &grant).await.map_err(failed)?;
            match response.headers.iter().find(|(name, _)| name == "location") {
                Some((_, location)) if (301..=308).contains(&response.status) => {
                    url = url.join(location).map_err(failed)?
                }
                _ => return Ok(response),
            }
        }
        Err(failed(format!(
            "it redirected more than {MAX_REDIRECTS} times"
        )))
    }
}
