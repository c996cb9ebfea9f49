//! A task is one call, with one record, that belongs to its caller.

use serde_json::json;
use toolbay_harness::desk::seat;
use toolbay_harness::facilitator::{Facilitator, sign};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Answer, Api, column, eventually, succeed};

use crate::items::host_with_desk;
use crate::rules::set_rules;

const LONG: u64 = 25_000;

async fn modern_client(caller: &Api) -> McpClient {
    let capabilities =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    McpClient::connect_with(caller, Era::Modern, "", capabilities).await
}

#[tokio::test]
async fn a_slow_tool_is_a_task_in_either_revision() {
    let host = host_with_desk(&[]).await;
    let legacy = McpClient::connect(&host, Era::Legacy, "").await;
    let created = legacy
        .ask(
            "tools/call",
            json!({ "name": "desk_wait", "arguments": { "ms": 200 }, "task": {} }),
        )
        .await;
    let named = json!({ "taskId": created["result"]["task"]["taskId"] });
    let id = named["taskId"].as_str().unwrap();
    host.task_once(id, "completed").await;
    let result = legacy.ask("tasks/result", named.clone()).await["result"].take();
    assert_eq!(
        (
            &result["structuredContent"]["runs"],
            &result["_meta"]["io.modelcontextprotocol/related-task"]
        ),
        (&json!(1), &named)
    );
    assert_eq!(
        legacy.ask("tasks/cancel", named).await["error"]["code"],
        -32602
    );

    let modern = modern_client(&host).await;
    let created = modern.call("desk_book", json!({})).await;
    assert_eq!(created["resultType"], "task");
    let id = created["taskId"].as_str().unwrap();
    host.task_once(id, "input_required").await;
    modern
        .ask(
            "tasks/update",
            json!({ "taskId": id, "inputResponses": { "q1": seat("4D") } }),
        )
        .await;
    host.task_once(id, "completed").await;
    assert_eq!(
        modern.ask("tasks/get", json!({ "taskId": id })).await["result"]["result"]["structuredContent"]
            ["answer"],
        seat("4D")
    );
    assert_eq!(
        column(&host.records().await, "resource"),
        ["desk_wait", "desk_book"]
    );
}

#[tokio::test]
async fn a_refused_call_is_no_task() {
    let host = host_with_desk(&[]).await;
    host.put("activation", json!({ "deactivate": ["desk_wait"] }))
        .await
        .expect(200);
    host.post("tasks", json!({ "name": "desk_wait" }))
        .await
        .refused(403, "not_activated");
    let legacy = McpClient::connect(&host, Era::Legacy, "").await;
    let refused = legacy
        .ask("tools/call", json!({ "name": "desk_wait", "task": {} }))
        .await;
    assert_eq!(
        refused["error"]["data"]["toolbay/error"]["code"],
        "not_activated"
    );
    assert_eq!(host.get("tasks").await.expect(200)["tasks"], json!([]));
}

#[tokio::test]
async fn a_repeated_key_starts_nothing_more() {
    let host = host_with_desk(&[]).await;
    let start = async || {
        let body = json!({ "name": "desk_wait", "arguments": { "ms": 0 } }).to_string();
        Answer::to(
            host.request("POST", "tasks")
                .header("idempotency-key", "once")
                .body(body),
        )
        .await
        .expect(202)
    };
    host.task_once(start().await["id"].as_str().unwrap(), "completed")
        .await;
    assert_eq!(start().await["result"], json!({ "runs": 1 }));
    assert_eq!(host.desk_runs("wait").await, 1);
}

#[tokio::test]
async fn a_cancelled_task_stops() {
    let host = host_with_desk(&[]).await;
    let id = succeed(&mut host.cli(&[
        "tasks",
        "start",
        "desk_wait",
        &json!({ "ms": LONG }).to_string(),
    ]));
    assert!(succeed(&mut host.cli(&["tasks", "list"])).contains("working"));
    succeed(&mut host.cli(&["tasks", "cancel", id.trim()]));
    eventually("the call to stop", async || {
        host.get(&format!("tasks/{}", id.trim())).await.json()["error"]["code"] == "cancelled"
    })
    .await;
    assert_eq!(host.desk_runs("waited").await, 0);
}

