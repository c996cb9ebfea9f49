//! Stops, crashes and damaged files.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Api, OwnCache, Toolbay, column, eventually, guests};

use crate::host_with_upstream;

const SECRET: &str = "upstream-secret-0123456789";
const ARGUMENT_TEXT: &str = "argument-text";
/// The request id of the call that the upstream never answers.
const HUNG_CALL: &str = "c0-0";

type AnsweredIds = Arc<Mutex<Vec<String>>>;

/// A host that was killed while 32 callers were busy, and has started again.
struct Crash {
    host: Toolbay,
    upstream: Upstream,
    member: Api,
    answered: AnsweredIds,
}

/// Each call has its request id in its arguments too, so that the upstream sees it.
async fn call_until_the_host_dies(member: Api, caller: usize, answered: AnsweredIds) {
    for number in 0.. {
        let id = format!("c{caller}-{number}");
        let call =
            json!({ "name": "up_work", "arguments": { "id": id, "private": ARGUMENT_TEXT } });
        let request = member
            .request("POST", "call")
            .header("x-request-id", &id)
            .json(&call);
        let Ok(response) = request.send().await else {
            return;
        };
        assert_eq!(response.status(), 200);
        answered.lock().push(id);
    }
}

impl Crash {
    async fn under_load() -> Self {
        let mut host = Toolbay::start_with(&[("LOG", "trace")]);
        let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
        let server = json!({ "name": "up", "url": upstream.url, "secret": SECRET });
        host.post("mcp/servers", server).await.expect(201);
        host.activate_all().await;
        upstream.on_call(async |request| {
            if request.json()["params"]["arguments"]["id"] == HUNG_CALL {
                std::future::pending::<()>().await;
            }
            reply(&request, r#"{"content":[]}"#)
        });
        let member = host.key_for("default", "member").await;
        let answered = AnsweredIds::default();
        let callers: Vec<_> = (0..32)
            .map(|caller| call_until_the_host_dies(member.clone(), caller, Arc::clone(&answered)))
            .map(tokio::spawn)
            .collect();
        eventually("the load is on", async || answered.lock().len() > 300).await;
        host.restart().unwrap();
        for caller in callers {
            caller.await.unwrap();
        }
        host.until_recovered().await;
        Self {
            host,
            upstream,
            member,
            answered,
        }
    }
}

fn request_ids_with_outcome(records: &[Value], outcome: &str) -> HashSet<String> {
    records
        .iter()
        .filter(|record| record["outcome"] == outcome)
        .map(|record| record["requestId"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn after_kill_9_under_load_every_effect_has_its_record() {
    let crash = Crash::under_load().await;

    let records = crash.host.records().await;
    let records = records.as_array().unwrap();
    for record in records {
        assert_eq!(record["metered"], record["outcome"] == "ok");
    }
    let completed = request_ids_with_outcome(records, "ok");
    let unknown = request_ids_with_outcome(records, "unknown");
    assert_eq!(completed.len() + unknown.len(), records.len());
    assert!(
        crash
            .answered
            .lock()
            .iter()
            .all(|id| completed.contains(id))
    );
    assert!(unknown.contains(HUNG_CALL));
    for request in crash.upstream.received("tools/call") {
        let message = request.json();
        let id = message["params"]["arguments"]["id"].as_str().unwrap();
        assert!(
            completed.contains(id) || unknown.contains(id),
            "{id} ran with no record"
        );
    }
}

#[tokio::test]
async fn after_kill_9_under_load_no_secret_is_readable() {
    let Crash { host, member, .. } = Crash::under_load().await;

    for private in [SECRET, &member.key, ARGUMENT_TEXT] {
        assert_eq!(host.files_holding(private), [""; 0]);
    }
    for file in ["admin.key", "master.key"] {
        let path = host.data_folder().join(file);
        let key = fs::read_to_string(&path).unwrap();
        assert_eq!(host.files_holding(key.trim()), [file]);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

/// A host that is stopping either accepts no connection, or says that it is not ready.
async fn is_stopping(host: &Toolbay) -> bool {
    match host.request("GET", "/readyz").send().await {
        Ok(response) => response.status() == 503,
        Err(_) => true,
    }
}

#[tokio::test]
async fn sigterm_lets_a_call_in_flight_finish() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    let gate = upstream.hold_calls();

    let stop = async {
        gate.until_reached_by(1).await;
        host.send_sigterm();
        eventually("the host is stopping", async || is_stopping(&host).await).await;
        gate.open();
    };
    let (answer, ()) = tokio::join!(host.call("up_work", json!({})), stop);

    answer.expect(200);
    assert!(host.exit_status().await.success());
    host.restart().unwrap();
    assert_eq!(column(&host.records().await, "outcome"), ["ok"]);
}

#[tokio::test]
async fn a_call_that_cannot_be_recorded_is_refused_before_any_effect() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.run_sql("ledger", "ALTER TABLE records RENAME TO away");

    let answer = host.call("up_work", json!({})).await;

    answer.refused_with(503, "store_unavailable", "no effect");
    assert_eq!(upstream.runs(), 0);
    host.run_sql("ledger", "ALTER TABLE away RENAME TO records");
    host.call("up_work", json!({})).await.expect(200);
}

fn native_code_in(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "cwasm"))
        .collect()
}

/// Cuts each file of native code to half its length, and gives how many there were.
fn truncate_native_code(cache: &Path) -> usize {
    let paths = native_code_in(cache);
    for path in &paths {
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }
    paths.len()
}

#[tokio::test]
async fn a_restart_with_a_truncated_cache_serves_fifty_installs_at_once() {
    let cache = OwnCache::with_built_ins();
    let built_in = native_code_in(cache.path()).len();
    let mut host = Toolbay::start_with(&[cache.setting()]);
    for number in 0..50 {
        let component = guests::handwritten("", &format!("(global i32 (i32.const {number}))"));
        host.send("PUT", &format!("sources/s{number}"), component)
            .await
            .expect(201);
        host.put(&format!("installs/s{number}/i{number}"), json!({}))
            .await
            .expect(201);
    }
    host.activate_all().await;
    let tools_before = host.tools().await;
    host.kill();
    assert!(truncate_native_code(cache.path()) >= built_in + 50);

    host.restart().unwrap();
    let names = column(&tools_before, "name");
    let calls = names
        .iter()
        .map(async |name| host.call(name, json!({})).await.result());
    let (tools, results) = tokio::join!(host.tools(), join_all(calls));

    assert_eq!(tools, tools_before);
    assert_eq!(results, vec![json!(true); 50]);
}

#[tokio::test]
async fn an_upload_needs_no_temporary_folder() {
    let cache = OwnCache::with_built_ins();
    let host = Toolbay::start_with(&[cache.setting(), ("$TMPDIR", "/nonexistent")]);
    host.send("PUT", "sources/new", guests::handwritten("", ""))
        .await
        .expect(201);
}

#[tokio::test]
async fn a_cache_that_is_damaged_or_deleted_while_serving_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let host = Toolbay::start_with(&[("CACHE_DIR", cache.to_str().unwrap())]);
    let upload = async |number: u32| {
        let component = guests::handwritten("", &format!("(global i32 (i32.const {number}))"));
        host.send("PUT", &format!("plugins/authored/p{number}"), component)
            .await
            .expect(201);
        host.activate_all().await;
    };
    upload(1).await;

    assert!(truncate_native_code(&cache) > 0);
    assert_eq!(host.call("p1_run", json!({})).await.result(), true);

    fs::rename(&cache, folder.path().join("deleted")).unwrap();
    upload(2).await;
    assert_eq!(host.call("p2_run", json!({})).await.result(), true);
}
