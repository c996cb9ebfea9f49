//! Budgets and rate limits.

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Api, Toolbay};

use crate::{host_with_probe, host_with_upstream};

async fn statuses(caller: &Api, tool: &str, calls: usize) -> Vec<u16> {
    let mut statuses = Vec::new();
    for _ in 0..calls {
        statuses.push(caller.call(tool, json!({})).await.status);
    }
    statuses
}

#[tokio::test]
async fn with_a_budget_of_100_calls_and_64_parallel_callers_exactly_100_run() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    host.put(
        "policy",
        json!({ "budgets": [{ "calls": 100, "period": "total" }] }),
    )
    .await
    .expect(200);
    let all = join_all((0..64).map(|_| statuses(&host, "up_work", 4)))
        .await
        .concat();
    let count = |wanted| all.iter().filter(|status| **status == wanted).count();
    assert_eq!((count(200), count(402), upstream.runs()), (100, 156, 100));
    assert_eq!(host.get("usage").await.expect(200)["calls"], 100);
    host.restart().unwrap();
    host.call("up_work", json!({}))
        .await
        .refused_with(402, "budget_exceeded", "100 calls in all");
}

#[tokio::test]
async fn a_project_s_budget_in_cents_binds_that_project_and_refusals_cost_nothing() {
    let host = Toolbay::start_with(&[("$CLOUD_TOOLS_FEE_CENTS", "3")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    let blue = host.in_project("blue");
    blue.activate_all().await;
    host.set_price("p_count", "1", "upfront").await.expect(200);
    host.put(
        "policy",
        json!({ "budgets": [{ "project": "blue", "cents": 8, "period": "total" }] }),
    )
    .await
    .expect(200);
    blue.call("p_count", json!({}))
        .await
        .refused(402, "not_payable");
    assert_eq!(statuses(&blue, "p_echo", 3).await, [200, 200, 402]);
    assert_eq!(statuses(&host, "p_echo", 3).await, [200; 3]);
    assert_eq!(
        host.get("usage").await.expect(200),
        json!({ "kind": "call", "calls": 5, "cents": 15 })
    );
}

#[tokio::test]
async fn rate_limits_count_by_org_key_and_tool() {
    let host = host_with_probe(json!({})).await;
    let member = host.key_for("default", "member").await;
    let limit = async |per| {
        host.put(
            "policy",
            json!({ "rateLimits": [{ "per": per, "calls": 2, "seconds": 86_400 }] }),
        )
        .await
        .expect(200);
        assert_eq!(statuses(&host, "p_echo", 3).await, [200, 200, 429]);
        [
            member.call("p_echo", json!({})).await.status,
            host.call("p_count", json!({})).await.status,
        ]
    };
    assert_eq!(
        [limit("key").await, limit("tool").await, limit("org").await],
        [[200, 429], [429, 200], [429, 429]]
    );
    let refusal = host.call("p_echo", json!({})).await;
    refusal.refused_with(429, "rate_limited", "2 calls in 86400 s");
    assert!(
        (40_000..=43_200).contains(
            &refusal.headers["retry-after"]
                .to_str()
                .unwrap()
                .parse()
                .unwrap()
        )
    );
}

#[tokio::test]
async fn an_org_s_admin_cannot_lift_what_the_operator_imposed() {
    let host = host_with_probe(json!({ "shared": true })).await;
    let admin = host.key_for("acme", "admin").await;
    admin.activate_all().await;
    let mut policy = host
        .put(
            "policy?org=acme",
            json!({ "budgets": [{ "calls": 1, "period": "total" }] }),
        )
        .await
        .expect(200);
    assert_eq!(admin.put("policy", json!({})).await.expect(200), policy);
    policy["budgets"][0]["calls"] = 9.into();
    admin
        .put("policy", policy)
        .await
        .refused_with(403, "forbidden", "imposed");
    admin
        .put("policy?org=default", json!({}))
        .await
        .refused(403, "forbidden");
    admin
        .put("policy", json!({ "budgets": [{ "period": "day" }] }))
        .await
        .refused_with(400, "invalid_request", "budgets[0]");
    assert_eq!(statuses(&admin, "p_echo", 2).await, [200, 402]);
}
