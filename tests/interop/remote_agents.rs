//! An agent on the official A2A SDK.

use serde_json::json;
use toolbay_harness::{Peer, Toolbay, peer_command};

async fn check_a_conversation(offered: &[&str], spoken: &str) {
    let host = Toolbay::start();
    let agent = Peer::start(peer_command("node", None).arg("a2a-agent.js").args(offered));
    let install = host
        .put(
            "installs/agent/greeter",
            json!({ "config": { "url": agent.url } }),
        )
        .await
        .expect(201);
    assert_eq!(install["status"], "ok", "{install}");
    host.activate_all().await;
    assert_eq!(
        host.tool("agent_greeter").await["description"],
        "Greeter: Greets people\n- Greet: Say hello by name"
    );
    assert_eq!(
        host.call("agent_greeter", json!({ "input": "version" }))
            .await
            .result()["output"],
        spoken
    );

    let paused = host
        .call("agent_greeter", json!({ "input": "Greet somebody" }))
        .await
        .result();
    assert_eq!(paused["status"], "input-required");
    assert_eq!(paused["output"], "Who is it?");
    let done = host
        .call(
            "agent_greeter",
            json!({ "input": "world", "taskId": paused["taskId"] }),
        )
        .await
        .result();
    assert_eq!(done["status"], "completed");
    assert_eq!(done["output"], "Hello, world!");
    host.call(
        "agent_greeter",
        json!({ "input": "x", "taskId": "unknown" }),
    )
    .await
    .refused_with(424, "upstream_error", "-32001");
}

#[tokio::test]
async fn in_1_0_when_it_offers_both() {
    check_a_conversation(&["0.3", "1.0"], "1.0").await;
}

#[tokio::test]
async fn in_0_3() {
    check_a_conversation(&["0.3"], "0.3").await;
}
