//! Metrics, traces and logs.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::mock::Mock;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Answer, Toolbay, column, eventually};

use crate::{host_with_probe, host_with_upstream};

const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[tokio::test]
async fn metrics_count_calls_without_naming_anything_of_a_tenant_s() {
    let host = Toolbay::start_with(&[("METRICS_KEY", "for-the-scraper")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    for name in ["p_echo", "p_echo", "p_trap", "made-up"] {
        host.call(name, json!({})).await;
    }
    let scraper = host.with_key("for-the-scraper");
    let text = scraper.get("/metrics").await.text;
    for line in [
        r#"toolbay_calls_total{source="probe",outcome="ok"} 2"#,
        r#"toolbay_call_duration_seconds_count{source="probe"} 3"#,
        r#"toolbay_http_errors_total{code="unknown_tool"} 1"#,
        "toolbay_calls_in_flight 0",
    ] {
        assert!(
            text.lines().any(|shown| shown == line),
            "{line} is not in {text}"
        );
    }
    assert!(
        ["default", "p_echo", "made-up"]
            .iter()
            .all(|name| !text.contains(name))
    );
    scraper
        .get("activation")
        .await
        .refused(401, "unauthenticated");
}

#[tokio::test]
async fn with_no_collector_a_caller_s_trace_reaches_the_upstream_as_it_came() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    let params =
        json!({ "name": "up_work", "_meta": { "traceparent": PARENT, "tracestate": "a=1" } });
    McpClient::connect(&host, Era::Modern, "")
        .await
        .ask("tools/call", params)
        .await;
    let call = &upstream.received("tools/call")[0];
    assert_eq!(call.header("traceparent"), PARENT);
    assert_eq!(call.header("tracestate"), "a=1");
}

#[tokio::test]
async fn spans_chain_from_the_caller_through_a_nested_call_to_the_upstream() {
    let collector = Mock::start(async |_| "");
    let api = Mock::start(async |_| "ok");
    let host = Toolbay::start_with(&[
        ("$OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
        ("OTLP_HEADERS", "x-key=a%20b"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "allow": [api.url], "tools": ["p_fetch"] }))
        .await;
    let call =
        json!({ "name": "p_nested", "arguments": { "calls": [["p_fetch", { "url": api.url }]] } });
    Answer::to(
        host.request("POST", "call")
            .header("traceparent", PARENT)
            .json(&call),
    )
    .await
    .result();

    let spans = || -> Vec<Span> {
        let exports = collector
            .seen()
            .into_iter()
            .map(|request| ExportTraceServiceRequest::decode(request.bytes).unwrap());
        exports
            .flat_map(|export| export.resource_spans)
            .flat_map(|resource| resource.scope_spans)
            .flat_map(|scope| scope.spans)
            .collect()
    };
    eventually("the spans have arrived", async || spans().len() == 3).await;
    let mut parent = PARENT.to_owned();
    for name in ["tools/call p_nested", "tools/call p_fetch", "GET"] {
        let span = spans().into_iter().find(|span| span.name == name).unwrap();
        let place =
            |id: &[u8]| format!("00-{}-{}-01", hex::encode(&span.trace_id), hex::encode(id));
        assert_eq!(
            std::mem::replace(&mut parent, place(&span.span_id)),
            place(&span.parent_span_id)
        );
    }
    assert_eq!(api.seen()[0].header("traceparent"), parent);
    assert_eq!(collector.seen()[0].path(), "/v1/traces");
    assert_eq!(collector.seen()[0].header("x-key"), "a b");
}

#[tokio::test]
async fn json_logs_carry_the_request_s_id() {
    let host = Toolbay::start_with(&[("LOG_FORMAT", "json")]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    Answer::to(
        host.request("POST", "call")
            .header("x-request-id", "r-1")
            .json(&json!({ "name": "p_trap" })),
    )
    .await
    .refused(424, "trap");
    let lines: Vec<Value> = host
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        lines.iter().any(|line| line["request_id"] == "r-1"
            && line["text"].as_str().unwrap().contains("gave up")),
        "{lines:?}"
    );
}

#[tokio::test]
async fn an_install_s_latest_lines_are_kept_for_its_admins_apart_by_calling_org() {
    let host = host_with_probe(json!({ "shared": true })).await;
    let other = host.key_for("acme", "admin").await;
    other.activate_all().await;
    other.call("p_trap", json!({})).await.refused(424, "trap");
    for _ in 0..201 {
        host.call("p_fail", json!({}))
            .await
            .refused(424, "tool_failed");
    }
    let lines = async |query: &str| {
        host.get(&format!("installs/probe/p/logs{query}"))
            .await
            .expect(200)["lines"]
            .take()
    };
    eventually("they are stored", async || {
        column(&lines("").await, "message") == ["p_fail failed: the probe failed on request"; 200]
    })
    .await;
    assert_eq!(
        column(&lines("?org=acme").await, "level"),
        ["error", "info"]
    );
    other
        .get("installs/probe/p/logs")
        .await
        .refused(404, "not_found");
}
