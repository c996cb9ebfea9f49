//! An agent on the official A2A SDK.

use serde_json::json;
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::upstream::Era;
use toolbay_harness::{Peer, Toolbay, eventually, peer_command};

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

#[tokio::test]
async fn a_long_task_reports_progress_and_is_stopped_when_its_call_is_cancelled() {
    for version in ["0.3", "1.0"] {
        let host = Toolbay::start();
        let agent = Peer::start(peer_command("node", None).args(["a2a-agent.js", version]));
        host.put(
            "installs/agent/a",
            json!({ "config": { "url": agent.url } }),
        )
        .await
        .expect(201);
        host.activate_all().await;
        let client = McpClient::connect(&host, Era::Modern, "").await;
        let call = json!({ "name": "agent_a", "arguments": { "input": "toil" }, "_meta": { "progressToken": 1 } });
        let mut events = Events::of(client.request("tools/call", call)).await;
        let progress =
            tokio::time::timeout(std::time::Duration::from_secs(60), events.next()).await;
        assert_eq!(progress.unwrap().unwrap()["params"]["message"], "Toiling");
        drop(events);
        let count = async || {
            host.call("agent_a", json!({ "input": "cancelled" }))
                .await
                .result()["output"]
                .take()
        };
        eventually("the task is cancelled", async || count().await == "1").await;
    }
}
