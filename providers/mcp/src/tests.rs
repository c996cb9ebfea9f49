use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use toolbay_sdk::http::Request;
use toolbay_sdk::testing::{FakeHost, FakeResponse};

use super::*;

const URL: &str = "https://mcp.example/mcp";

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
        .config(json!({ "url": URL }))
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

fn times_sent(host: &FakeHost, method: &str) -> usize {
    methods(host).iter().filter(|sent| *sent == method).count()
}

#[test]
fn a_legacy_server_is_greeted_once() {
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
}

#[test]
fn a_legacy_call_follows_its_handshake() {
    let host = legacy(|request| result(request, json!({ "content": [] })));
    call(&host).unwrap();
    let last = host.requests().pop().unwrap();
    assert_eq!(
        last.header_value("mcp-protocol-version"),
        Some("2025-06-18")
    );
    assert_eq!(last.header_value("mcp-session-id"), Some("s1"));
    let meta = json!({ "progressToken": body(&last)["id"] });
    assert_eq!(
        body(&last)["params"],
        json!({ "name": "t", "arguments": {}, "_meta": meta })
    );
}

#[test]
fn a_refused_credential_never_falls_back_to_the_legacy_era() {
    for status in [401, 403] {
        let host = host(move |_| FakeResponse::status(status));
        assert_eq!(call(&host).unwrap_err().code, "upstream_refused");
        assert_eq!(methods(&host), ["server/discover"]);
    }
}

#[test]
fn a_server_that_fails_both_greetings_fails_the_call() {
    let host = host(|_| FakeResponse::status(503));
    assert_eq!(call(&host).unwrap_err().code, "upstream_error");
    assert_eq!(methods(&host), ["server/discover", "initialize"]);
}

/// A server that answers discovery with a version error.
fn supporting(versions: Value) -> FakeHost {
    host(move |request| match body(request)["method"].as_str() {
        Some("server/discover") => error(
            400,
            json!({ "code": -32022, "data": { "supported": versions } }),
        ),
        Some("initialize") => result(request, body(request)["params"].clone()),
        _ => result(request, json!({})),
    })
}

#[test]
fn a_version_error_leads_to_the_newest_shared_revision() {
    let host = supporting(json!(["2024-11-05", "2025-03-26", "2031-01-01"]));
    call(&host).unwrap();
    let last = host.requests().pop().unwrap();
    assert_eq!(
        last.header_value("mcp-protocol-version"),
        Some("2025-03-26")
    );
}

#[test]
fn with_no_shared_revision_the_failure_names_the_servers() {
    let failure = call(&supporting(json!(["2031-01-01"]))).unwrap_err();
    assert!(failure.message.contains("2031-01-01"), "{failure:?}");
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
        assert_eq!(times_sent(&host, "tools/call"), 1);
    }
}

#[test]
fn a_session_is_kept_when_a_ping_is_not_refused_as_the_call_was() {
    for ping_status in [200, 400, 503] {
        let host = legacy(move |request| match body(request)["method"].as_str() {
            Some("ping") => error(
                ping_status,
                json!({ "code": -32600, "message": "No pings" }),
            ),
            _ => FakeResponse::status(400).chunk("order placed, but the mail failed"),
        });
        call(&host).unwrap_err();
        assert_eq!(times_sent(&host, "tools/call"), 1);
        assert_eq!(times_sent(&host, "initialize"), 1);
    }
}

