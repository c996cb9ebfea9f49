//! `make soak`: what shows only with time, with many crashes, or beside a greedy org.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use toolbay_harness::greedy::silent_upstream;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay, column};

use crate::table::{median, milliseconds};
use crate::upstream;

async fn host_with_probe(origins: &[&str]) -> Toolbay {
    let host = Toolbay::start_with(&[
        ("LOG", "error"),
        ("REFRESH_SECONDS", "5"),
        ("IDEMPOTENCY_SECONDS", "5"),
    ]);
    host.mount_probe().await;
    let request = json!({ "shared": true, "allow": origins, "tools": ["p_echo"], "limits": { "timeoutMs": 300, "memoryMb": 16 } });
    host.install_probe("p", request).await;
    host
}

async fn quiet_latency(caller: &Api) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..300 {
        let started = Instant::now();
        caller.call("p_echo", json!({})).await.result();
        samples.push(milliseconds(started.elapsed()));
        sleep(Duration::from_millis(7)).await;
    }
    median(samples.into_iter())
}

pub async fn fairness() {
    let silent = silent_upstream();
    let host = host_with_probe(&[&silent]).await;
    let mut worst = 0f64;
    let quiet = host.key_for("default", "member").await;
    let greedy = host.key_for("greedy", "admin").await;
    greedy.activate_all().await;
    println!(
        "\n| Another org keeps 160 calls open, which | a quiet org's p50, alone | beside it | ratio |\n|---|--:|--:|--:|"
    );
    for (what, tool) in [
        ("spin the CPU", "p_spin"),
        ("hang on an upstream", "p_fetch"),
        ("return at once", "p_echo"),
    ] {
        let usual = quiet_latency(&quiet).await;
        let stop = CancellationToken::new();
        let caller = Api::new(&greedy.url, &greedy.key);
        let arguments = json!({ "url": silent });
        let stopped = stop.clone();
        let load = std::thread::spawn(move || {
            // Its clients would be on other machines.
            rustix::process::setpriority_process(None, 10).unwrap();
            let calls = join_all((0..160).map(async |_| {
                while !stopped.is_cancelled() {
                    caller.call(tool, arguments.clone()).await;
                }
            }));
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(calls);
        });
        sleep(Duration::from_secs(1)).await;
        let beside = quiet_latency(&quiet).await;
        stop.cancel();
        tokio::task::spawn_blocking(|| load.join().unwrap())
            .await
            .unwrap();
        println!(
            "| {what} | {usual:.2} | {beside:.2} | {:.1} |",
            beside / usual
        );
        worst = worst.max(beside / usual);
    }
    assert!(worst <= 3.0, "a quiet org was slowed {worst:.1} times");
}

pub async fn kills() {
    let mut host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    let mut answered = Vec::new();
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    for round in 0..100 {
        let callers: Vec<_> = (0..16)
            .map(|caller| {
                let api = Api::clone(&host);
                tokio::spawn(async move {
                    let mut answered = Vec::new();
                    loop {
                        let id = format!("{round}-{caller}-{}", answered.len());
                        let request = api
                            .request("POST", "call")
                            .header("x-request-id", &id)
                            .json(&json!({ "name": "up_work", "arguments": { "id": id } }));
                        let Ok(response) = request.send().await else {
                            return answered;
                        };
                        assert_eq!(response.status(), 200);
                        answered.push(id);
                    }
                })
            })
            .collect();
        sleep(Duration::from_millis(20 + round * 37 % 200)).await;
        host.restart().unwrap();
        answered.extend(join_all(callers).await.into_iter().flat_map(Result::unwrap));
    }
    let records = host.records().await;
    let outcomes: Vec<_> = column(&records, "requestId")
        .into_iter()
        .zip(column(&records, "outcome"))
        .collect();
    let with = |wanted: &str| {
        outcomes
            .iter()
            .filter(|(_, outcome)| outcome == wanted)
            .map(|(id, _)| id.as_str())
            .collect::<HashSet<_>>()
    };
    let completed = with("ok");
    let unknown = with("unknown");
    assert!(
        answered.iter().all(|id| completed.contains(id.as_str())),
        "an answered call has no record"
    );
    for run in upstream
        .received("tools/call")
        .iter()
        .map(|run| run.json()["params"]["arguments"]["id"].take())
    {
        assert!(
            [&completed, &unknown]
                .iter()
                .any(|ids| ids.contains(run.as_str().unwrap())),
            "{run} ran with no record"
        );
    }
    assert_eq!(
        host.get("usage").await.expect(200)["calls"],
        completed.len()
    );
    assert_eq!(host.run_sql("ledger", "PRAGMA integrity_check"), "ok");
    println!(
        "\n100 rounds of kill -9: {} calls answered, each with its record; {} left `unknown`.",
        answered.len(),
        unknown.len()
    );
}

