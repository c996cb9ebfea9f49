//! Scripts: what they can do, and what is said when they fail.

mod durable;
mod governed;
mod over_mcp;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join;
use serde_json::{Value, json};
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Answer, Toolbay, column, fail, succeed};

use crate::host_with_upstream;

fn outcomes(report: &Value) -> Vec<String> {
    column(&report["calls"], "outcome")
}

fn failure(answer: &Answer) -> Value {
    answer.refused(424, "tool_failed");
    answer.json()
}

#[tokio::test]
async fn each_call_has_its_own_record_under_the_script_s() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.always_answer(r#"{"content":[],"structuredContent":{"id":9007199254740993}}"#);
    let code = r#"const one = await tools.up_work({ n: 1 }); console.log("got", one.structuredContent); await tools["up_work"](); return one.structuredContent"#;
    let answer = host.run(code).await;
    let call = json!({ "name": "up_work", "outcome": "ok" });
    assert_eq!(
        answer.expect(200),
        json!({ "result": { "id": 9007199254740993u64 }, "logs": ["got { id: 9007199254740993 }"], "calls": [call, call] })
    );
    let records = host.records().await;
    let (scripts, calls): (Vec<_>, Vec<_>) = records
        .as_array()
        .unwrap()
        .iter()
        .partition(|record| record["resource"] == "run_code");
    assert_eq!((scripts.len(), calls.len()), (1, 2));
    assert!(
        calls.iter().all(|call| call["parent"] == scripts[0]["id"]),
        "{records}"
    );
}

#[tokio::test]
async fn a_script_has_the_formatters_whether_or_not_it_spells_their_names() {
    let host = Toolbay::start();
    for method in [r#""toLocaleString""#, r#""to" + "LocaleString""#] {
        let code = format!("return [1234.5, new Date(0)].map((value) => value[{method}]())");
        assert_eq!(
            host.run(&code).await.result(),
            json!(["1,234.5", "1/1/1970, 12:00:00 AM"])
        );
    }
}

#[tokio::test]
async fn a_failed_call_s_error_shows_its_message_and_code_as_json() {
    let host = Toolbay::start();
    let code =
        "const [{ reason }] = await Promise.allSettled([tools.nope()]); return Object.keys(reason)";
    assert_eq!(host.run(code).await.result(), json!(["message", "code"]));
}

#[tokio::test]
async fn typescript_means_what_it_does_to_esbuild() {
    const BODY: &str = include_str!("run_code/typescript.txt");
    let host = Toolbay::start();
    let plugin = format!(
        "export default {{ tools: {{ run: {{ description: 'The same', async run() {{\n{BODY}\n}} }} }} }}"
    );
    host.build_and_activate(&plugin, json!({ "name": "built" }))
        .await;
    let expected = host.call("built_run", json!({})).await.result();
    assert!(expected.as_array().unwrap().len() > 15);
    assert_eq!(host.run(BODY).await.result(), expected);
    assert_eq!(
        host.run(&format!("\u{feff}{}", BODY.replace('\n', "\r\n")))
            .await
            .result(),
        expected
    );
}

#[tokio::test]
async fn an_error_has_the_line_as_it_was_written() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    let start = "interface Row {\n  é: 'é'\n}\nconst row: {\n  a?: any\n} = {}\n";
    for (last, words) in [
        ("return row.a.b", "TypeError"),
        ("const = 1", "SyntaxError"),
        ("let row = 1", "SyntaxError"),
        ("await tools.no_such_tool({})", "no tool is named"),
        (
            "await Promise.all([1].map(() => tools.no_such_tool()))",
            "no tool is named",
        ),
        (
            "throw Object.assign(new Error('mine'), { code: 'timeout' })",
            "mine",
        ),
        ("await fetch('http://127.0.0.1:9')", "no network"),
        ("import fs from 'node:fs'", "cannot import"),
        ("await tools.up_work({ ids: new Set([1]) })", "Set"),
    ] {
        let problem = failure(&host.run(&format!("{start}{last}")).await);
        assert_eq!(problem["line"], 7, "{problem}");
        assert!(
            problem["detail"].as_str().unwrap().contains(words),
            "{problem}"
        );
    }
}

