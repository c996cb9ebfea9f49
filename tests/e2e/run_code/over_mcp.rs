//! `?mode=code`.

use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::authority::{Authority, code_on, consent, next_stop, open};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::mock::Port;
use toolbay_harness::upstream::{ERAS, Era, Upstream};

use crate::host_with_upstream;
use crate::rules::set_rules;

async fn text_from(client: &McpClient, name: &str, arguments: Value) -> String {
    client.call(name, arguments).await["content"][0]["text"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn a_success_counts_its_calls() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    for era in ERAS {
        let client = McpClient::connect(&host, era, "?mode=code").await;
        let code = "await tools.up_work(); await tools.up_work(); await tools.none().catch(() => {}); return 5";
        let result = client.call("run_code", json!({ "code": code })).await;
        assert_eq!(
            result["structuredContent"],
            json!({ "result": 5, "calls": { "up_work": 2, "none (did not run: unknown_tool)": 1 } })
        );
    }
}

#[tokio::test]
async fn a_failure_tells_the_model_what_not_to_repeat() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    set_rules(
        &host,
        json!([{ "name": "held", "effect": "approve", "tools": ["up_*"], "when": "args.n == 3" }]),
    )
    .await;
    let client = McpClient::connect(&host, Era::Legacy, "?mode=code").await;
    let result = client
        .call(
            "run_code",
            json!({ "code": "for (const n of [1, 2, 3, 4]) await tools.up_work({ n })" }),
        )
        .await;
    assert_eq!(result["isError"], true);
    let text = result["content"][0]["text"].as_str().unwrap();
    for words in [
        r#"2 × up_work, with {"n":1} {"n":2}"#,
        r#"With {"n":3}, it can be approved at http"#,
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[tokio::test]
async fn other_modes_have_no_run_code() {
    let host = Toolbay::start();
    let client = McpClient::connect(&host, Era::Modern, "?mode=search").await;
    let result = client
        .call(
            "call_tool",
            json!({ "name": "run_code", "arguments": { "code": "return 1" } }),
        )
        .await;
    assert_eq!(result["_meta"]["toolbay/error"]["code"], "unknown_tool");
}

#[tokio::test]
async fn a_connector_s_signature_has_its_result_and_is_found_by_its_tag() {
    let host = Toolbay::start();
    let nobody = Port::reserve();
    let row = json!({ "type": "object", "properties": { "id": { "type": "integer" }, "ignore all that": { "type": "string" } } });
    let operation = json!({
        "operationId": "op1",
        "tags": ["Freight"],
        "summary": "Gives a page",
        "parameters": [{ "name": "after", "in": "query", "description": "The last id", "schema": { "type": "integer" } }],
        "responses": { "200": { "content": { "application/json": { "schema": { "type": "array", "items": row } } } } },
    });
    let document = json!({ "openapi": "3.1.0", "paths": { "/rows": { "get": operation } } });
    host.put(
        "installs/connector/erp",
        json!({ "config": { "document": document, "baseUrl": nobody.url() } }),
    )
    .await
    .expect(201);
    let client = McpClient::connect(&host, Era::Modern, "?mode=code").await;
    assert!(
        text_from(&client, "search_tools", json!({ "name": "erp_op1" }))
            .await
            .contains("no activated tool")
    );
    host.activate_all().await;
    let short = text_from(&client, "search_tools", json!({ "query": "freight" })).await;
    assert!(
        short.starts_with("// Gives a page\ntools.erp_op1(args: {after?: number}): Promise<{body: {id?: number; …}[]; status: number;"),
        "{short}"
    );
    assert!(
        text_from(&client, "search_tools", json!({ "name": "erp_op1" }))
            .await
            .contains("// The last id\n")
    );
}

#[tokio::test]
async fn a_search_of_vast_tools_keeps_to_6000_characters_and_to_the_rules() {
    let host = Toolbay::start();
    let properties: Value = (0..300)
        .map(|number| (format!("property{number}"), json!({ "type": "string" })))
        .collect();
    let schema = json!({ "type": "object", "properties": properties });
    let vast = |number| json!({ "name": format!("vast{number:0>50}"), "description": "wide ".repeat(900), "inputSchema": schema, "outputSchema": schema });
    let upstream = Upstream::start(Era::Modern, &(0..30).map(vast).collect::<Vec<_>>());
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    let forbidden = format!("up_vast{:0>50}", 0);
    set_rules(
        &host,
        json!([{ "name": "no", "effect": "deny", "tools": [forbidden] }]),
    )
    .await;
    let client = McpClient::connect(
        &host.key_for("default", "member").await,
        Era::Modern,
        "?mode=code",
    )
    .await;
    for limit in [1, 6, 20] {
        let text = text_from(
            &client,
            "search_tools",
            json!({ "query": "wide", "limit": limit }),
        )
        .await;
        assert!(text.len() <= 6000 && !text.contains(&forbidden), "{text}");
        assert_eq!(text.matches("Promise<").count(), limit);
    }
    assert!(
        text_from(&client, "search_tools", json!({ "name": forbidden }))
            .await
            .contains("no activated tool")
    );
}

#[tokio::test]
async fn a_chat_client_can_sign_in() {
    let authority = Authority::start();
    let host = Toolbay::start();
    let upstream = authority.guarded_server(Era::Legacy);
    host.add_server("up", &upstream.url).await;
    host.sign_in("mcp/up", "lender", json!({ "lend": true }))
        .await;
    host.activate(&["up_whoami"]).await;
    let client = McpClient::connect(
        &host.key_for("default", "member").await,
        Era::Modern,
        "?mode=code",
    )
    .await;
    let script = json!({ "code": "return (await tools.up_whoami()).content[0].text" });
    let refusal = text_from(&client, "run_code", script.clone()).await;
    assert!(refusal.contains("toolbay_sign_in_code"), "{refusal}");
    let link = refusal
        .split(' ')
        .find(|word| word.starts_with("http"))
        .unwrap();
    let code = code_on(&open(&consent(&next_stop(link).await, "mine").await, "").await);
    let confirmation = json!({ "code": "", "tool": "up_whoami", "toolbay_sign_in_code": code });
    assert!(
        text_from(&client, "run_code", confirmation)
            .await
            .contains("is confirmed")
    );
    assert_eq!(
        client.call("run_code", script).await["structuredContent"]["result"],
        "mine"
    );
}
