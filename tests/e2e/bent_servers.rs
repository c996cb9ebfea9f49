//! MCP servers that bend the specification as deployed ones do.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::mock::Seen;
use toolbay_harness::upstream::{Era, Upstream, answer, reply, tool};
use toolbay_harness::{Answer, Toolbay, eventually};

use crate::host_with_upstream;

const DONE: &str = r#"{"content":[{"type":"text","text":"café"}]}"#;

async fn host_with(upstream: &Upstream, settings: &[(&str, &str)]) -> Toolbay {
    let host = Toolbay::start_with(settings);
    host.add_server("up", &upstream.url).await;
    let listed = host
        .post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    assert_eq!(listed["status"], "ok", "{listed}");
    host.activate_all().await;
    host
}

fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

#[tokio::test]
async fn a_forgotten_session_is_replaced_by_the_next_call_however_it_is_refused() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    for (status, is_sent_again) in [(401, true), (400, true), (503, false), (200, false)] {
        host.call("up_work", json!({})).await.expect(200);
        let forgotten = upstream
            .received("tools/call")
            .pop()
            .unwrap()
            .header("mcp-session-id")
            .to_owned();
        upstream.guard(move |request| {
            let error = json!({ "jsonrpc": "2.0", "id": request.json()["id"], "error": { "code": -32000, "message": "Qui êtes-vous ?" } });
            (request.header("mcp-session-id") == forgotten).then(|| (StatusCode::from_u16(status).unwrap(), Json(error)).into_response())
        });
        let first = host.call("up_work", json!({})).await;
        assert_eq!(
            first.status == 200,
            is_sent_again,
            "{status}: {}",
            first.text
        );
        host.call("up_work", json!({})).await.expect(200);
    }
}

#[tokio::test]
async fn a_session_outlasts_an_outage_of_its_server() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    host.call("up_work", json!({})).await.expect(200);
    upstream.guard(|_| Some(StatusCode::BAD_GATEWAY.into_response()));
    host.call("up_work", json!({})).await.expect(424);
    upstream.guard(|_| None);
    host.call("up_work", json!({})).await.expect(200);
    assert_eq!(upstream.handshakes(), 2);
}

#[tokio::test]
async fn a_server_that_fails_or_ignores_discovery_is_greeted_the_old_way() {
    let failing: fn() -> Response = || StatusCode::INTERNAL_SERVER_ERROR.into_response();
    let silent: fn() -> Response = || {
        events(Body::from_stream(
            stream::pending::<std::io::Result<String>>(),
        ))
    };
    for refusal in [failing, silent] {
        let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
        upstream
            .guard(move |request| (request.json()["method"] == "server/discover").then(refusal));
        host_with(&upstream, &[])
            .await
            .call("up_work", json!({}))
            .await
            .expect(200);
    }
}

#[tokio::test]
async fn a_list_that_ends_with_an_empty_or_a_repeated_cursor_is_kept() {
    for cursor in ["", "again"] {
        let upstream = Upstream::start(Era::Modern, &[]);
        let page = json!({ "tools": [tool("work")], "nextCursor": cursor }).to_string();
        upstream.guard(move |request| {
            (request.json()["method"] == "tools/list").then(|| reply(request, &page))
        });
        let install = host_with(&upstream, &[])
            .await
            .get("installs/mcp/up")
            .await
            .expect(200);
        assert_eq!(
            (&install["tools"], &install["withheld"]),
            (&json!(["up_work"]), &json!([]))
        );
    }
}

#[tokio::test]
async fn a_session_is_ended_when_its_secret_changes_or_its_server_is_deleted() {
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    let host = host_with(&upstream, &[]).await;
    let ended_with = async |secret: &str| {
        let count = || {
            upstream
                .session_endings()
                .iter()
                .filter(|ending| ending.header("authorization") == secret)
                .count()
        };
        // The listing's, and the caller's.
        eventually("both are ended", async || count() == 2).await;
    };
    for (old, new) in [
        ("", "first-secret"),
        ("Bearer first-secret", "second-secret"),
    ] {
        host.call("up_work", json!({})).await.expect(200);
        host.patch("installs/mcp/up", json!({ "secrets": { "secret": new } }))
            .await
            .expect(200);
        ended_with(old).await;
    }
    host.call("up_work", json!({})).await.expect(200);
    host.patch("installs/mcp/up", json!({ "limits": { "memoryMb": 64 } }))
        .await
        .expect(200);
    host.call("up_work", json!({})).await.expect(200);
    assert_eq!(upstream.session_endings().len(), 4);
    host.delete("installs/mcp/up").await.expect(204);
    ended_with("Bearer second-secret").await;
}