#[tokio::test]
async fn what_would_be_lost_in_silence_fails() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    for (code, words) in [
        ("return { rows: [tools.up_work()] }", "Promise"),
        ("return new Map([[1, 2]])", "Map"),
        ("tools.no_such_tool(); return 1", "no tool is named"),
        ("async () => 1", "body"),
        ("", "body"),
        ("```ts\nreturn 1\n```", "fence"),
        (
            "await tools.up_work({ amount: Number('x') })",
            "`amount` in the arguments is NaN",
        ),
        ("return { total: 1 / 0 }", "Infinity"),
        ("await tools.up_work({}, {})", "one object"),
        ("await new Promise(() => {})", "never settles"),
    ] {
        host.run(code).await.refused_with(424, "tool_failed", words);
    }
}

#[tokio::test]
async fn a_tool_s_own_error_is_thrown_with_its_result() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream
        .always_answer(r#"{"content":[{"type":"text","text":"a-private-word"}],"isError":true}"#);
    let report = host
        .run("return tools.up_work().catch((error) => [error.code, error.result.content[0].text])")
        .await
        .expect(200);
    assert_eq!(report["result"], json!(["tool_error", "a-private-word"]));
    assert_eq!(outcomes(&report), ["tool_error"]);
    host.run("await tools.up_work()")
        .await
        .refused_with(424, "tool_failed", "a-private-word");
    assert!(!host.records().await.to_string().contains("a-private-word"));
}

#[tokio::test]
async fn hundreds_of_calls_at_once_are_queued() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let running = Arc::new(AtomicUsize::new(0));
    let most = Arc::new(AtomicUsize::new(0));
    let noted = Arc::clone(&most);
    upstream.on_call(move |request| {
        let running = Arc::clone(&running);
        noted.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        async move {
            tokio::time::sleep(Duration::from_millis(20)).await;
            running.fetch_sub(1, SeqCst);
            reply(&request, &json!({ "content": [], "structuredContent": request.json()["params"]["arguments"] }).to_string())
        }
    });
    let code = "const all = await Promise.all(Array.from({ length: 300 }, (_, n) => tools.up_work({ n }))); return all.map((one) => one.structuredContent.n)";
    assert_eq!(host.run(code).await.result(), json!(Vec::from_iter(0..300)));
    assert!((2..=32).contains(&most.load(SeqCst)));
}

#[tokio::test]
async fn a_failure_names_exactly_the_calls_that_ran() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let code = "console.log('began'); await Promise.all(Array.from({ length: 300 }, (_, n) => n === 40 ? tools.nothing() : tools.up_work({ n })))";
    let problem = failure(&host.run(code).await);
    let calls = problem["calls"].as_array().unwrap();
    let ran = calls.iter().filter(|call| call["outcome"] == "ok");
    let mut said: Vec<_> = ran
        .map(|call| call["arguments"].as_str().unwrap().to_owned())
        .collect();
    let mut seen: Vec<_> = upstream
        .received("tools/call")
        .iter()
        .map(|call| call.json()["params"]["arguments"].to_string())
        .collect();
    said.sort();
    seen.sort();
    assert_eq!(said, seen);
    assert!((40..150).contains(&seen.len()), "{}", seen.len());
    assert_eq!(
        calls[40],
        json!({ "name": "nothing", "outcome": "not_run", "code": "unknown_tool", "arguments": "{}" })
    );
    assert_eq!(problem["logs"], json!(["began"]));
    assert_eq!(problem["mayHaveRun"], true);
}

#[tokio::test]
async fn a_program_s_last_call_gives_its_result() {
    let host = Toolbay::start();
    for code in [
        "async function main() { return 5 }\nmain()",
        "(async <T,>() => 5)();",
    ] {
        assert_eq!(host.run(code).await.result(), 5);
    }
}

#[tokio::test]
async fn an_error_that_nothing_can_catch_stops_the_queue() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let code = "Array.from({ length: 300 }, (_, n) => n).forEach(async (n) => { await (n === 0 ? tools.nothing() : tools.up_work({ n })) })";
    failure(&host.run(code).await);
    assert!(upstream.runs() < 100, "{}", upstream.runs());
}

