//! A script shares flushes with its calls, and still nothing leaves the host ahead of its record.

use serde_json::{Value, json};
use toolbay_harness::upstream::Era;
use toolbay_harness::{Toolbay, column, eventually};

use crate::host_with_upstream;

/// Kills the host once the script has got far enough, and gives the outcome of its one call.
async fn outcome_after_a_crash(
    mut host: Toolbay,
    code: &str,
    far_enough: impl AsyncFnOnce(&Toolbay),
) -> Value {
    let request = host.request("POST", "run").json(&json!({ "code": code }));
    let running = tokio::spawn(request.send());
    far_enough(&host).await;
    host.restart().unwrap();
    assert!(running.await.unwrap().is_err());
    host.until_recovered().await;

    let records = host.records().await;
    let [script, call] = &records.as_array().unwrap()[..] else {
        panic!("{records}");
    };
    assert_eq!(script["resource"], "run_code");
    assert_eq!(script["outcome"], "unknown");
    assert_eq!(call["parent"], script["id"]);
    call["outcome"].clone()
}

/// Kills the host while the script sleeps after its call of `tool`, once that call's record has ended.
async fn outcome_after_a_crash_in_a_pause(host: Toolbay, tool: &str) -> Value {
    let code =
        format!("await tools.{tool}(); await new Promise((wake) => setTimeout(wake, 25_000))");
    let is_recorded = async |host: &Toolbay| {
        let has_call = async || column(&host.records().await, "resource") == [tool];
        eventually("the call is recorded", has_call).await;
    };
    outcome_after_a_crash(host, &code, is_recorded).await
}

#[tokio::test]
async fn a_crash_during_a_call_leaves_the_script_s_record_too() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let gate = upstream.hold_calls();
    let is_upstream = async |_: &Toolbay| gate.until_reached_by(1).await;

    let outcome = outcome_after_a_crash(host, "await tools.up_work()", is_upstream).await;

    assert_eq!(outcome, "unknown");
}

#[tokio::test]
async fn a_crash_after_a_call_with_no_effect_leaves_the_script_s_record_too() {
    let host = Toolbay::start();
    let plugin = "export default { tools: { run: { description: 'One', run: () => 1 } } }";
    host.build_and_activate(plugin, json!({ "name": "one" }))
        .await;

    assert_eq!(
        outcome_after_a_crash_in_a_pause(host, "one_run").await,
        "ok"
    );
}

#[tokio::test]
async fn a_call_has_no_effect_when_only_the_script_s_record_cannot_be_written() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.run("return 1").await.result();
    host.run_sql(
        "ledger",
        "CREATE UNIQUE INDEX one_script ON records (resource) WHERE resource = 'run_code'",
    );

    let answer = host.run("await tools.up_work().catch(() => {})").await;

    assert!(answer.json()["detail"].to_string().contains("no effect"));
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_call_s_end_is_stored_though_the_script_writes_nothing_more() {
    let (host, _upstream) = host_with_upstream(Era::Modern).await;

    assert_eq!(
        outcome_after_a_crash_in_a_pause(host, "up_work").await,
        "ok"
    );
}

#[tokio::test]
async fn nothing_follows_a_call_whose_end_cannot_be_written() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.always_answer(r#"{"content":[{"type":"text","text":"the result"}]}"#);
    host.call("up_work", json!({})).await.result();
    host.run_sql(
        "ledger",
        "CREATE UNIQUE INDEX one_end ON records (resource) WHERE resource = 'up_work' AND outcome = 'ok'",
    );

    let code = "const first = await tools.up_work(); console.log(first); await tools.up_work().catch(() => {}); return first";
    let run = async || {
        let request = host
            .request("POST", "run")
            .header("idempotency-key", "once");
        let response = request.json(&json!({ "code": code })).send().await;
        response.unwrap().json::<Value>().await.unwrap()
    };
    let refusal = run().await;

    assert!(refusal["detail"].to_string().contains("withheld"));
    assert!(!refusal.to_string().contains("the result"));
    assert_eq!(column(&refusal["calls"], "outcome"), ["ok", "not_run"]);
    let are_closed = async || {
        column(&host.records().await, "outcome")[1..]
            .starts_with(&["unknown", "unknown"].map(String::from))
    };
    eventually("the script and its call are `unknown`", are_closed).await;
    assert_eq!(run().await["code"], "outcome_unknown");
    assert_eq!(upstream.runs(), 2);
}
