//! The meter.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use toolbay_harness::{Answer, Toolbay, clock, eventually};

use crate::host_with_probe;

#[derive(Default)]
struct Sum {
    calls: i64,
    cents: i64,
}

fn sums_of(records: &Value, grouping: &str) -> Value {
    let mut sums = BTreeMap::<String, Sum>::new();
    for record in records
        .as_array()
        .unwrap()
        .iter()
        .filter(|record| record["kind"] == "call")
    {
        let text = |member: &str| record[member].as_str().unwrap().to_owned();
        let name = match grouping {
            "tool" => text("resource"),
            "user" => text("actor"),
            "project" => text("project"),
            _ => clock::utc_day(record["time"].as_u64().unwrap()),
        };
        let sum = sums.entry(name).or_default();
        sum.calls += 1;
        sum.cents += record["cents"].as_i64().unwrap();
    }
    sums.into_iter()
        .map(|(name, sum)| json!({ grouping: name, "calls": sum.calls, "cents": sum.cents }))
        .collect()
}

#[tokio::test]
async fn usage_is_the_sum_of_the_records_whatever_their_outcomes() {
    let host = Toolbay::start_with(&[("FEE_CENTS", "7")]);
    host.mount_probe().await;
    host.install_probe(
        "p",
        json!({ "tools": ["p_echo", "p_trap"], "limits": { "timeoutMs": 200 } }),
    )
    .await;
    host.in_project("blue")
        .activate(&["p_echo", "p_trap", "p_nested"])
        .await;
    host.set_price("p_count", "1", "upfront").await.expect(200);
    let callers = [
        host.clone(),
        host.key_for("default", "member").await,
        host.in_project("blue"),
    ];
    let calls = [
        ("p_echo", json!({})),
        ("p_echo", json!([])),
        ("p_trap", json!({})),
        ("p_fail", json!({})),
        ("p_count", json!({})),
        ("p_sleep", json!({ "amount": 9000 })),
        ("p_shelved", json!({})),
        ("nothing", json!({})),
        (
            "p_nested",
            json!({ "calls": [["p_echo", {}], ["p_trap", {}], ["p_fail", {}]] }),
        ),
    ];
    let attempt = (0..callers.len(), 0..calls.len(), proptest::option::of(0..8));
    let burst = proptest::collection::vec(attempt, 1..60);
    let mut runner = TestRunner::deterministic();

    for _ in 0..8 {
        let requests = burst
            .new_tree(&mut runner)
            .unwrap()
            .current()
            .into_iter()
            .map(|(caller, call, key)| {
                let (name, arguments) = &calls[call];
                let mut request = callers[caller]
                    .request("POST", "call")
                    .json(&json!({ "name": name, "arguments": arguments }));
                if let Some(key) = key {
                    request = request.header("idempotency-key", format!("{call}-{key}"));
                }
                Answer::to(request)
            });
        join_all(requests).await;
        // A child of a call that timed out may end after its parent's reply.
        eventually("usage is the sum of the records", async || {
            let records = host.records().await;
            let mut agrees = true;
            for grouping in ["tool", "user", "project", "day"] {
                agrees &= host
                    .get(&format!("usage?groupBy={grouping}"))
                    .await
                    .expect(200)["groups"]
                    == sums_of(&records, grouping);
            }
            agrees
        })
        .await;
    }
    let total = host.get("usage").await.expect(200);
    assert!(total["calls"].as_i64().unwrap() > 50, "{total}");
    assert_eq!(
        total["cents"],
        7 * total["calls"].as_i64().unwrap(),
        "{total}"
    );
    assert_eq!(
        host.key_for("other", "admin")
            .await
            .get("usage")
            .await
            .expect(200)["calls"],
        0
    );
    assert_eq!(host.get("usage?until=86400").await.expect(200)["calls"], 0);
}

#[tokio::test]
async fn names_stay_text_in_a_spreadsheet() {
    let host = host_with_probe(json!({})).await;
    for user in ["=SUM(A1,\"x\")", "007", "@here", "plain"] {
        host.mint(json!({ "user": user, "role": "member" }))
            .await
            .call("p_echo", json!({}))
            .await
            .result();
    }
    let rows = [
        r#""user","calls","cents""#,
        r#""'007",1,0"#,
        r#""'=SUM(A1,""x"")",1,0"#,
        r#""'@here",1,0"#,
        r#""plain",1,0"#,
    ];
    assert_eq!(
        host.get("usage?groupBy=user&format=csv")
            .await
            .text
            .lines()
            .collect::<Vec<_>>(),
        rows
    );
}

#[tokio::test]
async fn usage_outlives_the_records_that_retention_deletes() {
    let mut host = Toolbay::start_with(&[("AUDIT_RETENTION_DAYS", "30")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    for tool in ["p_echo", "p_count"] {
        host.call(tool, json!({})).await.result();
    }
    let long_ago = clock::first_record_id_at(clock::now_ms() - 31 * 86_400_000);
    host.run_sql(
        "ledger",
        &format!("UPDATE records SET id = {long_ago} WHERE resource = 'p_echo'"),
    );
    host.restart().unwrap();
    eventually("the old record is gone", async || {
        toolbay_harness::column(&host.records().await, "resource") == ["p_count"]
    })
    .await;
    assert_eq!(host.get("usage").await.expect(200)["calls"], 2);
}
