//! A script can do nothing that its caller could not.

use serde_json::{Value, json};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::member::Member;
use toolbay_harness::story::CARD;
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Answer, Api, Toolbay};

use super::outcomes;
use crate::rules::{RELAY, no_large_amounts, set_rules};
use crate::{host_with_paid_tool, host_with_upstream};

/// `ran`, or the code of the refusal.
async fn fate(caller: &Api, name: &str, arguments: Value) -> Value {
    caller
        .run(&format!(
            "return tools.{name}({arguments}).then(() => 'ran', (error) => error.code)"
        ))
        .await
        .result()
}

#[tokio::test]
async fn it_reaches_only_its_caller_s_tools() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let narrow = host
        .mint(json!({ "user": "narrow", "role": "member", "tools": ["other_*"] }))
        .await;
    let fitting = host
        .mint(json!({ "user": "fitting", "role": "member", "tools": ["up_*"] }))
        .await;
    for (caller, code) in [
        (host.in_project("elsewhere"), "not_activated"),
        (host.key_for("other", "admin").await, "unknown_tool"),
        (narrow, "denied_by_rule"),
    ] {
        assert_eq!(fate(&caller, "up_work", json!({})).await, code);
    }
    assert_eq!(
        fate(&fitting, "run_code", json!({ "code": "" })).await,
        "denied_by_rule"
    );
    assert_eq!(upstream.runs(), 0);
    assert_eq!(fate(&fitting, "up_work", json!({})).await, "ran");
}

#[tokio::test]
async fn rules_see_its_calls_as_the_caller_s_own() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    set_rules(&host, no_large_amounts()).await;
    assert_eq!(
        fate(&host, "up_work", json!({ "amount": 501 })).await,
        "denied_by_rule"
    );
    set_rules(&host, json!([{ "name": "only-by-plugin", "effect": "deny", "tools": ["up_*"], "when": "via == ''" }])).await;
    assert_eq!(fate(&host, "up_work", json!({})).await, "denied_by_rule");
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_plugin_that_it_calls_keeps_its_own_grants_and_limits() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    host.build_and_activate(RELAY, json!({ "name": "relay", "tools": ["up_work"] }))
        .await;
    let code = "const calls = [['relay_call', {}], ...Array(32).fill(['up_work', {}])];
        const both = await Promise.all([1, 2].map(() => tools.relay_call({ calls })));
        return both.map(({ endings }) => [endings[0], typeof endings[31], endings[32]])";
    let each = json!(["not_granted", "object", "nesting_limit"]);
    assert_eq!(host.run(code).await.result(), json!([each, each]));
}

#[tokio::test]
async fn a_rule_or_the_operator_switches_scripts_off() {
    let mut host = Toolbay::start();
    let listed = async |host: &Api| {
        McpClient::connect(host, Era::Modern, "?mode=code")
            .await
            .tool_names()
            .await
    };
    assert_eq!(listed(&host).await, ["search_tools", "run_code"]);
    set_rules(
        &host,
        json!([{ "name": "no-scripts", "effect": "deny", "tools": ["run_code"] }]),
    )
    .await;
    host.run("return 1")
        .await
        .refused_with(403, "denied_by_rule", "no-scripts");
    assert_eq!(
        host.post("rules/explain", json!({ "name": "run_code" }))
            .await
            .expect(200)["decision"],
        "deny"
    );
    assert_eq!(listed(&host).await, ["search_tools"]);

    set_rules(&host, json!([])).await;
    host.set("MAX_SCRIPT_CALLS", "0");
    host.restart().unwrap();
    host.run("return 1")
        .await
        .refused_with(403, "forbidden", "switched scripts off");
    assert_eq!(listed(&host).await, ["search_tools"]);
}

#[tokio::test]
async fn a_running_script_meets_a_new_rule_at_its_next_call() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let admin = host.with_key(&host.key);
    upstream.on_call(move |request| {
        let admin = admin.clone();
        async move {
            set_rules(
                &admin,
                json!([{ "name": "no-scripts", "effect": "deny", "tools": ["run_code"] }]),
            )
            .await;
            reply(&request, r#"{"content":[]}"#)
        }
    });
    let answer = host
        .run("await tools.up_work(); await tools.up_work()")
        .await;
    assert_eq!(outcomes(&answer.json()), ["ok", "not_run"]);
}

#[tokio::test]
async fn a_running_script_meets_its_key_s_revocation() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let member = std::sync::Arc::new(Member::of(&host).await);
    let revoked = member.clone();
    upstream.on_call(move |request| {
        let revoked = revoked.clone();
        async move {
            revoked.revoke().await;
            reply(&request, r#"{"content":[]}"#)
        }
    });
    let answer = member
        .run("await tools.up_work(); await tools.up_work()")
        .await;
    assert_eq!(answer.json()["calls"][1]["code"], "unauthenticated");
    assert_eq!(upstream.runs(), 1);
}

