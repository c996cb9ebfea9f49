//! Between the `mcp` provider and an upstream.

use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::json;
use toolbay_harness::mock::{drop_connection, in_pieces};
use toolbay_harness::upstream::{ERAS, Era, Upstream, answer, tool};
use toolbay_harness::{Toolbay, column, eventually};

use crate::host_with_upstream;

#[tokio::test]
async fn a_result_with_big_numbers_passes_untouched_in_both_eras() {
    let result = r#"{"content":[{"type":"image","data":"AAAA","mimeType":"image/png"},{"type":"resource_link","uri":"file:///a","name":"a"}],
        "structuredContent":{"id":9007199254740993,"exact":1.10,"huge":123456789012345678901234567890},"_meta":{"k":"é\u00e9"},"x":1}"#;
    let arguments = r#"{"id":9007199254740993, "exact":1.10}"#;
    for era in ERAS {
        let (host, upstream) = host_with_upstream(era).await;
        upstream.always_answer(result);
        let reply = host
            .send(
                "POST",
                "call",
                format!(r#"{{"name":"up_work","arguments":{arguments}}}"#),
            )
            .await;
        assert_eq!(
            reply.text,
            format!(r#"{{"name":"up_work","result":{result}}}"#)
        );
        assert!(upstream.received("tools/call")[0].body.contains(arguments));
    }
}

#[tokio::test]
async fn an_event_stream_sent_a_byte_at_a_time_gives_the_same_result() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    let result = json!({ "content": [{ "type": "text", "text": "héllo 世界 🦀" }] });
    let text = result.to_string();
    upstream.on_call(move |request| {
        let message = answer(&request, &text).replacen(",\"result\"", ",\r\ndata: \"result\"", 1);
        let frames = format!(": hello\r\n\r\nevent: message\r\ndata: {message}\r\n\r\n");
        std::future::ready(in_pieces(
            "text/event-stream",
            frames.into_bytes().into_iter().map(|byte| vec![byte]),
            Duration::from_millis(1),
        ))
    });
    assert_eq!(host.call("up_work", json!({})).await.result(), result);
}

#[tokio::test]
async fn a_large_event_passes_only_up_to_the_limit() {
    let host = Toolbay::start_with(&[("MAX_RESULT_MB", "4")]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    upstream.on_call(async |request| {
        let text = "x".repeat(
            request.json()["params"]["arguments"]["bytes"]
                .as_u64()
                .unwrap() as usize,
        );
        let message = answer(
            &request,
            &format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#),
        );
        (
            [("content-type", "text/event-stream")],
            format!("data: {message}\n\n"),
        )
            .into_response()
    });
    let result = host
        .call("up_work", json!({ "bytes": 3 << 20 }))
        .await
        .result();
    assert_eq!(
        result["content"][0]["text"].as_str().unwrap().len(),
        3 << 20
    );
    host.call("up_work", json!({ "bytes": 5 << 20 }))
        .await
        .refused_with(424, "result_too_large", "4 MiB");
}

#[tokio::test]
async fn a_call_whose_connection_drops_is_reported_as_unknown_with_no_retry() {
    for era in ERAS {
        let (host, upstream) = host_with_upstream(era).await;
        upstream.on_call(async |_| drop_connection());
        host.call("up_work", json!({})).await.refused_with(
            424,
            "outcome_unknown",
            "outcome is unknown",
        );
        upstream.on_call(async |_| {
            (
                [("content-type", "text/event-stream")],
                ": nothing more\n\n",
            )
                .into_response()
        });
        host.call("up_work", json!({})).await.refused_with(
            424,
            "outcome_unknown",
            "outcome is unknown",
        );
        assert_eq!(upstream.received("tools/call").len(), 2);
    }
}

#[tokio::test]
async fn a_thousand_calls_share_a_handshake_until_the_upstream_forgets_it() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    let burst = async || {
        let calls = stream::iter(0..500).map(|_| host.call("up_work", json!({})));
        calls
            .buffer_unordered(32)
            .for_each(async |reply| drop(reply.result()))
            .await;
    };
    burst().await;
    // The listing's, and the caller's.
    assert_eq!(upstream.handshakes(), 2);
    upstream.forget_sessions();
    burst().await;
    assert!(
        (3..=5).contains(&upstream.handshakes()),
        "{} handshakes",
        upstream.handshakes()
    );
}

#[tokio::test]
async fn an_upstream_s_errors_keep_their_kind() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    upstream.always_answer(r#"{"content":[],"isError":true}"#);
    assert_eq!(
        host.call("up_work", json!({})).await.result()["isError"],
        true
    );
    upstream.on_call(async |request| {
        axum::Json(json!({ "jsonrpc": "2.0", "id": request.json()["id"], "error": { "code": -32603, "message": "disk full" } })).into_response()
    });
    host.call("up_work", json!({}))
        .await
        .refused_with(424, "upstream_error", "disk full");
    upstream.on_call(async |_| axum::http::StatusCode::UNAUTHORIZED.into_response());
    host.call("up_work", json!({}))
        .await
        .refused_with(424, "upstream_refused", "secret");
    assert_eq!(
        column(&host.records().await, "outcome"),
        ["tool_error", "error", "error"]
    );
}

#[tokio::test]
async fn a_caller_that_hangs_up_still_leaves_a_complete_record() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let gate = Arc::new(tokio::sync::Notify::new());
    let held = Arc::clone(&gate);
    upstream.on_call(move |request| {
        let held = Arc::clone(&held);
        async move {
            held.notified().await;
            toolbay_harness::upstream::reply(&request, r#"{"content":[]}"#)
        }
    });
    tokio::select! {
        reply = host.call("up_work", json!({})) => panic!("{reply:?}"),
        () = eventually("the call has arrived", async || upstream.received("tools/call").len() == 1) => {}
    }
    host.get("/healthz").await.expect(200);
    gate.notify_one();
    eventually("it is recorded", async || {
        column(&host.records().await, "outcome") == ["ok"]
    })
    .await;
}

#[tokio::test]
async fn a_call_that_was_answered_with_see_other_is_not_sent_again() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    upstream.on_call(async |_| axum::response::Redirect::to("/receipt").into_response());
    host.call("up_work", json!({}))
        .await
        .refused_with(424, "upstream_error", "303");
    assert_eq!(upstream.received("tools/call").len(), 1);
    assert_eq!(upstream.handshakes(), 2);
}

#[tokio::test]
async fn a_legacy_upstream_is_told_of_a_timeout() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    host.put(
        "installs/mcp/up",
        json!({ "config": { "url": upstream.url }, "limits": { "timeoutMs": 500 } }),
    )
    .await
    .expect(200);
    upstream.on_call(|_| std::future::pending());
    // The guest has only a moment to say so, which a busy machine can deny it.
    eventually("it is told", async || {
        host.call("up_work", json!({}))
            .await
            .refused_with(424, "timeout", "may have taken effect");
        !upstream.received("notifications/cancelled").is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_secret_inside_json_inside_a_result_s_text_is_redacted() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": upstream.url, "secret": "left/\"middle\"/right" }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    upstream.on_call(async |request| {
        let echo = json!({ "sent": request.header("authorization") })
            .to_string()
            .replace('/', "\\/");
        toolbay_harness::upstream::reply(
            &request,
            &json!({ "content": [{ "type": "text", "text": echo }] }).to_string(),
        )
    });
    assert_eq!(
        host.call("up_work", json!({})).await.result()["content"][0]["text"],
        r#"{"sent":"Bearer [redacted]"}"#
    );
}
