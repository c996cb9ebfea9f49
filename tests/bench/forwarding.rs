//! A call through the `mcp` provider, beside the same upstream called directly.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::mock::Port;

use crate::load::Work;
use crate::table;

const EXPECTED: &str = "Echo: hello";

/// As little as a 2026-07-28 server can be, so that the figures are the gateway's.
fn start_upstream() -> String {
    let answer = async |body: Bytes| {
        let request: Value = serde_json::from_slice(&body).unwrap();
        let schema =
            json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] });
        let result = match request["method"].as_str().unwrap() {
            "server/discover" => json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }),
            "tools/list" => json!({ "tools": [{ "name": "echo", "inputSchema": schema }] }),
            _ => {
                let text = format!("Echo: {}", request["params"]["arguments"]["message"].as_str().unwrap());
                json!({ "resultType": "complete", "content": [{ "type": "text", "text": text }] })
            }
        };
        axum::Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
    };
    let port = Port::reserve();
    let url = format!("{}/mcp", port.url());
    port.serve(Router::new().route("/mcp", post(answer)));
    url
}

fn mcp_call(url: String, name: &str, key: &str) -> Arc<Work> {
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let params = json!({ "name": name, "arguments": { "message": "hello" }, "_meta": meta });
    let headers = [
        ("authorization", format!("Bearer {key}").as_str()),
        ("accept", "application/json, text/event-stream"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", name),
    ]
    .map(|(name, value)| (name, value.to_owned()));
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string().into();
    Arc::new(Work { url, headers: headers.into(), body, expected: EXPECTED })
}

pub async fn run() {
    let (host, upstream) = (Toolbay::start(), start_upstream());
    host.post("mcp/servers", json!({ "name": "up", "url": upstream, "secret": "a-secret-to-send" })).await.expect(201);
    host.activate_all().await;
    let key = host.key_for("default", "member").await.key;
    let over_rest = Work {
        url: format!("{}/v1/tools/call", host.url),
        headers: vec![("authorization", format!("Bearer {key}"))],
        body: json!({ "name": "up_echo", "arguments": { "message": "hello" } }).to_string().into(),
        expected: EXPECTED,
    };
    let rows = [
        ("The upstream, directly", mcp_call(upstream, "echo", "none")),
        ("Through toolbay, over REST", Arc::new(over_rest)),
        ("Through toolbay, over MCP", mcp_call(format!("{}/v1/mcp", host.url), "up_echo", &key)),
    ];
    for connections in [1, 64] {
        table::compare(&host, connections, &rows).await;
    }
    println!("\nThe host's memory after that load: {} MiB", host.memory_bytes() >> 20);
}