#[test]
fn a_server_that_changes_era_is_probed_again() {
    let modern = Rc::new(Cell::new(true));
    let is_modern = Rc::clone(&modern);
    let host = host(move |request| {
        if is_modern.get() {
            result(request, json!({ "supportedVersions": ["2026-07-28"] }))
        } else if request.header_value("mcp-method").is_some() {
            error(400, json!({ "code": -32000, "message": "Not initialized" }))
        } else {
            result(request, json!({ "protocolVersion": "2025-11-25" }))
        }
    });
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

/// A legacy server that sends two requests and its progress before it answers with a tool error.
fn talkative() -> FakeHost {
    let host = legacy(|request| {
        let sent = body(request);
        if sent["method"].is_null() {
            return FakeResponse::status(202);
        }
        let token = &sent["params"]["_meta"]["progressToken"];
        let progress = json!({ "progressToken": token, "progress": 1, "total": 2 });
        let messages = [
            json!({ "id": "p", "method": "ping" }),
            json!({ "id": "s", "method": "sampling/createMessage" }),
            json!({ "method": "notifications/progress", "params": progress }),
            json!({ "id": sent["id"], "result": { "isError": true } }),
        ];
        let frames = messages.map(|message| format!("data: {message}\n\n"));
        stream(&frames.concat())
    });
    host.context("wantsProgress", json!(true))
}

fn answer_to(host: &FakeHost, id: &str) -> Value {
    let requests = host.requests();
    requests
        .iter()
        .map(body)
        .find(|sent| sent["id"] == id)
        .unwrap()
}

#[test]
fn the_servers_ping_is_answered() {
    let host = talkative();
    call(&host).unwrap();
    assert_eq!(answer_to(&host, "p")["result"], json!({}));
}

#[test]
fn the_servers_other_requests_are_refused() {
    let host = talkative();
    call(&host).unwrap();
    assert_eq!(
        answer_to(&host, "s")["error"]["code"],
        message::METHOD_NOT_FOUND
    );
}

#[test]
fn the_servers_progress_is_relayed() {
    let host = talkative();
    call(&host).unwrap();
    assert_eq!(host.progress(), [(1.0, Some(2.0), None)]);
}

#[test]
fn a_tool_error_is_passed_on() {
    assert!(call(&talkative()).unwrap().is_error());
}

#[test]
fn an_empty_cursor_is_followed() {
    let host = legacy(|request| match body(request)["params"]["cursor"].as_str() {
        None => result(
            request,
            json!({ "tools": [{ "name": "a" }], "nextCursor": "" }),
        ),
        Some(_) => result(request, json!({ "tools": [{ "name": "b" }] })),
    });
    let listing = host.list::<Mcp>().unwrap();
    assert_eq!(listing["tools"][1]["definition"]["name"], "b");
}

#[test]
fn a_repeated_cursor_is_followed_while_it_brings_new_tools() {
    let mut pages = 0;
    let host = legacy(move |request| {
        pages += 1;
        result(
            request,
            json!({ "tools": [{ "name": format!("t{}", pages.min(3)) }], "nextCursor": "again" }),
        )
    });
    assert_eq!(
        host.list::<Mcp>().unwrap()["tools"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[track_caller]
fn assert_every_request_has(config: Value, header: &str, value: &str) {
    let host = legacy(|request| result(request, json!({})))
        .config(config)
        .secret("secret");
    call(&host).unwrap();
    for request in host.requests() {
        assert_eq!(request.header_value(header), Some(value));
    }
}

#[test]
fn the_secret_is_a_bearer_token_by_default() {
    assert_every_request_has(json!({ "url": URL }), "authorization", "Bearer <secret>");
}

#[test]
fn the_secret_goes_verbatim_in_the_auth_header() {
    let config = json!({ "url": URL, "authHeader": "X-Key" });
    assert_every_request_has(config, "x-key", "<secret>");
}

#[test]
fn the_secret_fills_a_headers_template() {
    let config = json!({ "url": URL, "headers": { "Authorization": "Token {secret}" } });
    assert_every_request_has(config, "authorization", "Token <secret>");
}

#[test]
fn a_caller_s_session_lasts_until_it_has_been_idle_for_an_hour() {
    let host = legacy(|request| result(request, json!({ "content": [] })))
        .context("sessionOwner", json!("somebody"));
    let handshakes_after = |idle_minutes| {
        host.advance(Duration::from_mins(idle_minutes));
        call(&host).unwrap();
        let methods = methods(&host);
        methods
            .iter()
            .filter(|method| *method == "initialize")
            .count()
    };
    assert_eq!([0, 50, 50, 61].map(handshakes_after), [1, 1, 1, 2]);
}
