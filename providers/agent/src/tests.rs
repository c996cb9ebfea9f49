use std::time::Duration;

use toolbay_sdk::testing::{FakeHost, FakeResponse};
use toolbay_sdk::time;

use super::*;

fn ask(host: &FakeHost) -> Result<(Value, bool)> {
    let reply = host.call::<Agents>("ask", &json!({ "input": "hello" }))?;
    Ok((serde_json::from_str(reply.text())?, reply.is_error()))
}

fn sent(host: &FakeHost) -> Vec<Value> {
    host.requests()
        .iter()
        .filter_map(|request| serde_json::from_slice(request.body_bytes()).ok())
        .collect()
}

fn remote(card: Value, results: Vec<FakeResponse>) -> FakeHost {
    let mut results = results.into_iter();
    FakeHost::new()
        .config(json!({ "url": "https://agent.example/base" }))
        .secret("secret")
        .on_request(move |request| match request.url() {
            "https://agent.example/.well-known/agent-card.json" => FakeResponse::json(200, &card),
            _ if request.method() == "GET" => FakeResponse::status(404),
            _ => results.next().unwrap(),
        })
}

fn result(value: Value) -> FakeResponse {
    FakeResponse::json(200, &json!({ "result": value }))
}

#[test]
fn a_running_task_is_polled_to_its_end_with_the_card_s_tenant_and_key_header() {
    let card = json!({
        "supportedInterfaces": [
            { "url": "/grpc", "protocolBinding": "GRPC", "protocolVersion": "1.0" },
            { "url": "/old", "protocolBinding": "JSONRPC", "protocolVersion": "0.3" },
            { "url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t" },
        ],
        "securitySchemes": { "key": { "apiKeySecurityScheme": { "location": "header", "name": "x-key" } } },
    });
    let task = |state: &str| json!({ "id": "7", "status": { "state": state }, "artifacts": [{ "parts": [{ "text": "a" }, { "data": { "n": 1 } }] }] });
    let host = remote(
        card,
        vec![
            result(json!({ "task": task("TASK_STATE_SUBMITTED") })),
            result(task("TASK_STATE_WORKING")),
            result(task("TASK_STATE_COMPLETED")),
        ],
    );
    let (answer, failed) = ask(&host).unwrap();
    assert_eq!(
        json!([answer["output"], answer["status"], answer["taskId"], failed]),
        json!(["a\n{\"n\":1}", "completed", "7", false])
    );
    assert_eq!(
        (&sent(&host)[2]["method"], &sent(&host)[2]["params"]),
        (&json!("GetTask"), &json!({ "id": "7", "tenant": "t" }))
    );
    let last = host.requests().pop().unwrap();
    assert!(
        last.url().ends_with("/rpc")
            && last.header_value("x-key").is_some()
            && last.header_value("a2a-version") == Some("1.0")
    );
}

#[test]
fn a_cancelled_call_cancels_its_task_and_a_failed_task_is_an_error() {
    let (card, task) = (json!({ "url": "/rpc" }), |state: &str| {
        result(json!({ "kind": "task", "id": "7", "status": { "state": state } }))
    });
    let host = remote(
        card.clone(),
        vec![
            task("working"),
            FakeResponse::failure(Failure::new("cancelled", "")),
            task("canceled"),
        ],
    );
    assert_eq!(ask(&host).unwrap_err().code, "cancelled");
    assert_eq!(sent(&host)[2]["method"], "tasks/cancel");
    assert!(ask(&remote(card, vec![task("failed")])).unwrap().1);
}

fn hosted(replies: Vec<FakeResponse>) -> FakeHost {
    let mut replies = replies.into_iter();
    let host = FakeHost::new().config(json!({ "instructions": "Help", "maxSteps": 2 }));
    host.context(
        "model",
        json!({ "url": "https://model.example/v1", "name": "m" }),
    )
    .on_request(move |_| replies.next().unwrap())
}

fn completion(message: Value) -> FakeResponse {
    FakeResponse::json(
        200,
        &json!({ "choices": [{ "message": message }], "usage": { "prompt_tokens": 3, "completion_tokens": 2 } }),
    )
}

#[test]
fn retry_after_is_waited_out_unless_it_is_too_long() {
    let busy = |seconds: &str| FakeResponse::status(429).header("retry-after", seconds);
    let host = hosted(vec![
        busy("7"),
        completion(json!({ "content": "done" })),
        busy("3600"),
    ]);
    let started = time::now();
    assert_eq!(ask(&host).unwrap().0["output"], "done");
    assert_eq!(time::now() - started, Duration::from_secs(7));
    assert!(ask(&host).unwrap_err().message.contains("wait 3600 s"));
}

#[test]
fn bad_arguments_go_back_to_the_model_and_the_step_limit_ends_the_run() {
    let asking = || {
        completion(
            json!({ "tool_calls": [{ "id": "c", "function": { "name": "t", "arguments": "{oops" } }] }),
        )
    };
    let host = hosted(vec![asking(), asking()]);
    let (result, failed) = ask(&host).unwrap();
    assert_eq!(
        json!([
            result["status"],
            result["steps"],
            result["usage"]["total_tokens"],
            failed
        ]),
        json!(["max-steps", 2, 10, true])
    );
    assert!(
        sent(&host)[1]["messages"][3]["content"]
            .as_str()
            .unwrap()
            .contains("not JSON")
    );
}
