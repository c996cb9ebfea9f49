//! Requests to one repository of a registry, with its way of signing in.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;
use toolbay_egress::{Egress, EgressError, Grant, Placeholders, Reach, Request};
use toolbay_model::{
    Code, Error, MIB, Origin, Reference, RegistryHost, Result, Secret, excerpt, parse_url,
};
use url::Url;

/// The most that the distribution specification asks a registry to take of a manifest.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 4 * MIB;
const MAX_REDIRECTS: usize = 5;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub username: String,
    pub password: Secret,
}

impl Login {
    fn as_basic(&self) -> Secret {
        let pair = format!("{}:{}", self.username, self.password.expose());
        format!("Basic {}", BASE64_STANDARD.encode(pair)).into()
    }
}

pub struct Access {
    pub login: Option<Login>,
    /// How to give a login, for the refusal that comes of having none.
    pub login_hint: String,
    pub pushes: bool,
    /// For the registry's own host.
    pub reach: Reach,
    /// For the hosts that the registry names: its token service, and where it keeps its blobs.
    pub onward_reach: Reach,
}

pub struct Repository<'a> {
    egress: &'a Egress,
    pub(crate) reference: Reference,
    access: Access,
    /// It ends in `/v2/<name>/`.
    base: Url,
    has_answered: bool,
    authorization: Option<Secret>,
}

pub(crate) struct Ask {
    pub method: &'static str,
    /// Under the repository, or a whole URL that the registry gave.
    pub target: String,
    pub header: Option<(&'static str, &'static str)>,
    pub body: Bytes,
    pub max_bytes: usize,
}

impl Ask {
    pub fn new(method: &'static str, target: String) -> Self {
        Self {
            method,
            target,
            header: None,
            body: Bytes::new(),
            max_bytes: MAX_DOCUMENT_BYTES,
        }
    }
}

pub(crate) struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
    url: Url,
    headers: Vec<(String, String)>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn resolve(&self, link: &str) -> Option<Url> {
        self.url.join(link).ok()
    }
}

#[derive(Deserialize)]
struct Token {
    token: Option<Secret>,
    access_token: Option<Secret>,
}

impl<'a> Repository<'a> {
    pub fn new(egress: &'a Egress, reference: Reference, access: Access) -> Result<Self> {
        let name = &reference.repository;
        let base = match reference.registry.as_str() {
            "docker.io" if name.contains('/') => format!("https://registry-1.docker.io/v2/{name}/"),
            "docker.io" => format!("https://registry-1.docker.io/v2/library/{name}/"),
            host => format!("https://{host}/v2/{name}/"),
        };
        Ok(Self {
            egress,
            base: parse_url(&base)?,
            reference,
            access,
            has_answered: false,
            authorization: None,
        })
    }

    /// Any status is an answer, but for a redirect and a refusal of the login.
    pub(crate) async fn send(&mut self, ask: &Ask) -> Result<Answer> {
        let mut answer = self.send_to_registry(ask).await?;
        if answer.status == 401 && answer.url.origin() == self.base.origin() {
            self.authorization = Some(self.authorize(&answer).await?);
            answer = self.send_to_registry(ask).await?;
        }
        if answer.status == 401 {
            return Err(self.turned_away());
        }
        for _ in 0..MAX_REDIRECTS {
            let is_redirect = ask.method == "GET" && matches!(answer.status, 301..=303 | 307 | 308);
            let Some(next) = answer
                .header("location")
                .and_then(|link| answer.resolve(link))
                .filter(|_| is_redirect)
            else {
                break;
            };
            let authorization = self.authorization_for(&next);
            answer = self
                .exchange(ask, next, authorization)
                .await
                .map_err(|error| self.unanswered(error))?;
        }
        Ok(answer)
    }

    async fn send_to_registry(&mut self, ask: &Ask) -> Result<Answer> {
        loop {
            let url = self
                .base
                .join(&ask.target)
                .map_err(|_| self.fault("gave a malformed URL"))?;
            let may_be_plain = !self.has_answered && self.reference.registry.is_loopback();
            let authorization = self.authorization_for(&url);
            match self.exchange(ask, url, authorization).await {
                Err(EgressError::Unreachable(..))
                    if may_be_plain && self.base.scheme() == "https" =>
                {
                    self.base = parse_url(&self.base.as_str().replacen("https", "http", 1))?;
                }
                sent => {
                    self.has_answered = true;
                    return sent.map_err(|error| self.unanswered(error));
                }
            }
        }
    }