/// Answers after `steps` quarters of a second.
fn slow_answer(request: &Seen, steps: usize, reports_progress: bool) -> Response {
    let token = request.json()["params"]["_meta"]["progressToken"].clone();
    let step = move |step| {
        let report = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": { "progressToken": token, "progress": step } });
        async move {
            tokio::time::sleep(Duration::from_millis(250)).await;
            if reports_progress {
                format!("data: {report}\n\n")
            } else {
                ": alive\n\n".to_owned()
            }
        }
    };
    let last = format!("data: {}\n\n", answer(request, DONE));
    let frames = stream::iter(0..steps)
        .then(step)
        .chain(stream::iter([last]));
    events(Body::from_stream(frames.map(Ok::<_, std::io::Error>)))
}

#[tokio::test]
async fn progress_gives_a_call_more_time_up_to_a_total() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    upstream.on_call(async |request| {
        let arguments = request.json()["params"]["arguments"].take();
        slow_answer(
            &request,
            arguments["steps"].as_u64().unwrap() as usize,
            arguments["reports"] == true,
        )
    });
    let host = host_with(
        &upstream,
        &[
            ("CALL_TIMEOUT_MS", "3000"),
            ("LONG_CALL_TIMEOUT_MS", "9000"),
        ],
    )
    .await;
    let call = |steps: usize, reports: bool| {
        host.call("up_work", json!({ "steps": steps, "reports": reports }))
    };
    let (long, silent, endless) = tokio::join!(call(16, true), call(1000, false), call(1000, true));
    long.expect(200);
    silent.refused_with(424, "timeout", "3000 ms");
    endless.refused_with(424, "timeout", "9000 ms");
}

#[tokio::test]
async fn a_client_hears_from_a_silent_call_before_it_ends() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let may_end = Arc::new(Notify::new());
    let gate = Arc::clone(&may_end);
    upstream.on_call(move |request| {
        let gate = Arc::clone(&gate);
        async move {
            gate.notified().await;
            reply(&request, DONE)
        }
    });
    let client = McpClient::connect(&host, Era::Modern, "").await;
    let response = client
        .request("tools/call", json!({ "name": "up_work" }))
        .send()
        .await
        .unwrap();
    may_end.notify_one();
    assert!(response.text().await.unwrap().contains("café"));
}

#[tokio::test]
async fn the_endpoint_answers_with_a_final_slash() {
    let host = Toolbay::start();
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
    for path in ["/v1/mcp/", "/mcp/"] {
        assert_eq!(
            Answer::to(host.request("POST", path).json(&ping))
                .await
                .expect(200)["result"],
            json!({})
        );
    }
}

#[tokio::test]
async fn a_result_is_read_past_a_stray_line_and_in_any_usual_encoding() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let ways: [fn(String) -> Response; 3] = [
        |message| {
            events(format!(
                "starting\n\ndata: a log line\n\ndata: {message}\n\n"
            ))
        },
        |message| {
            let bytes: Vec<u8> = message.chars().map(|letter| letter as u8).collect();
            (
                [("content-type", "application/json; charset=ISO-8859-1")],
                bytes,
            )
                .into_response()
        },
        |message| {
            let mut encoder =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(message.as_bytes()).unwrap();
            (
                [
                    ("content-type", "application/json"),
                    ("content-encoding", "deflate"),
                ],
                encoder.finish().unwrap(),
            )
                .into_response()
        },
    ];
    for way in ways {
        upstream.on_call(move |request| std::future::ready(way(answer(&request, DONE))));
        assert_eq!(host.text_from("up_work").await, "café");
    }
}

