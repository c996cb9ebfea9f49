//! The order of dispatch, and the record of each attempt.

use serde_json::{Value, json};
use toolbay_harness::upstream::Era;
use toolbay_harness::{Toolbay, column};

use crate::rules::keyed_call;
use crate::{host_with_probe, host_with_upstream};

#[tokio::test]
async fn each_attempt_leaves_one_record_with_its_true_outcome() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.always_answer(r#"{"content":[],"isError":true}"#);
    host.mount_probe().await;
    host.install_probe("p", json!({ "limits": { "timeoutMs": 300 } }))
        .await;
    let strict = json!([{ "name": "on", "inputSchema": { "required": ["a"] } }, { "name": "off", "inputSchema": { "required": ["a"] } }]);
    host.install_probe("strict", json!({ "config": { "definitions": strict } }))
        .await;
    host.put("activation", json!({ "deactivate": ["strict_off"] }))
        .await
        .expect(200);
    host.set_price("p_count", "1", "upfront").await.expect(200);
    struct Attempt {
        name: &'static str,
        status: u16,
        outcome: &'static str,
        code: &'static str,
        metered: bool,
    }
    let attempts = [
        Attempt {
            name: "p_echo",
            status: 200,
            outcome: "ok",
            code: "",
            metered: true,
        },
        Attempt {
            name: "not a name",
            status: 400,
            outcome: "invalid",
            code: "invalid_name",
            metered: false,
        },
        Attempt {
            name: "nothing",
            status: 404,
            outcome: "invalid",
            code: "unknown_tool",
            metered: false,
        },
        Attempt {
            name: "strict_off",
            status: 403,
            outcome: "denied",
            code: "not_activated",
            metered: false,
        },
        Attempt {
            name: "p_shelved",
            status: 422,
            outcome: "invalid",
            code: "not_dispatchable",
            metered: false,
        },
        Attempt {
            name: "strict_on",
            status: 400,
            outcome: "invalid",
            code: "invalid_arguments",
            metered: false,
        },
        Attempt {
            name: "p_count",
            status: 402,
            outcome: "payment_required",
            code: "not_payable",
            metered: false,
        },
        Attempt {
            name: "p_spin",
            status: 424,
            outcome: "error",
            code: "timeout",
            metered: true,
        },
        Attempt {
            name: "p_trap",
            status: 424,
            outcome: "error",
            code: "trap",
            metered: true,
        },
        Attempt {
            name: "up_work",
            status: 200,
            outcome: "tool_error",
            code: "",
            metered: true,
        },
    ];
    let mut expected = Vec::new();
    for attempt in attempts {
        let answer = host.call(attempt.name, json!({})).await;
        answer.expect(attempt.status);
        expected.push(json!({
            "resource": attempt.name,
            "status": attempt.status,
            "outcome": attempt.outcome,
            "code": attempt.code,
            "metered": attempt.metered,
            "requestId": answer.headers["x-request-id"].to_str().unwrap(),
        }));
    }
    host.with_key("tb_unknown")
        .call("p_echo", json!({}))
        .await
        .refused(401, "unauthenticated");
    let records = host.records().await;
    let summary = records.as_array().unwrap().iter().map(|record| {
        json!({
            "resource": record["resource"],
            "status": record["status"],
            "outcome": record["outcome"],
            "code": record["code"].as_str().unwrap_or_default(),
            "metered": record["metered"],
            "requestId": record["requestId"],
        })
    });
    assert_eq!(summary.collect::<Vec<_>>(), expected);
    assert_eq!(records[0]["org"], "default");
    assert_eq!(records[0]["project"], "default");
    assert_eq!(records[0]["actor"], "admin");
    assert_eq!(records[0]["auth"], "key:admin");
    assert_eq!(records[0]["action"], "tools.call");
}

#[tokio::test]
async fn a_body_that_is_no_call_is_recorded_too() {
    let host = host_with_probe(json!({})).await;
    host.send("POST", "call", "{broken")
        .await
        .refused(400, "invalid_json");
    host.send("POST", "call", " ".repeat(5 << 20))
        .await
        .refused(413, "too_large");
    host.call("p_echo", json!([1]))
        .await
        .refused_with(400, "invalid_arguments", "object");
    assert_eq!(
        column(&host.records().await, "code"),
        ["invalid_json", "too_large", "invalid_arguments"]
    );
}

