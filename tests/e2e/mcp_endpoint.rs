//! Lists and calls at the MCP endpoint.

use serde_json::{Value, json};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{ERAS, Era, Upstream, reply, tool};
use toolbay_harness::{Answer, Toolbay, column};

use crate::{host_with_probe, host_with_upstream};

#[tokio::test]
async fn a_result_passes_intact_between_any_two_eras() {
    let members = r#""content":[{"type":"image","data":"AAAA","mimeType":"image/png","x":1},{"type":"resource_link","uri":"file:///a","name":"a"}],"structuredContent":{"id":9007199254740993,"exact":1.10},"_meta":{"k":"v"},"unknown":[]"#;
    for upstream_era in ERAS {
        let (host, upstream) = host_with_upstream(upstream_era).await;
        upstream.always_answer(&format!("{{{members}}}"));
        for (era, added) in [
            (Era::Legacy, ""),
            (Era::Modern, r#","resultType":"complete""#),
        ] {
            let client = McpClient::connect(&host, era, "").await;
            assert_eq!(client.tool_names().await, ["up_work"]);
            let params =
                json!({ "name": "up_work", "arguments": { "n": 9_007_199_254_740_993_u64 } });
            let answer =
                Answer::to(client.request_with_id(Some("9007199254740993"), "tools/call", params))
                    .await;
            assert_eq!(
                answer.text,
                format!(
                    r#"{{"jsonrpc":"2.0","id":9007199254740993,"result":{{{members}{added}}}}}"#
                )
            );
        }
        assert!(
            upstream
                .received("tools/call")
                .iter()
                .all(|call| call.body.contains("9007199254740993"))
        );
        assert_eq!(column(&host.records().await, "outcome"), ["ok", "ok"]);
    }
}

#[tokio::test]
async fn another_source_s_value_comes_in_both_forms_of_content() {
    let host = host_with_probe(json!({})).await;
    for (era, structured) in [
        (Era::Legacy, json!({ "result": "xxx" })),
        (Era::Modern, json!("xxx")),
    ] {
        let client = McpClient::connect(&host, era, "").await;
        let object = client.call("p_echo", json!({ "a": "é\n" })).await;
        assert_eq!(
            object["content"],
            json!([{ "type": "text", "text": r#"{"a":"é\n"}"# }])
        );
        assert_eq!(object["structuredContent"], json!({ "a": "é\n" }));
        let text = client.call("p_huge", json!({ "amount": 3 })).await;
        assert_eq!(text["content"][0]["text"], "xxx");
        assert_eq!(text["structuredContent"], structured);
    }
}

#[tokio::test]
async fn the_list_is_the_project_s_callable_tools_in_private_pages() {
    let tools: Vec<_> = (0..620)
        .map(|number| tool(&format!("t{number:03}")))
        .collect();
    let host = host_with_probe(json!({})).await;
    let upstream = Upstream::start(Era::Modern, &tools);
    host.add_server("up", &upstream.url).await;
    host.in_project("blue").activate_all().await;
    host.in_project("blue")
        .put("activation", json!({ "deactivate": ["up_t000"] }))
        .await
        .expect(200);
    let client = McpClient::connect(&host, Era::Modern, "?project=blue").await;
    let first = client.ask("tools/list", json!({})).await["result"].take();
    let second = client
        .ask("tools/list", json!({ "cursor": first["nextCursor"] }))
        .await["result"]
        .take();
    assert_eq!(first["cacheScope"], "private");
    assert_eq!(second["cacheScope"], "private");
    assert_eq!(second.get("nextCursor"), None);
    let mut expected = host.tool_names().await;
    expected.retain(|name| name != "p_shelved" && name != "up_t000");
    assert_eq!(
        [
            column(&first["tools"], "name"),
            column(&second["tools"], "name")
        ]
        .concat(),
        expected
    );
    assert_eq!(
        client
            .ask("tools/list", json!({ "cursor": "made-up" }))
            .await["error"]["code"],
        -32602
    );
    assert!(
        McpClient::connect(&host.in_project("red"), Era::Legacy, "")
            .await
            .tool_names()
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn schemas_that_an_old_client_would_choke_on_are_spelled_out_for_it() {
    let definitions = json!([
        { "name": "bare" },
        { "name": "loose", "inputSchema": { "properties": { "any": true, "none": false } }, "outputSchema": { "type": "array" } },
    ]);
    let host = host_with_probe(json!({ "config": { "definitions": definitions } })).await;
    let listed = async |era| {
        McpClient::connect(&host, era, "")
            .await
            .ask("tools/list", json!({}))
            .await["result"]["tools"]
            .take()
    };
    let old = listed(Era::Legacy).await;
    let new = listed(Era::Modern).await;
    assert_eq!(old[0]["inputSchema"], json!({ "type": "object" }));
    assert_eq!(new[0]["inputSchema"], json!({ "type": "object" }));
    assert_eq!(
        old[1]["inputSchema"],
        json!({ "type": "object", "properties": { "any": {}, "none": { "not": {} } } })
    );
    assert_eq!(
        new[1]["inputSchema"],
        json!({ "type": "object", "properties": { "any": true, "none": false } })
    );
    assert_eq!(old[1].get("outputSchema"), None);
    assert_eq!(new[1]["outputSchema"], json!({ "type": "array" }));
}

#[tokio::test]
async fn each_refusal_that_the_model_is_told_of_is_recorded_as_over_rest() {
    let host = host_with_probe(json!({})).await;
    host.install_probe(
        "strict",
        json!({ "config": { "definitions": [{ "name": "on", "inputSchema": { "required": ["a"] } }] } }),
    )
    .await;
    host.put("activation", json!({ "deactivate": ["p_echo"] }))
        .await
        .expect(200);
    let client = McpClient::connect(&host, Era::Modern, "").await;
    for (name, code, words) in [
        ("p_echo", "not_activated", "Tell the user"),
        (
            "strict_on",
            "invalid_arguments",
            "/a: it is required. Correct",
        ),
        ("p_trap", "trap", "will not help"),
    ] {
        let result = client.call(name, json!({})).await;
        assert_eq!(result["isError"], true);
        assert_eq!(result["_meta"]["toolbay/error"]["code"], code);
        assert!(
            result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains(words),
            "{result}"
        );
    }
    assert_eq!(
        client.ask("tools/call", json!({ "name": "nothing" })).await["error"]["code"],
        -32602
    );
    assert_eq!(
        client.ask("tools/call", json!({})).await["error"]["code"],
        -32602
    );
    let mismatched = Answer::to(client.request(
        "tools/call",
        json!({ "name": "p_count", "_meta": { "io.modelcontextprotocol/clientCapabilities": 1 } }),
    ))
    .await;
    assert_eq!(mismatched.expect(400)["error"]["code"], -32602);
    host.send("POST", "/v1/mcp", " ".repeat(5 << 20))
        .await
        .refused(413, "too_large");
    assert_eq!(
        column(&host.records().await, "outcome"),
        [
            "denied", "invalid", "error", "invalid", "invalid", "invalid", "invalid"
        ]
    );
}

#[tokio::test]
async fn a_foreign_site_or_a_foreign_project_is_turned_away() {
    let host = Toolbay::start_with(&[("ALLOWED_HOSTS", "tools.example")]);
    let client = McpClient::connect(&host, Era::Legacy, "").await;
    let with = async |name: &str, value: &str| {
        Answer::to(client.request("ping", json!({})).header(name, value)).await
    };
    with("origin", "https://evil.example").await.refused_with(
        403,
        "forbidden",
        "TOOLBAY_ALLOWED_HOSTS",
    );
    with("host", "evil.example").await.refused(403, "forbidden");
    with("host", "tools.example").await.expect(200);
    let bound = host
        .mint(json!({ "user": "u", "role": "member", "project": "blue" }))
        .await;
    McpClient::connect(&bound, Era::Modern, "?project=red")
        .await
        .greet()
        .await
        .refused(403, "forbidden");
    McpClient::connect(&host.in_project("blue"), Era::Modern, "?project=red")
        .await
        .greet()
        .await
        .refused_with(400, "invalid_request", "disagree");
}

#[tokio::test]
async fn what_is_no_request_gets_its_json_rpc_error() {
    let host = Toolbay::start();
    struct Case {
        body: &'static str,
        status: u16,
        code: Value,
    }
    let cases = [
        Case {
            body: "{nope",
            status: 400,
            code: json!(-32700),
        },
        Case {
            body: r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#,
            status: 400,
            code: json!(-32600),
        },
        Case {
            body: r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#,
            status: 400,
            code: json!(-32600),
        },
        Case {
            body: r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}"#,
            status: 400,
            code: json!(-32602),
        },
        Case {
            body: r#"{"jsonrpc":"2.0","id":1,"method":"logging/setLevel"}"#,
            status: 200,
            code: json!(-32601),
        },
        Case {
            body: r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
            status: 202,
            code: Value::Null,
        },
        Case {
            body: r#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
            status: 202,
            code: Value::Null,
        },
    ];
    for Case { body, status, code } in cases {
        assert_eq!(
            host.send("POST", "/mcp", body).await.expect(status)["error"]["code"],
            code,
            "{body}"
        );
    }
    let old = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "protocolVersion": "2024-11-05" } });
    assert_eq!(
        host.post("/mcp", old).await.result()["protocolVersion"],
        "2024-11-05"
    );
    host.delete("/mcp").await.expect(405);
}

#[tokio::test]
async fn an_input_required_round_trip_passes_through_only_for_the_call_that_began_it() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    let question = json!({ "name": { "method": "elicitation/create", "params": { "message": "Who?", "requestedSchema": { "type": "object" } } } });
    let asking = json!({ "resultType": "input_required", "inputRequests": question, "requestState": "upstream-state" })
        .to_string();
    upstream.on_call(move |request| {
        let has_answers = request.json()["params"]["inputResponses"].is_object();
        std::future::ready(reply(
            &request,
            if has_answers {
                r#"{"content":[]}"#
            } else {
                &asking
            },
        ))
    });
    let mut params = json!({ "name": "up_work", "arguments": { "a": 1, "b": 2 } });
    params["_meta"] = json!({ "io.modelcontextprotocol/clientCapabilities": { "elicitation": {}, "extensions": { "x/tasks": {} } } });
    let first = McpClient::connect(&host, Era::Modern, "")
        .await
        .ask("tools/call", params.clone())
        .await["result"]
        .take();
    assert_eq!(first["inputRequests"], question);

    host.restart().unwrap();
    let client = McpClient::connect(&host, Era::Modern, "").await;
    let other = host.key_for("default", "member").await;
    params["requestState"] = first["requestState"].clone();
    params["inputResponses"] = json!({ "name": { "action": "decline" } });
    assert_eq!(
        McpClient::connect(&other, Era::Modern, "")
            .await
            .ask("tools/call", params.clone())
            .await["error"]["code"],
        -32602
    );
    params["arguments"] = json!({ "a": 9 });
    assert_eq!(
        client.ask("tools/call", params.clone()).await["error"]["code"],
        -32602
    );
    params["arguments"] = json!({ "b": 2, "a": 1 });
    assert_eq!(
        client.ask("tools/call", params.clone()).await["result"]["resultType"],
        "complete"
    );
    let sent = upstream.received("tools/call")[1].json()["params"].take();
    assert_eq!(sent["requestState"], "upstream-state");
    assert_eq!(sent["inputResponses"], params["inputResponses"]);
    assert_eq!(
        sent["_meta"]["io.modelcontextprotocol/clientCapabilities"],
        json!({ "elicitation": {} })
    );
    assert_eq!(
        McpClient::connect(&host, Era::Legacy, "")
            .await
            .call("up_work", json!({}))
            .await["isError"],
        true
    );
}

#[tokio::test]
async fn call_tool_refuses_a_member_that_it_does_not_know() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let client = McpClient::connect(&host, Era::Modern, "?mode=search").await;
    let result = client
        .call(
            "call_tool",
            json!({ "name": "up_work", "args": { "dryRun": true } }),
        )
        .await;
    assert_eq!(result["isError"], true);
    assert!(result.to_string().contains("`args`"), "{result}");
    assert_eq!(upstream.runs(), 0);
}
