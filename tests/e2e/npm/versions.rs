//! A package's versions, and what can be done with them while the registry is away.

use serde_json::json;
use toolbay_harness::npm::Npm;
use toolbay_harness::{OwnCache, Toolbay, succeed};

use super::{add, install, value_from};

#[tokio::test(flavor = "multi_thread")]
async fn an_update_trips_a_pin_and_is_rolled_back_without_the_registry() {
    let npm = Npm::start();
    npm.publish_server("counter", "1.0.0", "{ which: () => 1 }");
    let host = npm.host(&[]);
    add(&host, "counter", json!({})).await.expect(201);
    host.put(
        "activation",
        json!({ "activate": ["up_which"], "pin": true }),
    )
    .await
    .expect(200);
    npm.publish_server("counter", "1.1.0", "{ which: () => 2 }");
    host.post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    assert_eq!(value_from(&host, "up_which", json!({})).await, 1);

    assert!(succeed(&mut host.cli(&["installs", "upgrade", "mcp/up"])).contains("counter@1.1.0"));
    assert_eq!(
        host.call("up_which", json!({})).await.json()["code"],
        "definition_changed"
    );
    drop(npm);
    host.post("installs/mcp/up/rollback", json!({}))
        .await
        .expect(200);
    assert_eq!(value_from(&host, "up_which", json!({})).await, 1);
}

#[tokio::test]
async fn an_edit_and_a_restore_need_no_registry() {
    let npm = Npm::start();
    npm.publish_server("modal", "1.0.0", "{ mode: () => process.env.MODE }");
    let host = npm.host(&[]);
    install(&host, "modal", json!({ "env": { "MODE": "first" } })).await;
    drop(npm);
    let mut config = host.get("installs/mcp/up").await.expect(200)["config"].take();
    config["env"]["MODE"] = "second".into();
    host.patch("installs/mcp/up", json!({ "config": config }))
        .await
        .expect(200);

    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().join("backup");
    succeed(host.command("backup").arg(&backup));
    let other_cache = OwnCache::with_built_ins();
    let master_key = std::fs::read_to_string(host.data_folder().join("master.key")).unwrap();
    let restored = Toolbay::restored_from(
        &backup,
        &[other_cache.setting(), ("MASTER_KEY", master_key.trim())],
    );
    assert_eq!(value_from(&restored, "up_mode", json!({})).await, "second");
}

#[tokio::test]
async fn a_file_s_range_stays_at_the_version_that_meets_it() {
    let npm = Npm::start();
    npm.publish_server("counter", "1.0.0", "{ which: () => 1 }");
    let host = npm.host(&[]);
    let file = |version: &str| {
        let config = json!({ "package": { "registry": "npm", "name": "counter", "version": version }, "stateless": true });
        json!({ "toolbay": 1, "installs": { "mcp/up": { "config": config } }, "activation": { "default": { "enabled": ["up_which"] } } })
    };
    host.post("apply", file("^1")).await.expect(200);
    npm.publish_server("counter", "1.1.0", "{ which: () => 2 }");
    for unchanged in [file("^1"), host.get("export").await.expect(200)] {
        assert_eq!(
            host.post("apply", unchanged).await.expect(200)["changes"],
            json!([])
        );
    }
    host.post("apply", file("^1.1")).await.expect(200);
    assert_eq!(value_from(&host, "up_which", json!({})).await, 2);
}
