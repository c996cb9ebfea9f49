use std::cell::Cell;
use std::rc::Rc;

use toolbay_sdk::http::Request;
use toolbay_sdk::testing::{FakeHost, FakeResponse};

use super::*;

fn body(request: &Request) -> Value {
    serde_json::from_slice(request.body_bytes()).unwrap_or_default()
}

fn result(request: &Request, result: Value) -> FakeResponse {
    FakeResponse::json(
        200,
        &json!({ "jsonrpc": "2.0", "id": body(request)["id"], "result": result }),
    )
}

fn error(status: u16, error: Value) -> FakeResponse {
    FakeResponse::json(
        status,
        &json!({ "jsonrpc": "2.0", "id": null, "error": error }),
    )
}

fn stream(frames: &str) -> FakeResponse {
    FakeResponse::status(200)
        .header("content-type", "text/event-stream")
        .chunk(frames)
}

fn host(answer: impl FnMut(&Request) -> FakeResponse + 'static) -> FakeHost {
    FakeHost::new()
        .config(json!({ "url": "https://mcp.example/mcp" }))
        .on_request(answer)
}

/// A legacy server that shakes hands, and leaves the rest to `answer`.
fn legacy(mut answer: impl FnMut(&Request) -> FakeResponse + 'static) -> FakeHost {
    let mut sessions = 0;
    host(move |request| match body(request)["method"].as_str() {
        Some("server/discover") => error(400, json!({ "code": -32000, "message": "Bad Request" })),
        Some("initialize") => {
            sessions += 1;
            result(request, json!({ "protocolVersion": "2025-06-18" }))
                .header("mcp-session-id", &format!("s{sessions}"))
        }
        Some("notifications/initialized") => FakeResponse::status(202),
        _ => answer(request),
    })
}

fn call(host: &FakeHost) -> Result<Reply> {
    host.call_bound::<Mcp>("t", &json!({}), &json!({}))
}

fn methods(host: &FakeHost) -> Vec<String> {
    host.requests()
        .iter()
        .map(|request| {
            body(request)["method"]
                .as_str()
                .unwrap_or(request.method())
                .to_owned()
        })
        .collect()
}

#[test]
fn a_legacy_server_is_greeted_once_and_its_version_is_used() {
    let host = legacy(|request| result(request, json!({ "content": [] })));
    call(&host).unwrap();
    call(&host).unwrap();
    assert_eq!(
        methods(&host),
        [
            "server/discover",
            "initialize",
            "notifications/initialized",
            "tools/call",
            "tools/call"
        ]
    );
    let last = host.requests().pop().unwrap();
    assert_eq!(
        last.header_value("mcp-protocol-version"),
        Some("2025-06-18")
    );
    assert_eq!(last.header_value("mcp-session-id"), Some("s1"));
    assert_eq!(
        body(&last)["params"],
        json!({ "name": "t", "arguments": {} })
    );
}

#[test]
fn a_refused_credential_or_a_server_error_never_falls_back() {
    for (status, code) in [
        (401, "upstream_refused"),
        (403, "upstream_refused"),
        (503, "upstream_error"),
    ] {
        let host = host(move |_| FakeResponse::status(status));
        assert_eq!(call(&host).unwrap_err().code, code);
        assert_eq!(methods(&host), ["server/discover"]);
    }
}

#[test]
fn a_version_error_picks_the_newest_shared_revision_or_says_there_is_none() {
    let offering = |supported: Value| {
        host(move |request| match body(request)["method"].as_str() {
            Some("server/discover") => error(
                400,
                json!({ "code": -32022, "data": { "supported": supported } }),
            ),
            Some("initialize") => result(request, body(request)["params"].clone()),
            _ => result(request, json!({})),
        })
    };
    let host = offering(json!(["2024-11-05", "2025-03-26", "2031-01-01"]));
    call(&host).unwrap();
    assert_eq!(
        host.requests()
            .pop()
            .unwrap()
            .header_value("mcp-protocol-version"),
        Some("2025-03-26")
    );
    assert!(
        call(&offering(json!(["2031-01-01"])))
            .unwrap_err()
            .message
            .contains("2031-01-01")
    );
}

