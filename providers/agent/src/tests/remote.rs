use toolbay_sdk::testing::{FakeHost, FakeResponse};
use toolbay_sdk::{Failure, Value, json};

use super::{ask, sent};

fn agent(card: Value, replies: Vec<FakeResponse>) -> FakeHost {
    let mut replies = replies.into_iter();
    FakeHost::new()
        .config(json!({ "url": "https://agent.example/base" }))
        .secret("secret")
        .on_request(move |request| match request.url() {
            "https://agent.example/.well-known/agent-card.json" => FakeResponse::json(200, &card),
            _ if request.method() == "GET" => FakeResponse::status(404),
            _ => replies.next().unwrap(),
        })
}

fn result(value: Value) -> FakeResponse {
    FakeResponse::json(200, &json!({ "result": value }))
}

/// An agent of version 1.0, whose task completes at the second poll.
fn slow_agent() -> FakeHost {
    let card = json!({
        "supportedInterfaces": [
            { "url": "/grpc", "protocolBinding": "GRPC", "protocolVersion": "1.0" },
            { "url": "/old", "protocolBinding": "JSONRPC", "protocolVersion": "0.3" },
            { "url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t" },
        ],
        "securitySchemes": {
            "key": { "apiKeySecurityScheme": { "location": "header", "name": "x-key" } },
        },
    });
    let task = |state: &str| {
        json!({
            "id": "7",
            "status": { "state": state },
            "artifacts": [{ "parts": [{ "text": "a" }, { "data": { "n": 1 } }] }],
        })
    };
    let replies = vec![
        result(json!({ "task": task("TASK_STATE_SUBMITTED") })),
        result(task("TASK_STATE_WORKING")),
        result(task("TASK_STATE_COMPLETED")),
    ];
    agent(card, replies)
}

/// An agent of version 0.3.
fn older_agent(replies: Vec<FakeResponse>) -> FakeHost {
    agent(json!({ "url": "/rpc" }), replies)
}

fn older_task(state: &str) -> FakeResponse {
    result(json!({ "kind": "task", "id": "7", "status": { "state": state } }))
}

#[test]
fn a_running_task_is_polled_to_its_end() {
    let asked = ask(&slow_agent()).unwrap();
    assert_eq!(asked.answer["output"], "a\n{\"n\":1}");
    assert_eq!(asked.answer["status"], "completed");
    assert_eq!(asked.answer["taskId"], "7");
    assert!(!asked.is_error);
}

#[test]
fn a_poll_names_the_cards_tenant() {
    let host = slow_agent();
    ask(&host).unwrap();
    let poll = &sent(&host)[2];
    assert_eq!(poll["method"], "GetTask");
    assert_eq!(poll["params"], json!({ "id": "7", "tenant": "t" }));
}

#[test]
fn the_newest_version_over_json_rpc_is_used() {
    let host = slow_agent();
    ask(&host).unwrap();
    let last = host.requests().pop().unwrap();
    assert_eq!(last.url(), "https://agent.example/rpc");
    assert_eq!(last.header_value("a2a-version"), Some("1.0"));
}

#[test]
fn the_secret_goes_in_the_header_that_the_card_names() {
    let host = slow_agent();
    ask(&host).unwrap();
    let last = host.requests().pop().unwrap();
    assert_eq!(last.header_value("x-key"), Some("<secret>"));
}

#[test]
fn a_cancelled_call_cancels_its_task() {
    let host = older_agent(vec![
        older_task("working"),
        FakeResponse::failure(Failure::new("cancelled", "")),
        older_task("canceled"),
    ]);
    assert_eq!(ask(&host).unwrap_err().code, "cancelled");
    assert_eq!(sent(&host)[2]["method"], "tasks/cancel");
}

#[test]
fn a_failed_task_is_an_error() {
    let host = older_agent(vec![older_task("failed")]);
    assert!(ask(&host).unwrap().is_error);
}
