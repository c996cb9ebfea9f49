//! A call that asks its caller something runs once, and takes an answer from that caller alone.

use axum::response::IntoResponse;
use serde_json::{Value, json};
use toolbay_harness::desk::{seat, takes_forms};
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::upstream::{ERAS, Era, reply};
use toolbay_harness::{Answer, Api, column, eventually};

use crate::host_with_upstream;
use crate::items::host_with_desk;
use crate::rules::set_rules;

async fn ask_for_a_seat(caller: &Api) -> Value {
    caller
        .post(
            "call",
            json!({ "name": "desk_book", "clientCapabilities": takes_forms() }),
        )
        .await
        .result()
}

fn repeated(round: &Value, answer: Value) -> Value {
    json!({ "name": "desk_book", "requestState": round["requestState"], "inputResponses": { "q1": answer } })
}

#[tokio::test]
async fn a_plugin_asks_over_rest() {
    let host = host_with_desk(&[]).await;
    let round = ask_for_a_seat(&host).await;
    assert_eq!(
        round["inputRequests"]["q1"]["params"]["message"],
        "Which seat?"
    );
    host.post("call", repeated(&round, json!({ "action": "maybe" })))
        .await
        .refused_with(400, "invalid_request", "`action`");
    // The second is a caller who has lost the reply.
    for _ in 0..2 {
        assert_eq!(
            host.post("call", repeated(&round, seat("12A")))
                .await
                .result(),
            json!({ "runs": 1, "answer": seat("12A") })
        );
    }
    host.post("call", repeated(&round, json!({ "action": "decline" })))
        .await
        .refused_with(409, "conflict", "another answer");
    assert_eq!(column(&host.records().await, "outcome"), ["ok"]);

    let round = ask_for_a_seat(&host).await;
    host.post("call", repeated(&round, seat("by the window")))
        .await
        .refused_with(400, "invalid_arguments", "/seat");
    assert_eq!(
        host.post("call", repeated(&round, seat("1A")))
            .await
            .result()["answer"],
        seat("1A")
    );
}

#[tokio::test]
async fn a_client_that_takes_no_questions_is_told_so() {
    let host = host_with_desk(&[]).await;
    for era in ERAS {
        let result = McpClient::connect(&host, era, "")
            .await
            .call("desk_book", json!({}))
            .await;
        assert_eq!(result["isError"], true);
        assert!(
            result.to_string().contains("takes no questions"),
            "{result}"
        );
    }
}

#[tokio::test]
async fn only_the_caller_who_was_asked_can_answer() {
    let host = host_with_desk(&[]).await;
    let ada = host.mint(json!({ "user": "ada", "role": "member" })).await;
    let others = [
        host.mint(json!({ "user": "eve", "role": "admin" })).await,
        host.key_for("other", "admin").await,
    ];
    let legacy = McpClient::connect_with(&ada, Era::Legacy, "", takes_forms()).await;
    let modern = McpClient::connect_with(&ada, Era::Modern, "", takes_forms()).await;
    let mut stream = Events::of(legacy.request("tools/call", json!({ "name": "desk_book" }))).await;
    let question = stream.next().await.unwrap();
    let round = modern.call("desk_book", json!({})).await;

    for other in &others {
        legacy
            .through(other)
            .reply(&question["id"], seat("1A"))
            .await
            .expect(400);
        assert_eq!(
            modern
                .through(other)
                .ask("tools/call", repeated(&round, seat("1A")))
                .await["error"]["code"],
            -32602
        );
    }
    set_rules(&host, json!([{ "name": "not-ada", "effect": "deny", "tools": ["desk_book"], "who": { "users": ["ada"] } }])).await;
    legacy.reply(&question["id"], seat("1A")).await.expect(400);
    assert_eq!(
        modern.ask("tools/call", repeated(&round, seat("1A"))).await["result"]["isError"],
        true
    );

    set_rules(&host, json!([])).await;
    assert_eq!(legacy.reply(&question["id"], seat("2B")).await.status, 202);
    assert_eq!(
        stream.next().await.unwrap()["result"]["structuredContent"]["answer"],
        seat("2B")
    );
    assert_eq!(
        modern.ask("tools/call", repeated(&round, seat("3C"))).await["result"]["structuredContent"]
            ["answer"],
        seat("3C")
    );
}

#[tokio::test]
async fn the_wait_for_an_answer_has_its_own_limit() {
    let host = host_with_desk(&[("ANSWER_TIMEOUT_MS", "300")]).await;
    let round = ask_for_a_seat(&host).await;
    eventually("the call to end", async || {
        host.records().await[0]["outcome"] == "error"
    })
    .await;
    let late = host.post("call", repeated(&round, seat("12A"))).await;
    assert!(
        late.status >= 400 && late.text.contains("no answer within the limit of 300 ms"),
        "{}",
        late.text
    );
}

#[tokio::test]
async fn a_server_s_state_comes_back_whole_under_a_guard() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.put("guards/private", json!({ "guard": "redact" }))
        .await
        .expect(201);
    upstream
        .always_answer(r#"{"resultType":"input_required","requestState":"to ada@example.org"}"#);
    let round = host.call("up_work", json!({})).await.result();
    assert!(!round.to_string().contains("example.org"));
    host.post(
        "call",
        json!({ "name": "up_work", "requestState": round["requestState"] }),
    )
    .await
    .expect(200);
    assert_eq!(
        upstream.received("tools/call")[1].json()["params"]["requestState"],
        "to ada@example.org"
    );
}

#[tokio::test]
async fn an_approved_call_with_a_key_goes_on_after_a_page() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    let page = json!({ "mode": "url", "message": "Sign", "url": "https://example.com/sign", "elicitationId": "1" });
    upstream.on_call(move |request| {
        let error =
            json!({ "code": -32042, "message": "First this", "data": { "elicitations": [page] } });
        std::future::ready(
            axum::Json(json!({ "jsonrpc": "2.0", "id": request.json()["id"], "error": error }))
                .into_response(),
        )
    });
    set_rules(
        &host,
        json!([{ "name": "held", "effect": "approve", "tools": ["up_work"] }]),
    )
    .await;
    let ada = host.mint(json!({ "user": "ada", "role": "member" })).await;
    let send = async |body: &Value| {
        Answer::to(
            ada.request("POST", "call")
                .header("idempotency-key", "once")
                .body(body.to_string()),
        )
        .await
    };
    let mut body =
        json!({ "name": "up_work", "clientCapabilities": { "elicitation": { "url": {} } } });
    let held = send(&body).await.expect(403);
    host.post(
        &format!(
            "approvals/{}/approve",
            held["approval"]["id"].as_str().unwrap()
        ),
        json!({}),
    )
    .await
    .expect(200);
    body["requestState"] = send(&body).await.result()["requestState"].take();
    body["inputResponses"] = json!({ "page1": { "action": "accept" } });
    upstream.on_call(|request| std::future::ready(reply(&request, r#"{"content":[]}"#)));
    assert_eq!(send(&body).await.result(), json!({ "content": [] }));
}
