//! What holds on every route: limits, flags and problem bodies.

use futures_util::stream;
use serde_json::json;
use toolbay_harness::{Answer, Toolbay};

use crate::host_with_probe;

#[tokio::test]
async fn a_valid_body_one_byte_over_the_limit_gets_413_with_the_limit() {
    let host = host_with_probe(json!({})).await;
    let frame = r#"{"name":"p_count","arguments":{"pad":""}}"#;
    let body =
        |bytes: usize| frame.replace("\"\"", &format!("\"{}\"", "x".repeat(bytes - frame.len())));
    host.send("POST", "call", body(4 << 20)).await.expect(200);
    host.send("POST", "call", body((4 << 20) + 1))
        .await
        .refused_with(413, "too_large", "4 MiB");
    let of_unknown_length =
        reqwest::Body::wrap_stream(stream::iter([Ok::<_, std::io::Error>(body((4 << 20) + 1))]));
    host.send("POST", "call", of_unknown_length)
        .await
        .refused_with(413, "too_large", "4 MiB");
}

#[tokio::test]
async fn nesting_passes_only_up_to_the_limit() {
    let host = host_with_probe(
        json!({ "config": { "definitions": [{ "name": "echo", "inputSchema": { "type": "object" } }] } }),
    )
    .await;
    let body = |depth: usize| {
        format!(
            r#"{{"name":"p_echo","arguments":{{"a":{}{}}}}}"#,
            "[".repeat(depth - 2),
            "]".repeat(depth - 2)
        )
    };
    host.send("POST", "call", body(128)).await.expect(200);
    for depth in [129, 1_000_000] {
        host.send("POST", "call", body(depth))
            .await
            .refused_with(413, "too_large", "128");
    }
}

#[tokio::test]
async fn a_flag_is_a_digit_or_a_word_in_any_case() {
    let host = host_with_probe(json!({})).await;
    host.put("activation", json!({ "deactivate": ["p_echo"] }))
        .await
        .expect(200);
    let all = host.tool_names().await.len();
    for (flag, count) in [
        ("True", all - 1),
        ("1", all - 1),
        ("FALSE", all),
        ("0", all),
        ("", all),
    ] {
        assert_eq!(
            host.get(&format!("/v1/tool?activated={flag}"))
                .await
                .expect(200)["tools"]
                .as_array()
                .unwrap()
                .len(),
            count
        );
    }
    host.get("/v1/tools?activated=yes")
        .await
        .refused_with(400, "invalid_request", "activated");
}

#[tokio::test]
async fn whatever_goes_wrong_is_a_problem_body() {
    let host = Toolbay::start();
    host.get("/v1/nothing").await.refused(404, "not_found");
    let wrong_method = host.get("call").await;
    wrong_method.refused(405, "method_not_allowed");
    assert_eq!(wrong_method.headers["allow"], "POST");
    host.get("installs/mcp/Not%20A%20Slug")
        .await
        .refused_with(400, "invalid_name", "slug");
    host.send("PUT", "activation", "[]")
        .await
        .refused(400, "invalid_json");
    host.put("activation", json!({ "activate": "one" }))
        .await
        .refused_with(400, "invalid_request", "activate");
    host.send("PUT", "activation", "\u{feff}{\r\n\"activate\": []}")
        .await
        .expect(200);
}

#[tokio::test]
async fn a_request_id_is_kept_only_when_it_is_a_plain_word() {
    let host = Toolbay::start();
    let echoed = async |id: &str| {
        Answer::to(host.request("GET", "/healthz").header("x-request-id", id))
            .await
            .headers["x-request-id"]
            .clone()
    };
    assert_eq!(echoed("trace-1").await, "trace-1");
    assert_eq!(echoed("<b> x").await.len(), 24);
}

#[tokio::test]
async fn a_route_that_takes_no_body_refuses_one_that_is_not_json() {
    let host = Toolbay::start();
    let alice = host
        .mint(json!({ "user": "alice", "role": "member" }))
        .await;
    for body in ["dryRun=true", "{dryRun: true}", "[1]"] {
        host.send("DELETE", "users/alice", body)
            .await
            .refused(400, "invalid_json");
    }
    alice.get("me").await.expect(200);
}
