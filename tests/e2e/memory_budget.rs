//! All that a request makes the host hold counts against one budget, of which each org has a share.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::greedy::{self, MIB, call_body};
use toolbay_harness::mock::Port;
use toolbay_harness::{Answer, Api, Toolbay, eventually};

use crate::org_with_probe;

/// Of its 256 MiB, work can reserve about 190.
async fn small_host() -> Toolbay {
    let host = Toolbay::start_with(&[("MAX_MEMORY_MB", "256"), ("QUEUE_WAIT_MS", "200")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    host
}

async fn until_reserved(host: &Toolbay, holds: impl Fn(usize) -> bool) {
    eventually("as much memory is reserved as expected", async || {
        holds(host.metric("memory_reserved_bytes").await)
    })
    .await;
}

async fn call_with_text(caller: &Api, name: &str, arguments: &str) -> Answer {
    caller
        .send("POST", "call", call_body(name, arguments))
        .await
}

#[tokio::test]
async fn unfinished_bodies_end_in_429_for_their_org_alone() {
    let host = small_host().await;
    let greedy = org_with_probe(&host, "greedy", json!({})).await;
    let head = greedy.head_of_post("/v1/tools/call", 4_000_000);
    let unfinished = join_all((0..30).map(|_| greedy.send_raw(head.as_bytes()))).await;
    until_reserved(&host, |bytes| bytes > 100 * MIB).await;

    let large = greedy::nested_objects(1, 3 * MIB);
    call_with_text(&greedy, "p_echo", &large)
        .await
        .refused_with(429, "too_many_calls", "memory budget of 256 MiB");
    host.call("p_echo", json!({})).await.result();

    drop(unfinished);
    until_reserved(&host, |bytes| bytes == 0).await;
    call_with_text(&greedy, "p_echo", &large).await.result();
}

#[tokio::test]
async fn a_body_of_no_announced_length_is_counted_as_it_comes() {
    let host = small_host().await;
    let head = host
        .head_of_post("/v1/tools/call", 0)
        .replace("content-length: 0", "transfer-encoding: chunked");
    let chunk = format!("{:x}\r\n{}\r\n", 3 * MIB, " ".repeat(3 * MIB));
    let _unfinished = host.send_raw((head + &chunk).as_bytes()).await;
    until_reserved(&host, |bytes| bytes >= 3 * MIB).await;
}

#[tokio::test]
async fn a_result_counts_until_its_reader_has_taken_it() {
    let host = small_host().await;
    let rest = call_body("p_huge", r#"{"amount":12000000}"#);
    let mcp = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{rest}}}"#);
    for (path, body) in [("/v1/tools/call", rest), ("/v1/mcp", mcp)] {
        let calls = host.records().await.as_array().unwrap().len();
        let reader = host.post_and_never_read(path, &body).await;
        eventually("the call has ended", async || {
            host.records().await.as_array().unwrap().len() > calls
        })
        .await;
        until_reserved(&host, |bytes| (12_000_000..25_000_000).contains(&bytes)).await;
        drop(reader);
        until_reserved(&host, |bytes| bytes == 0).await;
    }
}

#[tokio::test]
async fn arguments_that_could_never_be_parsed_in_the_budget_are_refused_unparsed() {
    let host = small_host().await;
    host.install_probe(
        "typed",
        greedy::probe_with_schema(&json!({ "type": "object" })),
    )
    .await;
    call_with_text(&host, "typed_check", &greedy::small_objects(500_000))
        .await
        .refused_with(413, "too_large", "--max-memory-mb");
    assert!(host.process().peak_resident_bytes() < 256 * MIB);
    call_with_text(&host, "typed_check", &greedy::small_objects(50_000))
        .await
        .result();
}

#[tokio::test]
async fn deep_arguments_in_another_order_are_the_same_call() {
    let host = small_host().await;
    let unsorted = greedy::nested_objects(120, MIB);
    let sorted = serde_json::from_str::<Value>(&unsorted).map(|mut value| {
        value.sort_all_objects();
        value.to_string()
    });
    let mut answers = Vec::new();
    for arguments in [unsorted, sorted.unwrap()] {
        let request = host
            .request("POST", "call")
            .header("idempotency-key", "deep");
        answers.push(Answer::to(request.body(call_body("p_count", &arguments))).await);
    }
    answers[1].result();
    assert_eq!(answers[1].headers["idempotent-replayed"], "true");
}

#[tokio::test]
async fn a_schema_with_endless_ways_to_fail_is_not_explained_at_any_cost() {
    let host = small_host().await;
    for levels in [16, 40] {
        let name = format!("s{levels}");
        host.install_probe(
            &name,
            greedy::probe_with_schema(&greedy::branching_schema(levels)),
        )
        .await;
        let before = host.process().peak_resident_bytes();
        host.call(&format!("{name}_check"), json!({ "value": 1 }))
            .await
            .refused(400, "invalid_arguments");
        assert!(host.process().peak_resident_bytes() - before < 40 * MIB);
    }
}

#[tokio::test]
async fn children_that_do_not_fit_together_take_turns() {
    let host = Toolbay::start_with(&[("MAX_MEMORY_MB", "256"), ("CALL_TIMEOUT_MS", "120000")]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "tools": ["p_hoard"] }))
        .await;
    let calls = vec![json!(["p_hoard", { "amount": 30 }]); 12];
    let results = host
        .call("p_nested", json!({ "calls": calls }))
        .await
        .result();
    assert_eq!(results, json!(vec![30; 12]));
    assert!(host.process().peak_resident_bytes() < 320 * MIB);
}