#[tokio::test]
async fn a_held_call_ends_the_script_even_if_it_is_caught() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    set_rules(&host, json!([{ "name": "held", "effect": "approve", "tools": ["up_*"], "when": "args.amount > 500" }])).await;
    let member = host.key_for("default", "member").await;
    let answer = member
        .run("for (const amount of [1, 900, 2]) await tools.up_work({ amount }).catch(() => {})")
        .await;
    answer.refused(403, "approval_required");
    let problem = answer.json();
    assert_eq!(outcomes(&problem), ["ok", "not_run"]);
    assert_eq!(problem["calls"][1]["approval"], problem["approval"]);
    host.post(
        &format!(
            "approvals/{}/approve",
            problem["approval"]["id"].as_str().unwrap()
        ),
        json!({}),
    )
    .await
    .expect(200);
    assert_eq!(
        fate(&member, "up_work", json!({ "amount": 900 })).await,
        "ran"
    );
    assert_eq!(upstream.runs(), 2);
}

#[tokio::test]
async fn a_budget_holds_among_its_parallel_calls() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.put(
        "policy",
        json!({ "budgets": [{ "calls": 11, "period": "total" }] }),
    )
    .await
    .expect(200);
    let code = "const all = await Promise.allSettled(Array.from({ length: 60 }, () => tools.up_work())); return [...new Set(all.map((one) => one.reason?.code ?? 'ran'))].sort()";
    assert_eq!(
        host.run(code).await.result(),
        json!(["budget_exceeded", "ran"])
    );
    // The script itself is the eleventh.
    assert_eq!(upstream.runs(), 10);
}

#[tokio::test]
async fn a_priced_tool_is_not_run_for_free() {
    let (host, upstream, _facilitator) = host_with_paid_tool("on-success", &[]).await;
    assert_eq!(fate(&host, "up_work", json!({})).await, "not_payable");
    assert_eq!(upstream.runs(), 0);
}

async fn host_that_tells_a_card(guarded: &str) -> (Toolbay, Upstream) {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    upstream.always_answer(
        &json!({ "content": [], "structuredContent": { "card": CARD } }).to_string(),
    );
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    host.put(
        "guards/cards",
        json!({ "guard": "redact", "tools": [guarded] }),
    )
    .await
    .expect(201);
    (host, upstream)
}

#[tokio::test]
async fn it_sees_a_result_only_after_that_tool_s_guards() {
    let (host, _upstream) = host_that_tells_a_card("up_*").await;
    assert_eq!(
        host.run("return [...(await tools.up_work()).structuredContent.card].reverse().join('')")
            .await
            .result(),
        "]drac["
    );
}

#[tokio::test]
async fn a_guard_of_scripts_covers_all_that_they_say() {
    let (host, _upstream) = host_that_tells_a_card("run_code").await;
    let start = "const { card } = (await tools.up_work()).structuredContent; console.log(card); await tools.up_work({ card });";
    for (end, places) in [("return card", 2), ("throw new Error(card)", 5)] {
        let text = host.run(&format!("{start}{end}")).await.text;
        assert!(
            !text.contains(CARD) && text.matches("[card]").count() >= places,
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_replay_meets_the_rules_and_guards_of_the_tools_that_it_called() {
    let (host, _upstream) = host_that_tells_a_card("other_*").await;
    let body = json!({ "code": "return tools.up_work()" }).to_string();
    let send = || {
        Answer::to(
            host.request("POST", "run")
                .header("idempotency-key", "once")
                .body(body.clone()),
        )
    };
    assert!(send().await.text.contains(CARD));
    set_rules(
        &host,
        json!([{ "name": "no", "effect": "deny", "tools": ["up_*"] }]),
    )
    .await;
    send().await.refused(403, "denied_by_rule");
    set_rules(&host, json!([])).await;
    host.put(
        "guards/all",
        json!({ "guard": "redact", "tools": ["up_*"] }),
    )
    .await
    .expect(201);
    send().await.refused(409, "result_not_kept");
}

#[tokio::test]
async fn a_rule_against_writing_leaves_a_script_that_only_computes() {
    let host = Toolbay::start();
    set_rules(
        &host,
        json!([{ "name": "read-only", "effect": "deny", "when": "!tool.readOnly" }]),
    )
    .await;
    assert_eq!(host.run("return 1").await.result(), 1);
}
