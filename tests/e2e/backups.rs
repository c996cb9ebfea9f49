//! Backups under load, and a disk that is full.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::mock::Mock;
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Api, Toolbay, column, eventually, succeed};

use crate::host_with_probe;

async fn belongings(host: &Api) -> Vec<Value> {
    join_all(
        ["/v1/tools", "activation", "installs", "keys", "policy"]
            .map(async |path| host.get(path).await.expect(200)),
    )
    .await
}

#[tokio::test]
async fn a_backup_taken_under_load_restores_whole() {
    let api = Mock::start(async |_| "ok");
    let folder = tempfile::tempdir().unwrap();
    let host =
        host_with_probe(json!({ "allow": [api.url], "secrets": { "token": "kept-secret" } })).await;
    let member = host.key_for("default", "member").await;
    host.put("policy", json!({ "budgets": [{ "calls": 1_000_000 }] }))
        .await
        .expect(200);
    member
        .call("p_remember", json!({ "key": "k", "value": 7 }))
        .await
        .result();

    let backup = folder.path().join("backup");
    let answered = Cell::new(0);
    let is_done = Cell::new(false);
    let load = join_all((0..8).map(async |_| {
        while !is_done.get() {
            member
                .call("p_fetch", json!({ "url": api.url }))
                .await
                .result();
            answered.set(answered.get() + 1);
        }
    }));
    let take = async {
        eventually("the load is on", async || answered.get() > 50).await;
        let before = answered.get();
        let mut command = host.command("backup");
        let backup = backup.clone();
        let taken = tokio::task::spawn_blocking(move || succeed(command.arg(backup))).await;
        is_done.set(true);
        taken.map(|_| before).unwrap()
    };
    let (_, answered_before) = tokio::join!(load, take);
    let master_key = std::fs::read_to_string(host.data_folder().join("master.key")).unwrap();
    let restored = Toolbay::restored_from(&backup, &[("MASTER_KEY", &master_key)]);

    assert_eq!(belongings(&restored).await, belongings(&host).await);
    let outcomes = column(&restored.records().await, "outcome");
    let completed = outcomes.iter().filter(|outcome| *outcome == "ok").count();
    assert!(completed > answered_before);
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome == "ok" || outcome == "unknown")
    );
    assert_eq!(restored.get("usage").await.expect(200)["calls"], completed);
    let member = restored.with_key(&member.key);
    assert_eq!(
        member
            .call("p_recall", json!({ "key": "k" }))
            .await
            .result(),
        7
    );
    member
        .call(
            "p_fetch",
            json!({ "url": api.url, "headers": { "x-token": "{token}" } }),
        )
        .await
        .result();
    assert_eq!(api.seen().last().unwrap().header("x-token"), "kept-secret");

    for command in ["backup", "restore"] {
        assert!(
            !host
                .command(command)
                .arg(&backup)
                .output()
                .unwrap()
                .status
                .success(),
            "{command} overwrote something"
        );
    }
}

#[tokio::test]
async fn a_full_disk_refuses_calls_cleanly_until_there_is_room_again() {
    let host = Toolbay::start_with(&[("DATABASE_URL", "")]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    let (release, released) = tokio::sync::watch::channel(false);
    upstream.on_call(move |request| {
        let mut released = released.clone();
        async move {
            drop(released.wait_for(|released| *released).await);
            reply(&request, r#"{"content":[]}"#)
        }
    });
    let fill = async {
        eventually("a call is in flight", async || upstream.runs() == 1).await;
        host.set_disk_full(true);
        release.send_replace(true);
    };
    let (in_flight, ()) = tokio::join!(host.call("up_work", json!({})), fill);
    in_flight.refused_with(503, "store_unavailable", "may have run");
    host.call("up_work", json!({}))
        .await
        .refused_with(503, "store_unavailable", "no effect");
    host.put("activation", json!({ "deactivate": ["up_work"] }))
        .await
        .refused(503, "store_unavailable");
    host.get("/readyz").await.refused(503, "store_unavailable");
    assert_eq!(upstream.runs(), 1);
    assert_eq!(host.tool_names().await.len(), 1);

    host.set_disk_full(false);
    host.get("/readyz").await.expect(200);
    host.call("up_work", json!({})).await.result();
    eventually("the first call is closed", async || {
        column(&host.records().await, "outcome") == ["unknown", "ok"]
    })
    .await;
    for store in ["ledger", "registry"] {
        assert_eq!(host.run_sql(store, "PRAGMA integrity_check"), "ok");
    }
}
