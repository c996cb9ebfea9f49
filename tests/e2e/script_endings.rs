//! What a script starts is finished, and what fails in it fails its call.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::mock::{Mock, Seen, in_pieces};

/// Its tool is `p_run`, whose handler has that body and the mock's address in `url`.
async fn host_running(body: &str) -> (Toolbay, Mock) {
    let upstream = Mock::start(async |request: Seen| {
        let pieces = match request.path() {
            "/never" => std::future::pending().await,
            "/endless" => usize::MAX,
            _ => 2,
        };
        in_pieces(
            "text/plain",
            std::iter::repeat_n(b"x".to_vec(), pieces),
            Duration::from_millis(10),
        )
    });
    let source = format!(
        "const url = '{}';
         const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
         export default {{ tools: {{ run: {{ description: 'Run', async run(args, ctx) {{ {body} }} }} }} }}",
        upstream.url
    );
    let host = Toolbay::start();
    host.build_and_activate(&source, json!({ "name": "p", "allow": [upstream.url] }))
        .await;
    (host, upstream)
}

fn paths(upstream: &Mock) -> Vec<String> {
    let mut paths: Vec<_> = upstream
        .seen()
        .iter()
        .map(|seen| seen.path().to_owned())
        .collect();
    paths.sort();
    paths
}

#[tokio::test]
async fn requests_that_nobody_awaits_are_sent_before_the_reply() {
    let body = "[1, 2, 3].forEach(async (n) => {
                  const text = await (await fetch(`${url}/${n}`, { method: 'POST' })).text();
                  await fetch(`${url}/${n}/${text}`);
                });
                return 'sent'";
    let (host, upstream) = host_running(body).await;
    assert_eq!(host.call("p_run", json!({})).await.result(), "sent");
    assert_eq!(
        paths(&upstream),
        ["/1", "/1/xx", "/2", "/2/xx", "/3", "/3/xx"]
    );
}

#[tokio::test]
async fn work_behind_a_timer_is_done_no_sooner_than_it_is_due() {
    let (host, upstream) =
        host_running("sleep(400).then(() => fetch(`${url}/later`)); return 1").await;
    let started = Instant::now();
    host.call("p_run", json!({})).await.expect(200);
    assert_eq!(paths(&upstream), ["/later"]);
    assert!(started.elapsed() >= Duration::from_millis(390));
}

#[tokio::test]
async fn an_interval_that_sends_runs_until_it_is_cleared() {
    let body = "let left = 80;
                const timer = setInterval(() => { fetch(url); if (--left === 0) clearInterval(timer) }, 2)";
    let (host, upstream) = host_running(body).await;
    host.call("p_run", json!({})).await.expect(200);
    assert_eq!(upstream.seen().len(), 80);
}

#[tokio::test]
async fn timers_that_only_guard_or_tick_do_not_hold_a_call() {
    let body = "const controller = new AbortController();
                setTimeout(() => controller.abort(), 3_600_000);
                setInterval(() => ctx.progress(1), 600_000);
                setTimeout(() => fetch(`${url}/renewal`), 7_200_000).unref();
                const late = sleep(3_600_000).then(() => { throw new Error('too slow') });
                return (await Promise.race([fetch(url, { signal: controller.signal }), late])).status";
    let (host, upstream) = host_running(body).await;
    assert_eq!(host.call("p_run", json!({})).await.result(), 200);
    assert_eq!(paths(&upstream), ["/"]);
}

#[tokio::test]
async fn a_body_that_nobody_reads_does_not_hold_a_call() {
    let (host, _upstream) = host_running("return (await fetch(`${url}/endless`)).status").await;
    assert_eq!(host.call("p_run", json!({})).await.result(), 200);
}

#[tokio::test]
async fn a_failure_is_reported_without_waiting_for_a_request_that_hangs() {
    let (host, _upstream) = host_running("fetch(`${url}/never`); throw new Error('my own')").await;
    host.call("p_run", json!({}))
        .await
        .refused_with(424, "tool_failed", "my own");
}

#[tokio::test]
async fn an_error_that_nobody_catches_fails_the_call() {
    let body = "const fail = () => { throw new Error(`lost in ${args.way}`) };
                const ways = {
                  write: () => ctx.state.set('k', 'x'.repeat(1 << 20)).catch(fail),
                  job: () => queueMicrotask(fail),
                  timer: () => setTimeout(fail, 60_000),
                  listener() {
                    const target = new EventTarget();
                    target.addEventListener('a', fail);
                    target.dispatchEvent(new Event('a'));
                  },
                };
                ways[args.way]();
                return 'saved'";
    let (host, _upstream) = host_running(body).await;
    for way in ["write", "job", "timer", "listener"] {
        let answer = host.call("p_run", json!({ "way": way })).await;
        answer.refused_with(424, "tool_failed", &format!("lost in {way}"));
    }
}

#[tokio::test]
async fn a_rejection_that_is_handled_late_fails_nothing() {
    let body = "const early = Promise.reject(new Error('seen')); await sleep(5); return early.catch((error) => error.message)";
    let (host, _upstream) = host_running(body).await;
    assert_eq!(host.call("p_run", json!({})).await.result(), "seen");
}

#[tokio::test]
async fn a_function_s_unhandled_rejection_is_its_result() {
    let host = Toolbay::start();
    let source = "export default () => { Promise.reject(new Error('lost')); return 'saved' }";
    host.put(
        "installs/function/f",
        json!({ "config": { "source": source } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    let result = host.call("function_f", json!({})).await.result();
    assert_eq!(result["ok"], false);
    assert_eq!(result["output"], Value::Null);
    assert!(
        result["error"].as_str().unwrap().contains("lost"),
        "{result}"
    );
}

#[tokio::test]
async fn a_top_level_that_draws_random_values_or_reads_the_clock_runs_in_each_call() {
    let host = Toolbay::start();
    for (name, drawn) in [
        ("random", "Math.random()"),
        ("uuid", "crypto.randomUUID()"),
        ("clock", "new Date().getTime()"),
    ] {
        let source = format!("const prefix = {drawn}; let counter = 0;
             export default {{ tools: {{ id: {{ description: 'An id', run: () => `${{prefix}}-${{++counter}}` }} }} }}");
        host.build_and_activate(&source, json!({ "name": name }))
            .await;
        let first = host.call(&format!("{name}_id"), json!({})).await.result();
        tokio::time::sleep(Duration::from_millis(2)).await;
        let second = host.call(&format!("{name}_id"), json!({})).await.result();
        assert_ne!(first, second, "{name}");
        assert!(second.as_str().unwrap().ends_with("-1"), "{second}");
    }
}

#[tokio::test]
async fn a_default_that_is_drawn_at_random_does_not_break_a_pin() {
    let host = Toolbay::start();
    let source = "import { z } from 'zod';
                  const input = z.object({ id: z.string().default(() => crypto.randomUUID()) });
                  export default { tools: { id: { description: 'An id', input, run: ({ id }) => id } } }";
    host.build_and_activate(source, json!({ "name": "p" }))
        .await;
    host.put("activation", json!({ "activate": ["p_id"], "pin": true }))
        .await
        .expect(200);
    host.post("installs/plugin/p/refresh", json!({}))
        .await
        .expect(200);
    let first = host.call("p_id", json!({})).await.result();
    assert_ne!(first, host.call("p_id", json!({})).await.result());
}
