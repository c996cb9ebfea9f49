//! Loads that ask for memory.

use bytes::Bytes;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;
use toolbay_harness::Api;
use toolbay_harness::greedy::{self, MIB, call_body};

use super::{LOAD_FOR, Stage, call_status, flood, status_of, tally};

async fn org_with_probe(stage: &Stage, request: Value) -> Api {
    stage
        .org(async |admin| drop(admin.install_probe("p", request).await))
        .await
}

fn large_result_calls() -> [(&'static str, String); 2] {
    let rest = call_body("p_huge", &json!({ "amount": 15 * MIB }).to_string());
    let mcp = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{rest}}}"#);
    [("/v1/tools/call", rest), ("/v1/mcp", mcp)]
}

pub async fn small_objects(stage: Stage) -> String {
    let schema = json!({ "type": "object", "properties": { "items": { "type": "array" } } });
    let admin = org_with_probe(&stage, greedy::probe_with_schema(&schema)).await;
    let body = Bytes::from(call_body("p_check", &greedy::small_objects(500_000)));
    flood(16, async |_| call_status(&admin, body.clone()).await).await
}

pub async fn deep_nesting(stage: Stage) -> String {
    let admin = org_with_probe(&stage, json!({})).await;
    let body = Bytes::from(call_body(
        "p_count",
        &greedy::nested_objects(120, 3_800_000),
    ));
    flood(8, async |_| {
        let request = admin
            .request("POST", "call")
            .header("idempotency-key", rand::random::<u64>());
        status_of(request.body(body.clone())).await
    })
    .await
}

pub async fn branching_schema(stage: Stage) -> String {
    let admin = org_with_probe(
        &stage,
        greedy::probe_with_schema(&greedy::branching_schema(40)),
    )
    .await;
    flood(16, async |_| {
        call_status(&admin, call_body("p_check", r#"{"value":1}"#)).await
    })
    .await
}

pub async fn slow_readers(stage: Stage) -> String {
    let admin = org_with_probe(&stage, json!({})).await;
    let calls = large_result_calls();
    let readers = calls
        .iter()
        .cycle()
        .take(160)
        .map(|(path, body)| admin.post_and_never_read(path, body));
    let readers = join_all(readers).await;
    sleep(2 * LOAD_FOR).await;
    statuses_so_far(&readers)
}

pub async fn unfinished_bodies(stage: Stage) -> String {
    let admin = org_with_probe(&stage, json!({})).await;
    let request = admin.head_of_post("/v1/tools/call", 4_000_000) + &" ".repeat(3_999_000);
    let senders = join_all((0..300).map(|_| admin.send_raw(request.as_bytes()))).await;
    sleep(LOAD_FOR / 2).await;
    statuses_so_far(&senders)
}

/// Of the connections that have the start of an answer.
fn statuses_so_far(connections: &[tokio::net::TcpStream]) -> String {
    let status = |connection: &tokio::net::TcpStream| {
        let mut start = [0; 12];
        connection.try_read(&mut start).ok()?;
        str::from_utf8(&start[9..]).ok()?.parse().ok()
    };
    let statuses: Vec<_> = connections.iter().filter_map(status).collect();
    let waiting = connections.len() - statuses.len();
    format!("{}, {waiting} waiting", tally(statuses))
}

pub async fn nested_hoarding(stage: Stage) -> String {
    let admin = org_with_probe(&stage, json!({ "tools": ["p_hoard"] })).await;
    let calls = vec![json!(["p_hoard", { "amount": 100 }]); 24];
    let answer = admin.call("p_nested", json!({ "calls": calls })).await;
    let ended = answer.json()["result"].as_array().map_or(0, |results| {
        results.iter().filter(|result| **result == 100).count()
    });
    assert!(ended == 24 || stage.is_crowded, "{}", answer.text);
    format!("{ended} of 24 children ran to their end")
}

pub async fn large_results(stage: Stage) -> String {
    let admin = org_with_probe(&stage, json!({})).await;
    let calls = large_result_calls();
    flood(64, async |caller| {
        let (path, body) = &calls[caller % 2];
        status_of(admin.request("POST", path).body(body.clone())).await
    })
    .await
}

pub async fn deep_stacks(stage: Stage) -> String {
    let admin = org_with_probe(&stage, json!({})).await;
    let calls = [
        call_body("p_recurse", "{}"),
        call_body("p_sleep", r#"{"amount":500}"#),
    ];
    flood(128, async |caller| {
        call_status(&admin, calls[usize::from(caller > 16)].clone()).await
    })
    .await
}

pub async fn made_up_projects(stage: Stage) -> String {
    let origins: Vec<_> = (1..=250)
        .map(|port| format!("http://127.0.0.1:{port}"))
        .collect();
    let admin = org_with_probe(&stage, json!({ "allow": origins })).await;
    let caller = async |caller: usize| {
        let mut statuses = Vec::new();
        for number in 0..1000 {
            let project = format!("{caller}-{number:0120}");
            statuses
                .push(call_status(&admin.in_project(&project), call_body("p_echo", "{}")).await);
        }
        statuses
    };
    tally(join_all((0..10).map(caller)).await.concat())
}

pub async fn large_skills(stage: Stage) -> String {
    let add = async |admin: &Api| {
        for number in 0..16 {
            admin
                .post(
                    "skills",
                    greedy::large_skill(&format!("s{number}"), 15 * MIB),
                )
                .await
                .expect(201);
        }
        admin.activate_all().await;
    };
    let member = stage.org(add).await.key_for(stage.name, "member").await;
    let paths = ["skills/authored", "/.well-known/agent-skills/index.json"];
    flood(8, async |caller| {
        status_of(member.request("GET", paths[caller % 2])).await
    })
    .await
}
