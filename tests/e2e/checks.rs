//! `installs check` names the step that fails.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Port};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, column, fail};

use crate::host_with_upstream;

async fn check(host: &Toolbay) -> Value {
    host.post("installs/mcp/up/check", json!({}))
        .await
        .expect(200)
}

/// Gives the step, after checking that it is the last and says what to change.
async fn failed_step(host: &Toolbay, wanted: &str) -> Value {
    let check = check(host).await;
    let last = check["steps"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&check["failed"], &last["step"]),
        (&json!(wanted), &json!(wanted)),
        "{check}"
    );
    assert!(last["fix"].is_string());
    last.clone()
}

async fn host_at(url: &str) -> Toolbay {
    let host = Toolbay::start();
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": url, "secret": "the-wrong-secret" }),
    )
    .await
    .expect(201);
    host
}

#[tokio::test]
async fn a_sound_server_passes_every_step_with_no_call() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    let check = check(&host).await;
    assert_eq!(check["ok"], true);
    assert_eq!(
        column(&check["steps"], "step"),
        [
            "dns",
            "address",
            "connection",
            "credential",
            "handshake",
            "listing"
        ]
    );
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_wrong_host_name() {
    // A label is limited to 63 letters, so no name server is asked.
    failed_step(
        &host_at(&format!("http://{}.invalid/mcp", "a".repeat(64))).await,
        "dns",
    )
    .await;
}

#[tokio::test]
async fn a_private_address() {
    let (mut host, _upstream) = host_with_upstream(Era::Modern).await;
    host.set("EGRESS_ALLOW", "");
    host.restart().unwrap();
    failed_step(&host, "address").await;
}

#[tokio::test]
async fn a_closed_port() {
    let port = Port::reserve();
    failed_step(&host_at(&port.url()).await, "connection").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_secret_with_the_upstream_s_words_less_the_secret() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    upstream.guard(|request| {
        Some(
            (
                StatusCode::UNAUTHORIZED,
                format!("no such {}", request.header("authorization")),
            )
                .into_response(),
        )
    });
    let host = host_at(&upstream.url).await;
    let step = failed_step(&host, "credential").await;
    assert_eq!(
        (&step["status"], &step["reply"]),
        (&json!(401), &json!("no such Bearer [redacted]"))
    );
    assert!(fail(&mut host.cli(&["installs", "check", "mcp/up"])).contains("`credential`"));
}

#[tokio::test]
async fn a_page_that_is_not_mcp() {
    let site = Mock::start(async |_| Html("<h1>Welcome</h1>"));
    assert_eq!(
        failed_step(&host_at(&site.url).await, "handshake").await["reply"],
        "<h1>Welcome</h1>"
    );
}

#[tokio::test]
async fn an_empty_list() {
    let upstream = Upstream::start(Era::Modern, &[]);
    failed_step(&host_at(&upstream.url).await, "listing").await;
}
