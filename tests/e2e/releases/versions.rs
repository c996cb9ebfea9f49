//! Stored code, and the stored versions of an install of each built-in source.

use serde_json::json;
use toolbay_harness::release::services::Services;
use toolbay_harness::release::{Deployment, Fixture, Release};

use super::{on_every_store, on_every_store_or_backup, result_of};

/// An install with three versions. Its tool's result names the one that served the call.
struct Versioned {
    owner: &'static str,
    install: &'static str,
    tool: &'static str,
}

const VERSIONED: [Versioned; 9] = [
    Versioned {
        owner: "admin",
        install: "mcp/crm",
        tool: "crm_work",
    },
    Versioned {
        owner: "admin",
        install: "connector/inline",
        tool: "inline_draft",
    },
    Versioned {
        owner: "admin",
        install: "connector/fetched",
        tool: "fetched_draft",
    },
    Versioned {
        owner: "operator",
        install: "zap-service/service",
        tool: "service_draft",
    },
    Versioned {
        owner: "admin",
        install: "function/repeat",
        tool: "function_repeat",
    },
    Versioned {
        owner: "admin",
        install: "agent/remote",
        tool: "agent_remote",
    },
    Versioned {
        owner: "admin",
        install: "agent/hosted",
        tool: "agent_hosted",
    },
    Versioned {
        owner: "admin",
        install: "skill/guide",
        tool: "skill_guide",
    },
    Versioned {
        owner: "admin",
        install: "plugin/notes",
        tool: "notes_version",
    },
];

async fn assert_serves(deployment: &Deployment, tool: &str, version: &str) {
    let result = result_of(&deployment.user("bob"), tool).await.to_string();
    assert!(
        result.contains(version),
        "{tool} gave {result}, and not {version}"
    );
}

#[tokio::test]
async fn a_rollback_reaches_each_stored_version() {
    on_every_store_or_backup(async |deployment| {
        for Versioned {
            owner,
            install,
            tool,
        } in VERSIONED
        {
            assert_serves(deployment, tool, "v3").await;
            for version in ["v2", "v1"] {
                let path = format!("installs/{install}/rollback");
                deployment
                    .user(owner)
                    .post(&path, json!({}))
                    .await
                    .expect(200);
                assert_serves(deployment, tool, version).await;
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_rollback_brings_back_a_plugins_source() {
    on_every_store(async |deployment| {
        let admin = deployment.user("admin");
        admin
            .post("installs/plugin/notes/rollback", json!({}))
            .await
            .expect(200);
        let code = admin.get("plugins/authored/notes").await.expect(200);
        assert_eq!(
            code["files"]["version.ts"],
            "export const version = \"v2\";\n"
        );
    })
    .await;
}

#[tokio::test]
async fn a_stored_bundle_runs_on_a_host_that_cannot_build_one() {
    for release in Release::all() {
        let without_node = [("$PATH", "/nonexistent")];
        let deployment = release.open_with(Fixture::Store, Services::start().await, &without_node);
        assert_serves(&deployment, "notes_version", "v3").await;
        assert_serves(&deployment, "notes_nested", "The guide, v3").await;
        assert_serves(&deployment, "function_repeat", "v3").await;
    }
}

#[tokio::test]
async fn a_stored_bundle_names_its_authors_file_when_it_fails() {
    on_every_store(async |deployment| {
        let answer = deployment.user("admin").call("notes_fail", json!({})).await;
        answer.refused_with(424, "tool_failed", "index.ts:");
    })
    .await;
}

#[tokio::test]
async fn a_stored_binding_places_a_connectors_arguments() {
    on_every_store(async |deployment| {
        let arguments = json!({ "id": 7, "fields": "title" });
        let read = deployment
            .user("bob")
            .call("inline_read", arguments)
            .await
            .result();
        assert_eq!(read["body"]["target"], "/inline/v3/drafts/7?fields=title");
    })
    .await;
}

#[tokio::test]
async fn a_skill_keeps_its_files() {
    on_every_store(async |deployment| {
        let bob = deployment.user("bob");
        let text = bob
            .call("skill_guide", json!({ "file": "notes/more.md" }))
            .await;
        assert_eq!(text.result()["content"], "Grüße, 世界");
        let bytes = bob.call("skill_guide", json!({ "file": "logo.bin" })).await;
        assert_eq!(bytes.result()["base64"], "AP8Q");
    })
    .await;
}
