//! Changing the admin key and the master key, as the manual says to.

use serde_json::{Value, json};
use toolbay_harness::mock::Mock;
use toolbay_harness::{Answer, Api, column, succeed};

use crate::host_with_probe;

async fn keyed_call(caller: &Api) -> Answer {
    let request = caller
        .request("POST", "call")
        .header("idempotency-key", "one");
    Answer::to(request.json(&json!({ "name": "p_count" }))).await
}

async fn records_of(caller: &Api, action: &str) -> Vec<Value> {
    let found = caller
        .get(&format!("audit?action={action}"))
        .await
        .expect(200);
    found["records"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_new_admin_key_is_recorded_and_the_old_one_s_keys_can_be_told_apart() {
    let api = Mock::start(async |_| "ok");
    let mut host =
        host_with_probe(json!({ "config": { "secrets": ["token"] }, "allow": [api.url] })).await;
    host.store_credential("probe/p", "the-admin-s-own").await;
    keyed_call(&host).await.result();
    let old_key = host.key.clone();
    let acme = host.key_for("acme", "admin").await;
    acme.key_for("acme", "member").await;

    std::fs::remove_file(host.data_folder().join("admin.key")).unwrap();
    for _ in 0..2 {
        host.restart().unwrap();
    }
    host.key_for("later", "admin").await;
    let rotations = records_of(&host, "admin_key.rotate").await;
    assert_eq!(rotations.len(), 1);
    assert_eq!(
        rotations[0]["details"],
        json!({ "from": "key:admin-1", "to": "key:admin-2" })
    );

    let of_old_key: Value =
        succeed(&mut host.cli(&["keys", "list", "--made-by", "key:admin-1", "--json"]))
            .parse()
            .unwrap();
    assert_eq!(column(&of_old_key["keys"], "user"), ["admin-of-acme"]);
    let maker = format!(
        "keys?madeBy=key:{}",
        of_old_key["keys"][0]["id"].as_str().unwrap()
    );
    assert_eq!(
        column(&host.get(&maker).await.expect(200)["keys"], "user"),
        ["member-of-acme"]
    );
    let stranger = host.key_for("stranger", "admin").await;
    assert_eq!(stranger.get(&maker).await.expect(200)["keys"], json!([]));

    host.with_key(&old_key).get("me").await.expect(401);
    assert_eq!(
        records_of(&host, "keys.use").await[0]["cause"],
        "key:admin-1 has been replaced"
    );
    host.with_key(&acme.key).get("me").await.expect(200);
    assert_eq!(
        keyed_call(&host).await.headers["idempotent-replayed"],
        "true"
    );
    host.call(
        "p_fetch",
        json!({ "url": api.url, "headers": { "x-key": "{token}" } }),
    )
    .await
    .result();
    assert_eq!(api.seen()[0].header("x-key"), "the-admin-s-own");
}

#[tokio::test]
async fn a_new_master_key_is_recorded_and_kept_results_and_webhooks_move_under_it() {
    let receiver = Mock::start(async |_| "ok");
    let mut host = host_with_probe(json!({})).await;
    host.put("webhooks/ops", json!({ "url": receiver.url }))
        .await
        .expect(201);
    let first = keyed_call(&host).await.result();

    let file = host.data_folder().join("master.key");
    let old_key = std::fs::read_to_string(&file).unwrap();
    std::fs::remove_file(&file).unwrap();
    for previous in [old_key.as_str(), ""] {
        host.set("PREVIOUS_MASTER_KEY", previous);
        host.restart().unwrap();
    }
    assert_eq!(keyed_call(&host).await.result(), first);
    assert_eq!(
        host.post("webhooks/ops/test", json!({})).await.expect(200)["delivered"],
        true
    );
    let rotations = records_of(&host, "master_key.rotate").await;
    assert_eq!(rotations.len(), 1);
    assert!(
        host.log()
            .contains(rotations[0]["details"]["to"].as_str().unwrap())
    );

    std::fs::remove_file(&file).unwrap();
    host.set("DISCARD_UNREADABLE_SECRETS", "true");
    host.restart().unwrap();
    assert_eq!(records_of(&host, "master_key.discard").await.len(), 1);
}
