//! Calls that leave idempotency keys, usage, and audit records of every outcome.

use serde_json::{Value, json};
use toolbay_harness::eventually;
use toolbay_harness::release::Deployment;

pub async fn make(deployment: &mut Deployment) {
    let bob = deployment.user("bob");
    bob.call("notes_nested", json!({})).await.result();
    bob.call("crm_off", json!({}))
        .await
        .refused(403, "not_activated");
    bob.call("notes_recall", json!({}))
        .await
        .refused(400, "invalid_arguments");
    // The first call stores the token of the install's own client.
    bob.call("machine_whoami", json!({})).await.result();
    // This takes one of the two calls in the project's budget.
    bob.in_project("capped")
        .call("crm_work", json!({}))
        .await
        .result();

    let arguments =
        json!({ "text": "Grüße", "large": 9_007_199_254_740_993_u64, "list": [1.5, null] });
    call_with_key(deployment, "kept result", "crm_work", arguments).await;
    call_with_key(
        deployment,
        "kept error",
        "compiled_fail",
        json!({ "key": "out_of_stock" }),
    )
    .await;
    call_with_key(
        deployment,
        "too large",
        "compiled_huge",
        json!({ "amount": 1_100_000 }),
    )
    .await;

    // Guests' lines are written in the background, and the crash must not lose them.
    let admin = deployment.user("admin");
    eventually("the last line is stored", async || {
        let log = admin.get("installs/plugin/compiled/logs").await;
        log.text.contains("the probe failed on request")
    })
    .await;
    crash_during_a_call(deployment).await;
}

/// Makes the call, and keeps it in the manifest with its answer.
pub async fn record(deployment: &mut Deployment, name: &str, mut call: Value) {
    let answer = deployment.send(&call).await;
    if answer.text.len() < 4096 {
        call["answer"] = answer.json();
    }
    if let Some(receipt) = answer.headers.get("payment-response") {
        call["receipt"] = receipt.to_str().unwrap().into();
    }
    deployment.manifest.calls.insert(name.to_owned(), call);
}

fn keyed_call(key: &str, tool: &str, arguments: Value) -> Value {
    json!({ "user": "bob", "idempotencyKey": key, "body": { "name": tool, "arguments": arguments } })
}

async fn call_with_key(deployment: &mut Deployment, key: &str, tool: &str, arguments: Value) {
    record(deployment, key, keyed_call(key, tool, arguments)).await;
}

async fn crash_during_a_call(deployment: &mut Deployment) {
    let call = keyed_call("cut short", "crm_work", json!({}));
    let server = &deployment.services.open_server;
    let runs_before = server.runs();
    server.never_answer();
    let sent = tokio::spawn(deployment.request(&call).send());
    eventually("the call is in flight", async || {
        server.runs() > runs_before
    })
    .await;
    deployment.host.restart().unwrap();
    sent.await.unwrap().unwrap_err();
    deployment.services.answer_calls();

    if let Some(database) = &deployment.database {
        eventually("the dead host's calls are closed", async || {
            database.run("SELECT COUNT(*) FROM replicas") == "1"
        })
        .await;
    }
    deployment
        .manifest
        .calls
        .insert("cut short".to_owned(), call);
}
