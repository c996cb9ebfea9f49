//! Progress, cancellation and notices at the MCP endpoint.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::mock::{Seen, in_pieces};
use toolbay_harness::upstream::{ERAS, Era, answer, tool};
use toolbay_harness::{Answer, Toolbay, column, eventually};

use crate::host_with_upstream;

fn progress_frame(request: &Seen, step: u32) -> String {
    let params = json!({ "progressToken": request.json()["params"]["_meta"]["progressToken"], "progress": step, "total": 2, "message": "a\nb" });
    format!(
        "data: {}\n\n",
        json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
    )
}

fn call_with_token(token: &Value) -> Value {
    json!({ "name": "up_work", "_meta": { "progressToken": token } })
}

#[tokio::test]
async fn progress_reaches_each_caller_under_its_own_token_before_the_result() {
    for upstream_era in ERAS {
        let (host, upstream) = host_with_upstream(upstream_era).await;
        upstream.on_call(async |request| {
            let last = format!("data: {}\n\n", answer(&request, "{\"content\":[\ndata: ]}"));
            let frames = [
                progress_frame(&request, 1),
                progress_frame(&request, 2),
                last,
            ];
            in_pieces(
                "text/event-stream",
                frames.into_iter().map(String::into_bytes),
                Duration::from_millis(5),
            )
        });
        let watch = async |era, token: Value| {
            let client = McpClient::connect(&host, era, "").await;
            let messages = Events::of(client.request("tools/call", call_with_token(&token)))
                .await
                .rest()
                .await;
            let report = |step| json!({ "progressToken": token, "progress": step, "total": 2, "message": "a\nb" });
            assert_eq!(messages[0]["params"], report(1));
            assert_eq!(messages[1]["params"], report(2));
            assert_eq!(messages.len(), 3);
            assert_eq!(messages[2]["result"]["content"], json!([]));
        };
        tokio::join!(
            watch(Era::Legacy, json!("mine")),
            watch(Era::Modern, json!(7))
        );
    }
}

#[tokio::test]
async fn a_cancellation_goes_from_either_client_to_either_upstream() {
    for (era, upstream_era) in ERAS
        .into_iter()
        .flat_map(|era| ERAS.map(|upstream_era| (era, upstream_era)))
    {
        let (host, upstream) = host_with_upstream(upstream_era).await;
        let (streams, mut opened) = mpsc::unbounded_channel();
        upstream.on_call(move |request| {
            let (frames, mut queue) = mpsc::unbounded_channel();
            frames
                .send(Ok::<_, Infallible>(progress_frame(&request, 1)))
                .unwrap();
            streams.send(frames).unwrap();
            let body = Body::from_stream(stream::poll_fn(move |context| queue.poll_recv(context)));
            std::future::ready(([("content-type", "text/event-stream")], body).into_response())
        });
        let client = McpClient::connect(&host, era, "").await;
        let mut events = Events::of(client.request("tools/call", call_with_token(&json!(1)))).await;
        events.next().await.unwrap();
        if era == Era::Legacy {
            Answer::to(client.request_with_id(
                None,
                "notifications/cancelled",
                json!({ "requestId": 1 }),
            ))
            .await
            .expect(202);
            assert_eq!(events.next().await, None);
        }
        drop(events);

        opened.recv().await.unwrap().closed().await;
        eventually("it is recorded", async || {
            column(&host.records().await, "code") == ["cancelled"]
        })
        .await;
        let told: Vec<_> = upstream
            .received("notifications/cancelled")
            .iter()
            .map(|notice| notice.json()["params"]["requestId"].take())
            .collect();
        match upstream_era {
            Era::Legacy => {
                let call = upstream.received("tools/call")[0].json();
                assert_eq!(told, [call["id"].clone()]);
            }
            Era::Modern => assert!(told.is_empty(), "{told:?}"),
        }
    }
}

