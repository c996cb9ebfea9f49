//! Vault or OpenBao, through version 2 of its key-value engine. A path is written once, and erased whole.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay_egress::{Egress, Keyring, Request};
use toolbay_model::{Code, Error, OrgId, Origin, Result, Secret, excerpt};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RETRIES: u32 = 4;
const FIRST_RETRY: Duration = Duration::from_millis(100);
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

    async fn send(
        &self,
        egress: &Egress,
        method: &str,
        path: &str,
        body: &str,
    ) -> Result<(u16, Value)> {
        let token = match &self.token {
            VaultToken::Given(token) => token.expose().to_owned(),
            VaultToken::File(path) => tokio::fs::read_to_string(path)
                .await
                .map_err(|error| unavailable(format!("cannot read {}: {error}", path.display())))?,
        };
        let mut request = Request {
            method: method.to_owned(),
            ..Request::post_json(format!("{}/v1/{path}", self.url), body.to_owned())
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
        Ok((
            answer.status,
            serde_json::from_slice(&answer.body).unwrap_or_default(),
        ))
    }

    /// A Vault that cannot be asked passes, as it may only be sealed for now.
    pub(super) async fn check_mount(&self, egress: &Egress) -> Result<()> {
        let path = format!("sys/internal/ui/mounts/{}", self.mount);
        match self.send(egress, "GET", &path, "").await {
            Ok((200, reply)) if reply["data"]["options"]["version"] != "2" => {
                Err(Code::SecretUnavailable.because(format!(
                    "Vault's mount `{}` is not a key-value engine of version 2: name one in TOOLBAY_VAULT_MOUNT, or upgrade it with `vault kv enable-versioning`",
                    self.mount
                )))
            }
            _ => Ok(()),
        }
    }

    /// Gives how long the token is now good for. `None` when it is not ours to renew, or cannot be renewed.
    pub(super) async fn renew_token(&self, egress: &Egress) -> Result<Option<Duration>> {
        if matches!(self.token, VaultToken::File(_)) {
            return Ok(None);
        }
        match self
            .send(egress, "POST", "auth/token/renew-self", "{}")
            .await?
        {
            (200, reply) => Ok(reply["auth"]["lease_duration"]
                .as_u64()
                .map(Duration::from_secs)),
            (400 | 403 | 404, _) => Ok(None),
            (status, _) => Err(unavailable(format!("HTTP {status} to renewing the token"))),
        }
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
        let path = format!("{}/{area}/{}/{reference}", self.mount, self.prefix);
        let (mut status, mut reply) = self.send(egress, method, &path, &body).await?;
        for retry in 0..MAX_RETRIES {
            // A standby that lags answers 412, or has not heard of the path yet.
            if !(matches!(status, 412 | 429) || (status == 404 && method == "GET")) {
                break;
            }
            tokio::time::sleep(FIRST_RETRY * (1 << retry)).await;
            (status, reply) = self.send(egress, method, &path, &body).await?;
        }
        match status {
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
