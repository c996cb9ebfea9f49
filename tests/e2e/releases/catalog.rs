//! The stored catalog.

use serde_json::json;

use super::{on_every_store, result_of};

#[tokio::test]
async fn a_stored_listing_can_be_enabled() {
    on_every_store(async |deployment| {
        let admin = deployment.user("admin");
        let request = json!({ "listing": "example.featured_mcp", "secret": "fake-new-token" });
        admin.post("mcp/servers", request).await.expect(201);
        admin.activate(&["featured-example_work"]).await;
        assert_eq!(admin.text_from("featured-example_work").await, "/featured");
    })
    .await;
}

#[tokio::test]
async fn a_hidden_listing_stays_hidden() {
    on_every_store(async |deployment| {
        let answer = deployment
            .user("admin")
            .get("catalog/example.hidden_mcp")
            .await;
        answer.refused(404, "not_found");
    })
    .await;
}

#[tokio::test]
async fn a_server_that_was_enabled_from_a_listing_sends_its_input() {
    on_every_store(async |deployment| {
        result_of(&deployment.user("bob"), "enabled-example_work").await;
        let calls = deployment.services.open_server.received("tools/call");
        assert_eq!(
            calls[0].header("authorization"),
            "Bearer fake-mcp-enabled-example-token"
        );
    })
    .await;
}