    async fn authorize(&self, refusal: &Answer) -> Result<Secret> {
        let header = refusal.header("www-authenticate").unwrap_or_default();
        let challenges = http_auth::parse_challenges(header).unwrap_or_default();
        let basic = self.access.login.as_ref().map(Login::as_basic);
        let Some(bearer) = challenges
            .iter()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return basic.ok_or_else(|| self.turned_away());
        };
        let parameter = |wanted: &str| {
            let found = bearer
                .params
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut realm = parse_url(&parameter("realm").unwrap_or_default())
            .map_err(|_| self.fault("named no usable token service"))?;
        let name = self
            .base
            .path()
            .trim_start_matches("/v2/")
            .trim_end_matches('/');
        let actions = if self.access.pushes {
            "pull,push"
        } else {
            "pull"
        };
        realm
            .query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{name}:{actions}"));

        let ask = Ask::new("GET", String::new());
        let answer = self
            .exchange(&ask, realm, basic)
            .await
            .map_err(|error| self.unanswered(error))?;
        match (answer.status, serde_json::from_slice(&answer.body)) {
            (
                200,
                Ok(
                    Token {
                        token: Some(token), ..
                    }
                    | Token {
                        access_token: Some(token),
                        ..
                    },
                ),
            ) => Ok(format!("Bearer {}", token.expose()).into()),
            (401 | 403, _) => Err(self.turned_away()),
            (status, _) => Err(self.fault(&format!(
                "has a token service that answered HTTP {status}, with no token"
            ))),
        }
    }

    /// What the registry was signed in to with goes only to its own origin.
    fn authorization_for(&self, url: &Url) -> Option<Secret> {
        self.authorization
            .clone()
            .filter(|_| url.origin() == self.base.origin())
    }

    async fn exchange(
        &self,
        ask: &Ask,
        url: Url,
        authorization: Option<Secret>,
    ) -> Result<Answer, EgressError> {
        let origin = Origin::of(&url);
        let stays_on_loopback =
            self.reference.registry.is_loopback() && RegistryHost::is_on_loopback(&url);
        if url.scheme() != "https" && !stays_on_loopback {
            return Err(EgressError::Invalid(format!(
                "it led to {origin}, which is not HTTPS"
            )));
        }

        let mut headers: Vec<_> = ask
            .header
            .iter()
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        headers.extend(
            authorization.map(|value| ("authorization".to_owned(), value.expose().to_owned())),
        );
        let request = Request {
            method: ask.method.to_owned(),
            headers,
            body: ask.body.clone(),
            follow_redirects: false,
            ..Request::get(url.to_string())
        };
        let grant = Grant {
            origins: &BTreeSet::from([origin.clone()]),
            reach: if url.host() == self.base.host() {
                self.access.reach
            } else {
                self.access.onward_reach
            },
            placeholders: &Placeholders::new(Arc::default()),
            allows_secret_in_path: false,
            identity: None,
            max_reply_bytes: ask.max_bytes,
        };
        let silence = |limit: Duration| {
            EgressError::Unreachable(
                origin.clone(),
                format!("no answer within {} s", limit.as_secs()),
            )
        };
        let head_timeout = if ask.body.is_empty() {
            REQUEST_TIMEOUT
        } else {
            TRANSFER_TIMEOUT
        };
        let sent =
            tokio::time::timeout(head_timeout, Box::pin(self.egress.send(request, &grant))).await;
        let mut response = sent
            .map_err(|_| silence(head_timeout))?
            .map_err(|error| error.cause)?;
        let body = tokio::time::timeout(TRANSFER_TIMEOUT, response.bytes()).await;
        Ok(Answer {
            body: body.map_err(|_| silence(TRANSFER_TIMEOUT))??,
            status: response.status,
            headers: response.headers,
            url,
        })
    }

    /// `deed` follows "the registry".
    pub(crate) fn fault(&self, deed: &str) -> Error {
        Code::RegistryFailed.because(format!("the registry {} {deed}", self.reference.registry))
    }

    /// For an answer whose status is not the one that `task` needs.
    pub(crate) fn unexpected(&self, answer: &Answer, task: &str) -> Error {
        let body: serde_json::Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let mut message = body["errors"][0]["message"]
            .as_str()
            .unwrap_or("it gave no reason")
            .to_owned();
        if let Some(login) = &self.access.login {
            message = message.replace(login.password.expose(), "[redacted]");
        }
        self.fault(&format!(
            "answered HTTP {} when asked to {task}: {}",
            answer.status,
            excerpt(&message, 300)
        ))
    }

    fn turned_away(&self) -> Error {
        let name = &self.reference.repository;
        let hint = &self.access.login_hint;
        self.fault(&match &self.access.login {
            Some(login) => format!(
                "does not let {:?} use `{name}`, or has no such repository: {hint}",
                login.username
            ),
            None => format!("wants a login for `{name}`, or has no such repository: {hint}"),
        })
    }

    fn unanswered(&self, error: EgressError) -> Error {
        match error {
            EgressError::Address(..) => Code::AddressRefused.because(error.to_string()),
            _ => self.fault(&format!("cannot be used: {error}")),
        }
    }
}
