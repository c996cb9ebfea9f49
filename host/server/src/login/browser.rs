//! The endpoints that a person's browser visits. Each refusal is a page.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_door::cookies;
use toolbay_door::extract::{Authenticator, Query, RequestId};
use toolbay_door::problem::Problem;
use toolbay_door::public_url::PublicUrl;
use toolbay_login::{Arrival, AuthorizationRequest, ProviderAnswer};
use toolbay_model::{Error, Result, random_hex};
use url::Url;

use super::{Enabled, page, read_form};

const BROWSER_SECRET_BYTES: usize = 32;

/// So that a bad query gets a page too.
type Parsed<T> = Result<Query<T>, Problem>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConsoleQuery {
    page: String,
}

#[derive(Deserialize)]
struct ConsentForm {
    ticket: String,
    decision: Decision,
}

#[derive(Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Allow,
    Deny,
}

fn query<T>(parsed: Parsed<T>) -> Result<T> {
    parsed
        .map(|Query(query)| query)
        .map_err(|Problem(error)| error)
}

/// The secret that ties a login to its browser. One that the browser has is kept, so that logins can run side by side.
fn browser_secret(headers: &HeaderMap, public_url: &PublicUrl) -> String {
    cookies::LOGIN
        .read(headers, public_url)
        .filter(|secret| {
            secret.len() == 2 * BROWSER_SECRET_BYTES
                && secret.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
        .unwrap_or_else(|| random_hex(BROWSER_SECRET_BYTES))
}

fn leave_for_provider(url: &str, browser: &str, public_url: &PublicUrl) -> Result<Response> {
    let mut response = Redirect::to(url).into_response();
    cookies::LOGIN.set(&mut response, browser, public_url)?;
    Ok(response)
}

pub async fn authorize(
    Enabled(logins): Enabled,
    State(public_url): State<PublicUrl>,
    request: Parsed<AuthorizationRequest>,
    headers: HeaderMap,
) -> Response {
    page::or_refusal(async {
        let browser = browser_secret(&headers, &public_url);
        let url = logins.authorize(query(request)?, &browser).await?;
        leave_for_provider(&url, &browser, &public_url)
    })
    .await
}

pub async fn console(
    Enabled(logins): Enabled,
    State(public_url): State<PublicUrl>,
    request: Parsed<ConsoleQuery>,
    headers: HeaderMap,
) -> Response {
    page::or_refusal(async {
        let browser = browser_secret(&headers, &public_url);
        let url = logins
            .authorize_console(query(request)?.page, &browser)
            .await?;
        leave_for_provider(&url, &browser, &public_url)
    })
    .await
}

pub async fn callback(
    Enabled(logins): Enabled,
    State(public_url): State<PublicUrl>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    answer: Parsed<ProviderAnswer>,
    headers: HeaderMap,
) -> Response {
    page::or_refusal(async {
        let browser = browser_secret(&headers, &public_url);
        match logins.arrive(query(answer)?, &browser, request_id).await? {
            Arrival::Consent { grant, ticket } => Ok(page::consent(&grant, &ticket)),
            Arrival::Console { session, page } => {
                let mut console = Url::parse(&format!("{public_url}/")).map_err(Error::internal)?;
                console.set_fragment(Some(page.as_str()).filter(|page| !page.is_empty()));
                let mut response = Redirect::to(console.as_str()).into_response();
                cookies::SESSION.set(&mut response, &session, &public_url)?;
                Ok(response)
            }
        }
    })
    .await
}

pub async fn consent(
    Enabled(logins): Enabled,
    State(authenticator): State<Arc<Authenticator>>,
    State(public_url): State<PublicUrl>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    page::or_refusal(async {
        authenticator.check_is_from_own_page(&headers)?;
        let form: ConsentForm = read_form(body).await?;
        let browser = browser_secret(&headers, &public_url);
        let decided = logins
            .decide(
                &form.ticket,
                &browser,
                form.decision == Decision::Allow,
                request_id,
            )
            .await?;
        let mut response = Redirect::to(&decided.location).into_response();
        if let Some(mark) = &decided.consenter {
            cookies::CONSENTER.set(&mut response, mark, &public_url)?;
        }
        Ok(response)
    })
    .await
}
