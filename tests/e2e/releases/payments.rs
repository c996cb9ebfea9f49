//! Stored prices and payments. The facilitator is new and would take any signature, so only the
//! stored payments stand between an old signature and a second run.

use serde_json::{Value, json};
use toolbay_harness::facilitator::{RECIPIENT, sign};
use toolbay_harness::release::Deployment;

use super::{on_every_store, on_every_store_or_backup};

/// The payment that the recorded call of that name made.
async fn stored_payment(deployment: &Deployment, name: &str) -> Value {
    let call = deployment.recorded(name);
    let nonce = &call["payment"]["payload"]["authorization"]["nonce"];
    let listed = deployment.host.get("payments").await.expect(200);
    let payments = listed["payments"].as_array().unwrap();
    payments
        .iter()
        .find(|payment| payment["nonce"] == *nonce)
        .unwrap()
        .clone()
}

#[tokio::test]
async fn a_stored_price_is_asked() {
    on_every_store(async |deployment| {
        let bob = deployment.user("bob");
        let challenge = bob.challenge("crm_upfront").await;
        assert_eq!(challenge["accepts"][0]["amount"], "2500");
        assert_eq!(challenge["accepts"][0]["payTo"], RECIPIENT);
        bob.pay("crm_upfront", &sign(&challenge, 1000))
            .await
            .result();
        assert_eq!(deployment.services.facilitator.settlements(), 1);
    })
    .await;
}

#[tokio::test]
async fn an_unspent_payment_buys_one_run() {
    on_every_store_or_backup(async |deployment| {
        deployment.repeat("unspent").await.result();
        deployment
            .repeat("unspent")
            .await
            .refused(402, "payment_failed");
        assert_eq!(deployment.services.open_server.runs(), 1);
        assert_eq!(deployment.services.facilitator.settlements(), 0);
        assert_eq!(
            stored_payment(deployment, "unspent").await["state"],
            "settled"
        );
    })
    .await;
}

#[tokio::test]
async fn an_unspent_payment_is_used_in_place_of_a_new_signature() {
    on_every_store(async |deployment| {
        let challenge = deployment.user("bob").challenge("crm_upfront").await;
        let mut call = deployment.recorded("unspent");
        call["payment"] = sign(&challenge, 1000);
        deployment.send(&call).await.result();
        assert_eq!(deployment.services.facilitator.settlements(), 0);
    })
    .await;
}

#[tokio::test]
async fn an_unspent_payment_serves_nobody_else() {
    on_every_store(async |deployment| {
        let mut call = deployment.recorded("unspent");
        call["user"] = "alice".into();
        deployment.send(&call).await.refused(402, "payment_failed");
    })
    .await;
}

#[tokio::test]
async fn a_payment_that_was_used_buys_nothing() {
    on_every_store_or_backup(async |deployment| {
        for state in ["settled", "refund_due", "refunded"] {
            deployment
                .repeat(state)
                .await
                .refused(402, "payment_failed");
        }
        assert_eq!(deployment.services.open_server.runs(), 0);
        assert_eq!(deployment.services.facilitator.settlements(), 0);
    })
    .await;
}

#[tokio::test]
async fn a_signature_that_moved_no_money_can_be_presented_again() {
    on_every_store(async |deployment| {
        for state in ["void", "failed"] {
            deployment.repeat(state).await.result();
        }
        assert_eq!(deployment.services.facilitator.settlements(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_pending_payment_holds_its_call_until_it_is_resolved() {
    on_every_store(async |deployment| {
        deployment
            .repeat("pending")
            .await
            .refused(503, "payment_pending");
        let payment = stored_payment(deployment, "pending").await;
        let path = format!("payments/{}/resolve", payment["id"].as_str().unwrap());
        let resolution = json!({ "outcome": "settled", "transaction": "0x9" });
        deployment.host.post(&path, resolution).await.expect(200);
        deployment.repeat("pending").await.result();
        assert_eq!(deployment.services.facilitator.settlements(), 0);
    })
    .await;
}
