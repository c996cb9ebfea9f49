//! One server that plays a REST API with its description, an A2A agent and a model.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::mock::Seen;

/// The API's description. Its TRACE operation cannot be a tool, and is withheld.
pub fn document() -> Value {
    json!({
        "openapi": "3.1.0",
        "components": {
            "securitySchemes": { "key": { "type": "apiKey", "in": "header", "name": "x-api-key" } },
        },
        "security": [{ "key": [] }],
        "paths": {
            "/drafts": {
                "post": { "operationId": "draft", "summary": "Start a draft" },
                "trace": { "operationId": "trace" },
            },
            "/drafts/{id}": {
                "get": {
                    "operationId": "read",
                    "summary": "Read a draft",
                    "parameters": [
                        { "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } },
                        { "name": "fields", "in": "query", "schema": { "type": "string" } },
                    ],
                },
            },
        },
    })
}

pub(super) fn answer(request: &Seen, document: &Value) -> Response {
    let path = request.path();
    let body = if path == "/openapi.json" {
        document.clone()
    } else if let Some(base) = path.strip_suffix("/.well-known/agent-card.json") {
        json!({ "name": "Remote", "description": "Answers", "url": format!("{base}/rpc") })
    } else if path.ends_with("/rpc") {
        let message = json!({ "kind": "message", "parts": [{ "kind": "text", "text": path }] });
        json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": message })
    } else if path.ends_with("/chat/completions") {
        // The model repeats its instructions.
        let instructions = &request.json()["messages"][0]["content"];
        json!({ "choices": [{ "message": { "content": instructions } }] })
    } else {
        json!({ "target": request.target })
    };
    Json(body).into_response()
}
