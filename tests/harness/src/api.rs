//! A client of the REST API.

use std::process::Command;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::{column, guests};

/// One caller. A path with no leading `/` is under `/v1/tools/`.
#[derive(Clone)]
pub struct Api {
    client: Client,
    pub url: String,
    pub key: String,
    project: Option<String>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Self {
            status,
            headers,
            text: response.text().await.unwrap(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    fn start(&self) -> String {
        self.text.chars().take(1500).collect()
    }

    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.start());
        self.json()
    }

    /// The `result` of a completed call.
    #[track_caller]
    pub fn result(&self) -> Value {
        self.expect(200)["result"].take()
    }

    /// Checks the whole problem body, and gives its `detail`.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        let problem = self.expect(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(problem["code"], code, "{}", self.start());
        assert_eq!(problem["type"], "about:blank");
        assert_eq!(problem["status"], status);
        assert_eq!(problem["error"], problem["detail"]);
        assert!(problem["title"].is_string());
        problem["detail"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn refused_with(&self, status: u16, code: &str, words: &str) {
        let detail = self.refused(status, code);
        assert!(detail.contains(words), "{detail:?} does not say {words:?}");
    }
}

impl Api {
    pub fn new(url: &str, key: &str) -> Self {
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        Self {
            client,
            url: url.to_owned(),
            key: key.to_owned(),
            project: None,
        }
    }

    pub fn with_client(&self, client: Client) -> Self {
        Self {
            client,
            ..self.clone()
        }
    }

    /// An empty key sends no `Authorization`.
    pub fn with_key(&self, key: &str) -> Self {
        Self {
            key: key.to_owned(),
            ..self.clone()
        }
    }

    pub fn in_project(&self, project: &str) -> Self {
        Self {
            project: Some(project.to_owned()),
            ..self.clone()
        }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let prefix = if path.starts_with('/') {
            ""
        } else {
            "/v1/tools/"
        };
        let mut request = self.client.request(
            Method::from_bytes(method.as_bytes()).unwrap(),
            format!("{}{prefix}{path}", self.url),
        );
        if !self.key.is_empty() {
            request = request.bearer_auth(&self.key);
        }
        if let Some(project) = &self.project {
            request = request.header("x-project-id", project);
        }
        request
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Answer {
        Answer::to(self.request(method, path).body(body)).await
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request("DELETE", path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request("POST", path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request("PUT", path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request("PATCH", path).json(&body)).await
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Answer {
        self.post("call", json!({ "name": name, "arguments": arguments }))
            .await
    }

    /// The command line, as this caller.
    pub async fn run(&self, code: &str) -> Answer {
        self.post("run", json!({ "code": code })).await
    }

    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(crate::binary());
        command
            .args(arguments)
            .env("TOOLBAY_URL", &self.url)
            .env("TOOLBAY_KEY", &self.key)
            .env_remove("TOOLBAY_PROJECT");
        command
    }

    pub async fn mint(&self, key: Value) -> Self {
        self.with_key(
            self.post("keys", key).await.expect(201)["key"]
                .as_str()
                .unwrap(),
        )
    }

    pub async fn key_for(&self, org: &str, role: &str) -> Self {
        self.mint(json!({ "org": org, "user": format!("{role}-of-{org}"), "role": role }))
            .await
    }

    pub async fn tools(&self) -> Value {
        self.get("/v1/tools").await.expect(200)["tools"].take()
    }

    pub async fn tool_names(&self) -> Vec<String> {
        column(&self.tools().await, "name")
    }

    pub async fn tool(&self, name: &str) -> Value {
        self.tools()
            .await
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    pub async fn activate(&self, names: &[&str]) {
        self.put("activation", json!({ "activate": names }))
            .await
            .expect(200);
    }

    pub async fn activate_all(&self) {
        for names in self.tool_names().await.chunks(256) {
            self.put("activation", json!({ "activate": names }))
                .await
                .expect(200);
        }
    }

    /// Stores the caller's own secret for an install, such as `mcp/up`.
    pub async fn store_credential(&self, install: &str, secret: &str) {
        self.put(
            &format!("installs/{install}/credential"),
            json!({ "secret": secret }),
        )
        .await
        .expect(200);
    }

    pub async fn add_server(&self, name: &str, url: &str) -> Value {
        self.post("mcp/servers", json!({ "name": name, "url": url }))
            .await
            .expect(201)
    }

    /// One sample of `/metrics`, named without its prefix and with any labels.
    pub async fn metric(&self, name: &str) -> usize {
        let text = self.get("/metrics").await.text;
        let start = format!("toolbay_{name} ");
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value
            .unwrap_or_else(|| panic!("no {name} in {text}"))
            .parse()
            .unwrap()
    }

    /// The calls' records, oldest first.
    pub async fn records(&self) -> Value {
        let mut records = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = self
                .get(&format!(
                    "audit?action=tools.call&limit=1000&cursor={cursor}"
                ))
                .await
                .expect(200);
            records.extend(page["records"].as_array().unwrap().iter().cloned());
            let Some(next) = page["nextCursor"].as_str() else {
                return records.into_iter().rev().collect();
            };
            next.clone_into(&mut cursor);
        }
    }

    /// `request` has the name, and any settings.
    pub async fn build_and_activate(&self, source: &str, mut request: Value) -> Value {
        request["source"] = source.into();
        let built = self.post("plugins/build", request).await.expect(201);
        self.activate_all().await;
        built
    }

    pub async fn mount_probe(&self) {
        self.send("PUT", "sources/probe", guests::probe())
            .await
            .expect(201);
    }

    /// Installs the probe, which is mounted already, and activates every tool.
    pub async fn install_probe(&self, name: &str, request: Value) -> Value {
        let answer = self.put(&format!("installs/probe/{name}"), request).await;
        assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
        self.activate_all().await;
        answer.json()
    }
}
