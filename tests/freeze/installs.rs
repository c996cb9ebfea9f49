//! Installs of every built-in source, and of a mounted one.
//!
//! An org's secret is `fake-<source>-<install>-<name>`, so a test can tell its value from the
//! variable that an export names for it.

use serde_json::{Value, json};
use toolbay_harness::release::{Deployment, web};
use toolbay_harness::{Api, guests};

const LATEST_VERSION: u32 = 3;

pub async fn create(deployment: &Deployment) {
    for version in 1..=LATEST_VERSION {
        write_version(deployment, version).await;
    }
    build_plugins_with_state(deployment).await;
    install_the_component(deployment).await;

    // A key that is written into the config is no secret to the host, and has to go on working.
    let url = format!(
        "{}/plain?api_key=fake-key-in-query",
        deployment.services.open_server.url
    );
    let config = json!({ "url": url, "headers": { "x-api-key": "fake-key-in-header" } });
    let neighbour = deployment.user("neighbour");
    put(&neighbour, "mcp/plain", json!({ "config": config })).await;
}

pub async fn put(caller: &Api, install: &str, request: Value) {
    let answer = caller.put(&format!("installs/{install}"), request).await;
    assert!(answer.status < 300, "{install}: {}", answer.text);
}

/// A call to each of these installs shows `v` and the number of the version that served it.
async fn write_version(deployment: &Deployment, version: u32) {
    let admin = deployment.user("admin");
    let server = &deployment.services.open_server.url;
    let web = &deployment.services.web.url;

    let request = json!({
        "config": { "url": format!("{server}/crm/v{version}") },
        "secrets": { "secret": "fake-mcp-crm-secret" },
        "limits": { "timeoutMs": 25_000 },
    });
    put(&admin, "mcp/crm", request).await;

    let request = json!({
        "config": { "document": web::document(), "baseUrl": format!("{web}/inline/v{version}") },
        "secrets": { "key": "fake-connector-inline-key" },
    });
    put(&admin, "connector/inline", request).await;

    let request = json!({
        "config": { "documentUrl": format!("{web}/openapi.json"), "baseUrl": format!("{web}/fetched/v{version}") },
        "secrets": { "key": "fake-connector-fetched-key" },
    });
    put(&admin, "connector/fetched", request).await;

    let request = json!({
        "config": { "document": web::document().to_string(), "baseUrl": format!("{web}/service/v{version}") },
        "secrets": { "key": "fake-zap-service-service-key" },
    });
    put(&deployment.host, "zap-service/service", request).await;

    let source = format!("export default ({{ input }}) => `v{version} ${{input ?? ''}}`");
    let request = json!({ "config": { "description": "Repeats its input", "source": source } });
    put(&admin, "function/repeat", request).await;

    let request = json!({
        "config": { "url": format!("{web}/remote/v{version}") },
        "secrets": { "secret": "fake-agent-remote-secret" },
    });
    put(&admin, "agent/remote", request).await;

    let config = json!({ "instructions": format!("Say v{version}"), "tools": ["crm_work"] });
    put(&admin, "agent/hosted", json!({ "config": config })).await;

    let skill = json!({
        "name": "guide",
        "description": "A guide",
        "content": format!("The guide, v{version}"),
        "files": { "notes/more.md": "Grüße, 世界", "logo.bin": { "base64": "AP8Q" } },
    });
    admin.post("skills", skill).await.expect(201);

    let settings = json!({ "name": "notes", "tools": ["skill_guide"] });
    build_plugin(&admin, version, settings).await;
}

async fn build_plugin(admin: &Api, version: u32, mut request: Value) {
    request["files"] = json!({
        "index.ts": include_str!("plugin.ts"),
        "version.ts": format!("export const version = \"v{version}\";\n"),
    });
    admin.post("plugins/build", request).await.expect(201);
}

/// They have the code of `notes`, and differ in their secrets.
async fn build_plugins_with_state(deployment: &Deployment) {
    let admin = deployment.user("admin");
    let web = &deployment.services.web.url;
    let build = async |name: &str, secrets: Value| {
        let request = json!({
            "name": name,
            "provider": "token",
            "allow": [web],
            "config": { "url": format!("{web}/{name}") },
            "secrets": secrets,
        });
        build_plugin(&admin, LATEST_VERSION, request).await;
    };
    let secrets =
        json!({ "token": "fake-plugin-keyed-token", "account": "fake-plugin-keyed-account" });
    build("keyed", secrets).await;
    build("personal", json!({})).await;
    build("rotated", json!({})).await;
    build("strict", json!({ "account": "fake-plugin-strict-account" })).await;

    let request = json!({
        "allow": [web],
        "config": { "url": format!("{web}/strict") },
        "requireUserCredential": true,
    });
    put(&admin, "plugin/strict", request).await;
}

/// The one component is an org's plugin, and a mounted source with a shared install.
async fn install_the_component(deployment: &Deployment) {
    deployment
        .user("admin")
        .send("PUT", "plugins/authored/compiled", guests::probe())
        .await
        .expect(201);

    let operator = &deployment.host;
    operator
        .send("PUT", "sources/probe?rank=50", guests::probe())
        .await
        .expect(201);
    let request = json!({
        "config": { "origins": [deployment.services.web.url] },
        "secrets": { "token": "fake-probe-shared-token" },
        "shared": true,
        "identity": true,
    });
    put(operator, "probe/shared", request).await;
}
