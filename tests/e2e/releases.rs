//! What every release has stored, opened with the binary under test and used.
//! `tests/freeze` makes the fixtures, and shows what is in them.

mod catalog;
mod files;
mod idempotency;
mod keys;
mod oauth;
mod payments;
mod pins;
mod policy;
mod secrets;
mod state;
mod versions;
mod views;

use serde_json::{Value, json};
use toolbay_harness::Api;
use toolbay_harness::release::{Deployment, Fixture, Release};

/// Runs the check on a fresh copy of every release's store.
async fn on_every_store(check: impl AsyncFn(&Deployment)) {
    for release in Release::all() {
        check(&release.open(Fixture::Store).await).await;
    }
}

/// As [`on_every_store`], and on every release's backup too. One check of each kind of row uses this.
async fn on_every_store_or_backup(check: impl AsyncFn(&Deployment)) {
    for release in Release::all() {
        for fixture in [Fixture::Store, Fixture::Backup] {
            check(&release.open(fixture).await).await;
        }
    }
}

/// Lists every install again, as a host does when it brings new providers.
async fn refresh_every_install(deployment: &Deployment) {
    for user in ["operator", "admin", "neighbour"] {
        let owner = deployment.user(user);
        let org = owner.get("me").await.expect(200)["org"].take();
        let listed = owner.get("installs").await.expect(200);
        let installs = listed["installs"].as_array().unwrap();
        for install in installs.iter().filter(|install| install["org"] == org) {
            let source = install["source"].as_str().unwrap();
            let name = install["name"].as_str().unwrap();
            let path = format!("installs/{source}/{name}/refresh");
            let refreshed = owner.post(&path, json!({})).await.expect(200);
            assert_eq!(refreshed["status"], "ok", "{refreshed}");
        }
    }
}

/// Calls a tool with the fewest arguments that it takes.
async fn result_of(caller: &Api, tool: &str) -> Value {
    let arguments = if tool.starts_with("agent_") {
        json!({ "input": "Hello" })
    } else {
        json!({})
    };
    let answer = caller.call(tool, arguments).await;
    assert_eq!(answer.status, 200, "{tool}: {}", answer.text);
    answer.result()
}
