//! An exported org file and a compiled component. The command line blocks its thread, so the
//! tests that run it keep other threads for the mocks.

use std::fs;
use std::path::Path;

use serde_json::json;
use toolbay_harness::mock::Mock;
use toolbay_harness::release::services::Services;
use toolbay_harness::release::{Fixture, PINNED_PROJECT, Release};
use toolbay_harness::{Api, Toolbay, succeed};

use super::result_of;

/// Gives each variable that the file names the value of that secret in the stores.
fn apply(caller: &Api, files: &Path) -> String {
    let mut command = caller.cli(&["apply", "-f", "org.yaml"]);
    let text = fs::read_to_string(files.join("org.yaml")).unwrap();
    for rest in text.split("env:SECRET_").skip(1) {
        let name: String = rest
            .chars()
            .take_while(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
            .collect();
        let value = format!("fake-{}", name.to_lowercase().replace('_', "-"));
        command.env(format!("SECRET_{name}"), value);
    }
    succeed(command.current_dir(files))
}

fn component(files: &Path) -> Vec<u8> {
    fs::read(files.join("component.wasm")).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exported_org_applies_to_an_empty_host() {
    for release in Release::all() {
        let files = release.files();
        let services = Services::start().await;
        let host = Toolbay::start_with(&services.settings());
        host.send("PUT", "sources/probe", component(files.path()))
            .await
            .expect(201);
        // Only a SuperAdmin can write the file's imposed rules.
        let admin = host.key_for("acme", "superadmin").await;
        apply(&admin, files.path());

        let pinned = admin.in_project(PINNED_PROJECT);
        for tool in [
            "crm_work",
            "fetched_draft",
            "function_repeat",
            "agent_remote",
            "agent_hosted",
            "skill_guide",
            "notes_version",
        ] {
            let result = result_of(&pinned, tool).await.to_string();
            assert!(result.contains("v3"), "{tool} gave {result}");
        }
        for tool in ["compiled_echo", "machine_whoami", "inline_draft"] {
            result_of(&admin, tool).await;
        }
        let sent = services.web_request("/inline/v3/drafts");
        assert_eq!(sent.header("x-api-key"), "fake-connector-inline-key");
        admin
            .call("crm_off", json!({}))
            .await
            .refused(403, "not_activated");
        assert_eq!(
            admin.challenge("crm_upfront").await["accepts"][0]["amount"],
            "2500"
        );
        result_of(&admin, "crm_limited").await;
        admin
            .call("crm_limited", json!({}))
            .await
            .refused(429, "rate_limited");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exported_org_changes_nothing_in_the_store_that_it_came_from() {
    for release in Release::all() {
        let files = release.files();
        let deployment = release.open(Fixture::Store).await;
        let report = apply(&deployment.user("admin"), files.path());
        assert!(report.ends_with("Nothing to change.\n"), "{report}");
    }
}

#[tokio::test]
async fn a_compiled_component_runs_as_a_new_plugin() {
    for release in Release::all() {
        let host = Toolbay::start();
        let component = component(release.files().path());
        host.send("PUT", "plugins/authored/old", component)
            .await
            .expect(201);
        host.activate_all().await;
        let entry = json!({ "key": "note", "value": [1, "two"] });
        assert_eq!(host.call("old_remember", entry).await.result(), true);
        let recalled = host.call("old_recall", json!({ "key": "note" })).await;
        assert_eq!(recalled.result(), json!([1, "two"]));
    }
}

#[tokio::test]
async fn a_compiled_component_reaches_the_hosts_interfaces_as_a_new_source() {
    for release in Release::all() {
        let host = Toolbay::start();
        let api = Mock::start(async |_| "pong");
        let component = component(release.files().path());
        host.send("PUT", "sources/probe", component)
            .await
            .expect(201);
        let request = json!({
            "config": { "origins": [api.url] },
            "tools": ["old_echo"],
            "secrets": { "token": "fake-new-token" },
        });
        host.install_probe("old", request).await;

        let fetch = json!({ "url": api.url, "headers": { "x-token": "{token}" } });
        assert_eq!(host.call("old_fetch", fetch).await.result()["body"], "pong");
        assert_eq!(api.seen()[0].header("x-token"), "fake-new-token");
        let nested = json!({ "calls": [["old_echo", { "number": 1 }]] });
        assert_eq!(
            host.call("old_nested", nested).await.result(),
            json!([{ "number": 1 }])
        );
        assert_eq!(result_of(&host, "old_granted").await, json!(["old_echo"]));
        for tool in ["old_sleep", "old_progress"] {
            host.call(tool, json!({ "amount": 1 })).await.result();
        }
    }
}
