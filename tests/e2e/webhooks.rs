//! What an org's webhooks are told, and that they are told it once, in order, and until they take it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use aws_lc_rs::hmac;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::upstream::{Era, tool};
use toolbay_harness::{Api, Author, Toolbay, column, eventually, fail, succeed};

use crate::{host_with_probe, host_with_upstream};

const SECRET: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz";

async fn receiver_of(caller: &Api, name: &str, mut request: Value) -> Mock {
    let receiver = Mock::start(async |_| "ok");
    request["url"] = json!(receiver.url);
    request["secret"] = json!(SECRET);
    caller
        .put(&format!("webhooks/{name}"), request)
        .await
        .expect(201);
    receiver
}

async fn events(receiver: &Mock, count: usize) -> Value {
    eventually("the events have come", async || {
        receiver.seen().len() >= count
    })
    .await;
    receiver.seen().iter().map(Seen::json).collect()
}

fn is_signed_with(secret: &str, request: &Seen) -> bool {
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap(),
    );
    let signed = [
        request.header("webhook-id"),
        request.header("webhook-timestamp"),
        &request.body,
    ]
    .join(".");
    request.header("webhook-signature")
        == format!(
            "v1,{}",
            BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes()))
        )
}

async fn refresh(host: &Api) {
    host.post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
}

#[tokio::test]
async fn an_install_that_fails_and_recovers_is_told_of_once_each_across_a_restart() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    let receiver = receiver_of(&host, "all", json!({})).await;
    let of_recoveries =
        receiver_of(&host, "some", json!({ "events": ["install.recovered"] })).await;
    let of_another_org = receiver_of(&host.key_for("other", "admin").await, "all", json!({})).await;

    upstream.guard(|_| Some(StatusCode::SERVICE_UNAVAILABLE.into_response()));
    refresh(&host).await;
    let failure = events(&receiver, 1).await[0]["data"].take();
    assert_eq!(
        [&failure["org"], &failure["source"], &failure["install"]],
        ["default", "mcp", "up"]
    );
    assert!(failure["cause"].as_str().unwrap().contains("503"));
    eventually("it is noted as taken", async || {
        host.get("webhooks").await.json()["webhooks"][0]["waiting"] == 0
    })
    .await;

    host.restart().unwrap();
    upstream.guard(|_| None);
    refresh(&host).await;
    assert_eq!(
        column(&events(&receiver, 2).await, "type"),
        ["install.failed", "install.recovered"]
    );
    assert_eq!(
        column(&events(&of_recoveries, 1).await, "type"),
        ["install.recovered"]
    );
    assert!(
        receiver
            .seen()
            .iter()
            .all(|request| is_signed_with(SECRET, request))
    );
    assert!(of_another_org.seen().is_empty());
}

#[tokio::test]
async fn five_failed_calls_in_a_row_are_a_failure_and_the_next_good_one_a_recovery() {
    let host = host_with_probe(json!({})).await;
    let receiver = receiver_of(&host, "all", json!({})).await;
    for _ in 0..5 {
        host.call("p_trap", json!({})).await.expect(424);
    }
    assert!(events(&receiver, 1).await[0]["data"]["cause"].is_string());
    host.call("p_echo", json!({})).await.result();
    assert_eq!(
        column(&events(&receiver, 2).await, "type"),
        ["install.failed", "install.recovered"]
    );
}

#[tokio::test]
async fn a_pinned_tool_that_changes_is_told_of() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.in_project("prod")
        .put(
            "activation",
            json!({ "activate": ["up_work"], "pin": true }),
        )
        .await
        .expect(200);
    let receiver = receiver_of(&host, "all", json!({})).await;
    let mut changed = tool("work");
    changed["description"] = json!("Does something else");
    upstream.set_tools(&[changed]);
    refresh(&host).await;

    let event = events(&receiver, 1).await[0].take();
    assert_eq!(event["type"], "pin.changed");
    assert_eq!(
        event["data"],
        json!({ "org": "default", "project": "prod", "tools": ["up_work"], "count": 1 })
    );
}

