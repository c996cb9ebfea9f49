//! A mock OAuth authorization server, whose refresh tokens are good once, and an MCP server that it guards.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::mock::{Mock, Seen};
use crate::upstream::{Era, Upstream, reply, tool};
use crate::{Answer, Api};

#[derive(Default)]
pub struct Books {
    /// The account that each good token stands for.
    pub access_tokens: HashMap<String, String>,
    pub refresh_tokens: HashMap<String, String>,
    pub keeps_refresh_tokens: bool,
    pub expires_in: Option<u32>,
    pub is_down: bool,
    /// Members that replace, or add to, those of its metadata.
    pub metadata: Value,
    /// In place of what the token endpoint would say.
    pub token_reply: Option<Box<dyn Fn() -> Response + Send>>,
    issued: usize,
}

pub struct Authority {
    pub mock: Mock,
    books: Arc<Mutex<Books>>,
}

impl Books {
    fn handle(&mut self, request: &Seen) -> Response {
        let origin = request.origin();
        match request.path() {
            _ if self.is_down => StatusCode::BAD_GATEWAY.into_response(),
            "/register" => Json(json!({ "client_id": "registered" })).into_response(),
            "/authorize" => {
                let back = request.parameter("redirect_uri");
                let account = request.parameter("account");
                let state = request.parameter("state");
                Redirect::to(&format!("{back}?code={account}&state={state}")).into_response()
            }
            "/token" => match &self.token_reply {
                Some(reply) => reply(),
                None => self.issue(request),
            },
            _ => {
                let mut metadata = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "code_challenge_methods_supported": ["S256"],
                });
                for (name, value) in self.metadata.as_object().into_iter().flatten() {
                    metadata[name] = value.clone();
                }
                Json(metadata).into_response()
            }
        }
    }

    fn issue(&mut self, request: &Seen) -> Response {
        let grant = request.parameter("grant_type");
        let spent = request.parameter("refresh_token");
        let account = match grant.as_str() {
            "authorization_code" => Some(request.parameter("code")),
            "client_credentials" => Some("machine".to_owned()),
            _ if self.keeps_refresh_tokens => self.refresh_tokens.get(&spent).cloned(),
            _ => self.refresh_tokens.remove(&spent),
        };
        let Some(account) = account else {
            return (
                StatusCode::BAD_REQUEST,
                Json(json!({ "error": "invalid_grant" })),
            )
                .into_response();
        };
        self.issued += 1;
        let access = format!("access-token-{}", self.issued);
        let refresh = format!("refresh-token-{}", self.issued);
        self.access_tokens.insert(access.clone(), account.clone());
        let refresh = (spent.is_empty() || !self.keeps_refresh_tokens).then_some(refresh);
        if let Some(token) = &refresh {
            self.refresh_tokens.insert(token.clone(), account);
        }
        Json(json!({ "access_token": access, "token_type": "Bearer", "refresh_token": refresh, "expires_in": self.expires_in })).into_response()
    }

    fn account_of(&self, request: &Seen) -> Option<String> {
        self.access_tokens
            .get(request.header("authorization").strip_prefix("Bearer ")?)
            .cloned()
    }
}

impl Authority {
    pub fn start() -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let shared = Arc::clone(&books);
        Self {
            mock: Mock::start(move |request| std::future::ready(shared.lock().handle(&request))),
            books,
        }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    pub fn grants(&self, kind: &str) -> Vec<Seen> {
        self.mock
            .seen()
            .into_iter()
            .filter(|request| request.parameter("grant_type") == kind)
            .collect()
    }

    /// Its tool `whoami` says whose token it was called with.
    pub fn guarded_server(&self, era: Era) -> Upstream {
        let upstream = Upstream::start(era, &[tool("whoami")]);
        let books = Arc::clone(&self.books);
        let issuer = self.mock.url.clone();
        upstream.guard(move |request| {
            if request.path().starts_with("/.well-known") {
                return Some(
                    Json(
                        json!({ "resource": request.origin(), "authorization_servers": [issuer] }),
                    )
                    .into_response(),
                );
            }
            let Some(account) = books.lock().account_of(request) else {
                return Some(
                    (
                        StatusCode::UNAUTHORIZED,
                        [("www-authenticate", "Bearer scope=\"read\"")],
                    )
                        .into_response(),
                );
            };
            let result = json!({ "content": [{ "type": "text", "text": account }] });
            (request.json()["method"] == "tools/call").then(|| reply(request, &result.to_string()))
        });
        upstream
    }
}

/// Where a redirect leads.
pub async fn next_stop(url: &str) -> String {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none());
    let answer = Answer::to(client.build().unwrap().get(url)).await;
    answer.expect(303);
    answer.headers["location"].to_str().unwrap().to_owned()
}

/// Opens a URL as a browser would, with no key unless one is given.
pub async fn open(url: &str, key: &str) -> Answer {
    let (origin, path) = url.split_at(url.find("/v1/").unwrap());
    Api::new(origin, key).get(path).await
}

/// Consents at the authorization server's URL as that account, and gives the URL of the callback.
pub async fn consent(url: &str, account: &str) -> String {
    next_stop(&format!("{url}&account={account}")).await
}

/// The code that the last page of a sign-in shows.
pub fn code_on(page: &Answer) -> String {
    let (_, rest) = page
        .text
        .split_once(r#"<output id="code">"#)
        .expect(&page.text);
    rest.split_once('<').unwrap().0.to_owned()
}

impl Api {
    /// `install` is a source and a name.
    pub async fn sign_in(&self, install: &str, account: &str, serving: serde_json::Value) {
        let begun = self
            .post(&format!("installs/{install}/authorize"), serving)
            .await
            .expect(200);
        let callback = consent(begun["url"].as_str().unwrap(), account).await;
        let page = open(&callback, &self.key).await;
        assert!(page.text.starts_with("Signed in."), "{}", page.text);
    }

    /// The first text of an MCP tool's result.
    pub async fn text_from(&self, tool: &str) -> String {
        self.call(tool, json!({})).await.result()["content"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
