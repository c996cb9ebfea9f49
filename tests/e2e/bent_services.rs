//! The services that an operator names, when they are busy, have moved or lag.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolbay_harness::facilitator::{ASSET, NETWORK, sign};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay, eventually};

/// `answer` is also given how many requests to that path came before.
fn counting(answer: impl Fn(&Seen, usize) -> Response + Clone + Send + Sync + 'static) -> Mock {
    let paths = Arc::new(Mutex::new(Vec::new()));
    Mock::start(move |request: Seen| {
        let mut paths = paths.lock();
        let earlier = paths.iter().filter(|path| *path == request.path()).count();
        paths.push(request.path().to_owned());
        std::future::ready(answer(&request, earlier))
    })
}

fn agreeing() -> Response {
    Json(json!({ "isValid": true, "success": true, "transaction": "0x1" })).into_response()
}

/// Gives the answer, and the payment as it was left.
async fn pay_through(facilitator: &Mock) -> (Answer, Value) {
    let host = Toolbay::start_with(&[
        ("X402_FACILITATOR", &facilitator.url),
        ("X402_NETWORK", NETWORK),
        ("X402_ASSET", ASSET),
    ]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    host.set_price("up_work", "0.01", "upfront")
        .await
        .expect(200);
    let answer = host
        .pay("up_work", &sign(&host.challenge("up_work").await, 1))
        .await;
    (
        answer,
        host.get("payments").await.expect(200)["payments"][0].clone(),
    )
}

#[tokio::test]
async fn a_settlement_that_fails_after_a_possible_broadcast_is_pending() {
    for (reason, hash) in [
        ("unexpected_settle_error", ""),
        ("invalid_exact_evm_transaction_failed", ""),
        ("invalid_payload", "0x7"),
    ] {
        let facilitator = counting(move |_, _| {
            Json(json!({ "isValid": true, "success": false, "errorReason": reason, "transaction": hash })).into_response()
        });
        let (answer, payment) = pay_through(&facilitator).await;
        answer.refused(503, "payment_pending");
        assert_eq!(payment["transaction"].as_str().unwrap_or_default(), hash);
    }
}

#[tokio::test]
async fn a_facilitator_that_is_busy_or_has_moved_on_its_origin_is_asked_again() {
    let busy = counting(|_, earlier| {
        if earlier == 0 {
            StatusCode::TOO_MANY_REQUESTS.into_response()
        } else {
            agreeing()
        }
    });
    let moved = counting(|request, _| match request.path().strip_prefix("/new") {
        Some(_) => agreeing(),
        None => Redirect::permanent(&format!("/new{}", request.path())).into_response(),
    });
    for facilitator in [busy, moved] {
        let (answer, payment) = pay_through(&facilitator).await;
        answer.expect(200);
        assert_eq!(payment["state"], "settled");
    }
}

#[tokio::test]
async fn a_facilitator_that_has_moved_to_another_origin_is_refused_with_its_address() {
    let new = Mock::start(async |_| agreeing());
    let address = new.url.clone();
    let old = counting(move |_, _| Redirect::permanent(&address).into_response());
    pay_through(&old)
        .await
        .0
        .refused_with(503, "rail_unavailable", &new.url);
    assert!(new.seen().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_vault_standby_that_lags_is_asked_again() {
    let written = Arc::new(Mutex::new(Value::Null));
    let reads = Arc::new(AtomicUsize::new(0));
    let vault = counting(move |request, _| match request.method.as_str() {
        _ if !request.path().contains("/data/") => StatusCode::NOT_FOUND.into_response(),
        "POST" => {
            *written.lock() = request.json();
            StatusCode::OK.into_response()
        }
        _ => match reads.fetch_add(1, Relaxed) {
            0 => StatusCode::PRECONDITION_FAILED.into_response(),
            1 => StatusCode::NOT_FOUND.into_response(),
            _ => Json(json!({ "data": *written.lock() })).into_response(),
        },
    });
    let host = Toolbay::start_with(&[("VAULT_URL", &vault.url), ("VAULT_TOKEN", "token")]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "secrets": { "token": "the-secret" } }))
        .await;
    host.activate_all().await;
    host.call("p_context", json!({})).await.expect(200);
}

#[tokio::test]
async fn spans_are_sent_again_after_a_503() {
    let collector = counting(|_, earlier| {
        if earlier == 0 {
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        } else {
            StatusCode::OK.into_response()
        }
    });
    let host = Toolbay::start_with(&[("OTLP_ENDPOINT", &collector.url), ("TRACE_RATIO", "1")]);
    host.call("nothing", json!({})).await.expect(404);
    eventually("they come again", async || collector.seen().len() == 2).await;
    assert_eq!(collector.seen()[0].bytes, collector.seen()[1].bytes);
}
