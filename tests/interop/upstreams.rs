//! The README's first steps, against a published server of each era.

use serde_json::json;
use toolbay_harness::{Peer, Toolbay, column};

async fn take_the_first_steps(peer: &Peer) -> Toolbay {
    let host = Toolbay::start();
    assert_eq!(host.add_server("demo", &peer.url).await["status"], "ok");
    assert_eq!(host.tool("demo_get-sum").await["activated"], false);
    host.call("demo_get-sum", json!({ "a": 2, "b": 3 }))
        .await
        .refused(403, "not_activated");
    host.activate(&["demo_get-sum"]).await;
    let result = host
        .call("demo_get-sum", json!({ "a": 2, "b": 3 }))
        .await
        .result();
    assert_eq!(result["content"][0]["text"], "The sum of 2 and 3 is 5.");
    assert_eq!(column(&host.records().await, "outcome"), ["denied", "ok"]);
    host
}

#[tokio::test]
async fn the_reference_server() {
    let peer = Peer::node("everything.js");
    let host = take_the_first_steps(&peer).await;
    assert_eq!(
        host.get("installs/mcp/demo").await.expect(200)["withheld"],
        json!([])
    );
    host.activate_all().await;
    let image = host.call("demo_get-tiny-image", json!({})).await.result();
    assert!(column(&image["content"], "type").contains(&"image".to_owned()));
    let weather = host
        .call(
            "demo_get-structured-content",
            json!({ "location": "Chicago" }),
        )
        .await
        .result();
    assert!(weather["structuredContent"]["temperature"].is_number());
    host.call("demo_get-sum", json!({ "a": "2" }))
        .await
        .refused_with(400, "invalid_arguments", "/b");
}

#[tokio::test]
async fn a_server_that_speaks_only_the_2026_revision() {
    take_the_first_steps(&Peer::node("modern-server.js")).await;
}
