//! One org's change costs another nothing, and a large org costs no more than its size.

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::upstream::Era;
use toolbay_harness::{Api, Toolbay, column, greedy};

use crate::host_with_probe;

fn revisions_but_of(host: &Toolbay, org: &str) -> String {
    host.run_sql(
        "registry",
        &format!("SELECT CAST(SUM(revision) AS TEXT) FROM revisions WHERE audience <> '{org}'"),
    )
}

async fn own_secrets(caller: &Api) -> Vec<String> {
    let context = caller.call("p_context", json!({})).await.result();
    context.as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn a_stranger_s_credential_on_a_shared_install_moves_only_their_org() {
    let host = host_with_probe(json!({ "shared": true, "config": { "secrets": ["token"] } })).await;
    let stranger = host.key_for("stranger", "admin").await;
    let other = host.key_for("other", "admin").await;
    for caller in [&stranger, &other] {
        caller.activate_all().await;
        assert!(own_secrets(caller).await.is_empty());
    }

    for (caller, org) in [(&stranger, "stranger"), (&other, "other")] {
        let before = revisions_but_of(&host, org);
        caller
            .put(
                "installs/probe/p/credential",
                json!({ "secret": "a-secret-of-mine" }),
            )
            .await
            .expect(200);
        assert_eq!(revisions_but_of(&host, org), before);
        assert_eq!(own_secrets(caller).await, ["token"]);
    }
}

#[tokio::test]
async fn every_one_of_many_listeners_hears_of_each_change() {
    let host = host_with_probe(json!({})).await;
    let client = McpClient::connect(&host, Era::Legacy, "").await;
    let mut listeners = join_all((0..300).map(|_| Events::of(client.listen_request()))).await;
    for change in [
        json!({ "deactivate": ["p_echo"] }),
        json!({ "activate": ["p_echo"] }),
    ] {
        host.put("activation", change).await.expect(200);
        for listener in &mut listeners {
            assert_eq!(
                listener.next().await.unwrap()["method"],
                "notifications/tools/list_changed"
            );
        }
    }
}

#[tokio::test]
async fn a_list_that_is_most_of_its_cache_stays_there() {
    let host = Toolbay::start_with(&[("MAX_MEMORY_MB", "256")]);
    host.mount_probe().await;
    for number in 0..4 {
        host.put(
            &format!("installs/probe/p{number}"),
            greedy::probe_with_tools(10_000),
        )
        .await
        .expect(201);
    }
    let found = host
        .get("/v1/tools?q=account+9999&limit=4")
        .await
        .expect(200);
    assert_eq!(
        column(&found["tools"], "name"),
        ["p0_t9999", "p1_t9999", "p2_t9999", "p3_t9999"]
    );
    let cache = r#"{cache="tool lists"}"#;
    assert!(
        2 * host.metric(&format!("cache_bytes{cache}")).await
            > host.metric(&format!("cache_max_bytes{cache}")).await
    );
}
