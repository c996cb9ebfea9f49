//! Nothing goes into a call or comes out of it past its guards.

use serde_json::{Value, json};
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::story::CARD;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Api, Author, Toolbay, guests, succeed};

use crate::host_with_upstream;
use crate::rules::{RELAY, keyed_call, no_large_amounts, set_rules};

const TELLER: &str = r#"
const card = ["4111", "1111", "1111", "1111"].join(" ");
export default { tools: { tell: { description: "Says it everywhere", run: async ({ fails }: any, ctx: any) => {
  console.log(`logged ${card}`);
  ctx.progress(1, 2, `told ${card}`);
  await new Promise((resolve) => setTimeout(resolve, 5));
  if (fails) throw new Error(`threw ${card}`);
  return { card };
} } } }"#;

const OBEDIENT: &str = r#"
import { defineGuard } from "toolbay";
export default defineGuard({
  arguments(args: any, { caller, tool }: any): any {
    if (args.act === "throw") throw new Error("it saw a-private-word");
    if (args.act === "spin") for (;;);
    if (args.act === "fetch") return fetch("http://127.0.0.1:9").then(() => undefined);
    if (args.act === "name") return { refuse: `${caller.user} called ${tool}` };
    return args.verdict;
  },
  result: (value: any) => (JSON.stringify(value).includes("forbidden") ? { refuse: "not for you" } : undefined),
});"#;

async fn put_guard(admin: &Api, name: &str, setting: Value) {
    admin
        .put(&format!("guards/{name}"), setting)
        .await
        .expect(201);
}

#[tokio::test]
async fn redact_covers_results_replays_nested_results_errors_progress_and_logs() {
    let host = Toolbay::start();
    host.build_and_activate(TELLER, json!({ "name": "teller" }))
        .await;
    host.build_and_activate(RELAY, json!({ "name": "relay", "tools": ["teller_tell"] }))
        .await;
    assert_eq!(
        keyed_call(&host, "teller_tell", json!({})).await.result()["card"],
        CARD
    );
    let logs = async || host.get("installs/plugin/teller/logs").await.text + &host.log();
    let logged_before = logs().await.matches(CARD).count();
    succeed(&mut host.cli(&[
        "guards", "put", "cards", "--guard", "redact", "--tool", "teller_*",
    ]));

    let hidden = json!({ "card": "[card]" });
    assert_eq!(
        keyed_call(&host, "teller_tell", json!({})).await.result(),
        hidden
    );
    assert_eq!(
        host.call("relay_call", json!({ "calls": [["teller_tell", {}]] }))
            .await
            .result()["endings"][0],
        hidden
    );
    let failed = host.call("teller_tell", json!({ "fails": true })).await;
    failed.refused_with(424, "tool_failed", "threw [card]");
    assert!(!failed.text.contains(CARD));

    let client = McpClient::connect(&host, Era::Modern, "").await;
    let call = json!({ "name": "teller_tell", "_meta": { "progressToken": 1 } });
    let messages = Events::of(client.request("tools/call", call))
        .await
        .rest()
        .await;
    assert_eq!(messages[0]["params"]["message"], "told [card]");
    assert!(!json!(messages).to_string().contains(CARD));

    assert!(
        logs().await.contains("logged [card]")
            && host.records().await.to_string().contains("threw [card]")
    );
    assert_eq!(logs().await.matches(CARD).count(), logged_before);
    assert!(!host.records().await.to_string().contains(CARD));
}

#[tokio::test]
async fn a_guard_that_fails_refuses_and_what_it_changes_is_judged_again() {
    let (mut host, upstream) = host_with_upstream(Era::Modern).await;
    host.set("CALL_TIMEOUT_MS", "1500");
    host.restart().unwrap();
    upstream.set_tools(&[
        json!({ "name": "work", "inputSchema": { "type": "object", "required": ["amount"] } }),
    ]);
    host.post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    host.post(
        "plugins/build",
        json!({ "name": "obedient", "source": OBEDIENT }),
    )
    .await
    .expect(201);
    put_guard(&host, "g", json!({ "guard": "obedient" })).await;
    set_rules(&host, no_large_amounts()).await;

    for (arguments, code, words) in [
        (
            json!({ "act": "throw" }),
            "blocked_by_guard",
            "failed on the arguments",
        ),
        (json!({ "act": "spin" }), "blocked_by_guard", "timeout"),
        (json!({ "act": "fetch" }), "blocked_by_guard", "failed"),
        (
            json!({ "act": "name" }),
            "blocked_by_guard",
            "admin called up_work",
        ),
        (json!({ "verdict": false }), "blocked_by_guard", "failed"),
        (
            json!({ "verdict": { "change": { "amount": 900 } } }),
            "denied_by_rule",
            "Too much",
        ),
        (
            json!({ "verdict": { "change": {} } }),
            "invalid_arguments",
            "a guard has changed",
        ),
        (
            json!({ "verdict": { "change": [] } }),
            "invalid_arguments",
            "a guard has changed",
        ),
    ] {
        let mut arguments = arguments;
        arguments["amount"] = 1.into();
        let refusal = host.call("up_work", arguments).await;
        assert_eq!(refusal.json()["code"], code, "{}", refusal.text);
        assert!(
            refusal.text.contains(words) && !refusal.text.contains("a-private-word"),
            "{}",
            refusal.text
        );
    }
    assert_eq!(upstream.runs(), 0);

    host.call(
        "up_work",
        json!({ "amount": 1, "verdict": { "change": { "amount": 2 } } }),
    )
    .await
    .result();
    assert_eq!(
        upstream.received("tools/call")[0].json()["params"]["arguments"],
        json!({ "amount": 2 })
    );
    upstream.always_answer(r#"{"content":[{"type":"text","text":"forbidden"}]}"#);
    for _ in 0..2 {
        let blocked = keyed_call(&host, "up_work", json!({ "amount": 1 })).await;
        blocked.refused_with(403, "blocked_by_guard", "not for you");
        assert_eq!(blocked.json()["mayHaveRun"], true);
    }
    assert_eq!(upstream.runs(), 2);
}

#[tokio::test]
async fn a_replay_passes_no_guard_twice() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    put_guard(
        &host,
        "g",
        json!({ "guard": "redact", "config": { "patterns": ["work|red"] } }),
    )
    .await;
    for _ in 0..2 {
        assert_eq!(
            keyed_call(&host, "up_work", json!({})).await.result()["content"][0]["text"],
            "[redacted]"
        );
    }
    host.send(
        "PUT",
        "plugins/authored/redact",
        guests::component("example-guard"),
    )
    .await
    .refused_with(400, "invalid_name", "built-in");
}

