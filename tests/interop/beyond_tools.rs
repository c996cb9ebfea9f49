//! Resources, prompts, questions, tasks and apps, between MCP's official servers and its official clients.

use serde_json::json;
use toolbay_harness::{Peer, Toolbay, column, eventually, peer_command, succeed};

async fn compare_over(transport: &str) {
    let server = Peer::start(peer_command("node", None).args(["everything.js", transport]));
    let host = Toolbay::start();
    host.add_server("all", &server.url).await;
    succeed(&mut host.cli(&["activate", "all_*"]));
    for client_version in ["1", "2"] {
        let script = ["everything-compared.js", client_version, &server.url];
        let printed = succeed(peer_command("node", Some(&host)).args(script));
        assert!(printed.contains("features agree"), "{printed}");
        println!("client {client_version} over {transport}: {printed}");
    }
}

#[tokio::test]
async fn the_reference_server_is_the_same_through_toolbay() {
    compare_over("streamableHttp").await;
}

#[tokio::test]
async fn the_reference_server_is_the_same_over_the_older_transport() {
    compare_over("sse").await;
}

#[tokio::test]
async fn an_app_s_button_calls_its_tool() {
    let host = Toolbay::start();
    assert_eq!(
        succeed(peer_command("node", Some(&host)).arg("app.js")).trim(),
        "43"
    );
    let records = host.records().await;
    let presses = column(&records, "resource")
        .into_iter()
        .filter(|name| name == "counter_add-one");
    assert_eq!(presses.count(), 2, "{records}");
    host.call("add-one", json!({}))
        .await
        .refused(404, "unknown_tool");
}

#[tokio::test]
async fn a_question_on_a_session_s_stream_never_goes_to_another_call() {
    let server = Peer::node("asking-server.js");
    let host = Toolbay::start();
    host.add_server("up", &server.url).await;
    host.activate_all().await;
    let alone = host.start_task("up_delete", json!({ "what": "tmp" })).await;
    assert_eq!(
        host.task_once(&alone, "input_required").await["inputRequests"]["q1"]["params"]["message"],
        "Delete tmp?"
    );
    host.post(
        &format!("tasks/{alone}/answers"),
        json!({ "inputResponses": { "q1": { "action": "decline" } } }),
    )
    .await
    .expect(200);
    assert_eq!(
        host.task_once(&alone, "completed").await["result"]["content"][0]["text"],
        "tmp: decline"
    );

    let listener = host.start_task("up_hang", json!({})).await;
    eventually("it to begin", async || {
        host.get(&format!("tasks/{listener}")).await.json()["message"] == "Begun"
    })
    .await;
    let asker = host
        .start_task("up_delete", json!({ "what": "prod" }))
        .await;
    assert!(
        host.task_once(&asker, "tool_error")
            .await
            .to_string()
            .contains("by itself")
    );
    host.task_once(&listener, "working").await;
}
