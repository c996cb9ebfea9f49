//! What a loop of requests, or of lines, leaves in the ledger and the logs.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::{Api, Toolbay, greedy};

use crate::host_with_probe;

async fn repeat(times: usize, request: impl AsyncFn()) {
    for _ in 0..times / 10 {
        join_all((0..10).map(|_| request())).await;
    }
}

/// The `count` of each record that has one.
fn counts(records: &Value) -> Vec<u64> {
    records
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|record| record["count"].as_u64())
        .collect()
}

async fn call_in_vain(caller: &Api) {
    caller
        .call("none", json!({}))
        .await
        .refused(404, "unknown_tool");
}

#[tokio::test]
async fn refusals_past_a_hundred_a_minute_are_counted_in_one_record() {
    let mut host = Toolbay::start();
    let member = host.key_for("default", "member").await;
    repeat(250, async || call_in_vain(&member).await).await;
    host.restart().unwrap();

    let records = host.records().await;
    assert_eq!(records.as_array().unwrap().len(), 101);
    assert_eq!(counts(&records), [150]);
}

#[tokio::test]
async fn another_key_s_refusal_and_a_call_that_runs_keep_their_own_records() {
    let host = host_with_probe(json!({})).await;
    let member = host.key_for("default", "member").await;
    repeat(110, async || call_in_vain(&member).await).await;
    call_in_vain(&host).await;
    member.call("p_echo", json!({})).await.result();
    member.call("p_trap", json!({})).await.expect(424);

    let records = host.records().await;
    assert_eq!(records.as_array().unwrap().len(), 104);
    assert_eq!(counts(&records), [10]);
}

#[tokio::test]
async fn refused_changes_are_counted_apart_from_refused_calls() {
    let host = Toolbay::start();
    let member = host.key_for("default", "member").await;
    repeat(110, async || call_in_vain(&member).await).await;
    repeat(30, async || {
        drop(member.put("policy", json!({})).await.expect(403))
    })
    .await;

    let changes = host.get("audit?action=policy.put").await.expect(200);
    assert_eq!(changes["records"].as_array().unwrap().len(), 1);
    assert_eq!(counts(&changes["records"]), [30]);
    assert_eq!(
        host.run_sql(
            "ledger",
            "SELECT CAST(COUNT(*) AS TEXT) FROM records WHERE in_flight = 1"
        ),
        "0"
    );
}

#[tokio::test]
async fn a_counted_refusal_frees_its_idempotency_key() {
    let host = host_with_probe(json!({})).await;
    host.put("policy", json!({ "budgets": [{ "calls": 0 }] }))
        .await
        .expect(200);
    repeat(100, async || call_in_vain(&host).await).await;
    let keyed = || {
        host.request("POST", "call")
            .header("idempotency-key", "one")
            .json(&json!({ "name": "p_echo" }))
    };
    toolbay_harness::Answer::to(keyed())
        .await
        .refused(402, "budget_exceeded");
    host.put("policy", json!({})).await.expect(200);
    toolbay_harness::Answer::to(keyed()).await.result();
}

#[tokio::test]
async fn guests_logs_are_held_to_a_rate_for_each_org() {
    let host = Toolbay::start_with(&[("GUEST_LOG_KB", "1")]);
    let admin = host.key_for("greedy", "admin").await;
    for caller in [&admin, &host] {
        caller
            .build_and_activate(greedy::PLUGIN, json!({ "name": "g" }))
            .await;
    }
    for _ in 0..5 {
        admin.call("g_chatter", json!({})).await.result();
    }
    assert!(host.log().len() < 200_000, "10 MB were logged");
    assert!(host.metric("guest_log_lines_dropped_total").await > 1200);
    assert!(
        admin
            .get("installs/plugin/g/logs")
            .await
            .text
            .contains("lines are being dropped")
    );

    host.call("g_chatter", json!({})).await.result();
    assert!(
        host.get("installs/plugin/g/logs")
            .await
            .text
            .contains("xxxx")
    );
}

#[tokio::test]
async fn replays_past_a_hundred_a_minute_are_counted_in_one_record() {
    let host = host_with_probe(json!({})).await;
    let keyed = async || {
        let request = host
            .request("POST", "call")
            .header("idempotency-key", "one");
        toolbay_harness::Answer::to(request.json(&json!({ "name": "p_echo" })))
            .await
            .result();
    };
    keyed().await;
    repeat(150, keyed).await;

    let records = host.records().await;
    assert_eq!(records.as_array().unwrap().len(), 102);
    assert_eq!(counts(&records), [50]);
}

#[tokio::test]
async fn refusals_in_another_project_are_counted_apart() {
    let host = Toolbay::start();
    repeat(110, async || call_in_vain(&host).await).await;
    repeat(20, async || call_in_vain(&host.in_project("prod")).await).await;
    assert_eq!(
        counts(&host.get("audit?project=prod").await.expect(200)["records"]),
        [20]
    );
}