#[tokio::test]
async fn a_schema_that_only_a_lenient_reader_takes_is_listed_and_callable() {
    let with_text = |text: Value| json!({ "type": "object", "properties": { "text": text } });
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    // Each with arguments that it takes and, where the host can judge, some that it does not.
    let cases = [
        (
            with_text(json!({ "pattern": r"^\<[a-z]+\>$" })),
            json!("<b>"),
            Some(json!("b")),
        ),
        (
            with_text(json!({ "pattern": r"^[\w-.[]+{x}$" })),
            json!("a-[{x}"),
            Some(json!("a")),
        ),
        (
            with_text(json!({ "pattern": r"^\uD83D[\uDC00-\uDFFF]$" })),
            json!("😀"),
            None,
        ),
        (
            json!({ "type": "object", "required": null, "properties": { "text": { "type": "string" } } }),
            json!("a"),
            Some(json!(1)),
        ),
        (
            with_text(json!({ "minimum": 1, "exclusiveMinimum": true })),
            json!(2),
            Some(json!(1)),
        ),
        (
            with_text(json!({ "items": [{ "type": "string" }] })),
            json!(["a", 1]),
            Some(json!([1])),
        ),
        (
            json!({ "$schema": draft_7, "$ref": "#/$defs/all", "$defs": { "all": with_text(json!({ "$ref": "#/properties/own" })) }, "properties": { "own": { "type": "string" } } }),
            json!("a"),
            Some(json!(1)),
        ),
    ];
    let tools: Vec<_> = cases
        .iter()
        .enumerate()
        .map(|(index, case)| json!({ "name": format!("t{index}"), "inputSchema": case.0 }))
        .collect();
    let upstream = Upstream::start(Era::Modern, &tools);
    let host = host_with(&upstream, &[]).await;
    assert_eq!(
        host.get("installs/mcp/up").await.expect(200)["withheld"],
        json!([])
    );
    assert_eq!(
        host.tool("up_t3").await["inputSchema"].get("required"),
        None
    );
    for (index, (_, good, bad)) in cases.into_iter().enumerate() {
        let name = format!("up_t{index}");
        host.call(&name, json!({ "text": good })).await.expect(200);
        if let Some(bad) = bad {
            host.call(&name, json!({ "text": bad }))
                .await
                .refused(400, "invalid_arguments");
        }
    }
}

#[tokio::test]
async fn a_server_s_instructions_reach_those_who_have_its_tools_on_and_unpinned() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let discovery =
        r#"{"supportedVersions":["2026-07-28"],"instructions":"Search before you write."}"#;
    upstream.guard(|request| {
        (request.json()["method"] == "server/discover").then(|| reply(request, discovery))
    });
    let host = host_with(&upstream, &[]).await;
    host.in_project("pinned")
        .put(
            "activation",
            json!({ "activate": ["up_work"], "pin": true }),
        )
        .await
        .expect(200);
    for (project, is_told) in [("default", true), ("pinned", false), ("empty", false)] {
        let client = McpClient::connect(&host.in_project(project), Era::Legacy, "").await;
        assert_eq!(
            client
                .greet()
                .await
                .text
                .contains("Search before you write."),
            is_told,
            "{project}"
        );
    }
}

#[tokio::test]
async fn a_server_s_instructions_outlast_an_edit_while_it_is_down() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let discovery =
        r#"{"supportedVersions":["2026-07-28"],"instructions":"Search before you write."}"#;
    upstream.guard(|request| {
        (request.json()["method"] == "server/discover").then(|| reply(request, discovery))
    });
    let host = host_with(&upstream, &[]).await;

    upstream.guard(|_| Some(StatusCode::BAD_GATEWAY.into_response()));
    host.patch("installs/mcp/up", json!({ "labels": { "owner": "ops" } }))
        .await
        .expect(200);

    let client = McpClient::connect(&host, Era::Legacy, "").await;
    assert!(
        client
            .greet()
            .await
            .text
            .contains("Search before you write.")
    );
}
