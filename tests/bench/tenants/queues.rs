//! Loads that take slots, descriptors and the stores' time.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::greedy::{self, call_body};
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Api, eventually};

use super::{LOAD_FOR, Stage, call_status, flood, status_of, storage, tally};
use crate::table::time;

pub async fn hanging_upstreams(stage: Stage) -> String {
    let silent = greedy::silent_upstream();
    let healthy = Upstream::start(Era::Modern, &[tool("old")]);
    let add = async |admin: &Api| {
        join_all((0..24).map(async |number| {
            admin
                .add_server(&format!("h{number}"), &format!("{silent}/{number}"))
                .await
        }))
        .await;
        admin.add_server("healthy", &healthy.url).await;
    };
    let admin = stage.org(add).await;
    let mut slowest = Duration::ZERO;
    for name in ["second", "third"] {
        let changed = Instant::now();
        healthy.set_tools(&[tool(name)]);
        eventually("the healthy one is listed again", async || {
            admin.get("/v1/tools").await.text.contains(name)
        })
        .await;
        slowest = slowest.max(changed.elapsed());
    }
    assert!(slowest < Duration::from_secs(12) || stage.is_crowded);
    format!(
        "its healthy server was listed within {} s",
        slowest.as_secs() + 1
    )
}

/// Four orgs with 128 calls each.
pub async fn slow_calls(stage: Stage) -> String {
    let slow = Upstream::start(Era::Modern, &[tool("work")]);
    slow.on_call(async |request| {
        tokio::time::sleep(LOAD_FOR).await;
        reply(&request, r#"{"content":[]}"#)
    });
    let mut admins = Vec::new();
    let add = async |_: &Api| {
        for number in 0..4 {
            let admin = stage
                .operator
                .key_for(&format!("slow{number}"), "admin")
                .await;
            admin.add_server("up", &slow.url).await;
            admin.activate_all().await;
            admins.push(admin);
        }
    };
    stage.org(add).await;
    let calls = admins
        .iter()
        .cycle()
        .take(512)
        .map(|admin| call_status(admin, call_body("up_work", "{}")));
    tally(join_all(calls).await)
}

pub async fn hanging_fetches(stage: Stage) -> String {
    let silent = greedy::silent_upstream();
    let settings = json!({ "name": "g", "allow": [silent], "limits": { "timeoutMs": 10_000 } });
    let admin = stage
        .org(async |admin| drop(admin.build_and_activate(greedy::PLUGIN, settings).await))
        .await;
    let body = call_body(
        "g_fetches",
        &json!({ "url": silent, "count": 120 }).to_string(),
    );
    let descriptors = async {
        tokio::time::sleep(LOAD_FOR / 2).await;
        stage.operator.metric("open_descriptors").await
    };
    let (statuses, descriptors) = tokio::join!(
        join_all((0..40).map(|_| call_status(&admin, body.clone()))),
        descriptors
    );
    format!("{}; {descriptors} descriptors were open", tally(statuses))
}

/// A stranger to a shared install stores and deletes credentials, while its guests write state.
pub async fn credentials_and_state(stage: Stage) -> String {
    let set_up = async |admin: &Api| {
        storage::add_plugin(admin).await;
        let shared = json!({ "shared": true, "config": { "secrets": ["token"], "definitions": [{ "name": "one" }] } });
        stage
            .operator
            .put("installs/probe/everyones", shared)
            .await
            .expect(201);
    };
    let admin = stage.org(set_up).await;
    flood(8, async |caller| {
        if caller > 0 {
            return call_status(&admin, call_body("g_fill", r#"{"prefix":"k","count":1}"#)).await;
        }
        let path = "installs/probe/everyones/credential";
        admin.delete(path).await;
        admin
            .put(path, json!({ "secret": "a-secret-of-mine" }))
            .await
            .status
    })
    .await
}

pub async fn many_tools(stage: Stage) -> String {
    let add = async |admin: &Api| {
        for number in 0..6 {
            admin
                .put(
                    &format!("installs/probe/p{number}"),
                    greedy::probe_with_tools(10_000),
                )
                .await
                .expect(201);
        }
    };
    let admin = stage.org(add).await;
    let search =
        async |_| status_of(admin.request("GET", "/v1/tools?q=export+invoice&limit=10")).await;
    let got = flood(8, search).await;
    let alone = time(11, async || {
        assert!(search(0).await == 200 || stage.is_crowded)
    })
    .await;
    format!("{got}; one search of 60,000 tools took {alone:.0} ms")
}

pub async fn many_activations(stage: Stage) -> String {
    let mut listeners = Vec::new();
    let set_up = async |admin: &Api| {
        admin.install_probe("p", json!({})).await;
        let names: Vec<_> = (0..100_000).map(|number| format!("name{number}")).collect();
        let file = json!({ "toolbay": 1, "activation": { "default": { "enabled": names } } });
        admin.post("apply", file).await.expect(200);
        let client = McpClient::connect(admin, Era::Legacy, "").await;
        listeners = join_all((0..300).map(|_| Events::of(client.listen_request()))).await;
    };
    let admin = stage.org(set_up).await;
    let mut slowest = Duration::ZERO;
    for change in ["deactivate", "activate"].repeat(4) {
        let started = Instant::now();
        let status = status_of(
            admin
                .request("PUT", "activation")
                .json(&json!({ change: ["p_echo"] })),
        )
        .await;
        if stage.is_crowded {
            continue;
        }
        assert_eq!(status, 200);
        assert!(
            join_all(listeners.iter_mut().map(Events::next))
                .await
                .iter()
                .all(Option::is_some)
        );
        slowest = slowest.max(started.elapsed());
    }
    format!(
        "300 listeners heard of each change within {} ms",
        slowest.as_millis()
    )
}
