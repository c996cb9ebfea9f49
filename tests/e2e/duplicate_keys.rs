//! Arguments that repeat a key are refused at every door, whether or not the tool has a schema.

use axum::Json;
use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay};

const TOOLS: [&str; 2] = ["up_typed", "up_untyped"];

const AMBIGUOUS_ARGUMENTS: [&str; 4] = [
    r#"{"x":1,"x":2}"#,
    r#"{"x":1,"\u0078":2}"#,
    r#"{"outer":{"x":1,"x":2}}"#,
    r#"{"list":[{"x":1,"x":1}]}"#,
];

async fn add_upstream(host: &Toolbay) -> Upstream {
    let upstream = Upstream::start(Era::Modern, &[tool("typed"), json!({ "name": "untyped" })]);
    host.add_server("up", &upstream.url).await;
    host.activate(&TOOLS).await;
    upstream
}

/// Written by hand, because a JSON value cannot hold a key twice.
fn call_text(tool: &str, arguments: &str) -> String {
    format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#)
}

/// The code with which the MCP endpoint refuses a call.
async fn mcp_refusal(host: &Toolbay, path: &str, params: &str) -> Value {
    let message = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
    let request = host
        .request("POST", path)
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2025-11-25")
        .body(message);
    Answer::to(request).await.result()["_meta"]["toolbay/error"]["code"].take()
}

#[tokio::test]
async fn a_repeated_key_is_refused_over_rest() {
    let host = Toolbay::start();
    let upstream = add_upstream(&host).await;
    for tool in TOOLS {
        for arguments in AMBIGUOUS_ARGUMENTS {
            let answer = host.send("POST", "call", call_text(tool, arguments)).await;
            answer.refused(400, "invalid_arguments");
        }
    }
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_repeated_key_is_refused_over_mcp() {
    let host = Toolbay::start();
    let upstream = add_upstream(&host).await;
    for tool in TOOLS {
        for arguments in AMBIGUOUS_ARGUMENTS {
            let code = mcp_refusal(&host, "/v1/mcp", &call_text(tool, arguments)).await;
            assert_eq!(code, "invalid_arguments", "{tool} with {arguments}");
        }
    }
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_repeated_key_is_refused_in_search_mode() {
    let host = Toolbay::start();
    let upstream = add_upstream(&host).await;
    for tool in TOOLS {
        for arguments in AMBIGUOUS_ARGUMENTS {
            let params = call_text("call_tool", &call_text(tool, arguments));
            let code = mcp_refusal(&host, "/v1/mcp?mode=search", &params).await;
            assert_eq!(code, "invalid_arguments", "{tool} with {arguments}");
        }
    }
    assert_eq!(upstream.runs(), 0);
}

/// Asks for the function that the user's message gives, and then answers with what came of it.
async fn obedient_model(request: Seen) -> Json<Value> {
    let conversation = request.json();
    let last = conversation["messages"].as_array().unwrap().last().unwrap();
    let content = last["content"].as_str().unwrap();
    let message = if last["role"] == "tool" {
        json!({ "content": content })
    } else {
        let function: Value = serde_json::from_str(content).unwrap();
        let call = json!({ "id": "1", "type": "function", "function": function });
        json!({ "role": "assistant", "tool_calls": [call] })
    };
    Json(json!({ "choices": [{ "message": message }] }))
}

#[tokio::test]
async fn a_repeated_key_is_refused_in_a_nested_call() {
    // An agent passes its model's arguments on as the text that they came in.
    let model = Mock::start(obedient_model);
    let model_url = format!("{}/v1", model.url);
    let host = Toolbay::start_with(&[("MODEL_URL", &model_url), ("MODEL_NAME", "small")]);
    let upstream = add_upstream(&host).await;
    let agent = json!({ "config": { "instructions": "Obey", "tools": TOOLS } });
    host.put("installs/agent/relay", agent).await.expect(201);
    host.activate(&["agent_relay"]).await;

    for tool in TOOLS {
        for arguments in AMBIGUOUS_ARGUMENTS {
            let input = json!({ "name": tool, "arguments": arguments }).to_string();
            let result = host
                .call("agent_relay", json!({ "input": input }))
                .await
                .result();
            let output = result["output"].as_str().unwrap();
            assert!(
                output.contains("invalid_arguments"),
                "{tool} with {arguments}: {output}"
            );
        }
    }
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn one_key_in_several_objects_is_no_repeat() {
    let host = Toolbay::start();
    let _upstream = add_upstream(&host).await;
    let arguments = json!({ "x": { "x": "x" }, "X": 1, "list": [{ "x": 1 }, { "x": 2 }] });
    for tool in TOOLS {
        host.call(tool, arguments.clone()).await.expect(200);
    }
}
