//! A write of an install changes what it was meant to change, and loses nothing else.

use serde_json::{Value, json};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, succeed};

use crate::host_with_probe;

const INSTALL: &str = "installs/mcp/up";

async fn host_with_server() -> (Toolbay, Upstream) {
    let host = Toolbay::start_with(&[("MAX_TOOLS", "2")]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let install = json!({
        "config": { "url": upstream.url },
        "secrets": { "secret": "the-first-secret" },
        "tools": ["other_tool"],
        "limits": { "timeoutMs": 9000 },
    });
    host.put(INSTALL, install).await.expect(201);
    let pin = json!({ "activate": ["up_work"], "pin": true });
    host.put("activation", pin).await.expect(200);
    (host, upstream)
}

/// The install, without what any write changes.
async fn settings(host: &Toolbay) -> Value {
    let mut install = host.get(INSTALL).await.expect(200);
    install["version"].take();
    install["listedAt"].take();
    install
}

async fn secret_in_use(host: &Toolbay, upstream: &Upstream) -> String {
    host.call("up_work", json!({})).await.expect(200);
    let call = upstream.received("tools/call").pop().unwrap();
    call.header("authorization").replace("Bearer ", "")
}

#[tokio::test]
async fn a_patch_of_a_secret_keeps_everything_else() {
    let (host, upstream) = host_with_server().await;
    let before = settings(&host).await;

    let patch = json!({ "secrets": { "secret": "the-second-secret" } });
    host.patch(INSTALL, patch).await.expect(200);

    assert_eq!(settings(&host).await, before);
    assert_eq!(secret_in_use(&host, &upstream).await, "the-second-secret");
    let record = host.get("audit?action=installs.patch").await.expect(200);
    assert_eq!(record["records"][0]["resource"], "mcp/up");
}

#[tokio::test]
async fn a_null_in_a_patch_clears_its_field_alone() {
    for field in ["tools", "grantedTools"] {
        let (host, _upstream) = host_with_server().await;
        let mut expected = settings(&host).await;
        expected["grantedTools"] = json!([]);

        host.patch(INSTALL, json!({ field: null }))
            .await
            .expect(200);

        assert_eq!(settings(&host).await, expected, "{field}");
    }
}

// The upstream has to answer while the command blocks.
#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_changes_a_secret_alone() {
    let (host, upstream) = host_with_server().await;
    let before = settings(&host).await;

    let mut store = host.cli(&["installs", "secret", "mcp/up", "--secret", "env:NEW"]);
    succeed(store.env("NEW", "the-second-secret"));
    assert_eq!(settings(&host).await, before);
    assert_eq!(secret_in_use(&host, &upstream).await, "the-second-secret");

    let delete = |name| host.cli(&["installs", "secret", "mcp/up", "--delete", name]);
    assert!(!delete("secert").output().unwrap().status.success());
    succeed(&mut delete("secret"));
    assert_eq!(settings(&host).await["secretNames"], json!([]));
}

#[tokio::test]
async fn a_put_without_the_config_is_pointed_to_patch() {
    let (host, upstream) = host_with_server().await;
    let before = settings(&host).await;

    let only_secret = json!({ "secrets": { "secret": "the-second-secret" } });
    host.put(INSTALL, only_secret)
        .await
        .refused_with(400, "invalid_request", "PATCH");

    assert_eq!(settings(&host).await, before);
    assert_eq!(secret_in_use(&host, &upstream).await, "the-first-secret");
}

#[tokio::test]
async fn a_put_of_only_a_secret_does_not_wipe_the_settings_of_an_install_without_config() {
    let host = host_with_probe(json!({ "requireUserCredential": true })).await;
    let only_secret = json!({ "secrets": { "token": "the-org-s-token" } });
    host.put("installs/probe/p", only_secret)
        .await
        .refused_with(400, "invalid_request", "PATCH");
}

#[tokio::test]
async fn an_install_that_is_sent_back_keeps_its_grants() {
    let (host, _upstream) = host_with_server().await;
    let before = settings(&host).await;
    for method in ["PUT", "PATCH"] {
        let read = host.get(INSTALL).await.text;
        host.send(method, INSTALL, read).await.expect(200);
        assert_eq!(settings(&host).await, before, "{method}");
    }
}

#[tokio::test]
async fn a_version_with_too_many_tools_does_not_replace_one_that_works() {
    let (host, upstream) = host_with_server().await;
    let larger = Upstream::start(Era::Modern, &["a", "b", "c"].map(tool));

    let install = json!({ "config": { "url": larger.url }, "secrets": { "secret": null } });
    host.put(INSTALL, install)
        .await
        .refused_with(413, "too_large", "limit is 2");

    assert_eq!(secret_in_use(&host, &upstream).await, "the-first-secret");
}

#[tokio::test]
async fn a_secret_too_short_to_redact_is_refused() {
    let (host, _upstream) = host_with_server().await;
    let patch = json!({ "secrets": { "secret": "4821" } });
    host.patch(INSTALL, patch)
        .await
        .refused_with(400, "invalid_request", "under 8 bytes");
    let credential = json!({ "secret": "4821" });
    host.put("installs/mcp/up/credential", credential)
        .await
        .refused_with(400, "invalid_request", "under 8 bytes");
}

#[tokio::test]
async fn a_patch_renames_nothing() {
    let host = crate::host_with_probe(json!({})).await;
    host.patch("installs/probe/p", json!({ "name": "q" }))
        .await
        .refused_with(400, "invalid_request", "`name`");
    host.patch("installs/probe/p", json!({ "name": "p" }))
        .await
        .expect(200);
}
