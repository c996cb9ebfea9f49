//! Paid calls during which the tool, the facilitator or the host fails.

use serde_json::json;
use toolbay_harness::facilitator::{Conduct, Facilitator, sign};
use toolbay_harness::mock::{Port, drop_connection};
use toolbay_harness::{Answer, Toolbay, eventually};

use crate::host_with_paid_tool;

async fn resolve_newest(host: &Toolbay, outcome: &str) -> Answer {
    let id = host.get("payments").await.expect(200)["payments"][0]["id"].take();
    host.post(
        &format!("payments/{}/resolve", id.as_str().unwrap()),
        json!({ "outcome": outcome, "transaction": "0x9" }),
    )
    .await
}

#[tokio::test]
async fn a_settlement_that_is_never_answered_stays_pending_with_no_second_charge() {
    let (host, upstream, facilitator) =
        host_with_paid_tool("upfront", &[("X402_TIMEOUT_MS", "2000")]).await;
    let challenge = host.challenge("up_work").await;
    facilitator.behave(Conduct::SilentAfterSettling);
    host.pay("up_work", &sign(&challenge, 1))
        .await
        .refused_with(503, "payment_pending", "do not pay again");

    facilitator.behave(Conduct::Honest);
    host.call("up_work", json!({}))
        .await
        .refused(503, "payment_pending");
    for nonce in [1, 2] {
        host.pay("up_work", &sign(&challenge, nonce))
            .await
            .refused(503, "payment_pending");
    }
    assert_eq!(
        host.get("payments?state=pending").await.expect(200)["payments"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(upstream.runs(), 0);

    resolve_newest(&host, "refunded")
        .await
        .refused(409, "conflict");
    assert_eq!(
        resolve_newest(&host, "settled").await.expect(200)["state"],
        "unspent"
    );
    host.pay("up_work", &sign(&challenge, 3)).await.result();
    assert_eq!(upstream.runs(), 1);
    assert_eq!(facilitator.settlements(), 1);
    assert_eq!(host.payment_states().await, ["settled"]);
}

#[tokio::test]
async fn a_payment_whose_tool_surely_did_not_run_serves_only_its_buyer_again() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    let closed = Port::reserve();
    host.mount_probe().await;
    host.install_probe("p", json!({ "allow": [closed.url()] }))
        .await;
    for tool in ["p_fetch", "p_echo"] {
        host.set_price(tool, "1", "upfront").await.expect(200);
    }
    let payment = sign(&host.challenge("p_fetch").await, 1);
    let call = json!({ "name": "p_fetch", "arguments": { "url": closed.url() } });
    let attempt = async || Answer::to(host.paid_request("p_fetch", &payment).json(&call)).await;
    attempt()
        .await
        .refused_with(424, "unreachable", "present it again");
    host.pay("p_echo", &payment)
        .await
        .refused(402, "payment_failed");
    host.key_for("default", "member")
        .await
        .pay("p_fetch", &payment)
        .await
        .refused(402, "payment_failed");

    let _open = closed.serve(axum::Router::new());
    attempt().await.result();
    assert_eq!(facilitator.settlements(), 1);
    assert_eq!(host.payment_states().await, ["settled"]);
}

#[tokio::test]
async fn a_paid_call_that_may_have_run_is_marked_for_a_refund() {
    let (host, upstream, _facilitator) = host_with_paid_tool("upfront", &[]).await;
    upstream.on_call(async |_| drop_connection());
    let payment = sign(&host.challenge("up_work").await, 1);
    host.pay("up_work", &payment)
        .await
        .refused_with(424, "outcome_unknown", "refund");
    host.pay("up_work", &payment)
        .await
        .refused(402, "payment_failed");
    assert_eq!(upstream.runs(), 1);
    assert_eq!(host.payment_states().await, ["refund_due"]);
    assert_eq!(
        resolve_newest(&host, "refunded").await.expect(200)["refundTransaction"],
        "0x9"
    );
}

#[derive(Debug, PartialEq)]
struct Aftermath {
    /// After the restart, and before the retry.
    payment_states: Vec<String>,
    retry_status: u16,
    /// Over both attempts, as are `settlements`.
    runs: usize,
    settlements: usize,
}
/// Kills the host while it waits at that step, or on the tool, and then presents the payment again.
async fn crash(settle: &str, conduct: Conduct) -> Aftermath {
    let (mut host, upstream, facilitator) = host_with_paid_tool(settle, &[]).await;
    let payment = sign(&host.challenge("up_work").await, 1);
    facilitator.behave(conduct);
    if conduct == Conduct::Honest {
        upstream.never_answer();
    }
    let call = tokio::spawn(host.paid_request("up_work", &payment).send());
    eventually("the call has got that far", async || match conduct {
        Conduct::Honest => upstream.runs() == 1,
        Conduct::SilentAtVerifying => facilitator.requests_to("/verify") == 1,
        Conduct::SilentAfterSettling => facilitator.settlements() == 1,
        _ => facilitator.requests_to("/settle") == 1,
    })
    .await;
    host.restart().unwrap();
    call.await.unwrap().unwrap_err();
    host.until_recovered().await;

    facilitator.behave(Conduct::Honest);
    upstream.always_answer(r#"{"content":[]}"#);
    Aftermath {
        payment_states: host.payment_states().await,
        retry_status: host.pay("up_work", &payment).await.status,
        runs: upstream.runs(),
        settlements: facilitator.settlements(),
    }
}

#[tokio::test]
async fn kill_9_while_an_upfront_payment_is_verified_leaves_it_good_for_the_retry() {
    assert_eq!(
        crash("upfront", Conduct::SilentAtVerifying).await,
        Aftermath {
            payment_states: vec![],
            retry_status: 200,
            runs: 1,
            settlements: 1
        }
    );
}

#[tokio::test]
async fn kill_9_before_an_upfront_payment_settles_runs_nothing_unpaid() {
    assert_eq!(
        crash("upfront", Conduct::SilentBeforeSettling).await,
        Aftermath {
            payment_states: vec!["pending".into()],
            retry_status: 503,
            runs: 0,
            settlements: 0
        }
    );
}

#[tokio::test]
async fn kill_9_after_an_upfront_payment_settles_makes_no_second_charge() {
    assert_eq!(
        crash("upfront", Conduct::SilentAfterSettling).await,
        Aftermath {
            payment_states: vec!["pending".into()],
            retry_status: 503,
            runs: 0,
            settlements: 1
        }
    );
}

#[tokio::test]
async fn kill_9_while_an_upfront_call_runs_leaves_a_refund_due() {
    assert_eq!(
        crash("upfront", Conduct::Honest).await,
        Aftermath {
            payment_states: vec!["refund_due".into()],
            retry_status: 402,
            runs: 1,
            settlements: 1
        }
    );
}

#[tokio::test]
async fn kill_9_while_an_on_success_payment_is_verified_leaves_it_good_for_the_retry() {
    assert_eq!(
        crash("on-success", Conduct::SilentAtVerifying).await,
        Aftermath {
            payment_states: vec![],
            retry_status: 200,
            runs: 1,
            settlements: 1
        }
    );
}

#[tokio::test]
async fn kill_9_while_an_on_success_call_runs_charges_only_for_the_retry() {
    assert_eq!(
        crash("on-success", Conduct::Honest).await,
        Aftermath {
            payment_states: vec!["void".into()],
            retry_status: 200,
            runs: 2,
            settlements: 1
        }
    );
}

#[tokio::test]
async fn kill_9_before_an_on_success_payment_settles_leaves_it_pending() {
    assert_eq!(
        crash("on-success", Conduct::SilentBeforeSettling).await,
        Aftermath {
            payment_states: vec!["pending".into()],
            retry_status: 503,
            runs: 1,
            settlements: 0
        }
    );
}

#[tokio::test]
async fn kill_9_after_an_on_success_payment_settles_makes_no_second_charge() {
    assert_eq!(
        crash("on-success", Conduct::SilentAfterSettling).await,
        Aftermath {
            payment_states: vec!["pending".into()],
            retry_status: 503,
            runs: 1,
            settlements: 1
        }
    );
}

#[tokio::test]
async fn a_store_that_fails_between_the_last_two_writes_leaves_a_refund_due() {
    let (host, _upstream, _facilitator) = host_with_paid_tool("upfront", &[]).await;
    let payment = sign(&host.challenge("up_work").await, 1);
    host.run_sql("ledger", "ALTER TABLE usage RENAME TO away");
    host.pay("up_work", &payment)
        .await
        .refused_with(503, "store_unavailable", "withheld");
    eventually("a refund is due", async || {
        host.payment_states().await == ["refund_due"]
    })
    .await;
}

#[tokio::test]
async fn a_retry_while_the_facilitator_is_slow_is_not_asked_to_pay_again() {
    let (host, _upstream, facilitator) =
        host_with_paid_tool("upfront", &[("X402_TIMEOUT_MS", "600000")]).await;
    let challenge = host.challenge("up_work").await;
    facilitator.behave(Conduct::SilentAfterSettling);
    tokio::spawn(host.paid_request("up_work", &sign(&challenge, 1)).send());
    eventually("there is no fresh 402", async || {
        host.call("up_work", json!({})).await.status == 409
    })
    .await;
    host.pay("up_work", &sign(&challenge, 2))
        .await
        .refused_with(409, "in_progress", "do not pay again");
    assert_eq!(facilitator.settlements(), 1);
}
