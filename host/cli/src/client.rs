//! The command line's client of the public API.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolbay_egress::{
    Answer, Egress, Grant, HeaderText, Keyring, Network, Placeholders, Reach, Request, Response,
};
use toolbay_model::script::{ScriptCall, ScriptCallOutcome};
use toolbay_model::{Code, Diagnostic, Origin};
use toolbay_server::PROJECT_HEADER;
use toolbay_server::settings::authorities_in;

use crate::login;
use crate::output::items;
use crate::progress::with_progress;

#[derive(Args)]
#[group(skip)]
#[command(
    next_help_heading = "The host, whose key is read from TOOLBAY_KEY, unless you use `toolbay login`"
)]
pub struct Connection {
    /// Where it is
    #[arg(
        long,
        env = "TOOLBAY_URL",
        default_value = "http://127.0.0.1:7700",
        global = true
    )]
    url: String,
    /// A PEM file of authorities to trust for it, beside the system's
    #[arg(long, env = "TOOLBAY_CA_FILE", global = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The project to work in [default: the key's own, or `default`]
    #[arg(long, env = "TOOLBAY_PROJECT", global = true, value_name = "NAME")]
    project: Option<String>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

/// A host, and the way to it.
pub struct Host {
    egress: Egress,
    /// It has no `/` at its end.
    pub url: String,
    pub wants_json: bool,
}

pub struct Client {
    host: Host,
    /// Without one, the saved login is used.
    key: Option<String>,
    pub project: Option<String>,
    pub wants_json: bool,
}

pub enum Body {
    Empty,
    Json(String),
    Component(Vec<u8>),
}

/// What a command has seen of the thing that it changes. The host refuses the change once that is outdated.
pub enum Seen {
    Nothing,
    Tag(String),
}

impl Seen {
    pub fn header(&self) -> (&str, &str) {
        match self {
            Self::Nothing => ("if-none-match", "*"),
            Self::Tag(tag) => ("if-match", tag),
        }
    }
}

/// What is read of a refusal.
#[derive(Deserialize)]
struct Problem {
    calls: Option<Vec<ScriptCall>>,
    #[serde(default)]
    logs: Vec<String>,
    #[serde(default)]
    code: String,
    detail: String,
    diagnostics: Option<Vec<Diagnostic>>,
}

impl Connection {
    pub fn host(&self) -> Result<Host> {
        Ok(Host {
            egress: Egress::for_user(Network {
                authorities: authorities_in(self.ca_file.as_deref())?,
                proxy: None,
            }),
            url: self.url.trim_end_matches('/').to_owned(),
            wants_json: self.json,
        })
    }
}

impl Host {
    pub async fn send(&self, request: Request) -> Result<Answer> {
        Ok(self
            .egress
            .exchange(request, Keyring::default(), usize::MAX, Duration::MAX)
            .await?)
    }
}

pub fn key_in_environment() -> Option<String> {
    let key = std::env::var("TOOLBAY_KEY").ok()?;
    Some(key.trim().to_owned()).filter(|key| !key.is_empty())
}

impl Client {
    pub fn new(connection: Connection) -> Result<Self> {
        let host = connection.host()?;
        let key = key_in_environment();
        anyhow::ensure!(
            key.is_some() || login::is_saved(&host),
            "set TOOLBAY_KEY to a key, such as the one in the host's data/admin.key, or sign in to {} with `toolbay login`",
            host.url
        );
        Ok(Self {
            host,
            key,
            project: connection.project,
            wants_json: connection.json,
        })
    }

    /// For a change that holds in every project, which `--project` would seem to narrow.
    pub fn refuse_a_project(&self, what: &str) -> Result<()> {
        anyhow::ensure!(self.project.is_none(), "{what}: leave --project out");
        Ok(())
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.parse(&self.get_text(path).await?)
    }

    /// For a change that is worked out from what is there now.
    pub async fn get_for_change(&self, path: &str) -> Result<(Value, Seen)> {
        let answer = self.exchange("GET", path, &[], Body::Empty).await?;
        let (_, tag) = answer
            .headers
            .into_iter()
            .find(|(name, _)| name == "etag")
            .with_context(|| format!("{} sent no ETag for {path}", self.host.url))?;
        Ok((self.parse(str::from_utf8(&answer.body)?)?, Seen::Tag(tag)))
    }

    /// Gives an object whose `member` has the rows of every page.
    pub async fn get_all(
        &self,
        path: &str,
        parameters: &[(&str, Option<&str>)],
        member: &str,
    ) -> Result<Value> {
        let mut rows = Vec::new();
        let mut cursor = None;
        loop {
            let parameters = [parameters, &[("cursor", cursor.as_deref())]].concat();
            let page = self.get(&with_query(path, &parameters)).await?;
            rows.extend(items(&page[member]).cloned());
            cursor = page["nextCursor"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return Ok(json!({ member: rows }));
            }
        }
    }