#[tokio::test]
async fn a_runaway_fails_alone() {
    let host = Toolbay::start_with(&[
        ("CALL_TIMEOUT_MS", "6000"),
        ("MAX_RESULT_MB", "1"),
        ("CALL_MEMORY_MB", "64"),
    ]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    for (runaway, code) in [
        ("for (;;);", "timeout"),
        (
            "const all = []; for (;;) all.push(new Uint8Array(1 << 20))",
            "memory_limit",
        ),
        ("return 'x'.repeat(2 << 20)", "result_too_large"),
    ] {
        let script = format!("await tools.up_work(); console.log('so far'); {runaway}");
        let (stopped, other) = join(host.run(&script), host.run("return 1 + 1")).await;
        stopped.refused(424, code);
        assert_eq!(outcomes(&stopped.json()), ["ok"]);
        assert_eq!(stopped.json()["logs"], json!(["so far"]));
        assert_eq!(other.result(), 2);
    }
    assert_eq!(
        host.run(&format!("return {}1", "(".repeat(100_000)))
            .await
            .status,
        424
    );
}

#[tokio::test]
async fn a_call_that_is_cut_off_is_unknown() {
    let host = Toolbay::start_with(&[("CALL_TIMEOUT_MS", "3000")]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    upstream.never_answer();
    let answer = host.run("await tools.up_work()").await;
    assert_eq!(answer.status, 424);
    assert_eq!(outcomes(&answer.json()), ["unknown"]);
}

#[tokio::test]
async fn calls_and_logs_are_limited() {
    let host = Toolbay::start_with(&[("MAX_SCRIPT_CALLS", "3")]);
    let answer = host
        .run("await Promise.allSettled([1, 2, 3, 4].map(() => tools.nothing())); return 'all'")
        .await;
    answer.refused_with(403, "nesting_limit", "may make 3 calls");
    let problem = answer.json();
    assert_eq!(outcomes(&problem).len(), 3);
    let logs = &host
        .run("for (let n = 0; n < 5000; n++) console.log('a-private-word')")
        .await
        .expect(200)["logs"];
    assert!(logs[200].as_str().unwrap().contains("left out") && logs[201].is_null());
    assert!(!host.log().contains("a-private-word"));
}

#[tokio::test]
async fn nothing_lasts_from_one_script_to_the_next() {
    let host = Toolbay::start();
    let code = "globalThis.count = (globalThis.count ?? 0) + 1; return [count, Math.random()]";
    let first = host.run(code).await.result();
    let second = host.run(code).await.result();
    assert_eq!(second[0], 1);
    assert_ne!(first[1], second[1]);
}

#[tokio::test]
async fn a_repeat_under_an_idempotency_key_runs_nothing() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    for (key, code) in [
        ("a", "await tools.up_work(); return 1"),
        ("b", "await tools.up_work(); throw 1"),
    ] {
        let send = || {
            Answer::to(
                host.request("POST", "run")
                    .header("idempotency-key", key)
                    .body(json!({ "code": code }).to_string()),
            )
        };
        let first = send().await.json();
        assert_eq!(send().await.json()["calls"], first["calls"]);
        assert_eq!(outcomes(&first), ["ok"]);
    }
    assert_eq!(upstream.runs(), 2);
}

#[tokio::test]
async fn a_tool_that_is_named_run_code_stays_itself() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("code")]);
    host.add_server("run", &upstream.url).await;
    host.activate_all().await;
    assert_eq!(
        host.run("await tools.run_code(); return 1").await.result(),
        1
    );
    host.call("run_code", json!({ "code": "return 1" }))
        .await
        .result();
    assert_eq!(upstream.runs(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_runs_a_file() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("total.ts");
    let run = |code: &str| {
        std::fs::write(&file, code).unwrap();
        host.cli(&["run", file.to_str().unwrap()])
    };
    assert_eq!(
        succeed(&mut run(
            "\u{feff}console.log('aside');\r\nreturn { total: 3 as number }"
        ))
        .trim(),
        r#"{"total":3}"#
    );
    let said = fail(&mut run(
        "await tools.up_work({ n: 1 })\nthrow new Error('no')",
    ));
    assert!(
        said.contains("line 2") && said.contains(r#"ran: up_work {"n":1}"#),
        "{said}"
    );
}
