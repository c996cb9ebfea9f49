//! Schemathesis against `/openapi.json`.

use serde_json::json;
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{guests, peer_command, succeed};

/// So that some requests are about what exists.
const CONFIG: &str = r#"
[[operations]]
include-path-regex = "/installs/"
include-method = ["GET", "POST"]
parameters = { "path.source" = "mcp", "path.name" = "up" }
[[operations]]
include-path = "/v1/tools/catalog/{id}"
parameters = { "path.id" = "com.acme_mcp" }
[[operations]]
include-path = "/v1/tools/prices/{tool}"
parameters = { "path.tool" = "up_work" }
[[operations]]
include-name = "GET /v1/tools/plugins/authored/{name}"
parameters = { "path.name" = "p" }
"#;

#[tokio::test(flavor = "multi_thread")]
async fn no_request_gets_a_500_or_a_reply_outside_its_schema() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let registry = Registry::start(vec![row(
        "com.acme/mcp",
        json!({ "remotes": [{ "type": "streamable-http", "url": upstream.url }] }),
    )]);
    let host = registry.host();
    host.post("catalog/sync", json!({})).await.expect(200);
    host.add_server("up", &upstream.url).await;
    host.send("PUT", "plugins/authored/p", guests::handwritten("", ""))
        .await
        .expect(201);
    host.post(
        "skills",
        json!({ "name": "s", "description": "d", "content": "c" }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    host.call("up_work", json!({})).await.result();

    let folder = tempfile::tempdir().unwrap();
    // 502 and 503 are the answers of a host that has no model, and of an upstream that has no OAuth.
    let checks = "[checks.not_a_server_error]\nexpected-statuses = [\"2xx\", \"3xx\", \"4xx\", \"502\", \"503\"]\n";
    std::fs::write(
        folder.path().join("schemathesis.toml"),
        format!("{checks}{CONFIG}"),
    )
    .unwrap();
    let mut command = peer_command("schemathesis", None);
    command.current_dir(&folder).args([
        "run",
        &format!("{}/openapi.json", host.url),
        "--header",
        &format!("Authorization: Bearer {}", host.key),
    ]);
    command.args([
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]);
    println!(
        "{}",
        succeed(command.args([
            "--seed",
            "1",
            "--max-examples",
            "25",
            "--phases",
            "coverage,fuzzing",
            "--no-color"
        ]))
    );
}