#[tokio::test]
async fn a_query_selects_pages_of_the_log_newest_first() {
    let host = host_with_probe(json!({})).await;
    let member = host.key_for("default", "member").await;
    host.call("p_echo", json!({})).await.expect(200);
    member.call("p_count", json!({})).await.expect(200);
    member
        .in_project("blue")
        .call("p_recall", json!({}))
        .await
        .expect(403);
    let found = async |query: &str| {
        column(
            &host
                .get(&format!("audit?action=tools.call&{query}"))
                .await
                .expect(200)["records"],
            "resource",
        )
    };
    assert_eq!(found("").await, ["p_recall", "p_count", "p_echo"]);
    assert_eq!(found("outcome=denied").await, ["p_recall"]);
    assert_eq!(found("project=blue").await, ["p_recall"]);
    assert_eq!(
        found("actor=member-of-default&resource=p_count").await,
        ["p_count"]
    );
    let times = host.records().await;
    let first = times[0]["time"].as_i64().unwrap();
    let last = times[2]["time"].as_i64().unwrap();
    assert_eq!(found(&format!("since={first}&until={last}")).await.len(), 3);
    assert!(found(&format!("since={}", last + 1)).await.is_empty());
    assert!(found(&format!("until={}", first - 1)).await.is_empty());
    let cursor = host
        .get("audit?action=tools.call&limit=2")
        .await
        .expect(200)["nextCursor"]
        .take();
    assert_eq!(
        found(&format!("limit=2&cursor={}", cursor.as_str().unwrap())).await,
        ["p_echo"]
    );
    host.get("audit?outcome=great")
        .await
        .refused_with(400, "invalid_request", "tool_error");
}

#[tokio::test]
async fn the_exported_log_holds_every_change_with_what_it_was() {
    let host = host_with_probe(json!({ "secrets": { "token": "never-in-the-log" } })).await;
    let member = host.key_for("default", "member").await;
    host.set_price("p_count", "0.5", "upfront")
        .await
        .expect(200);
    member
        .put("activation", json!({ "deactivate": ["p_echo"] }))
        .await
        .expect(403);
    host.put("activation", json!({ "deactivate": ["p_echo"] }))
        .await
        .expect(200);
    for _ in 0..1001 {
        host.call("p_sleep", json!({})).await.result();
    }
    host.delete("installs/probe/p").await.expect(204);

    let export = host.get("audit?format=jsonl").await;
    assert!(!export.text.contains("never-in-the-log"));
    assert!(!export.text.contains(&member.key));
    let lines: Vec<Value> = export
        .text
        .lines()
        .rev()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines.len(), 1001 + 8);
    let changes = [&lines[..7], &lines[1008..]].concat();
    let expected = [
        "sources.mount",
        "installs.put",
        "activation.change",
        "keys.create",
        "prices.put",
        "activation.change",
        "activation.change",
        "installs.delete",
    ];
    assert_eq!(column(&json!(changes), "action"), expected);
    assert_eq!(changes[1]["details"]["secretNames"], json!(["token"]));
    assert_eq!(changes[4]["resource"], "p_count");
    assert_eq!(changes[4]["details"]["amount"], "0.5");
    assert_eq!(changes[5]["outcome"], "denied");
    assert_eq!(changes[5]["actor"], "member-of-default");
    assert_eq!(changes[6]["details"], json!({ "deactivate": ["p_echo"] }));
    let newest_first: Value = changes.iter().rev().cloned().collect();
    assert_eq!(
        host.get("audit?changes=true").await.expect(200)["records"],
        newest_first
    );
}

#[tokio::test]
async fn the_record_of_a_replayed_failure_holds_no_argument() {
    let source = "const run = async ({ customer }, ctx) => { await ctx.state.set('seen', 1); throw new Error(`no customer ${customer}`) };
        export default { tools: { find: { description: 'Find', run } } }";
    let host = Toolbay::start();
    host.build_and_activate(source, json!({ "name": "p" }))
        .await;
    for _ in 0..2 {
        keyed_call(&host, "p_find", json!({ "customer": "C-4711" }))
            .await
            .refused(424, "tool_failed");
    }
    let causes = column(&host.records().await, "cause");
    assert_eq!(causes.len(), 2);
    assert!(
        causes
            .iter()
            .all(|cause| cause.contains("no customer [argument]")),
        "{causes:?}"
    );
}

#[tokio::test]
async fn a_script_of_a_thousand_calls_is_found_by_its_request_s_id() {
    let host = host_with_probe(json!({})).await;
    let answer = host
        .run("await Promise.all(Array.from({ length: 1000 }, () => tools.p_echo({})))")
        .await;
    answer.expect(200);
    let request_id = answer.headers["x-request-id"].to_str().unwrap();
    let found = host.get(&format!("audit/{request_id}")).await;
    found.expect(200);
    assert!(found.text.contains("run_code"));
}
