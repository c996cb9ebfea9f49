//! `Idempotency-Key`.

use futures_util::future::join_all;
use reqwest::RequestBuilder;
use serde_json::json;
use toolbay_harness::facilitator::sign;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Answer, Api, Toolbay, eventually};

use crate::{host_with_paid_tool, host_with_upstream};

fn keyed(caller: &Api, key: &str, tool: &str, arguments: &str) -> RequestBuilder {
    caller
        .request("POST", "call")
        .header("idempotency-key", key)
        .body(format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#))
}

#[tokio::test]
async fn a_repeat_gets_the_first_result_with_no_second_run_or_unit() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.always_answer(r#"{"content":[],"kept":"sealed-result","n":9007199254740993}"#);
    let first = Answer::to(keyed(&host, "k", "up_work", r#"{"a":1,"b":2}"#)).await;
    host.restart().unwrap();
    let repeat = Answer::to(keyed(&host, "k", "up_work", r#"{ "b": 2, "a": 1 }"#)).await;
    assert_eq!(repeat.status, 200);
    assert_eq!(repeat.text, first.text);
    assert!(repeat.headers.contains_key("idempotent-replayed"));
    assert!(!first.headers.contains_key("idempotent-replayed"));
    let params = json!({ "name": "up_work", "arguments": { "a": 1, "b": 2 }, "_meta": { "toolbay/idempotencyKey": "k" } });
    assert_eq!(
        McpClient::connect(&host, Era::Modern, "")
            .await
            .ask("tools/call", params)
            .await["result"]["kept"],
        "sealed-result"
    );

    Answer::to(keyed(&host, "k", "up_work", r#"{"a":1,"b":3}"#))
        .await
        .refused(422, "idempotency_key_reused");
    Answer::to(keyed(&host, &"k".repeat(256), "up_work", "{}"))
        .await
        .refused_with(400, "invalid_request", "255");
    assert_eq!(upstream.runs(), 1);
    assert_eq!(host.get("usage").await.json()["calls"], 1);
    assert_eq!(host.files_holding("sealed-result"), [""; 0]);

    Answer::to(keyed(
        &host.key_for("default", "member").await,
        "k",
        "up_work",
        "{}",
    ))
    .await
    .result();
    assert_eq!(upstream.runs(), 2);
}

#[tokio::test]
async fn concurrent_repeats_make_one_run() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let answers =
        join_all((0..16).map(|_| Answer::to(keyed(&host, "race", "up_work", "{}")))).await;
    assert!(
        answers
            .iter()
            .all(|answer| matches!(answer.status, 200 | 409)),
        "{answers:?}"
    );
    assert_eq!(upstream.runs(), 1);
}

#[tokio::test]
async fn a_repeat_after_a_crash_makes_no_second_run() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;

    upstream.never_answer();
    tokio::spawn(keyed(&host, "hung", "up_work", "{}").send());
    eventually("the call has arrived", async || upstream.runs() == 1).await;
    Answer::to(keyed(&host, "hung", "up_work", "{}"))
        .await
        .refused(409, "in_progress");
    host.restart().unwrap();
    host.until_recovered().await;
    Answer::to(keyed(&host, "hung", "up_work", "{}"))
        .await
        .refused(424, "outcome_unknown");
    assert_eq!(upstream.runs(), 1);
}

#[tokio::test]
async fn a_key_that_met_a_402_is_charged_once_however_often_it_is_paid() {
    let (host, upstream, facilitator) = host_with_paid_tool("upfront", &[]).await;
    Answer::to(keyed(&host, "k", "up_work", "{}"))
        .await
        .refused(402, "payment_required");
    let challenge = host.challenge("up_work").await;
    for nonce in [1, 1, 2] {
        let answer = Answer::to(
            host.paid_request("up_work", &sign(&challenge, nonce))
                .header("idempotency-key", "k"),
        )
        .await;
        assert_eq!(answer.status, 200);
        assert!(answer.headers.contains_key("payment-response"));
    }
    assert_eq!(upstream.runs(), 1);
    assert_eq!(facilitator.settlements(), 1);
}

async fn host_with_probe_under(settings: &[(&str, &str)]) -> Toolbay {
    let host = Toolbay::start_with(settings);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    host
}

#[tokio::test]
async fn kept_results_are_bounded_in_size() {
    let host = host_with_probe_under(&[("IDEMPOTENCY_MB", "1")]).await;
    let huge = async |key, bytes: usize| {
        Answer::to(keyed(
            &host,
            key,
            "p_huge",
            &json!({ "amount": bytes }).to_string(),
        ))
        .await
    };
    huge("over", 2 << 20).await.result();
    huge("over", 2 << 20)
        .await
        .refused_with(409, "result_not_kept", "1 MiB");
    for key in ["a", "b"] {
        huge(key, 600_000).await.result();
    }
    huge("c", 1)
        .await
        .refused_with(429, "rate_limited", "idempotency keys");
}

#[tokio::test]
async fn a_key_is_free_again_once_it_expires() {
    let host = host_with_probe_under(&[("IDEMPOTENCY_SECONDS", "1")]).await;
    Answer::to(keyed(&host, "k", "p_echo", "{}")).await.result();
    eventually("the key has expired", async || {
        Answer::to(keyed(&host, "k", "p_count", "{}")).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_key_in_a_header_at_the_mcp_endpoint_is_refused() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let client = McpClient::connect(&host, Era::Modern, "").await;
    let call = client.request("tools/call", json!({ "name": "up_work" }));

    let answer = Answer::to(call.header("idempotency-key", "k")).await;

    assert!(
        answer.text.contains("toolbay/idempotencyKey"),
        "{}",
        answer.text
    );
    assert_eq!(upstream.runs(), 0);
}
