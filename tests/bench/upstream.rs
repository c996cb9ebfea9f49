//! As little as an MCP server of both eras can be, so that the figures are the gateways'.

use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use serde_json::{Value, json};
use toolbay_harness::mock::Port;

pub const ARGUMENTS: &str = r#"{"message":"hello"}"#;
pub const EXPECTED: &str = "Echo: hello";

/// Its first tool is `echo`. Gives its URL.
pub fn start(tools: usize) -> String {
    let schema = json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] });
    let names =
        std::iter::once("echo".to_owned()).chain((1..tools).map(|number| format!("tool{number}")));
    let listed: &'static Value = Box::leak(Box::new(
        names.map(|name| json!({ "name": name, "description": "Says it back", "inputSchema": schema })).collect(),
    ));
    let answer = move |body: Bytes| async move {
        let request: Value = serde_json::from_slice(&body).unwrap();
        let params = &request["params"];
        let capabilities = || json!({ "tools": {} });
        let mut result = match request["method"].as_str().unwrap() {
            "tools/call" => {
                json!({ "content": [{ "type": "text", "text": format!("Echo: {}", params["arguments"]["message"].as_str().unwrap()) }] })
            }
            "tools/list" => json!({ "tools": listed, "ttlMs": 3_600_000, "cacheScope": "public" }),
            "server/discover" => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities(), "ttlMs": 3_600_000, "cacheScope": "public" })
            }
            "initialize" => {
                json!({ "protocolVersion": params["protocolVersion"], "capabilities": capabilities(), "serverInfo": { "name": "up", "version": "1" } })
            }
            _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
            _ => json!({}),
        };
        result["resultType"] = "complete".into();
        axum::Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
            .into_response()
    };
    let port = Port::reserve();
    let url = format!("{}/mcp", port.url());
    port.serve(Router::new().route("/mcp", post(answer)));
    url
}
