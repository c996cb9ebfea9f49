//! A master key that is wrong, changed or lost.

use serde_json::json;
use toolbay_harness::mock::Mock;

use crate::host_with_probe;

const NEW_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

#[tokio::test]
async fn a_new_master_key_works_only_once_the_old_one_has_stood_beside_it() {
    let api = Mock::start(async |_| "ok");
    let mut host =
        host_with_probe(json!({ "config": { "secrets": ["b"] }, "allow": [api.url], "secrets": { "a": "of-the-org" } })).await;
    host.put(
        "installs/probe/p/credential",
        json!({ "secrets": { "b": "my-very-own" } }),
    )
    .await
    .expect(200);
    let old_key = std::fs::read_to_string(host.data_folder().join("master.key")).unwrap();
    host.set("MASTER_KEY", NEW_KEY);
    assert!(host.restart().unwrap_err().contains("another master key"));

    for previous in [old_key.as_str(), ""] {
        host.set("PREVIOUS_MASTER_KEY", previous);
        host.restart().unwrap();
    }
    host.call(
        "p_fetch",
        json!({ "url": api.url, "headers": { "both": "{a} {b}" } }),
    )
    .await
    .result();
    assert_eq!(api.seen()[0].header("both"), "of-the-org my-very-own");
    host.set("MASTER_KEY", &old_key);
    host.restart().unwrap_err();
}

#[tokio::test]
async fn a_host_whose_key_is_lost_can_start_without_its_secrets() {
    let api = Mock::start(async |_| "ok");
    let mut host =
        host_with_probe(json!({ "allow": [api.url], "secrets": { "token": "lost-value" } })).await;
    host.set("MASTER_KEY", NEW_KEY);
    host.set("DISCARD_UNREADABLE_SECRETS", "true");
    host.restart().unwrap();
    host.call("p_fetch", json!({ "url": api.url }))
        .await
        .refused_with(503, "secret_unavailable", "`token`");
    assert!(api.seen().is_empty());
    host.install_probe(
        "p",
        json!({ "allow": [api.url], "secrets": { "token": "new-value" } }),
    )
    .await;
    host.call("p_fetch", json!({ "url": api.url }))
        .await
        .result();
}