    pub async fn get_text(&self, path: &str) -> Result<String> {
        self.send("GET", path, &[], Body::Empty).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<Value> {
        self.change("PUT", path, Body::Json(body.to_string())).await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value> {
        self.change("PATCH", path, Body::Json(body.to_string()))
            .await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.change("POST", path, Body::Json(body.to_string()))
            .await
    }

    pub async fn delete(&self, path: &str) -> Result<Value> {
        self.change("DELETE", path, Body::Empty).await
    }

    pub async fn change(&self, method: &str, path: &str, body: Body) -> Result<Value> {
        self.change_with(method, path, &[], body).await
    }

    pub async fn change_as_seen(
        &self,
        seen: &Seen,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value> {
        self.change_with(method, path, &[seen.header()], Body::Json(body.to_string()))
            .await
    }

    async fn change_with(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Body,
    ) -> Result<Value> {
        let sending = self.send(method, path, headers, body);
        let reply = with_progress(sending, async || "Waiting for the host".to_owned()).await?;
        self.parse(&reply)
    }

    /// Gives the reply's text. `path` is under `/v1/tools`.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Body,
    ) -> Result<String> {
        let answer = self.exchange(method, path, headers, body).await?;
        Ok(String::from_utf8(answer.body).unwrap_or_default())
    }

    /// As [`Self::send`], with the reply's headers.
    pub async fn exchange(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Body,
    ) -> Result<Answer> {
        let request = self
            .request(method, &format!("/v1/tools{path}"), headers, body)
            .await?;
        let answer = self.host.send(request).await?;
        if answer.status < 300 {
            return Ok(answer);
        }
        match serde_json::from_slice::<Problem>(&answer.body) {
            Ok(Problem {
                detail,
                calls: Some(calls),
                logs,
                ..
            }) => Err(explain_script(detail, &calls, &logs)),
            Ok(problem) if problem.code == Code::Outdated.as_str() => Err(anyhow!(
                "{}. Somebody else's change came first: run the command again",
                problem.detail
            )),
            Ok(problem) => Err(explain(&problem.detail, problem.diagnostics.as_deref())),
            Err(_) => Err(anyhow!(
                "{} answered HTTP {}, and not as toolbay would",
                self.host.url,
                answer.status
            )),
        }
    }

    /// Gives the reply as it comes. `path` is a whole one.
    pub async fn stream(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Body,
    ) -> Result<Response> {
        let request = self.request(method, path, headers, body).await?;
        let grant = Grant {
            origins: &[Origin::parse(&self.host.url)?].into(),
            reach: Reach::Operator,
            placeholders: &Placeholders::new(Arc::default()),
            allows_secret_in_path: false,
            identity: None,
            max_reply_bytes: usize::MAX,
        };
        Ok(self
            .host
            .egress
            .send(request, &grant)
            .await
            .map_err(|failure| failure.cause)?)
    }

    async fn request(
        &self,
        method: &str,
        path: &str,
        more_headers: &[(&str, &str)],
        body: Body,
    ) -> Result<Request> {
        let credential = match &self.key {
            Some(key) => key.clone(),
            None => login::access_token(&self.host).await?,
        };
        let (content_type, bytes) = match body {
            Body::Empty => ("application/json", Vec::new()),
            Body::Json(text) => ("application/json", text.into_bytes()),
            Body::Component(bytes) => ("application/wasm", bytes),
        };
        let authorization = format!("Bearer {credential}");
        let mut headers = vec![
            ("authorization", authorization.as_str()),
            ("content-type", content_type),
        ];
        headers.extend(more_headers);
        headers.push((PROJECT_HEADER, self.project.as_deref().unwrap_or_default()));
        Ok(Request {
            method: method.to_owned(),
            url: format!("{}{path}", self.host.url),
            headers: headers
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            body: bytes.into(),
            follow_redirects: false,
            keep_method: true,
            follow_see_other: false,
            header_text: HeaderText::Utf8,
        })
    }

    /// An empty reply is read as an empty object.
    pub fn parse<T: DeserializeOwned>(&self, reply: &str) -> Result<T> {
        let reply = if reply.is_empty() { "{}" } else { reply };
        serde_json::from_str(reply)
            .with_context(|| format!("{} did not answer as toolbay would", self.host.url))
    }
}

/// Escapes `text` for use as one segment of a path.
pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Leaves out each parameter that is `None`.
pub fn with_query(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in parameters {
        if let Some(value) = value {
            query.append_pair(name, value);
        }
    }
    format!("{path}?{}", query.finish())
}

/// What the host or the bundler refused, with every diagnostic on a line of its own.
pub fn explain(detail: &str, diagnostics: Option<&[Diagnostic]>) -> anyhow::Error {
    let diagnostics = diagnostics.unwrap_or_default();
    if diagnostics.is_empty() {
        return anyhow!("{detail}");
    }
    let lines: Vec<String> = diagnostics.iter().map(ToString::to_string).collect();
    anyhow!("the code does not build\n  {}", lines.join("\n  "))
}

fn explain_script(detail: String, calls: &[ScriptCall], logs: &[String]) -> anyhow::Error {
    let mut lines = vec![detail];
    lines.extend(logs.iter().map(|line| format!("  logged: {line}")));
    for call in calls {
        let outcome = match call.outcome {
            ScriptCallOutcome::Ok => "ran",
            ScriptCallOutcome::ToolError => "ran, and reported an error",
            ScriptCallOutcome::NotRun => "did not run",
            ScriptCallOutcome::Unknown => "may have run",
        };
        lines.push(format!(
            "  {outcome}: {} {}",
            call.name,
            call.arguments.as_deref().unwrap_or_default()
        ));
    }
    anyhow!(lines.join("\n"))
}
