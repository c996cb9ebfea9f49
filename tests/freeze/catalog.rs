//! A synced and curated catalog, and a server that was enabled from it.

use serde_json::{Value, json};
use toolbay_harness::registry::{OFFICIAL, row};
use toolbay_harness::release::Deployment;
use toolbay_harness::release::services::Services;

pub fn rows(services: &Services) -> Vec<Value> {
    let listing = |name: &str| {
        let remote = json!({
            "type": "streamable-http",
            "url": format!("{}/{name}", services.open_server.url),
            "headers": [{ "name": "Authorization", "value": "Bearer {token}" }],
        });
        let server = json!({ "title": format!("The {name} server"), "remotes": [remote] });
        row(&format!("example.{name}/mcp"), server)
    };
    let mut rows = Vec::from(["enabled", "featured", "hidden"].map(listing));
    for status in ["deprecated", "deleted"] {
        let mut row = listing(status);
        row["_meta"][OFFICIAL]["status"] = status.into();
        rows.push(row);
    }
    rows
}

pub async fn fill(deployment: &Deployment) {
    let operator = &deployment.host;
    operator.post("catalog/sync", json!({})).await.expect(200);
    let featured =
        json!({ "featured": true, "official": true, "logo": "https://featured.example/logo.png" });
    operator
        .patch("catalog/example.featured_mcp", featured)
        .await
        .expect(200);
    operator
        .patch("catalog/example.hidden_mcp", json!({ "hidden": true }))
        .await
        .expect(200);

    let enable =
        json!({ "listing": "example.enabled_mcp", "secret": "fake-mcp-enabled-example-token" });
    let admin = deployment.user("admin");
    admin.post("mcp/servers", enable).await.expect(201);
}
