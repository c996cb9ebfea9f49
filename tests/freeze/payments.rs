//! Prices, and a payment in each state that outlasts its call.

use serde_json::{Value, json};
use toolbay_harness::facilitator::{Conduct, sign};
use toolbay_harness::mock::drop_connection;
use toolbay_harness::release::Deployment;

use crate::calls::record;

/// Each payment's call is recorded under the name of its state.
pub async fn make(deployment: &mut Deployment) {
    let admin = deployment.user("admin");
    admin
        .set_price("crm_upfront", "0.0025", "upfront")
        .await
        .expect(200);
    admin
        .set_price("crm_afterwards", "0.10", "on-success")
        .await
        .expect(200);

    pay(deployment, "crm_upfront", "settled").await;
    let mut call = paid_call(deployment, "crm_upfront", "kept receipt").await;
    call["idempotencyKey"] = "kept receipt".into();
    record(deployment, "kept receipt", call).await;

    deployment
        .services
        .facilitator
        .behave(Conduct::RefusesToSettle);
    pay(deployment, "crm_upfront", "failed").await;

    deployment
        .services
        .facilitator
        .behave(Conduct::SilentAfterSettling);
    pay(deployment, "crm_upfront", "pending").await;
    pay(deployment, "crm_upfront", "unspent").await;
    resolve_newest(deployment, "settled").await;
    deployment.services.facilitator.behave(Conduct::Honest);

    let server = &deployment.services.open_server;
    server.always_answer(r#"{"content":[],"isError":true}"#);
    pay(deployment, "crm_afterwards", "void").await;

    let server = &deployment.services.open_server;
    server.on_call(async |_| drop_connection());
    pay(deployment, "crm_upfront", "refund_due").await;
    pay(deployment, "crm_upfront", "refunded").await;
    resolve_newest(deployment, "refunded").await;
    deployment.services.answer_calls();

    assert_eq!(
        admin.payment_states().await,
        [
            "settled",
            "settled",
            "failed",
            "pending",
            "unspent",
            "void",
            "refund_due",
            "refunded"
        ]
    );
}

/// Each has arguments of its own, since what is owed for a request also serves an equal one.
async fn paid_call(deployment: &Deployment, tool: &str, name: &str) -> Value {
    let challenge = deployment.user("bob").challenge(tool).await;
    let nonce = u32::try_from(deployment.manifest.calls.len()).unwrap();
    json!({
        "user": "bob",
        "body": { "name": tool, "arguments": { "order": name } },
        "payment": sign(&challenge, nonce),
    })
}

async fn pay(deployment: &mut Deployment, tool: &str, name: &str) {
    let call = paid_call(deployment, tool, name).await;
    record(deployment, name, call).await;
}

async fn resolve_newest(deployment: &Deployment, outcome: &str) {
    let listed = deployment.host.get("payments").await.expect(200);
    let id = listed["payments"][0]["id"].as_str().unwrap();
    let resolution = json!({ "outcome": outcome, "transaction": "0xfa4e" });
    deployment
        .host
        .post(&format!("payments/{id}/resolve"), resolution)
        .await
        .expect(200);
}
