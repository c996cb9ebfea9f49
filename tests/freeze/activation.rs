//! Activations with and without pins, and the orgs' policies.

use serde_json::json;
use toolbay_harness::release::{Deployment, PINNED_PROJECT, services};
use toolbay_harness::upstream::tool;

pub async fn activate(deployment: &Deployment) {
    let admin = deployment.user("admin");
    admin.activate_all().await;
    let change = json!({ "activate": ["absent_tool"], "deactivate": ["crm_off"] });
    admin.put("activation", change).await.expect(200);
    for project in ["lab", "capped"] {
        admin.in_project(project).activate(&["crm_work"]).await;
    }
    let neighbour = deployment.user("neighbour");
    neighbour
        .activate(&["shared_remember", "shared_recall"])
        .await;
}

pub async fn set_policies(deployment: &Deployment) {
    let imposed = json!({
        "budgets": [{ "calls": 1_000_000, "period": "month" }],
        "rateLimits": [{ "per": "org", "calls": 10_000, "seconds": 60 }],
    });
    deployment
        .host
        .put("policy?org=acme", imposed)
        .await
        .expect(200);
    let own = json!({
        "budgets": [
            { "project": "capped", "calls": 2, "period": "total" },
            { "cents": 1_000_000, "period": "day" },
        ],
        "rateLimits": [{ "per": "key", "tool": "crm_limited", "calls": 1, "seconds": 86_400 }],
    });
    deployment
        .user("admin")
        .put("policy", own)
        .await
        .expect(200);

    let neighbour = deployment.user("neighbour");
    neighbour
        .put("policy", json!({ "pin": true }))
        .await
        .expect(200);
    neighbour.activate(&["plain_work"]).await;
}

/// After it is pinned, `crm_drifted` changes and `crm_seasonal` leaves the listing.
pub async fn pin(deployment: &Deployment) {
    let admin = deployment.user("admin").in_project(PINNED_PROJECT);
    let list = async |tools: &[_]| {
        deployment.services.open_server.set_tools(tools);
        admin
            .post("installs/mcp/crm/refresh", json!({}))
            .await
            .expect(200);
    };
    let mut approved = tool("drifted");
    approved["description"] = "As it was approved".into();
    list(&[tool("work"), tool("seasonal"), approved]).await;

    let names = [
        "absent_tool",
        "agent_hosted",
        "agent_remote",
        "compiled_echo",
        "crm_drifted",
        "crm_seasonal",
        "crm_work",
        "fetched_draft",
        "function_repeat",
        "inline_draft",
        "keyed_version",
        "notes_version",
        "service_draft",
        "shared_echo",
        "skill_guide",
    ];
    let change = json!({ "activate": names, "pin": true });
    admin.put("activation", change).await.expect(200);
    list(&services::tools()).await;
}
