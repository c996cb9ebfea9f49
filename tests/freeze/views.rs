//! What the release answers to reads, for a later binary to agree with.

use serde_json::{Value, json};
use toolbay_harness::release::{Deployment, PINNED_PROJECT};

const OF_EVERY_ORG: [&str; 14] = [
    "/v1/tools",
    "activation/projects",
    "audit?limit=1000",
    "keys",
    "me",
    "payments",
    "plugins/authored",
    "policy",
    "prices",
    "skills/authored",
    "usage?groupBy=day",
    "usage?groupBy=project",
    "usage?groupBy=tool",
    "usage?groupBy=user",
];

pub async fn record(deployment: &mut Deployment) {
    for user in ["operator", "admin", "neighbour"] {
        for path in OF_EVERY_ORG {
            record_one(deployment, user, "default", path).await;
        }
    }
    for path in [
        "catalog",
        "catalog?status=deleted",
        "catalog?q=featured",
        "sources",
    ] {
        record_one(deployment, "operator", "default", path).await;
    }
    for path in ["activation", "activation/changes"] {
        record_one(deployment, "admin", PINNED_PROJECT, path).await;
    }
    for path in ["installs", "mcp/servers", "plugins/authored/notes"] {
        record_one(deployment, "admin", "default", path).await;
    }
    record_one(deployment, "bound", "lab", "me").await;
    record_one(deployment, "alice", "default", "installs/mcp/lent").await;

    let listed = deployment.user("admin").get("installs").await.expect(200);
    for install in listed["installs"].as_array().unwrap() {
        let source = install["source"].as_str().unwrap();
        let name = install["name"].as_str().unwrap();
        let owner = if install["shared"] == true {
            "operator"
        } else {
            "admin"
        };
        record_one(
            deployment,
            owner,
            "default",
            &format!("installs/{source}/{name}"),
        )
        .await;
    }
    for path in [
        "installs/plugin/keyed/logs",
        "installs/plugin/compiled/logs",
    ] {
        record_one(deployment, "admin", "default", path).await;
    }
}

async fn record_one(deployment: &mut Deployment, user: &str, project: &str, path: &str) {
    let caller = deployment.user(user).in_project(project);
    let mut answer = caller.get(path).await.expect(200);
    forget_what_may_change(&mut answer);
    let view = json!({ "user": user, "project": project, "path": path, "answer": answer });
    deployment.manifest.views.push(view);
}

/// Drops what comes from the running host or its providers, and not from the store.
fn forget_what_may_change(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_what_may_change),
        Value::Object(members) => {
            members.remove("listedAt");
            members.remove("publicUrl");
            if members.get("builtIn") == Some(&Value::Bool(true)) {
                members.remove("digest");
                members.remove("configSchema");
            }
            // A review's digest is good only for the binary that gave it.
            if members.contains_key("definition") {
                members.remove("digest");
            }
            if let Some(Value::Array(withheld)) = members.get_mut("withheld") {
                for tool in withheld {
                    *tool = json!({ "name": tool["name"] });
                }
            }
            members.values_mut().for_each(forget_what_may_change);
        }
        _ => {}
    }
}
