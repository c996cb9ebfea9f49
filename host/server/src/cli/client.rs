//! The command line's client of the public API.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolbay_egress::{Egress, Keyring, Request};
use toolbay_model::Diagnostic;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "The host, whose key is read from TOOLBAY_KEY")]
pub struct Connection {
    /// Where it is
    #[arg(
        long,
        env = "TOOLBAY_URL",
        default_value = "http://127.0.0.1:7700",
        global = true
    )]
    url: String,
    /// The project to work in [default: the key's own, or `default`]
    #[arg(long, env = "TOOLBAY_PROJECT", global = true, value_name = "NAME")]
    project: Option<String>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

pub struct Client {
    egress: Egress,
    url: String,
    key: String,
    pub project: Option<String>,
    pub wants_json: bool,
}

/// As one step of a path.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Leaves out what is `None`.
pub fn query(path: &str, pairs: &[(&str, Option<&str>)]) -> String {
    let given = pairs
        .iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", escaped((*value)?))));
    format!("{path}?{}", given.collect::<Vec<_>>().join("&"))
}

/// What the host or the bundler refused, with every diagnostic on a line of its own.
pub fn explain(detail: &str, diagnostics: Option<&Value>) -> anyhow::Error {
    let diagnostics: Vec<Diagnostic> = diagnostics
        .and_then(|list| serde_json::from_value(list.clone()).ok())
        .unwrap_or_default();
    if diagnostics.is_empty() {
        return anyhow!("{detail}");
    }
    anyhow!(diagnostics.iter().fold(
        "the code does not build".to_owned(),
        |text, diagnostic| format!("{text}\n  {diagnostic}")
    ))
}

/// Shows a person, on standard error, that work which takes long is going on.
pub async fn with_progress<T>(
    work: impl Future<Output = T>,
    mut status: impl AsyncFnMut() -> String,
) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let report = async {
        for seconds in 1.. {
            tokio::time::sleep(Duration::from_secs(1)).await;
            eprint!("\r\x1b[K{} ({seconds} s)", status().await);
        }
        std::future::pending().await
    };
    let outcome = tokio::select! { outcome = work => outcome, never = report => never };
    eprint!("\r\x1b[K");
    outcome
}

impl Client {
    pub fn new(Connection { url, project, json }: Connection) -> Result<Self> {
        let key = std::env::var("TOOLBAY_KEY")
            .ok()
            .filter(|key| !key.trim().is_empty());
        let key =
            key.context("set TOOLBAY_KEY to a key, such as the one in the host's data/admin.key")?;
        Ok(Self {
            egress: Egress::for_user(),
            url: url.trim_end_matches('/').to_owned(),
            key: key.trim().to_owned(),
            project,
            wants_json: json,
        })
    }

    /// Gives the reply's text. `path` is under `/v1/tools`.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        more_headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Result<String> {
        let content_type = if body.starts_with(b"\0") {
            "application/wasm"
        } else {
            "application/json"
        };
        let (authorization, project) = (
            format!("Bearer {}", self.key),
            self.project.as_deref().unwrap_or_default(),
        );
        let usual = [
            ("authorization", authorization.as_str()),
            ("content-type", content_type),
        ];
        let mut headers: Vec<_> = usual
            .iter()
            .chain(more_headers)
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        if !more_headers.iter().any(|(name, _)| *name == PROJECT_HEADER) {
            headers.push((PROJECT_HEADER.to_owned(), project.to_owned()));
        }
        let request = Request {
            method: method.to_owned(),
            url: format!("{}/v1/tools{path}", self.url),
            headers,
            body: body.into(),
            follow_redirects: false,
            keep_method: true,
        };
        let answer = self
            .egress
            .exchange(request, Keyring::default(), usize::MAX, Duration::MAX)
            .await?;
        let text = String::from_utf8(answer.body).unwrap_or_default();
        if answer.status < 300 {
            return Ok(text);
        }
        let problem: Value = serde_json::from_str(&text).unwrap_or_default();
        let detail = problem["detail"].as_str().with_context(|| {
            format!(
                "{} answered HTTP {}, and not as toolbay would",
                self.url, answer.status
            )
        })?;
        Err(explain(detail, problem.get("diagnostics")))
    }

    pub fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        serde_json::from_str(if text.is_empty() { "{}" } else { text })
            .with_context(|| format!("{} did not answer as toolbay would", self.url))
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.parse(&self.send("GET", path, &[], Vec::new()).await?)
    }

    /// A null is no body.
    pub async fn change(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into()
        };
        self.parse(
            &with_progress(self.send(method, path, &[], body), async || {
                "Waiting for the host".to_owned()
            })
            .await?,
        )
    }
}

pub const PROJECT_HEADER: &str = "x-project-id";
