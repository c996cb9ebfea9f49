//! Stops, crashes and damaged files.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Toolbay, column, eventually};

use crate::host_with_upstream;

#[tokio::test]
async fn kill_9_under_load_leaves_every_effect_recorded_with_no_secret_readable() {
    const SECRET: &str = "upstream-secret-0123456789";
    let mut host = Toolbay::start_with(&[("LOG", "trace")]);
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": upstream.url, "secret": SECRET }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    upstream.on_call(async |request| {
        if request.body.contains("\"c0-0\"") {
            std::future::pending::<()>().await;
        }
        reply(&request, r#"{"content":[]}"#)
    });
    let member = host.key_for("default", "member").await;
    let answered = Arc::new(Mutex::new(Vec::new()));
    let callers = (0..32).map(|caller| {
        let member = member.clone();
        let answered = Arc::clone(&answered);
        tokio::spawn(async move {
            for id in (0..).map(|number| format!("c{caller}-{number}")) {
                let arguments = json!({ "id": id, "private": "argument-text" });
                let request = member
                    .request("POST", "call")
                    .header("x-request-id", &id)
                    .json(&json!({ "name": "up_work", "arguments": arguments }));
                let Ok(response) = request.send().await else {
                    return;
                };
                assert_eq!(response.status(), 200);
                answered.lock().push(id);
            }
        })
    });
    let callers: Vec<_> = callers.collect();
    eventually("the load is on", async || answered.lock().len() > 300).await;
    host.restart().unwrap();
    for caller in callers {
        caller.await.unwrap();
    }
    host.until_recovered().await;

    let records = host.records().await;
    let with_outcome = |outcome: &str| -> HashSet<String> {
        let matching = records
            .as_array()
            .unwrap()
            .iter()
            .filter(|record| record["outcome"] == outcome);
        matching
            .inspect(|record| assert_eq!(record["metered"], outcome == "ok"))
            .map(|record| record["requestId"].as_str().unwrap().to_owned())
            .collect()
    };
    let completed = with_outcome("ok");
    let unknown = with_outcome("unknown");
    assert_eq!(
        completed.len() + unknown.len(),
        records.as_array().unwrap().len()
    );
    assert!(answered.lock().iter().all(|id| completed.contains(id)));
    assert!(unknown.contains("c0-0"));
    for request in upstream.received("tools/call") {
        let id = request.json()["params"]["arguments"]["id"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(
            completed.contains(&id) || unknown.contains(&id),
            "{id} ran with no record"
        );
    }

    for private in [SECRET, &member.key, "argument-text"] {
        assert_eq!(host.files_holding(private), [""; 0]);
    }
    for file in ["admin.key", "master.key"] {
        let path = host.data_folder().join(file);
        assert_eq!(
            host.files_holding(fs::read_to_string(&path).unwrap().trim()),
            [file]
        );
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn sigterm_lets_a_call_in_flight_finish() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.on_call(async |request| {
        tokio::time::sleep(Duration::from_millis(700)).await;
        reply(&request, r#"{"content":[]}"#)
    });
    let stop = async {
        eventually("the call has arrived", async || {
            upstream.received("tools/call").len() == 1
        })
        .await;
        host.send_sigterm();
    };
    let (in_flight, ()) = tokio::join!(host.call("up_work", json!({})), stop);
    in_flight.expect(200);
    assert!(host.exit_status().await.success());
    host.restart().unwrap();
    assert_eq!(column(&host.records().await, "outcome"), ["ok"]);
}

#[tokio::test]
async fn a_call_that_cannot_be_recorded_is_refused_before_any_effect() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.run_sql("ledger", "ALTER TABLE records RENAME TO away");
    host.call("up_work", json!({}))
        .await
        .refused_with(503, "store_unavailable", "no effect");
    assert!(upstream.received("tools/call").is_empty());
    host.run_sql("ledger", "ALTER TABLE away RENAME TO records");
    host.call("up_work", json!({})).await.expect(200);
}

#[tokio::test]
async fn fifty_installs_serve_at_once_after_a_restart_on_a_truncated_cache() {
    let cache = tempfile::tempdir().unwrap();
    let mut host = Toolbay::start_with(&[("CACHE_DIR", cache.path().to_str().unwrap())]);
    for number in 0..50 {
        let component =
            toolbay_harness::guests::handwritten("", &format!("(global i32 (i32.const {number}))"));
        host.send("PUT", &format!("sources/s{number}"), component)
            .await
            .expect(201);
        host.put(&format!("installs/s{number}/i{number}"), json!({}))
            .await
            .expect(201);
    }
    host.activate_all().await;
    let before = host.tools().await;
    host.kill();
    let files = fs::read_dir(cache.path())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let native: Vec<_> = files
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "cwasm")
        })
        .collect();
    assert!(native.len() >= 50);
    for path in native {
        fs::File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .set_len(path.metadata().unwrap().len() / 2)
            .unwrap();
    }
    host.restart().unwrap();
    let calls = join_all(
        column(&before, "name")
            .into_iter()
            .map(async |name| host.call(&name, json!({})).await.result()),
    );
    let (tools, results) = tokio::join!(host.tools(), calls);
    assert_eq!(tools, before);
    assert_eq!(results, vec![json!(true); 50]);
}

#[tokio::test]
async fn an_upload_needs_no_temporary_folder() {
    let cache = tempfile::tempdir().unwrap();
    let host = Toolbay::start_with(&[
        ("CACHE_DIR", cache.path().to_str().unwrap()),
        ("$TMPDIR", "/nonexistent"),
    ]);
    host.send(
        "PUT",
        "sources/new",
        toolbay_harness::guests::handwritten("", ""),
    )
    .await
    .expect(201);
}

#[tokio::test]
async fn deleting_an_install_destroys_its_secret() {
    let (host, upstream) = (Toolbay::start(), Upstream::start(Era::Modern, &[]));
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": upstream.url, "secret": "to-be-destroyed" }),
    )
    .await
    .expect(201);
    let reference = host.run_sql("registry", "SELECT reference FROM sealed");
    host.delete("mcp/servers/up").await.expect(204);
    assert_eq!(host.files_holding(&reference), [""; 0]);
}