#[tokio::test]
async fn parents_that_fill_the_budget_still_get_their_children_run() {
    let host = Toolbay::start_with(&[
        ("MAX_MEMORY_MB", "256"),
        ("QUEUE_WAIT_MS", "90000"),
        ("CALL_TIMEOUT_MS", "120000"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "tools": ["p_sleep"] }))
        .await;
    let arguments = json!({ "calls": [["p_sleep", { "amount": 20 }]] });
    for answer in join_all((0..60).map(|_| host.call("p_nested", arguments.clone()))).await {
        assert_eq!(answer.result(), json!([null]));
    }
}

const PARENT: &str = r#"import { definePlugin } from "toolbay";
    export default definePlugin({ tools: { run: { description: "Takes memory, and calls a tool many times",
      run: async ({ mib, tool, amount, times }, ctx) => {
        const kept = new Uint8Array(mib << 20).fill(1);
        const call = async () => void (await ctx.tools.call(tool, { amount }));
        return (await Promise.all(Array.from({ length: times }, call))).length + (kept[0] ?? 1) - 1;
      } } } });"#;

async fn host_with_parent() -> Toolbay {
    let host = Toolbay::start_with(&[
        ("MAX_MEMORY_MB", "256"),
        ("QUEUE_WAIT_MS", "90000"),
        ("CALL_TIMEOUT_MS", "120000"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    host.build_and_activate(
        PARENT,
        json!({ "name": "g", "tools": ["p_huge", "p_hoard"] }),
    )
    .await;
    host
}

#[tokio::test]
async fn a_parent_gets_room_to_take_its_children_s_large_results() {
    let host = host_with_parent().await;
    let arguments = json!({ "mib": 0, "tool": "p_huge", "amount": 2_000_000, "times": 30 });
    assert_eq!(host.call("g_run", arguments).await.result(), 30);
    assert_eq!(host.metric("memory_refusals_total").await, 0);
}

#[tokio::test]
async fn large_parents_of_large_children_take_turns() {
    let host = host_with_parent().await;
    let arguments = json!({ "mib": 8, "tool": "p_hoard", "amount": 8, "times": 1 });
    for answer in join_all((0..12).map(|_| host.call("g_run", arguments.clone()))).await {
        assert_eq!(answer.result(), 1);
    }
}

#[tokio::test]
async fn an_org_keeps_several_calls_going_while_another_holds_all_that_it_can() {
    let host = Toolbay::start_with(&[("MAX_MEMORY_MB", "1024")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    let greedy = host.key_for("greedy", "admin").await;
    let head = greedy.head_of_post("/v1/tools/call", 4_000_000);
    let _unfinished = join_all((0..80).map(|_| greedy.send_raw(head.as_bytes()))).await;
    until_reserved(&host, |bytes| bytes > 500 * MIB).await;

    for answer in join_all((0..10).map(|_| host.call("p_sleep", json!({ "amount": 3000 })))).await {
        answer.result();
    }
}

#[tokio::test]
async fn a_large_config_counts_once_while_calls_use_it() {
    let host = small_host().await;
    host.install_probe(
        "wide",
        json!({ "config": { "padding": "x".repeat(8 * MIB) } }),
    )
    .await;
    let two_calls = async |tool: &str| {
        let calls = join_all((0..2).map(|_| host.call(tool, json!({ "amount": 3000 }))));
        let reserved = async {
            eventually("both run", async || {
                host.metric(r#"queue_running{queue="calls"}"#).await == 2
            })
            .await;
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            host.metric("memory_reserved_bytes").await
        };
        tokio::join!(calls, reserved).1
    };
    host.call("wide_echo", json!({})).await.result();
    let more = two_calls("wide_sleep").await - two_calls("p_sleep").await;
    assert_eq!(more / MIB, 8);
}

#[tokio::test]
async fn a_short_schema_that_compiles_to_much_is_counted_before_it_is_compiled() {
    let host = small_host().await;
    let property = |number| {
        (
            format!("p{number}"),
            json!({ "pattern": format!(r"^{number}[\p{{L}}\p{{N}} ]{{1,150}}$") }),
        )
    };
    let properties: serde_json::Map<_, _> = (0..40).map(property).collect();
    let schema = json!({ "type": "object", "properties": properties });
    host.install_probe("s", greedy::probe_with_schema(&schema))
        .await;
    host.call("s_check", json!({}))
        .await
        .refused_with(413, "too_large", "--max-memory-mb");
    assert!(host.process().peak_resident_bytes() < 256 * MIB);
}

#[tokio::test]
async fn a_long_list_in_an_upload_is_counted_before_it_is_parsed() {
    let host = small_host().await;
    let put = async |scopes: usize| {
        host.put(
            "installs/probe/q",
            json!({ "oauth": { "scopes": vec!["a"; scopes] } }),
        )
        .await
    };
    put(2_000_000)
        .await
        .refused_with(413, "too_large", "--max-memory-mb");
    put(10_000).await.refused_with(413, "too_large", "`oauth`");
}

#[tokio::test]
async fn a_head_that_is_over_64_kib_is_refused() {
    let host = Toolbay::start();
    let with_header = async |bytes: usize| {
        let request = host
            .request("GET", "/healthz")
            .header("x-padding", "x".repeat(bytes));
        request.send().await.unwrap().status()
    };
    assert_eq!(with_header(60_000).await, 200);
    assert_eq!(with_header(66_000).await, 431);
}

#[tokio::test]
async fn a_guest_cannot_grow_past_what_its_org_may_hold() {
    let host = Toolbay::start_with(&[("MAX_MEMORY_MB", "256"), ("CALL_MEMORY_MB", "1024")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    host.call("p_hoard", json!({ "amount": 300 }))
        .await
        .refused_with(413, "too_large", "--max-memory-mb");
    assert_eq!(
        host.call("p_hoard", json!({ "amount": 140 }))
            .await
            .result(),
        140
    );
}

#[tokio::test]
async fn a_call_that_has_had_an_effect_is_not_told_that_nothing_ran() {
    let host = Toolbay::start_with(&[("MAX_MEMORY_MB", "256"), ("CALL_MEMORY_MB", "1024")]);
    let port = Port::reserve();
    let url = port.url();
    port.serve(axum::Router::new().fallback(async || "done"));
    let source = r#"import { definePlugin } from "toolbay";
        export default definePlugin({ tools: { run: { description: "Posts, and then takes memory", run: async ({ url }) => {
          await fetch(url, { method: "POST", body: "order" });
          return new Uint8Array(300 << 20).length;
        } } } });"#;
    host.build_and_activate(source, json!({ "name": "g", "allow": [url] }))
        .await;
    host.call("g_run", json!({ "url": url }))
        .await
        .refused_with(424, "memory_limit", "--max-memory-mb");
}

#[tokio::test]
async fn made_up_projects_cannot_grow_a_cache_past_its_cap() {
    let host = small_host().await;
    let origins: Vec<_> = (1..=250)
        .map(|port| format!("http://127.0.0.1:{port}"))
        .collect();
    let labels = json!({ "note": "x".repeat(200) });
    host.install_probe("wide", json!({ "allow": origins, "labels": labels }))
        .await;
    let call_in = async |number: usize| {
        let answer = host
            .in_project(&format!("made-up-{number}"))
            .call("wide_echo", json!({}))
            .await;
        answer.refused(403, "not_activated");
    };
    call_in(0).await;
    let cache = r#"{cache="resolved tools"}"#;
    assert!(
        host.metric(&format!("cache_bytes{cache}")).await > 250 * 64,
        "an entry counts its install"
    );
    for number in 1..600 {
        call_in(number).await;
    }
    assert!(
        host.metric(&format!("cache_bytes{cache}")).await
            <= host.metric(&format!("cache_max_bytes{cache}")).await
    );
}

#[tokio::test]
async fn skills_that_do_not_fit_in_memory_together_can_be_listed() {
    let host = small_host().await;
    for number in 0..10 {
        host.post(
            "skills",
            greedy::large_skill(&format!("s{number}"), 7 * MIB),
        )
        .await
        .expect(201);
    }
    let member = host.key_for("default", "member").await;
    for answer in join_all((0..8).map(|_| member.get("skills/authored"))).await {
        let listed = answer.expect(200);
        assert_eq!(listed["skills"].as_array().unwrap().len(), 10);
        assert_eq!(
            listed["skills"][0]["files"],
            Value::Null,
            "a member reads no skill that is off"
        );
    }
    assert_eq!(host.metric(r#"cache_bytes{cache="skills"}"#).await, 0);
}

#[tokio::test]
async fn a_large_read_that_has_no_room_gets_429() {
    let host = small_host().await;
    host.post("skills", greedy::large_skill("large", 8 * MIB))
        .await
        .expect(201);
    let head = host.head_of_post("/v1/tools/call", 4_000_000);
    let _unfinished = join_all((0..30).map(|_| host.send_raw(head.as_bytes()))).await;
    eventually("the bodies have been turned away", async || {
        host.metric("memory_refusals_total").await > 0
    })
    .await;
    host.get("installs/skill/large")
        .await
        .refused_with(429, "too_many_calls", "memory budget");
}
