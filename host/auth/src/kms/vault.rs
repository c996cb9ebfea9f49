//! Vault or OpenBao, through version 2 of its key-value engine. A path is written once, and erased whole.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay_egress::{Egress, Keyring, Request};
use toolbay_model::{Code, Error, OrgId, Origin, Result, Secret, excerpt};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 4 << 20;

pub enum VaultToken {
    Given(Secret),
    /// Read for each request, as an agent rewrites it.
    File(PathBuf),
}

pub struct Vault {
    pub url: String,
    pub token: VaultToken,
    pub namespace: Option<String>,
    pub mount: String,
    pub prefix: String,
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    tracing::error!(%cause, "Vault is unavailable");
    Code::SecretUnavailable
        .because("the key service is unavailable: the operator's log has the cause")
}

impl Vault {
    pub fn checked(self) -> Result<Self> {
        Origin::parse(&self.url)?;
        let trimmed = |path: &str| path.trim_matches('/').to_owned();
        Ok(Self {
            url: trimmed(&self.url),
            mount: trimmed(&self.mount),
            prefix: trimmed(&self.prefix),
            ..self
        })
    }

    /// `None` is a path that holds nothing.
    async fn ask(
        &self,
        egress: &Egress,
        method: &str,
        area: &str,
        reference: &str,
        body: String,
    ) -> Result<Option<Value>> {
        let token = match &self.token {
            VaultToken::Given(token) => token.expose().to_owned(),
            VaultToken::File(path) => tokio::fs::read_to_string(path)
                .await
                .map_err(|error| unavailable(format!("cannot read {}: {error}", path.display())))?,
        };
        let url = format!(
            "{}/v1/{}/{area}/{}/{reference}",
            self.url, self.mount, self.prefix
        );
        let mut request = Request {
            method: method.to_owned(),
            follow_redirects: false,
            ..Request::post_json(url, body)
        };
        request
            .headers
            .push(("x-vault-token".to_owned(), token.trim().to_owned()));
        request.headers.extend(
            self.namespace
                .clone()
                .map(|namespace| ("x-vault-namespace".to_owned(), namespace)),
        );
        let answer = egress
            .exchange(request, Keyring::default(), MAX_REPLY_BYTES, TIMEOUT)
            .await
            .map_err(unavailable)?;
        let reply: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        match answer.status {
            200..300 => Ok(Some(reply)),
            // A wrong mount is a 404 too, and has an error.
            404 if method == "GET" && reply["errors"][0].is_null() => Ok(None),
            status => Err(unavailable(format!(
                "HTTP {status}: {}",
                excerpt(&reply["errors"].to_string(), 300)
            ))),
        }
    }

    pub(super) async fn write(
        &self,
        egress: &Egress,
        org: &OrgId,
        reference: &str,
        secret: &Secret,
    ) -> Result<()> {
        let body = json!({ "data": { "org": org, "value": secret.expose() } }).to_string();
        self.ask(egress, "POST", "data", reference, body)
            .await
            .map(drop)
    }

    pub(super) async fn read(
        &self,
        egress: &Egress,
        org: &OrgId,
        reference: &str,
    ) -> Result<Option<Secret>> {
        let reply = self
            .ask(egress, "GET", "data", reference, String::new())
            .await?
            .unwrap_or_default();
        let data = &reply["data"]["data"];
        Ok(data["value"]
            .as_str()
            .filter(|_| data["org"] == org.as_str())
            .map(|value| value.to_owned().into()))
    }

    /// Deleting under `data` would only hide the newest version.
    pub(super) async fn erase(&self, egress: &Egress, reference: &str) -> Result<()> {
        self.ask(egress, "DELETE", "metadata", reference, String::new())
            .await
            .map(drop)
    }
}