#[test]
fn a_forgotten_session_is_renewed_whether_the_server_says_404_or_400() {
    for status in [404, 400] {
        let host = legacy(
            move |request| match request.header_value("mcp-session-id") {
                Some("s1") => error(
                    status,
                    json!({ "code": -32000, "message": "No valid session ID provided" }),
                ),
                _ => result(request, json!({ "content": [] })),
            },
        );
        assert_eq!(call(&host).unwrap().text(), r#"{"content":[]}"#);
    }
}

#[test]
fn a_call_that_may_have_run_is_not_sent_again() {
    for status in [400, 500, 502] {
        let host = legacy(move |_| {
            FakeResponse::status(status).chunk("it broke after the checkout session not found")
        });
        assert!(call(&host).unwrap_err().message.contains("it broke"));
        assert_eq!(
            methods(&host)
                .iter()
                .filter(|method| *method == "tools/call")
                .count(),
            1
        );
        assert_eq!(
            methods(&host)
                .iter()
                .filter(|method| *method == "initialize")
                .count(),
            1
        );
    }
}

#[test]
fn a_server_that_changes_era_is_probed_again() {
    let modern = Rc::new(Cell::new(true));
    let is_modern = Rc::clone(&modern);
    let host = host(
        move |request| match (is_modern.get(), request.header_value("mcp-method")) {
            (true, _) => result(request, json!({ "supportedVersions": ["2026-07-28"] })),
            (false, Some(_)) => error(400, json!({ "code": -32000, "message": "Not initialized" })),
            (false, None) => result(request, json!({ "protocolVersion": "2025-11-25" })),
        },
    );
    call(&host).unwrap();
    modern.set(false);
    assert!(call(&host).unwrap().text().contains("2025-11-25"));
}

#[test]
fn a_closed_stream_is_resumed_from_its_last_event() {
    let mut id = Value::Null;
    let host = legacy(move |request| match request.header_value("last-event-id") {
        None => {
            id = body(request)["id"].clone();
            stream("id: e1\nretry: 700\ndata:\n\n")
        }
        Some(last) => stream(&format!(
            "data: {}\n\n",
            json!({ "id": id, "result": { "after": last } })
        )),
    });
    assert_eq!(call(&host).unwrap().text(), r#"{"after":"e1"}"#);
    assert_eq!(toolbay_sdk::time::now().as_millis(), 700);
}

#[test]
fn the_servers_own_requests_are_answered_and_its_progress_is_relayed() {
    let host = legacy(|request| {
        let sent = body(request);
        if sent["method"].is_null() {
            return FakeResponse::status(202);
        }
        let token = &sent["params"]["_meta"]["progressToken"];
        let messages = [
            json!({ "id": "p", "method": "ping" }),
            json!({ "id": "s", "method": "sampling/createMessage" }),
            json!({ "method": "notifications/progress", "params": { "progressToken": token, "progress": 1, "total": 2 } }),
            json!({ "id": sent["id"], "result": { "isError": true } }),
        ];
        stream(&messages.map(|message| format!("data: {message}\n\n")).concat())
    })
    .context("wantsProgress", json!(true));
    assert!(call(&host).unwrap().is_error());
    let answers: Vec<_> = host.requests()[4..].iter().map(body).collect();
    assert_eq!(
        (&answers[0]["result"], &answers[1]["error"]["code"]),
        (&json!({}), &json!(-32601))
    );
    assert_eq!(host.progress(), [(1.0, Some(2.0), None)]);
}

#[test]
fn an_empty_cursor_is_followed_and_a_repeated_one_is_refused() {
    let host = legacy(|request| match body(request)["params"]["cursor"].as_str() {
        None => result(
            request,
            json!({ "tools": [{ "name": "a" }], "nextCursor": "" }),
        ),
        Some(_) => result(request, json!({ "tools": [{ "name": "b" }] })),
    });
    assert_eq!(
        host.list::<Mcp>().unwrap()["tools"][1]["definition"]["name"],
        "b"
    );
    let looping = legacy(|request| result(request, json!({ "tools": [], "nextCursor": "again" })));
    assert!(
        looping
            .list::<Mcp>()
            .unwrap_err()
            .message
            .contains("repeats a cursor")
    );
}

#[test]
fn the_secret_goes_where_the_config_says() {
    let url = "https://mcp.example/mcp";
    for (config, header, value) in [
        (json!({ "url": url }), "authorization", "Bearer <secret>"),
        (
            json!({ "url": url, "authHeader": "X-Key" }),
            "x-key",
            "<secret>",
        ),
        (
            json!({ "url": url, "headers": { "Authorization": "Token {secret}" } }),
            "authorization",
            "Token <secret>",
        ),
    ] {
        let host = legacy(|request| result(request, json!({})))
            .config(config)
            .secret("secret");
        call(&host).unwrap();
        assert!(
            host.requests()
                .iter()
                .all(|request| request.header_value(header) == Some(value))
        );
    }
}
