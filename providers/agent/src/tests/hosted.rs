use std::time::Duration;

use toolbay_sdk::testing::{FakeHost, FakeResponse};
use toolbay_sdk::{Value, json, time};

use super::{ask, sent};

fn agent(replies: Vec<FakeResponse>) -> FakeHost {
    let mut replies = replies.into_iter();
    let model = json!({ "url": "https://model.example/v1", "name": "m" });
    FakeHost::new()
        .config(json!({ "instructions": "Help", "maxSteps": 2 }))
        .context("model", model)
        .on_request(move |_| replies.next().unwrap())
}

fn completion(message: Value) -> FakeResponse {
    let body = json!({
        "choices": [{ "message": message }],
        "usage": { "prompt_tokens": 3, "completion_tokens": 2 },
    });
    FakeResponse::json(200, &body)
}

fn busy(seconds: &str) -> FakeResponse {
    FakeResponse::status(429).header("retry-after", seconds)
}

fn malformed_tool_call() -> FakeResponse {
    completion(json!({
        "tool_calls": [{ "id": "c", "function": { "name": "t", "arguments": "{oops" } }],
    }))
}

#[test]
fn retry_after_is_waited_out() {
    let host = agent(vec![busy("7"), completion(json!({ "content": "done" }))]);
    let started = time::now();
    assert_eq!(ask(&host).unwrap().answer["output"], "done");
    assert_eq!(time::now() - started, Duration::from_secs(7));
}

#[test]
fn a_retry_after_that_is_too_long_fails_the_call() {
    let failure = ask(&agent(vec![busy("3600")])).unwrap_err();
    assert!(failure.message.contains("wait 3600 s"), "{failure:?}");
}

#[test]
fn bad_arguments_go_back_to_the_model() {
    let host = agent(vec![malformed_tool_call(), malformed_tool_call()]);
    ask(&host).unwrap();
    let tool_message = &sent(&host)[1]["messages"][3];
    let content = tool_message["content"].as_str().unwrap();
    assert!(content.contains("not JSON"), "{content}");
}

#[test]
fn the_step_limit_ends_the_run() {
    let host = agent(vec![malformed_tool_call(), malformed_tool_call()]);
    let asked = ask(&host).unwrap();
    assert_eq!(asked.answer["status"], "max-steps");
    assert_eq!(asked.answer["steps"], 2);
    assert!(asked.is_error);
}

#[test]
fn usage_is_summed_over_the_steps() {
    let host = agent(vec![malformed_tool_call(), malformed_tool_call()]);
    assert_eq!(ask(&host).unwrap().answer["usage"]["total_tokens"], 10);
}