async fn one_of_everything(host: &Toolbay, silent: &str, caller: usize, round: usize) {
    let calls = [
        ("p_echo", json!({ "round": round }), 200),
        ("up_echo", json!({ "message": "hi" }), 200),
        ("up_echo", json!({}), 400),
        ("p_nested", json!({ "calls": [["p_echo", {}]] }), 200),
        ("p_huge", json!({ "amount": 200_000 }), 200),
        ("p_trap", json!({}), 424),
        ("p_garbage", json!({}), 424),
        ("p_hoard", json!({ "amount": 64 }), 424),
        ("p_fetch", json!({ "url": silent }), 424),
        (
            if caller == 0 { "p_spin" } else { "p_fail" },
            json!({}),
            424,
        ),
    ];
    for (name, arguments, status) in calls {
        let answer = host.call(name, arguments).await;
        assert!(
            answer.status == status || answer.json()["code"] == "timeout",
            "{name}: {}",
            answer.text
        );
    }
    host.call(&format!("none-{round}"), json!({}))
        .await
        .expect(404);
    host.send("POST", "call", "{broken").await.expect(400);
    host.with_key("wrong").get("activation").await.expect(401);
    let keyed = host
        .request("POST", "call")
        .header("idempotency-key", format!("{caller}-{round}"));
    keyed
        .json(&json!({ "name": "p_echo" }))
        .send()
        .await
        .unwrap();
    // On a connection of its own, which is dropped with a stream open.
    let client = McpClient::connect(&Api::new(&host.url, &host.key), Era::Legacy, "").await;
    client.call("p_echo", json!({})).await;
    client.listen_request().send().await.unwrap();
    if caller == 1 {
        host.post(
            "skills",
            json!({ "name": format!("s{round}"), "description": "d", "content": "c" }),
        )
        .await
        .expect(201);
        host.delete(&format!("skills/s{round}")).await.expect(200);
    }
}

struct Footprint {
    mebibytes: f64,
    descriptors: f64,
}
pub async fn leaks() {
    let silent = silent_upstream();
    let stop = CancellationToken::new();
    let host = host_with_probe(&[&silent]).await;
    host.add_server("up", &upstream::start(100)).await;
    host.activate_all().await;
    let traffic = join_all((0..16).map(async |caller| {
        for round in (0..).take_while(|_| !stop.is_cancelled()) {
            one_of_everything(&host, &silent, caller, round).await;
        }
    }));
    let watch = async {
        let mut minutes = Vec::new();
        println!("\n| Minute | MiB | descriptors |\n|--:|--:|--:|");
        for minute in 1..=10 {
            let mut samples = Vec::new();
            for _ in 0..30 {
                sleep(Duration::from_secs(2)).await;
                samples.push(Footprint {
                    mebibytes: host.process().memory_bytes() as f64 / 1_048_576.0,
                    descriptors: host.process().open_descriptors() as f64,
                });
            }
            let mebibytes = median(samples.iter().map(|sample| sample.mebibytes));
            let descriptors = median(samples.iter().map(|sample| sample.descriptors));
            println!("| {minute} | {mebibytes:.0} | {descriptors} |");
            minutes.push(Footprint {
                mebibytes,
                descriptors,
            });
        }
        stop.cancel();
        minutes
    };
    let (_, minutes) = tokio::join!(traffic, watch);
    println!(
        "\n{} calls reached a source.",
        host.get("usage").await.expect(200)["calls"]
    );
    let fourth = &minutes[3];
    let last = &minutes[9];
    assert!(
        last.mebibytes <= 1.15 * fourth.mebibytes,
        "memory grew after the fourth minute"
    );
    assert!(
        last.descriptors <= 1.15 * fourth.descriptors,
        "descriptors grew after the fourth minute"
    );
}
