//! An operator's write to another org's policy leaves what the org set itself, unless it names that.

use serde_json::{Value, json};
use toolbay_harness::Toolbay;

/// A host whose org `acme` has a budget, a rate limit and `pin` of its own.
async fn host_with_own_policy() -> Toolbay {
    let host = Toolbay::start();
    let policy = json!({
        "budgets": [{ "calls": 10 }],
        "rateLimits": [{ "calls": 20, "seconds": 60 }],
        "pin": true,
    });
    let admin = host.key_for("acme", "admin").await;
    admin.put("policy", policy).await.expect(200);
    host
}

/// Gives the policy as it is stored afterwards.
async fn write_as_operator(host: &Toolbay, request: Value) -> Value {
    let answered = host.put("policy?org=acme", request).await.expect(200);
    let stored = host.get("policy?org=acme").await.expect(200);
    assert_eq!(answered, stored);
    stored
}

/// The `calls` of each rule, by who set it.
fn calls_by_author(rules: &Value) -> Value {
    let calls_where = |imposed: bool| -> Value {
        let rules = rules.as_array().unwrap().iter();
        rules
            .filter(|rule| rule["imposed"] == imposed)
            .map(|rule| rule["calls"].clone())
            .collect()
    };
    json!({ "own": calls_where(false), "imposed": calls_where(true) })
}

#[tokio::test]
async fn imposing_a_budget_keeps_the_org_s_own_rules() {
    let host = host_with_own_policy().await;

    let policy = write_as_operator(&host, json!({ "budgets": [{ "calls": 500 }] })).await;

    assert_eq!(
        calls_by_author(&policy["budgets"]),
        json!({ "own": [10], "imposed": [500] })
    );
    assert_eq!(
        calls_by_author(&policy["rateLimits"]),
        json!({ "own": [20], "imposed": [] })
    );
}

#[tokio::test]
async fn imposing_a_budget_keeps_the_org_s_pin() {
    let host = host_with_own_policy().await;

    let policy = write_as_operator(&host, json!({ "budgets": [{ "calls": 500 }] })).await;

    assert_eq!(policy["pin"], true);
}

#[tokio::test]
async fn a_second_write_replaces_only_the_imposed_rules() {
    let host = host_with_own_policy().await;
    write_as_operator(&host, json!({ "budgets": [{ "calls": 500 }] })).await;

    let rate_limits = json!([{ "calls": 600, "seconds": 60 }]);
    let policy = write_as_operator(&host, json!({ "rateLimits": rate_limits })).await;

    assert_eq!(
        calls_by_author(&policy["budgets"]),
        json!({ "own": [10], "imposed": [] })
    );
    assert_eq!(
        calls_by_author(&policy["rateLimits"]),
        json!({ "own": [20], "imposed": [600] })
    );
}

#[tokio::test]
async fn an_operator_who_names_the_pin_changes_only_that() {
    let host = host_with_own_policy().await;

    let policy = write_as_operator(&host, json!({ "pin": false })).await;

    assert_eq!(policy["pin"], false);
    assert_eq!(
        calls_by_author(&policy["budgets"]),
        json!({ "own": [10], "imposed": [] })
    );
}

#[tokio::test]
async fn an_operator_who_names_the_org_s_own_rules_replaces_them() {
    let host = host_with_own_policy().await;

    let budgets = json!([{ "calls": 30, "imposed": false }]);
    let policy = write_as_operator(&host, json!({ "budgets": budgets })).await;

    assert_eq!(
        calls_by_author(&policy["budgets"]),
        json!({ "own": [30], "imposed": [] })
    );
    assert_eq!(policy["pin"], true);
}

#[tokio::test]
async fn a_policy_that_an_operator_sends_back_stays_the_same() {
    let host = host_with_own_policy().await;
    let policy = host.get("policy?org=acme").await.expect(200);

    assert_eq!(write_as_operator(&host, policy.clone()).await, policy);
}

#[tokio::test]
async fn a_full_policy_can_be_sent_back_with_what_is_imposed() {
    let host = Toolbay::start();
    let admin = host.key_for("default", "admin").await;
    let budget = |calls: u32| json!({ "period": "day", "calls": calls });
    host.put("policy", json!({ "budgets": [budget(100)] }))
        .await
        .expect(200);
    let own: Vec<_> = (1..=8).map(budget).collect();
    let whole = admin
        .put("policy", json!({ "budgets": own }))
        .await
        .expect(200);
    assert_eq!(whole["budgets"].as_array().unwrap().len(), 9);
    assert_eq!(admin.put("policy", whole.clone()).await.expect(200), whole);
}
