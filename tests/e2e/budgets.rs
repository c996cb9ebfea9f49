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
async fn a_budget_of_100_calls_lets_exactly_100_run_among_64_parallel_callers() {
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
    assert_eq!(count(200), 100);
    assert_eq!(count(402), 156);
    assert_eq!(upstream.runs(), 100);
    assert_eq!(host.get("usage").await.expect(200)["calls"], 100);
    host.restart().unwrap();
    host.call("up_work", json!({}))
        .await
        .refused_with(402, "budget_exceeded", "100 calls in all");
}

#[tokio::test]
async fn a_project_s_budget_in_cents_counts_only_that_project_s_metered_calls() {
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
async fn a_rate_limit_counts_by_org_key_or_tool() {
    let host = host_with_probe(json!({})).await;
    let member = host.key_for("default", "member").await;
    /// The statuses of two calls, once the first admin has used up the limit on `p_echo`.
    #[derive(Debug, PartialEq)]
    struct Statuses {
        another_key: u16,
        another_tool: u16,
    }
    let limit = async |per| {
        host.put(
            "policy",
            json!({ "rateLimits": [{ "per": per, "calls": 2, "seconds": 86_400 }] }),
        )
        .await
        .expect(200);
        assert_eq!(statuses(&host, "p_echo", 3).await, [200, 200, 429]);
        Statuses {
            another_key: member.call("p_echo", json!({})).await.status,
            another_tool: host.call("p_count", json!({})).await.status,
        }
    };
    assert_eq!(
        limit("key").await,
        Statuses {
            another_key: 200,
            another_tool: 429
        }
    );
    assert_eq!(
        limit("tool").await,
        Statuses {
            another_key: 429,
            another_tool: 200
        }
    );
    assert_eq!(
        limit("org").await,
        Statuses {
            another_key: 429,
            another_tool: 429
        }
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

#[tokio::test]
async fn a_rate_limit_takes_a_key_s_id_and_not_its_text() {
    let host = Toolbay::start();
    let policy = json!({ "rateLimits": [{ "key": host.key, "calls": 1, "seconds": 60 }] });
    host.put("policy", policy)
        .await
        .refused_with(400, "invalid_request", "`rateLimits[0].key`");
}