#[tokio::test]
async fn a_guard_s_code_cannot_be_taken_from_under_it() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let guard = guests::component("example-guard");
    host.send("PUT", "plugins/authored/inside", guard.clone())
        .await
        .expect(201);
    assert_eq!(
        host.get("installs/plugin/inside").await.expect(200)["status"],
        "ok"
    );
    for (setting, code, words) in [
        (json!({ "guard": "inside" }), "invalid_config", "domain"),
        (
            json!({ "guard": "outside" }),
            "invalid_request",
            "has pushed",
        ),
        (
            json!({ "guard": "redact", "config": { "kinds": ["cards"] } }),
            "invalid_config",
            "`card`",
        ),
        (
            json!({ "guard": "redact", "config": { "patterns": ["("] } }),
            "invalid_config",
            "pattern",
        ),
    ] {
        host.put("guards/g", setting)
            .await
            .refused_with(400, code, words);
    }
    put_guard(&host, "g", json!({ "guard": "inside", "config": { "domain": "example.com" }, "projects": ["default"] })).await;
    let outward = json!({ "to": "a@example.org" });
    host.call("up_work", outward.clone()).await.refused_with(
        403,
        "blocked_by_guard",
        "mail stays inside example.com",
    );

    host.delete("plugins/authored/inside")
        .await
        .refused(409, "conflict");
    let narrow = host
        .mint(json!({ "user": "n", "role": "admin", "project": "default" }))
        .await;
    let plugin = guests::handwritten("", "");
    narrow
        .send("PUT", "plugins/authored/inside", plugin.clone())
        .await
        .refused(403, "forbidden");
    let other = host.key_for("other", "admin").await;
    other
        .post("apply", host.get("export").await.expect(200))
        .await
        .expect(200);
    other
        .call("up_work", outward.clone())
        .await
        .refused(403, "blocked_by_guard");

    host.send("PUT", "plugins/authored/inside", plugin)
        .await
        .expect(200);
    host.call("up_work", json!({}))
        .await
        .refused(403, "blocked_by_guard");
    assert_eq!(upstream.runs(), 0);
    host.in_project("free").activate(&["up_work"]).await;
    host.in_project("free")
        .call("up_work", outward)
        .await
        .result();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_starter_goes_from_new_to_a_guard_at_work() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    let author = Author::new();
    author.run(&host, ".", &["new", "inside", "--guard"]);
    assert!(
        author
            .run(&host, "inside", &["test"])
            .ends_with("2 passed, 0 failed\n")
    );
    author.write(
        "lines",
        "arguments {\"to\": \"ada@example.org\"}\nresult mail_send {\"internalNote\": 1}\n",
    );
    let printed = succeed(
        author
            .command(&host, "inside", &["dev"])
            .stdin(std::fs::File::open(author.path("lines")).unwrap()),
    );
    assert!(
        printed.ends_with("refuse: mail stays inside example.com\nchange: {}\n"),
        "{printed}"
    );

    author.run(&host, "inside", &["push"]);
    succeed(&mut host.cli(&[
        "guards",
        "put",
        "inside",
        "--config",
        "{domain: example.net}",
    ]));
    host.call("up_work", json!({ "to": "ada@example.com" }))
        .await
        .refused_with(403, "blocked_by_guard", "inside example.net");
    succeed(&mut host.cli(&["guards", "remove", "inside"]));
    host.call("up_work", json!({ "to": "ada@example.com" }))
        .await
        .result();
}

#[tokio::test]
async fn a_replay_that_is_refused_still_says_that_the_call_has_run() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.always_answer(r#"{"content":[{"type":"text","text":"forbidden"}]}"#);
    keyed_call(&host, "up_work", json!({})).await.expect(200);

    host.post(
        "plugins/build",
        json!({ "name": "obedient", "source": OBEDIENT }),
    )
    .await
    .expect(201);
    put_guard(&host, "g", json!({ "guard": "obedient" })).await;
    let blocked = keyed_call(&host, "up_work", json!({})).await;
    blocked.refused(403, "blocked_by_guard");
    assert_eq!(blocked.json()["mayHaveRun"], true);

    set_rules(
        &host,
        json!([{ "name": "big", "effect": "deny", "when": "!has(args.small)" }]),
    )
    .await;
    let denied = keyed_call(&host, "up_work", json!({})).await;
    denied.refused(403, "denied_by_rule");
    assert_eq!(denied.json()["mayHaveRun"], true);
}
