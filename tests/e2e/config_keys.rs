//! A key never stands in a server's config, where members could read it.

use serde_json::json;
use toolbay_harness::Toolbay;
use toolbay_harness::upstream::{Era, Upstream, tool};

#[tokio::test]
async fn a_key_in_a_url_or_a_header_is_refused_by_its_place() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    let url = &upstream.url;
    let random = "a1B2c3D4".repeat(4);
    for (config, place) in [
        (
            json!({ "url": format!("{url}?apiKey=hunter2hunter2") }),
            "apiKey",
        ),
        (json!({ "url": format!("{url}/{random}/mcp") }), "path"),
        (
            json!({ "url": format!("{url}?k=ghp_{random}") }),
            "parameter",
        ),
        (
            json!({ "url": url, "headers": { "Authorization": "Bearer hunter2hunter2" } }),
            "Authorization",
        ),
    ] {
        let refusal = host
            .put("installs/mcp/up", json!({ "config": config }))
            .await;
        refusal.refused_with(400, "key_in_source", place);
        assert!(!refusal.text.contains("hunter2") && !refusal.text.contains(&random));
    }
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": format!("{url}?token=hunter2hunter2") }),
    )
    .await
    .refused_with(400, "key_in_source", "{secret}");
    assert!(upstream.received("initialize").is_empty());
}

#[tokio::test]
async fn a_secret_in_the_path_and_the_query_keeps_one_session() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    let config = json!({ "url": format!("{}/{{path}}/mcp?key={{key}}", upstream.url) });
    let secrets = json!({ "path": "in/the path==", "key": "in-the-query" });
    host.put(
        "installs/mcp/up",
        json!({ "config": config, "secrets": secrets }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    for _ in 0..3 {
        host.call("up_work", json!({})).await.expect(200);
    }
    let call = upstream.received("tools/call").pop().unwrap();
    assert!(
        call.path().ends_with("/in%2Fthe%20path==/mcp"),
        "{}",
        call.path()
    );
    assert_eq!(call.parameter("key"), "in-the-query");
    // The listing's, and the caller's.
    assert_eq!(upstream.handshakes(), 2);
}

#[tokio::test]
async fn a_call_is_not_sent_without_a_secret_that_the_config_names() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let config = json!({ "url": upstream.url, "headers": { "x-team": "{team}" } });
    host.put("installs/mcp/up", json!({ "config": config }))
        .await
        .expect(201);
    host.activate_all().await;
    host.call("up_work", json!({}))
        .await
        .refused_with(424, "tool_failed", "`team`");
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_part_of_the_config_goes_beside_a_user_s_own_credential() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let install = json!({
        "config": { "url": upstream.url, "headers": { "x-api-key": "{config:gateway}" } },
        "secrets": { "config:gateway": "the-gateway-s-key" },
        "requireUserCredential": true,
    });
    host.put("installs/mcp/up", install).await.expect(201);
    host.activate_all().await;
    host.store_credential("mcp/up", "my-own-token").await;
    host.call("up_work", json!({})).await.expect(200);
    let call = upstream.received("tools/call").pop().unwrap();
    assert_eq!(call.header("x-api-key"), "the-gateway-s-key");
    assert_eq!(call.header("authorization"), "Bearer my-own-token");
}

#[tokio::test]
async fn a_member_reads_no_config_of_another_source_that_has_a_key() {
    let host = Toolbay::start();
    host.mount_probe().await;
    let member = host.key_for("default", "member").await;
    for (config, is_shown) in [
        (json!({ "feed": "https://a.example/feed?page=2" }), true),
        (
            json!({ "feed": "https://a.example/feed?token=hunter2hunter2" }),
            false,
        ),
        (json!({ "apiKey": "hunter2hunter2" }), false),
    ] {
        host.put("installs/probe/p", json!({ "config": config }))
            .await;
        assert_eq!(
            host.get("installs/probe/p").await.expect(200)["config"],
            config
        );
        assert_eq!(
            member
                .get("installs/probe/p")
                .await
                .expect(200)
                .get("config")
                .is_some(),
            is_shown
        );
    }
}