#[tokio::test]
async fn one_client_cannot_cancel_another_s_request_of_the_same_id() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.on_call(async |request| {
        let frames = [
            progress_frame(&request, 1),
            format!("data: {}\n\n", answer(&request, r#"{"content":[]}"#)),
        ];
        in_pieces(
            "text/event-stream",
            frames.into_iter().map(String::into_bytes),
            Duration::from_millis(400),
        )
    });
    let caller = McpClient::connect(&host, Era::Legacy, "").await;
    let meddler = McpClient::connect(&host, Era::Legacy, "").await;
    let events = Events::of(caller.request("tools/call", call_with_token(&json!(1)))).await;
    Answer::to(meddler.request_with_id(None, "notifications/cancelled", json!({ "requestId": 1 })))
        .await
        .expect(202);
    assert_eq!(events.rest().await[1]["result"], json!({ "content": [] }));
}

#[tokio::test]
async fn a_change_is_told_only_to_that_project_s_clients() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let other_org = host.key_for("acme", "admin").await.in_project("blue");
    let listen = async |api, era, query| {
        let mut events =
            Events::of(McpClient::connect(api, era, query).await.listen_request()).await;
        if era == Era::Modern {
            assert_eq!(
                events.next().await.unwrap()["method"],
                "notifications/subscriptions/acknowledged"
            );
        }
        events
    };
    let mut concerned = [
        listen(&host, Era::Legacy, "?project=blue").await,
        listen(&host, Era::Modern, "?project=blue").await,
    ];
    let others = [
        listen(&host, Era::Legacy, "?project=red").await,
        listen(&other_org, Era::Legacy, "").await,
    ];
    let mut both_hear = async || {
        for events in &mut concerned {
            assert_eq!(
                events.next().await.unwrap()["method"],
                "notifications/tools/list_changed"
            );
        }
    };
    host.in_project("blue").activate(&["up_work"]).await;
    both_hear().await;
    upstream.set_tools(&[
        json!({ "name": "work", "description": "changed" }),
        tool("new"),
    ]);
    host.post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    both_hear().await;

    // A stop ends each stream, so all that the others were ever sent can be read.
    host.send_sigterm();
    for events in others {
        assert_eq!(events.rest().await, [Value::Null; 0]);
    }
    let [_, modern] = concerned;
    assert_eq!(
        modern.rest().await[0]["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        1
    );
}

#[tokio::test]
async fn a_revoked_key_s_stream_gives_up_its_place_among_the_limited_listeners() {
    let host = Toolbay::start_with(&[("MAX_LISTENERS", "4")]);
    let key = host
        .post("keys", json!({ "user": "u", "role": "member" }))
        .await
        .expect(201);
    let events = Events::of(
        McpClient::connect(
            &host.with_key(key["key"].as_str().unwrap()),
            Era::Legacy,
            "",
        )
        .await
        .listen_request(),
    )
    .await;
    let second = McpClient::connect(&host, Era::Legacy, "").await;
    Answer::to(second.listen_request())
        .await
        .refused_with(429, "too_many_calls", "notice streams");
    host.delete(&format!("keys/{}", key["id"].as_str().unwrap()))
        .await
        .expect(204);
    assert!(events.rest().await.is_empty());
    Events::of(second.listen_request()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_thousand_handshakes_that_are_never_closed_cost_nothing_lasting() {
    #[derive(Debug)]
    struct Footprint {
        bytes: usize,
        descriptors: usize,
    }
    let (host, _upstream) = host_with_upstream(Era::Modern).await;
    // The built-in providers load in the background, and are no part of the growth.
    host.get("sources").await.expect(200);
    let handshakes = async |count| {
        stream::iter(0..count)
            .map(|_| McpClient::connect(&host, Era::Legacy, ""))
            .buffer_unordered(8)
            .count()
            .await;
        Footprint {
            bytes: host.process().allocated_bytes(),
            descriptors: host.process().open_descriptors(),
        }
    };
    let warm = handshakes(4_000).await;
    let after = handshakes(16_000).await;
    assert!(
        after.bytes < warm.bytes + (2 << 20),
        "from {warm:?} to {after:?}"
    );
    assert!(
        after.descriptors <= warm.descriptors + 16,
        "from {warm:?} to {after:?}"
    );
}
