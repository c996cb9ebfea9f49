//! What a TypeScript plugin finds in the sandbox, and how it fails there.

use std::process::Command;
use std::sync::Arc;

use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};
use tokio::sync::Barrier;
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::upstream::Era;
use toolbay_harness::{Toolbay, column, project_path};

/// Its tools are `u_*`.
async fn host_with_unruly(mut settings: Value) -> Toolbay {
    let host = Toolbay::start();
    settings["name"] = "u".into();
    host.build_and_activate(include_str!("../guests/scripts/unruly.js"), settings)
        .await;
    host
}

#[tokio::test]
async fn the_web_s_globals_behave_as_they_do_in_node() {
    let together = Arc::new(Barrier::new(4));
    let server = Mock::start(move |request: Seen| {
        let together = Arc::clone(&together);
        async move {
            match request.target.as_str() {
                "/moved" => return Redirect::to("/echo").into_response(),
                "/never" => std::future::pending().await,
                "/together" => _ = together.wait().await,
                _ => {}
            }
            let key = request.header("x-key");
            let kind = request.header("content-type");
            axum::Json(json!({ "line": format!("{} {}", request.method, request.target), "key": key, "type": kind, "body": request.body })).into_response()
        }
    });
    let host = Toolbay::start();
    host.build_and_activate(
        include_str!("../guests/scripts/web.js"),
        json!({ "name": "web", "allow": [server.url] }),
    )
    .await;
    let ours = host
        .call("web_run", json!({ "base": server.url }))
        .await
        .result();

    let driver = "const { default: plugin } = await import(`data:text/javascript,${encodeURIComponent(fs.readFileSync(process.argv[1], 'utf8'))}`);
                  console.log(JSON.stringify(await plugin.tools.run.run({ base: process.argv[2] })))";
    let mut node = Command::new("node");
    node.args([
        "--input-type=module",
        "--eval",
        &format!("import fs from 'node:fs'; {driver}"),
    ])
    .arg(project_path("tests/guests/scripts/web.js"))
    .arg(&server.url);
    let output = tokio::task::spawn_blocking(move || node.output().unwrap())
        .await
        .unwrap();
    let in_node: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(in_node["concurrent"], json!([200, 200, 200, 200]));
    for (name, expected) in in_node.as_object().unwrap() {
        // Node ends a form with a line break or without, by its version.
        let trimmed = |value: &Value| {
            value
                .as_str()
                .map_or(value.clone(), |text| text.trim_end().into())
        };
        assert_eq!(trimmed(&ours[name]), trimmed(expected), "{name}");
    }
}

#[tokio::test]
async fn a_script_learns_nothing_of_another_call_or_of_a_secret() {
    const SECRET: &str = "the-real-value-0123456789";
    let mirror = Mock::start(async |request: Seen| {
        format!(
            "{} {}",
            request.header("x-key"),
            request.header("authorization")
        )
    });
    let host = host_with_unruly(
        json!({ "provider": "mirror", "secrets": { "mirror": SECRET }, "allow": [mirror.url] }),
    )
    .await;
    let call = async |tool: &str| host.call(tool, json!({})).await.result();
    for _ in 0..2 {
        assert_eq!(call("u_count").await, json!([1, null, null]));
    }
    let first = call("u_random").await;
    let second = call("u_random").await;
    assert_ne!(first[0], second[0]);
    assert_ne!(first[1], second[1]);
    assert!(first[0].as_f64().unwrap() < 1.0);

    let context = host.call("u_context", json!({})).await.result();
    assert_eq!(context["auth"], context["secrets"]["mirror"]);
    assert_eq!(context["config"], json!({ "region": "eu" }));
    assert!(context["auth"].is_string());
    assert!(!context.to_string().contains(SECRET));
    let echo = host
        .call("u_echoSecret", json!({ "url": mirror.url }))
        .await
        .result();
    assert!(
        echo.as_str()
            .unwrap()
            .starts_with("[redacted] Basic bWU6[redacted]"),
        "{echo}"
    );
    assert_eq!(mirror.seen()[0].header("x-key"), SECRET);
    assert_eq!(host.files_holding(SECRET), [""; 0]);
}

#[tokio::test]
async fn each_kind_of_bad_script_fails_alone_with_a_clear_error() {
    let host = host_with_unruly(json!({ "limits": { "memoryMb": 32, "timeoutMs": 3000 } })).await;
    let cases = [
        ("u_spin", "timeout", "3000 ms"),
        (
            "u_recurse",
            "tool_failed",
            "Maximum call stack size exceeded",
        ),
        ("u_hoard", "memory_limit", "32 MiB"),
        ("u_hang", "tool_failed", "never settles"),
        (
            "u_throws",
            "tool_failed",
            "RangeError: on line nine\n    at fail (index.ts:9:",
        ),
        ("u_throws", "tool_failed", "at throws (index.ts:22:"),
        ("u_throwsInTimer", "tool_failed", "on line nine"),
    ];
    for (tool, code, words) in cases {
        host.call(tool, json!({}))
            .await
            .refused_with(424, code, words);
        assert_eq!(
            host.call("u_nothing", json!({})).await.result(),
            Value::Null
        );
    }
    let stranger = Mock::start(async |_| "reached");
    host.call("u_echoSecret", json!({ "url": stranger.url }))
        .await
        .refused_with(424, "egress_denied", "`allow`");
}

