//! A call that is refused before it runs gives its rate-limit allowance back.

use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::facilitator::{Conduct, Facilitator, sign};
use toolbay_harness::slot::TakenSlot;
use toolbay_harness::upstream::{Era, Upstream, tool};

fn one_call_a_day() -> Value {
    json!([{ "per": "org", "calls": 1, "seconds": 86_400 }])
}

async fn limit_to_one_call(host: &Toolbay) {
    host.put("policy", json!({ "rateLimits": one_call_a_day() }))
        .await
        .expect(200);
}

/// Offers `up_work`, which each test has refused, and `up_free`, which nothing else holds back.
async fn add_upstream(host: &Toolbay) -> Upstream {
    let upstream = Upstream::start(Era::Modern, &[tool("work"), tool("free")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    upstream
}

async fn assert_exactly_one_call_is_left(host: &Toolbay) {
    host.call("up_free", json!({})).await.expect(200);
    host.call("up_free", json!({}))
        .await
        .refused(429, "rate_limited");
}

#[tokio::test]
async fn a_call_over_its_budget_spends_no_allowance() {
    let host = Toolbay::start();
    let _upstream = add_upstream(&host).await;
    let lab = host.in_project("lab");
    lab.activate(&["up_work"]).await;
    let budgets = json!([{ "project": "lab", "calls": 0 }]);
    let policy = json!({ "budgets": budgets, "rateLimits": one_call_a_day() });
    host.put("policy", policy).await.expect(200);

    lab.call("up_work", json!({}))
        .await
        .refused(402, "budget_exceeded");

    assert_exactly_one_call_is_left(&host).await;
}

#[tokio::test]
async fn a_call_that_finds_no_slot_spends_no_allowance() {
    let host = Toolbay::start_with(&[("MAX_CALLS_PER_ORG", "1"), ("QUEUE_WAIT_MS", "50")]);
    let _upstream = add_upstream(&host).await;
    let slot = TakenSlot::take(&host).await;
    limit_to_one_call(&host).await;

    host.call("up_work", json!({}))
        .await
        .refused(429, "too_many_calls");

    slot.release().await;
    assert_exactly_one_call_is_left(&host).await;
}

#[tokio::test]
async fn a_call_that_lacks_a_credential_spends_no_allowance() {
    let host = Toolbay::start();
    let upstream = add_upstream(&host).await;
    let personal = json!({ "config": { "url": upstream.url }, "requireUserCredential": true });
    host.put("installs/mcp/personal", personal)
        .await
        .expect(201);
    host.activate(&["personal_work"]).await;
    limit_to_one_call(&host).await;

    host.call("personal_work", json!({}))
        .await
        .refused(403, "needs_credential");

    assert_exactly_one_call_is_left(&host).await;
}

#[tokio::test]
async fn a_call_that_cannot_be_paid_for_spends_no_allowance() {
    let host = Toolbay::start();
    let _upstream = add_upstream(&host).await;
    host.set_price("up_work", "1", "upfront").await.expect(200);
    limit_to_one_call(&host).await;

    host.call("up_work", json!({}))
        .await
        .refused(402, "not_payable");

    assert_exactly_one_call_is_left(&host).await;
}

#[tokio::test]
async fn a_call_whose_payment_fails_spends_no_allowance() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    let _upstream = add_upstream(&host).await;
    host.set_price("up_work", "1", "upfront").await.expect(200);
    limit_to_one_call(&host).await;
    let payment = sign(&host.challenge("up_work").await, 1);

    facilitator.behave(Conduct::RefusesToSettle);
    host.pay("up_work", &payment)
        .await
        .refused(402, "payment_failed");
    facilitator.behave(Conduct::Down);
    host.pay("up_work", &payment)
        .await
        .refused(503, "rail_unavailable");

    assert_exactly_one_call_is_left(&host).await;
}

#[tokio::test]
async fn a_call_that_fails_after_it_ran_spends_its_allowance() {
    let host = Toolbay::start();
    let upstream = add_upstream(&host).await;
    upstream.on_call(async |_| toolbay_harness::mock::drop_connection());
    limit_to_one_call(&host).await;

    host.call("up_work", json!({}))
        .await
        .refused(424, "outcome_unknown");

    host.call("up_free", json!({}))
        .await
        .refused(429, "rate_limited");
}
