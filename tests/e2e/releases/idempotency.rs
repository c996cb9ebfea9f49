//! Stored idempotency keys.

use serde_json::Value;
use toolbay_harness::Answer;
use toolbay_harness::release::Deployment;

use super::{on_every_store, on_every_store_or_backup};

/// Makes the call, and checks that nothing ran or was charged.
async fn send_without_effect(deployment: &Deployment, call: &Value) -> Answer {
    let admin = deployment.user("admin");
    let usage_before = admin.get("usage").await.expect(200);
    let answer = deployment.send(call).await;
    assert_eq!(admin.get("usage").await.expect(200), usage_before);
    assert_eq!(deployment.services.open_server.runs(), 0);
    assert_eq!(deployment.services.facilitator.settlements(), 0);
    answer
}

#[tokio::test]
async fn a_kept_result_is_replayed() {
    on_every_store_or_backup(async |deployment| {
        let call = deployment.recorded("kept result");
        let answer = send_without_effect(deployment, &call).await;
        assert_eq!(answer.expect(200), call["answer"]);
        assert_eq!(answer.headers["idempotent-replayed"], "true");
    })
    .await;
}

#[tokio::test]
async fn a_kept_error_is_replayed() {
    on_every_store(async |deployment| {
        let call = deployment.recorded("kept error");
        let answer = send_without_effect(deployment, &call).await;
        assert_eq!(answer.refused(424, "tool_failed"), call["answer"]["detail"]);
        assert_eq!(answer.json()["sourceCode"], "out_of_stock");
    })
    .await;
}

#[tokio::test]
async fn a_paid_result_is_replayed_with_its_receipt() {
    on_every_store(async |deployment| {
        let call = deployment.recorded("kept receipt");
        let answer = send_without_effect(deployment, &call).await;
        assert_eq!(answer.expect(200), call["answer"]);
        assert_eq!(
            answer.headers["payment-response"],
            call["receipt"].as_str().unwrap()
        );
    })
    .await;
}

#[tokio::test]
async fn a_call_whose_result_was_too_large_to_keep_does_not_run_again() {
    on_every_store(async |deployment| {
        let answer = send_without_effect(deployment, &deployment.recorded("too large")).await;
        answer.refused_with(409, "result_not_kept", "1 MiB");
    })
    .await;
}

#[tokio::test]
async fn a_call_that_a_crash_cut_short_does_not_run_again() {
    on_every_store(async |deployment| {
        let answer = send_without_effect(deployment, &deployment.recorded("cut short")).await;
        answer.refused(424, "outcome_unknown");
    })
    .await;
}

#[tokio::test]
async fn a_stored_key_is_refused_for_other_arguments() {
    on_every_store(async |deployment| {
        let mut call = deployment.recorded("kept result");
        call["body"]["arguments"]["text"] = "Something else".into();
        let answer = send_without_effect(deployment, &call).await;
        answer.refused(422, "idempotency_key_reused");
    })
    .await;
}