#[tokio::test]
async fn nobody_else_sees_a_task_by_its_exact_id() {
    let host = host_with_desk(&[]).await;
    let ada = host.mint(json!({ "user": "ada", "role": "member" })).await;
    let id = ada.start_task("desk_book", json!({})).await;
    ada.task_once(&id, "input_required").await;
    let answers = json!({ "inputResponses": { "q1": seat("1A") } });
    let sees_nothing = async |other: &Api| {
        other
            .get(&format!("tasks/{id}"))
            .await
            .refused(404, "not_found");
        other
            .post(&format!("tasks/{id}/answers"), answers.clone())
            .await
            .refused(404, "not_found");
        assert_eq!(other.get("tasks").await.expect(200)["tasks"], json!([]));
        let legacy = McpClient::connect(other, Era::Legacy, "").await;
        let modern = modern_client(other).await;
        for (client, method) in [
            (&legacy, "tasks/get"),
            (&legacy, "tasks/result"),
            (&modern, "tasks/get"),
            (&modern, "tasks/update"),
        ] {
            let params = json!({ "taskId": id, "inputResponses": answers["inputResponses"] });
            assert_eq!(
                client.ask(method, params).await["error"]["code"],
                -32602,
                "{method}"
            );
        }
    };
    for other in [
        host.mint(json!({ "user": "eve", "role": "admin" })).await,
        host.key_for("other", "admin").await,
    ] {
        sees_nothing(&other).await;
        other
            .post(&format!("tasks/{id}/cancel"), json!({}))
            .await
            .refused(404, "not_found");
    }
    set_rules(&host, json!([{ "name": "not-ada", "effect": "deny", "tools": ["desk_book"], "who": { "users": ["ada"] } }])).await;
    sees_nothing(&ada).await;

    set_rules(&host, json!([])).await;
    ada.post(
        &format!("tasks/{id}/answers"),
        json!({ "inputResponses": { "q1": seat("2B") } }),
    )
    .await
    .expect(200);
    assert_eq!(
        ada.task_once(&id, "completed").await["result"]["answer"],
        seat("2B")
    );
}

#[tokio::test]
async fn after_a_crash_a_task_is_finished_or_unknown() {
    let mut host = host_with_desk(&[]).await;
    let finished = host.start_task("desk_wait", json!({ "ms": 0 })).await;
    host.task_once(&finished, "completed").await;
    let cut_short = host.start_task("desk_wait", json!({ "ms": LONG })).await;
    eventually("it to begin", async || host.desk_runs("wait").await == 2).await;
    host.kill();
    host.restart().unwrap();
    assert_eq!(
        host.task_once(&cut_short, "unknown").await["error"]["mayHaveRun"],
        true
    );
    assert_eq!(
        host.task_once(&finished, "completed").await["result"],
        json!({ "runs": 1 })
    );
    assert_eq!(host.desk_runs("wait").await, 2);
}

#[tokio::test]
async fn a_revoked_key_s_task_stops() {
    let host = host_with_desk(&[]).await;
    let ada = host.mint(json!({ "user": "ada", "role": "member" })).await;
    let id = ada.start_task("desk_book", json!({})).await;
    ada.task_once(&id, "input_required").await;
    host.delete("users/ada").await.expect(200);
    eventually("the call to stop", async || {
        host.records().await[0]["code"] == "cancelled"
    })
    .await;
}

#[tokio::test]
async fn a_priced_task_is_charged_once_however_often_it_is_read() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    host.build_desk("desk").await;
    host.set_price("desk_wait", "1", "on-success")
        .await
        .expect(200);
    host.post("tasks", json!({ "name": "desk_wait" }))
        .await
        .expect(402);
    let payment = sign(&host.challenge("desk_wait").await, 1);
    let params = json!({ "name": "desk_wait", "arguments": { "ms": 100 }, "task": {}, "_meta": { "x402/payment": payment } });
    let client = McpClient::connect(&host, Era::Legacy, "").await;
    let created = client.ask("tools/call", params).await;
    for _ in 0..2 {
        assert_eq!(
            host.task_once(
                created["result"]["task"]["taskId"].as_str().unwrap(),
                "completed"
            )
            .await["receipt"]["success"],
            true
        );
    }
    assert_eq!(host.payment_states().await, ["settled"]);
    assert_eq!(facilitator.settlements(), 1);
}
