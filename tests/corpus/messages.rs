//! Every kind of message that we send, to clients and to upstreams, against MCP's own schemas.

use std::time::Duration;

use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::mock::in_pieces;
use toolbay_harness::upstream::{Era, Upstream, answer, tool};

use crate::entries;
use crate::tools::register_all;

struct Revision(Value);

impl Revision {
    fn of(era: Era) -> Self {
        let name = if era == Era::Legacy {
            "2025-11-25.json"
        } else {
            "2026-07-28.json"
        };
        let path = entries("mcp-schema")
            .into_iter()
            .find(|path| path.ends_with(name))
            .unwrap();
        Self(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    #[track_caller]
    fn check(&self, definition: &str, message: &Value) {
        let mut schema = self.0.clone();
        schema["$ref"] = format!("#/$defs/{definition}").into();
        if let Err(error) = jsonschema::validate(&schema, message) {
            panic!("not a {definition} at {}: {error}", error.instance_path());
        }
    }

    #[track_caller]
    fn check_result(&self, definition: &str, message: &Value) {
        self.check("JSONRPCResultResponse", message);
        self.check(definition, &message["result"]);
    }
}

async fn check_era(era: Era) {
    let revision = Revision::of(era);
    let host = Toolbay::start();
    let upstream = Upstream::start(era, &[tool("work")]);
    register_all(&host).await;
    host.add_server("up", &upstream.url).await;
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;

    for query in ["", "?mode=search"] {
        let client = McpClient::connect(&host, era, query).await;
        revision.check_result(
            if era == Era::Legacy {
                "InitializeResult"
            } else {
                "DiscoverResult"
            },
            &client.greet().await.json(),
        );
        revision.check_result(
            "ListToolsResult",
            &client.ask("tools/list", json!({})).await,
        );
        revision.check(
            "JSONRPCErrorResponse",
            &client.ask("no/method", json!({})).await,
        );
    }
    let client = McpClient::connect(&host, era, "?mode=search").await;
    for name in [
        "up_work",
        "p_echo",
        "p_count",
        "p_trap",
        "p_shelved",
        "search_tools",
        "call_tool",
    ] {
        revision.check_result(
            "CallToolResult",
            &client
                .ask(
                    "tools/call",
                    json!({ "name": name, "arguments": { "query": "file" } }),
                )
                .await,
        );
    }
    let client = McpClient::connect(&host, era, "").await;
    revision.check(
        "JSONRPCErrorResponse",
        &client.ask("tools/call", json!({ "name": "nothing" })).await,
    );
    let with_progress = json!({ "name": "p_progress", "arguments": { "amount": 1 }, "_meta": { "progressToken": "t" } });
    let messages = Events::of(client.request("tools/call", with_progress))
        .await
        .rest()
        .await;
    revision.check("ProgressNotification", &messages[0]);
    revision.check_result("CallToolResult", &messages[1]);

    let mut events = Events::of(client.listen_request()).await;
    if era == Era::Modern {
        revision.check(
            "SubscriptionsAcknowledgedNotification",
            &events.next().await.unwrap(),
        );
        upstream.on_call(async |request| {
            let asking = answer(
                &request,
                r#"{"resultType":"input_required","requestState":"s"}"#,
            );
            in_pieces(
                "application/json",
                [asking.into_bytes()].into_iter(),
                Duration::ZERO,
            )
        });
        revision.check_result(
            "InputRequiredResult",
            &client.ask("tools/call", json!({ "name": "up_work" })).await,
        );
        for (version, definition) in [
            ("2026-07-28", "HeaderMismatchError"),
            ("2099-01-01", "UnsupportedProtocolVersionError"),
        ] {
            let meta = json!({ "io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {} });
            let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": meta } });
            let request = host
                .request("POST", "/v1/mcp")
                .header("mcp-protocol-version", version)
                .json(&message);
            revision.check(
                definition,
                &toolbay_harness::Answer::to(request).await.expect(400),
            );
        }
    }
    host.put("activation", json!({ "deactivate": ["p_echo"] }))
        .await
        .expect(200);
    revision.check("ToolListChangedNotification", &events.next().await.unwrap());
    host.send_sigterm();
    for last in events.rest().await {
        revision.check_result("SubscriptionsListenResult", &last);
    }

    // Before each session a legacy server is asked in the modern way, which its revision does not describe.
    for message in upstream
        .seen()
        .iter()
        .map(|request| request.json())
        .filter(|message| era == Era::Modern || message["method"] != "server/discover")
    {
        revision.check(
            if message["id"].is_null() {
                "ClientNotification"
            } else {
                "ClientRequest"
            },
            &message,
        );
    }
}

#[tokio::test]
async fn legacy_messages_fit_their_schema() {
    check_era(Era::Legacy).await;
}

#[tokio::test]
async fn modern_messages_fit_their_schema() {
    check_era(Era::Modern).await;
}
