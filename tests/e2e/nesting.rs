//! Calls that tools make.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::{Toolbay, column, eventually};

use crate::host_with_probe;

/// Arguments for `p_nested` that lead through that many more of itself to `p_echo`.
fn chain(links: usize) -> Value {
    (0..links).fold(
        json!({ "calls": [["p_echo", { "end": true }]] }),
        |inner, _| json!({ "calls": [["p_nested", inner]] }),
    )
}

#[tokio::test]
async fn a_child_is_checked_like_any_call_under_a_record_that_names_its_parent() {
    let host = host_with_probe(json!({ "tools": ["p_echo", "p_count"] })).await;
    host.put("activation", json!({ "deactivate": ["p_count"] }))
        .await
        .expect(200);
    let member = host.key_for("default", "member").await;
    let calls = json!({ "calls": [["p_echo", { "a": 1 }], ["p_count", {}], ["p_recall", {}]] });
    assert_eq!(
        member.call("p_nested", calls).await.result(),
        json!([{ "a": 1 }, "not_activated", "not_granted"])
    );
    let records = host.records().await;
    let parent = records[0]["id"].as_str().unwrap();
    assert_eq!(column(&records, "parent"), ["", parent, parent, parent]);
    assert_eq!(column(&records, "actor"), ["member-of-default"; 4]);
    assert_eq!(
        records
            .as_array()
            .unwrap()
            .iter()
            .filter(|record| record["metered"] == true)
            .count(),
        2
    );
    assert_eq!(
        host.call("p_granted", json!({})).await.result(),
        json!(["p_echo"])
    );
}

#[tokio::test]
async fn the_depth_of_a_tree_is_limited() {
    let host = host_with_probe(json!({ "tools": ["p_echo", "p_nested"] })).await;
    assert_eq!(
        host.call("p_nested", chain(3)).await.result(),
        json!([[[[{ "end": true }]]]])
    );
    assert_eq!(
        host.call("p_nested", chain(4)).await.result(),
        json!([[[[["nesting_limit"]]]]])
    );
}

#[tokio::test]
async fn the_number_of_children_is_limited() {
    let host = host_with_probe(json!({ "tools": ["p_echo", "p_nested"] })).await;
    let results = host
        .call(
            "p_nested",
            json!({ "calls": vec![json!(["p_echo", {}]); 40] }),
        )
        .await
        .result();
    assert_eq!(
        results,
        json!([vec![json!({}); 32], vec![json!("nesting_limit"); 8]].concat())
    );
}

#[tokio::test]
async fn the_tree_shares_one_deadline() {
    let host = host_with_probe(json!({ "limits": { "timeoutMs": 3_600_000 } })).await;
    host.install_probe(
        "brief",
        json!({ "tools": ["p_spin"], "limits": { "timeoutMs": 500 } }),
    )
    .await;
    host.call("brief_nested", json!({ "calls": [["p_spin", {}]] }))
        .await
        .refused_with(424, "timeout", "500 ms");
    eventually("the child has stopped too", async || {
        column(&host.records().await, "outcome") == ["error", "error"]
    })
    .await;
}

#[tokio::test]
async fn parents_that_hold_every_slot_do_not_starve_their_children() {
    let host = Toolbay::start_with(&[
        ("MAX_CALLS", "5"),
        ("MAX_CALLS_PER_ORG", "4"),
        ("QUEUE_WAIT_MS", "60000"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "tools": ["p_echo", "p_nested"] }))
        .await;
    for answer in join_all((0..16).map(|_| host.call("p_nested", chain(2)))).await {
        assert_eq!(answer.result(), json!([[[{ "end": true }]]]));
    }
}
