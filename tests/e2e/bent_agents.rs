//! Remote agents, models and skills as they are in the field.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::mock::{Mock, Seen};

/// Its card is at `/card`. Each request gets the next of `results`, and a null is an outage.
async fn remote_agent(mut card: Value, results: Vec<Value>) -> (Toolbay, Mock) {
    card["name"] = "Remote".into();
    card["url"] = "/rpc".into();
    let answered = Arc::new(AtomicUsize::new(0));
    let agent = Mock::start(move |request: Seen| {
        std::future::ready(match request.path() {
            "/card" => Json(card.clone()).into_response(),
            "/rpc" => match &results[answered.fetch_add(1, Relaxed)] {
                Value::Null => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                result => {
                    Json(json!({ "jsonrpc": "2.0", "id": 1, "result": result })).into_response()
                }
            },
            _ => StatusCode::NOT_FOUND.into_response(),
        })
    });
    let host = Toolbay::start();
    let install = json!({ "config": { "url": format!("{}/card", agent.url) }, "secrets": { "secret": "the-secret" } });
    assert_eq!(
        host.put("installs/agent/a", install).await.expect(201)["status"],
        "ok"
    );
    host.activate_all().await;
    (host, agent)
}

async fn ask(host: &Toolbay) -> Value {
    host.call("agent_a", json!({ "input": "Go" }))
        .await
        .result()
}

#[tokio::test]
async fn a_task_is_polled_past_an_outage_and_its_chunks_are_joined() {
    let parts = ["Hel", "lo"].map(|text| json!({ "kind": "text", "text": text }));
    let done =
        json!({ "id": "t", "status": { "state": "completed" }, "artifacts": [{ "parts": parts }] });
    let (host, _agent) = remote_agent(
        json!({}),
        vec![
            json!({ "id": "t", "status": { "state": "working" } }),
            Value::Null,
            done,
        ],
    )
    .await;
    assert_eq!(ask(&host).await["output"], "Hello");
}

#[tokio::test]
async fn a_reply_that_is_only_a_file_gives_the_file() {
    let part = json!({ "kind": "file", "file": { "name": "a.png", "bytes": "aGk=" } });
    let (host, _agent) = remote_agent(
        json!({}),
        vec![json!({ "kind": "message", "parts": [part] })],
    )
    .await;
    assert_eq!(ask(&host).await["files"], json!([part]));
}

#[tokio::test]
async fn the_secret_goes_by_the_scheme_that_the_card_requires() {
    let schemes = json!({ "a": { "type": "apiKey", "in": "header", "name": "x-key" }, "b": { "type": "http", "scheme": "bearer" } });
    let card = json!({ "securitySchemes": schemes, "security": [{ "b": [] }] });
    let (host, agent) = remote_agent(card, vec![json!({ "kind": "message", "parts": [] })]).await;
    ask(&host).await;
    assert_eq!(
        agent.seen().pop().unwrap().header("authorization"),
        "Bearer the-secret"
    );
}

/// The model answers with the choice that the input spells out.
async fn hosted_agent() -> (Toolbay, Mock) {
    let model = Mock::start(async |request: Seen| {
        let choice: Value =
            serde_json::from_str(request.json()["messages"][1]["content"].as_str().unwrap())
                .unwrap();
        Json(
            json!({ "choices": [choice], "usage": { "prompt_tokens": 10, "completion_tokens": 1 } }),
        )
    });
    let host = Toolbay::start_with(&[
        ("MODEL_URL", &model.url),
        ("MODEL_NAME", "small"),
        ("MODEL_NAMES", "medium"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    host.put(
        "installs/agent/a",
        json!({ "config": { "instructions": "Be brief", "tools": ["p_echo"] } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    (host, model)
}

#[tokio::test]
async fn only_a_whole_answer_is_completed_and_every_token_is_in_the_usage() {
    let (host, model) = hosted_agent().await;
    let parts = ["a", "b"].map(|text| json!({ "type": "text", "text": text }));
    for (choice, status, output) in [
        (
            json!({ "message": { "content": parts }, "finish_reason": "stop" }),
            "completed",
            "ab",
        ),
        (
            json!({ "message": { "content": "a" }, "finish_reason": "length" }),
            "cut",
            "a",
        ),
        (
            json!({ "message": { "content": null }, "finish_reason": "content_filter" }),
            "filtered",
            "",
        ),
        (
            json!({ "message": { "refusal": "No" }, "finish_reason": "stop" }),
            "refused",
            "No",
        ),
    ] {
        let result = host
            .call("agent_a", json!({ "input": choice.to_string() }))
            .await
            .result();
        assert_eq!(
            (&result["status"], &result["output"]),
            (&json!(status), &json!(output))
        );
    }
    assert_eq!(
        model.seen()[0].json()["tools"][0]["function"]["parameters"]["properties"],
        json!({})
    );
    let usage = host.get("usage?groupBy=tool").await.expect(200);
    assert_eq!(
        (&usage["tokens"], &usage["groups"][0]["tokens"]),
        (&json!(44), &json!(44))
    );
}

#[tokio::test]
async fn a_tenant_names_only_a_model_that_the_operator_offers() {
    let (host, _model) = hosted_agent().await;
    let name = async |model: &str| {
        host.put(
            "installs/agent/a",
            json!({ "config": { "instructions": "Be brief", "model": model } }),
        )
        .await
    };
    name("medium").await.expect(200);
    name("huge")
        .await
        .refused_with(400, "invalid_config", "medium");
}

#[tokio::test]
async fn a_skill_with_a_bare_colon_and_an_example_key_is_served_with_one_front_matter() {
    let host = Toolbay::start();
    let content = "---\nname: tidy\ndescription: Tidy notes. Use for: minutes\n---\nSuch as AKIAIOSFODNN7EXAMPLE\n";
    host.post("skills", json!({ "content": content }))
        .await
        .expect(201);
    host.activate_all().await;
    assert_eq!(
        host.get("/.well-known/agent-skills/tidy/SKILL.md")
            .await
            .text,
        "---\nname: \"tidy\"\ndescription: \"Tidy notes. Use for: minutes\"\n---\nSuch as AKIAIOSFODNN7EXAMPLE\n"
    );
}

#[tokio::test]
async fn an_agent_s_task_is_followed_as_its_caller_s_own() {
    let done = json!({ "id": "t", "status": { "state": "completed" }, "artifacts": [{ "parts": [{ "kind": "text", "text": "Done" }] }] });
    let (host, _agent) = remote_agent(
        json!({}),
        vec![json!({ "id": "t", "status": { "state": "working" } }), done],
    )
    .await;
    let id = host.start_task("agent_a", json!({ "input": "Go" })).await;
    assert_eq!(
        host.task_once(&id, "completed").await["result"]["output"],
        "Done"
    );
}