#[tokio::test]
async fn a_budget_is_told_of_at_four_fifths_and_again_once_it_has_been_raised() {
    let host = host_with_probe(json!({})).await;
    let receiver = receiver_of(&host, "all", json!({})).await;
    for (number, limit) in [(1, 5), (2, 10)] {
        host.put(
            "policy",
            json!({ "budgets": [{ "calls": limit, "period": "total" }] }),
        )
        .await
        .expect(200);
        for _ in 0..4 {
            host.call("p_echo", json!({})).await.result();
        }
        let event = events(&receiver, number).await[number - 1].take();
        assert_eq!(event["type"], "budget.nearly_spent");
        assert_eq!(
            [
                &event["data"]["used"]["calls"],
                &event["data"]["budget"]["calls"]
            ],
            [4 * number, limit]
        );
    }
}

#[tokio::test]
async fn what_is_not_taken_is_sent_again_in_order_even_after_a_crash() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    let is_up = Arc::new(AtomicBool::new(false));
    let state = Arc::clone(&is_up);
    let receiver = Mock::start(move |_| {
        std::future::ready(if state.load(SeqCst) {
            StatusCode::OK
        } else {
            StatusCode::BAD_GATEWAY
        })
    });
    host.put("webhooks/ops", json!({ "url": receiver.url }))
        .await
        .expect(201);
    let status = async |host: &Api| host.get("webhooks").await.expect(200)["webhooks"][0].take();

    upstream.guard(|_| Some(StatusCode::SERVICE_UNAVAILABLE.into_response()));
    refresh(&host).await;
    events(&receiver, 1).await;
    upstream.guard(|_| None);
    refresh(&host).await;
    eventually("both wait", async || status(&host).await["waiting"] == 2).await;
    assert_eq!(status(&host).await["lastError"], "it answered HTTP 502");

    host.kill();
    is_up.store(true, SeqCst);
    host.restart().unwrap();
    eventually("both are taken", async || {
        status(&host).await["waiting"] == 0
    })
    .await;
    let mut attempts: Vec<_> = receiver
        .seen()
        .iter()
        .map(|request| {
            (
                request.header("webhook-id").to_owned(),
                request.json()["type"].take(),
            )
        })
        .collect();
    assert!(attempts.len() > 2);
    attempts.dedup();
    assert_eq!(attempts.len(), 2);
    assert_eq!(
        [&attempts[0].1, &attempts[1].1],
        ["install.failed", "install.recovered"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_that_the_host_makes_is_shown_once_and_stored_sealed() {
    let host = Toolbay::start();
    let receiver = Mock::start(async |_| "ok");
    let url = format!("{}/a-private-path", receiver.url);
    let secret = succeed(&mut host.cli(&["webhooks", "set", "ops", &url]))
        .trim()
        .to_owned();
    succeed(&mut host.cli(&["webhooks", "set", "ops", &url, "--event", "pin.changed"]));
    succeed(&mut host.cli(&["webhooks", "test", "ops"]));
    assert!(is_signed_with(&secret, &receiver.seen()[0]));
    assert!(host.files_holding(&secret["whsec_".len()..]).is_empty());
    assert!(!host.get("webhooks").await.text.contains(&secret));
    assert!(!host.get("audit").await.text.contains("a-private-path"));

    drop(receiver);
    succeed(&mut host.cli(&[
        "webhooks",
        "set",
        "ops",
        &toolbay_harness::mock::Port::reserve().url(),
    ]));
    assert!(fail(&mut host.cli(&["webhooks", "test", "ops"])).contains("cannot reach"));
    succeed(&mut host.cli(&["webhooks", "delete", "ops"]));
    assert_eq!(
        host.run_sql("registry", "SELECT CAST(COUNT(*) AS TEXT) FROM sealed"),
        "0"
    );
}

#[tokio::test]
async fn a_bad_webhook_is_refused_by_name() {
    let host = Toolbay::start();
    let url = "http://127.0.0.1:0/";
    for (request, code, cause) in [
        (
            json!({ "url": host.url }),
            "address_refused",
            "own listener",
        ),
        (
            json!({ "url": url, "events": ["install.fails"] }),
            "invalid_request",
            "install.failed",
        ),
        (
            json!({ "url": url, "events": [] }),
            "invalid_request",
            "`events`",
        ),
        (
            json!({ "url": url, "secret": "a-plain-password" }),
            "invalid_request",
            "whsec_",
        ),
    ] {
        host.put("webhooks/ops", request)
            .await
            .refused_with(400, code, cause);
    }
    for number in 0..20 {
        host.put(&format!("webhooks/w{number}"), json!({ "url": url }))
            .await
            .expect(201);
    }
    host.put("webhooks/ops", json!({ "url": url }))
        .await
        .refused_with(413, "too_large", "20 webhooks");
}

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_are_exported_applied_and_pruned() {
    let host = Toolbay::start();
    let receiver = receiver_of(&host, "ops", json!({ "events": ["pin.changed"] })).await;
    let files = Author::new();
    files.write("org.yaml", &succeed(&mut host.cli(&["export"])));
    let other = host.key_for("other", "admin").await;
    let apply = |flags: &[&str]| {
        let mut command = other.cli(&["apply", "--file"]);
        command.arg(files.path("org.yaml")).args(flags);
        command
    };
    assert!(fail(&mut apply(&[])).contains("in the webhook ops"));
    assert!(succeed(apply(&[]).env("SECRET_WEBHOOK_OPS", SECRET)).contains("+ webhook ops"));
    succeed(apply(&["--check"]).env("SECRET_WEBHOOK_OPS", SECRET));
    other.post("webhooks/ops/test", json!({})).await.expect(200);
    assert!(is_signed_with(SECRET, &receiver.seen()[0]));

    let another_secret = SECRET.replace("MDEy", "OTk5");
    assert!(
        succeed(apply(&[]).env("SECRET_WEBHOOK_OPS", another_secret)).contains("secret: changed")
    );
    files.write("org.yaml", "toolbay: 1\nwebhooks: {}");
    assert!(succeed(&mut apply(&["--prune"])).contains("- webhook ops"));
    assert_eq!(
        host.run_sql("registry", "SELECT CAST(COUNT(*) AS TEXT) FROM sealed"),
        "1"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_in_a_webhook_s_url_is_sealed_and_outlasts_a_round_trip() {
    let host = Toolbay::start();
    let receiver = Mock::start(async |_| "ok");
    let key = "Zq8Xw2Lm9Rt4Vb7Nc1Kd5Hs3Jf6Pg0Ya";
    let url = format!("{}/hook?token={key}", receiver.url);
    let shown = host
        .put("webhooks/ops", json!({ "url": url }))
        .await
        .expect(201)["url"]
        .take();
    host.put("webhooks/ops", json!({ "url": shown }))
        .await
        .expect(200);
    let files = Author::new();
    let exported = succeed(&mut host.cli(&["export"]));
    files.write("org.yaml", &exported);
    for value in [None, Some(&url)] {
        let mut check = host.cli(&["apply", "--check", "--file"]);
        succeed(
            check
                .arg(files.path("org.yaml"))
                .envs(value.map(|url| ("SECRET_WEBHOOK_OPS_URL", url))),
        );
    }

    host.post("webhooks/ops/test", json!({})).await.expect(200);
    assert_eq!(receiver.seen()[0].parameter("token"), key);
    assert!(!exported.contains(key) && !shown.to_string().contains(key));
    assert!(host.files_holding(key).is_empty());
}
