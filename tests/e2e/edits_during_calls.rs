//! A call sees one version of an install whole, whatever an admin does to the install meanwhile.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::slot::{TakenSlot, WaitingCall, host_with_one_slot};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay, eventually};

const INSTALL: &str = "installs/mcp/up";

fn start_upstream() -> Upstream {
    Upstream::start(Era::Modern, &[tool("work")])
}

/// The version's name is in both its URL and its secret, so a request shows whether they match.
fn version(upstream: &Upstream, name: &str) -> Value {
    json!({
        "config": { "url": format!("{}/{name}", upstream.url) },
        "secrets": { "secret": format!("secret-for-/{name}") },
    })
}

#[track_caller]
fn assert_each_request_has_its_own_secret(upstream: &Upstream) {
    for request in upstream.seen() {
        let expected = format!("Bearer secret-for-{}", request.path());
        assert_eq!(request.header("authorization"), expected);
    }
}

#[track_caller]
fn assert_refused_as_gone(answer: &Answer) {
    match answer.status {
        403 => answer.refused(403, "not_activated"),
        _ => answer.refused(404, "unknown_tool"),
    };
}

async fn call_waiting_on_the_old_version(host: &Toolbay, upstream: &Upstream) -> WaitingCall {
    host.put(INSTALL, version(upstream, "old"))
        .await
        .expect(201);
    host.activate(&["up_work"]).await;
    let slot = TakenSlot::take(host).await;
    WaitingCall::start(slot, host, "up_work").await
}

/// Calls `up_work` from several callers for as long as the edits last, and checks each answer.
async fn call_throughout(host: &Toolbay, edits: impl Future<Output = ()>, check: fn(&Answer)) {
    let is_editing = Cell::new(true);
    let callers = join_all((0..8).map(async |_| {
        while is_editing.get() {
            check(&host.call("up_work", json!({})).await);
        }
    }));
    let editor = async {
        edits.await;
        is_editing.set(false);
    };
    tokio::join!(callers, editor);
}

#[tokio::test]
async fn a_waiting_call_does_not_take_the_new_secret_to_the_old_url() {
    let host = host_with_one_slot();
    let upstream = start_upstream();
    let call = call_waiting_on_the_old_version(&host, &upstream).await;

    host.put(INSTALL, version(&upstream, "new"))
        .await
        .expect(200);

    call.finish().await.expect(200);
    assert_eq!(upstream.runs(), 1);
    assert_each_request_has_its_own_secret(&upstream);
}

#[tokio::test]
async fn a_waiting_call_runs_whole_when_its_install_moves_to_another_origin() {
    let host = host_with_one_slot();
    let old = start_upstream();
    let new = start_upstream();
    let call = call_waiting_on_the_old_version(&host, &old).await;

    host.put(INSTALL, version(&new, "new")).await.expect(200);

    call.finish().await.expect(200);
    assert_eq!(old.runs() + new.runs(), 1);
    assert_each_request_has_its_own_secret(&old);
    assert_each_request_has_its_own_secret(&new);
}

#[tokio::test]
async fn a_waiting_call_does_not_reach_the_old_url_without_its_secret() {
    let host = host_with_one_slot();
    let old = start_upstream();
    let public = start_upstream();
    let call = call_waiting_on_the_old_version(&host, &old).await;

    let without_secret = json!({ "config": { "url": public.url }, "secrets": { "secret": null } });
    host.put(INSTALL, without_secret).await.expect(200);

    call.finish().await.expect(200);
    assert_eq!(old.runs() + public.runs(), 1);
    assert_each_request_has_its_own_secret(&old);
}

#[tokio::test]
async fn a_waiting_call_whose_install_is_deleted_sends_nothing() {
    let host = host_with_one_slot();
    let upstream = start_upstream();
    let call = call_waiting_on_the_old_version(&host, &upstream).await;

    host.delete(INSTALL).await.expect(204);

    assert_refused_as_gone(&call.finish().await);
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_waiting_call_does_not_reach_a_new_install_of_the_same_name_that_is_off() {
    let host = host_with_one_slot();
    let upstream = start_upstream();
    let call = call_waiting_on_the_old_version(&host, &upstream).await;

    host.delete(INSTALL).await.expect(204);
    host.put(INSTALL, version(&upstream, "new"))
        .await
        .expect(201);

    assert_refused_as_gone(&call.finish().await);
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn calls_that_race_edits_each_carry_the_secret_of_their_own_version() {
    let host = Toolbay::start();
    let upstream = start_upstream();
    host.put(INSTALL, version(&upstream, "0")).await.expect(201);
    host.activate(&["up_work"]).await;

    let edits = async {
        for number in 1..=40 {
            let next = version(&upstream, &number.to_string());
            host.put(INSTALL, next).await.expect(200);
        }
    };
    call_throughout(&host, edits, |answer| {
        answer.expect(200);
    })
    .await;

    assert_each_request_has_its_own_secret(&upstream);
}

#[tokio::test]
async fn calls_that_race_a_delete_run_whole_or_not_at_all() {
    let host = Toolbay::start();
    let upstream = start_upstream();

    let edits = async {
        for number in 1..=25 {
            let next = version(&upstream, &number.to_string());
            host.put(INSTALL, next).await.expect(201);
            let runs = upstream.runs();
            host.activate(&["up_work"]).await;
            eventually("calls are running", async || upstream.runs() > runs).await;
            host.delete(INSTALL).await.expect(204);
        }
    };
    call_throughout(&host, edits, |answer| {
        if answer.status != 200 {
            assert_refused_as_gone(answer);
        }
    })
    .await;

    assert_each_request_has_its_own_secret(&upstream);
}