#[tokio::test]
async fn a_handler_has_all_that_the_sdk_s_context_promises() {
    let host =
        host_with_unruly(json!({ "config": { "region": "us" }, "tools": ["u_big", "absent"] }))
            .await;
    assert_eq!(
        host.tool("u_typed").await["inputSchema"]["required"],
        json!(["even"])
    );
    assert_eq!(
        host.call("u_typed", json!({ "even": 4 })).await.result(),
        json!({ "n": 2, "even": 4 })
    );
    host.call("u_typed", json!({ "even": "4" }))
        .await
        .refused_with(400, "invalid_arguments", "/even");
    host.call("u_typed", json!({ "even": 3 }))
        .await
        .refused_with(424, "tool_failed", "/even: must be even");
    let big = host
        .call("u_big", json!({ "n": 9_007_199_254_740_993_u64 }))
        .await;
    assert!(
        big.text
            .ends_with(r#"{"raw":"{\"n\":9007199254740993}","exact":9007199254740993}}"#),
        "{}",
        big.text
    );
    assert_eq!(
        host.call("u_state", json!({})).await.result(),
        json!([[true, false], { "n": 1 }, [true, false], 3, true, "gone"])
    );

    let nested = host
        .call("u_nested", json!({ "name": "u_big" }))
        .await
        .result();
    assert_eq!(nested[0], json!(["u_big"]));
    assert_eq!(nested[1]["raw"], r#"{"a":1}"#);
    host.call("u_nested", json!({ "name": "u_count" }))
        .await
        .refused_with(424, "tool_failed", "was not granted the tool `u_count`");

    let client = McpClient::connect(&host, Era::Modern, "").await;
    let messages = Events::of(client.request(
        "tools/call",
        json!({ "name": "u_report", "_meta": { "progressToken": 1 } }),
    ))
    .await
    .rest()
    .await;
    assert_eq!(messages[0]["params"]["message"], "half");
    assert!(
        host.log()
            .contains(r#"text="a line of { nested: [1, \"two\"] } \nforged""#),
        "{}",
        host.log()
    );

    assert_eq!(
        host.call("u_context", json!({})).await.result()["config"]["region"],
        "us"
    );
    host.put("installs/plugin/u", json!({ "config": { "region": 1 } }))
        .await
        .refused_with(400, "invalid_config", "/region");
    host.put("installs/plugin/u", json!({ "config": { "region": "ap" } }))
        .await
        .expect(200);
    assert_eq!(
        host.call("u_context", json!({})).await.result()["config"]["region"],
        "ap"
    );
}

#[tokio::test]
async fn a_function_s_outcome_is_its_result_even_when_it_throws() {
    let host = Toolbay::start();
    let put = async |name: &str, config: Value| {
        host.put(
            &format!("installs/function/{name}"),
            json!({ "config": config }),
        )
        .await
    };
    let source = include_str!("../../guest-sdk/examples/function/index.ts");
    assert_eq!(
        put("words", json!({ "source": source, "description": "Count" }))
            .await
            .expect(201)["tools"],
        json!(["function_words"])
    );
    put(
        "bad",
        json!({ "source": "export default () => {\n throw new Error('no') }", "inputSchema": { "required": ["a"] } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    let counted = host
        .call("function_words", json!({ "input": "a b" }))
        .await
        .result();
    assert_eq!(
        counted,
        json!({ "ok": true, "statusCode": 200, "output": { "words": 2, "calls": 1 } })
    );
    host.call("function_words", json!({ "input": 1 }))
        .await
        .refused(400, "invalid_arguments");
    let thrown = host.call("function_bad", json!({ "a": 1 })).await.result();
    assert_eq!(thrown["ok"], false);
    assert_eq!(thrown["statusCode"], 500);
    assert!(
        thrown["error"].as_str().unwrap().contains("index.ts:2:"),
        "{thrown}"
    );
    assert_eq!(
        column(&host.records().await, "outcome"),
        ["ok", "invalid", "tool_error"]
    );

    put("none", json!({}))
        .await
        .refused_with(400, "invalid_config", "/source");
    put("none", json!({ "source": "export const a = 1" }))
        .await
        .refused_with(422, "build_failed", "export default");
}

#[tokio::test]
async fn an_activepieces_piece_runs_with_what_its_framework_provides() {
    let host = Toolbay::start();
    let notebook =
        Mock::start(async |request: Seen| axum::Json(json!({ "stored": request.json() })));
    let settings = json!({ "name": "notes", "provider": "notebook", "secrets": { "notebook": "token-value" }, "allow": [notebook.url] });
    host.build_and_activate(
        include_str!("../../guest-sdk/examples/piece/index.ts"),
        settings,
    )
    .await;
    assert_eq!(
        host.tool("notes_add_note").await["inputSchema"]["required"],
        json!(["url", "text"])
    );
    for (text, after) in [("one", json!(null)), ("two", json!("one"))] {
        let result = host
            .call(
                "notes_add_note",
                json!({ "url": notebook.url, "text": text }),
            )
            .await
            .result();
        assert_eq!(
            result,
            json!({ "stored": { "text": text, "after": after } })
        );
    }
    let request = &notebook.seen()[0];
    assert_eq!(request.target, "/notes?pinned=false");
    assert_eq!(request.header("authorization"), "Bearer token-value");
}
