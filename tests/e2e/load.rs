//! More work than slots.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use toolbay_harness::mock::Mock;
use toolbay_harness::{Toolbay, eventually};

use crate::host_with_probe;

#[tokio::test]
async fn calls_past_an_org_s_slots_get_a_retryable_429_until_the_slots_are_free() {
    let (open_the_gate, gate) = watch::channel(false);
    let slow = Mock::start(move |_| {
        let mut gate = gate.clone();
        async move { drop(gate.wait_for(|open| *open).await) }
    });
    let host = Toolbay::start_with(&[
        ("MAX_CALLS", "4"),
        ("MAX_CALLS_PER_ORG", "3"),
        ("QUEUE_WAIT_MS", "50"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "allow": [slow.url], "shared": true }))
        .await;
    let other_org = host.key_for("acme", "admin").await;
    other_org.activate_all().await;

    for round in 1..=2 {
        open_the_gate.send_replace(false);
        let holders = join_all((0..3).map(|_| host.call("p_fetch", json!({ "url": slow.url }))));
        let meanwhile = async {
            eventually("the slots are taken", async || {
                slow.seen().len() == 3 * round
            })
            .await;
            for refusal in join_all((0..10).map(|_| host.call("p_echo", json!({})))).await {
                refusal.refused_with(429, "too_many_calls", "limit of 3");
                assert_eq!(refusal.headers["retry-after"], "1");
            }
            other_org.call("p_echo", json!({})).await.expect(200);
            open_the_gate.send_replace(true);
        };
        let (held, ()) = tokio::join!(holders, meanwhile);
        for answer in held {
            answer.expect(200);
        }
        for _ in 0..5 {
            host.call("p_trap", json!({})).await.refused(424, "trap");
        }
    }
}

#[tokio::test]
async fn sixty_four_callers_beside_changes_get_one_record_each() {
    let host = host_with_probe(json!({})).await;
    let calls = stream::iter(0..640).map(async |number| {
        assert_eq!(
            host.call("p_echo", json!({ "n": number })).await.result()["n"],
            number
        )
    });
    let changes = join_all((0..20).map(async |number| {
        host.post(
            "skills",
            json!({ "name": format!("s{}", number % 4), "description": "d", "content": "c" }),
        )
        .await
        .expect(201);
        host.put(
            "installs/probe/p",
            json!({ "secrets": { "token": format!("rotated-{number}") } }),
        )
        .await
        .expect(200);
    }));
    tokio::join!(calls.buffer_unordered(64).count(), changes);
    assert_eq!(host.records().await.as_array().unwrap().len(), 640);
}

#[tokio::test]
async fn a_client_that_stops_sending_loses_its_connection_with_a_408() {
    let host = Toolbay::start_with(&[("CLIENT_TIMEOUT_MS", "300"), ("MAX_CONNECTIONS", "1")]);
    let mut slow = tokio::net::TcpStream::connect(host.url.trim_start_matches("http://"))
        .await
        .unwrap();
    let start = format!(
        "POST /v1/tools/call HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {}\r\ncontent-length: 9\r\n\r\n{{",
        host.key
    );
    slow.write_all(start.as_bytes()).await.unwrap();
    assert_eq!(
        toolbay_harness::column(&host.records().await, "code"),
        ["request_timeout"]
    );
    let mut reply = String::new();
    slow.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 408"), "{reply}");
    assert!(reply.contains("300 ms"), "{reply}");
}
