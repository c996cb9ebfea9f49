use serde_json::json;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::ERAS;
use toolbay_harness::{Toolbay, column};

use crate::host_with_probe;

async fn host_with_invoices() -> Toolbay {
    let definitions = json!([
        { "name": "sendEmail", "description": "Send a message, which may mention an invoice" },
        { "name": "createInvoice", "description": "Bill a customer", "inputSchema": { "type": "object", "required": ["total"] } },
        { "name": "void_invoice", "description": "Cancel an invoice" },
        { "name": "weather", "description": "The forecast" },
    ]);
    let host = host_with_probe(json!({ "config": { "definitions": definitions } })).await;
    host.put("activation", json!({ "deactivate": ["p_void_invoice"] }))
        .await
        .expect(200);
    host
}

async fn found(host: &Toolbay, query: &str) -> Vec<String> {
    let page = host.get(&format!("/v1/tools?{query}")).await.expect(200);
    column(&page["tools"], "name")
}

#[tokio::test]
async fn a_query_gives_ranked_pages_that_filters_narrow() {
    let host = host_with_invoices().await;
    assert_eq!(
        found(&host, "q=creating+invoices").await,
        ["p_createInvoice", "p_void_invoice", "p_sendEmail"]
    );
    assert_eq!(
        found(&host, "q=creating+invoices&activated=1").await,
        ["p_createInvoice", "p_sendEmail"]
    );
    let cursor = host
        .get("/v1/tools?q=creating+invoices&limit=2")
        .await
        .expect(200)["nextCursor"]
        .take();
    assert_eq!(
        found(
            &host,
            &format!(
                "q=creating+invoices&limit=2&cursor={}",
                cursor.as_str().unwrap()
            )
        )
        .await,
        ["p_sendEmail"]
    );
}

#[tokio::test]
async fn a_query_finds_a_tool_that_came_after_the_last_search() {
    let host = host_with_invoices().await;
    assert!(found(&host, "q=%22zebra%22+OR+%25*(").await.is_empty());
    host.post(
        "skills",
        json!({ "name": "zoo", "description": "Feeding zebras", "content": "c" }),
    )
    .await
    .expect(201);
    assert_eq!(found(&host, "q=zebra").await, ["skill_zoo"]);
}

#[tokio::test]
async fn search_mode_lists_two_tools_that_reach_only_what_is_activated() {
    let host = host_with_invoices().await;
    for era in ERAS {
        let client = McpClient::connect(&host, era, "?mode=search").await;
        assert_eq!(client.tool_names().await, ["search_tools", "call_tool"]);
        let found = client
            .call("search_tools", json!({ "query": "invoice" }))
            .await["structuredContent"]["tools"]
            .take();
        assert_eq!(column(&found, "name"), ["p_createInvoice", "p_sendEmail"]);
        assert_eq!(found[0]["inputSchema"]["required"], json!(["total"]));
        let run = async |name: &str| {
            client
                .call(
                    "call_tool",
                    json!({ "name": name, "arguments": { "total": 5 } }),
                )
                .await
        };
        assert_eq!(
            run("p_createInvoice").await["structuredContent"],
            json!({ "total": 5 })
        );
        assert_eq!(
            run("p_void_invoice").await["_meta"]["toolbay/error"]["code"],
            "not_activated"
        );
        assert!(
            run("p_guessed").await["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains("Search again")
        );
        assert_eq!(
            client.call("search_tools", json!({})).await["isError"],
            true
        );
    }
    assert_eq!(
        column(&host.records().await, "resource")[..3],
        ["p_createInvoice", "p_void_invoice", "p_guessed"]
    );
}
