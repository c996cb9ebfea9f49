//! Why a call failed, long after it did, and which install is failing.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use toolbay_harness::mock::Mock;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Toolbay, column, fail, succeed};

use crate::{host_with_probe, host_with_upstream};

const PLUGIN: &str = r#"import { definePlugin } from "toolbay";
export default definePlugin({ tools: {
  good: { description: "Logs and ends", run: () => console.log("all is well") ?? null },
  lookup: { description: "Logs and throws", run: ({ who }) => { console.log("looking in the east table"); throw new Error(`no customer ${who}`); } },
  outer: { description: "Calls another", run: (_, ctx) => { console.log("before the inner call"); return ctx.tools.call("p_trap", {}); } },
} });"#;

fn request_id(answer: &Answer) -> String {
    answer.headers["x-request-id"].to_str().unwrap().to_owned()
}

fn explain(caller: &Api, id: &str) -> String {
    succeed(&mut caller.cli(&["audit", "show", id]))
}

async fn last_cause(caller: &Api) -> String {
    column(&caller.records().await, "cause").pop().unwrap()
}

#[tokio::test]
async fn one_command_explains_each_kind_of_failure_after_ten_thousand_good_calls() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    host.install_probe("hasty", json!({ "limits": { "timeoutMs": 200 } }))
        .await;
    host.build_and_activate(PLUGIN, json!({ "name": "g", "tools": ["p_trap"] }))
        .await;
    host.patch(
        "installs/mcp/up",
        json!({ "secrets": { "secret": "Bearer a-stale-token" } }),
    )
    .await
    .expect(200);

    let fail_with = async |tool: &str, arguments: Value| {
        let answer = host.call(tool, arguments).await;
        assert!(answer.status > 400, "{}", answer.text);
        request_id(&answer)
    };
    let mut failures = vec![
        (
            fail_with("hasty_spin", json!({})).await,
            vec!["(timeout)", "200 ms", "probe/hasty, version 1"],
        ),
        (
            fail_with("p_trap", json!({})).await,
            vec!["(trap)", "the probe gave up"],
        ),
        (
            fail_with("g_lookup", json!({ "who": "C-1042" })).await,
            vec!["no customer [argument]", "looking in the east table"],
        ),
        (
            fail_with("g_outer", json!({})).await,
            vec![
                "Nested calls",
                "p_trap: error (trap)",
                "before the inner call",
            ],
        ),
    ];
    for (status, words) in [
        (StatusCode::SERVICE_UNAVAILABLE, "503"),
        (StatusCode::UNAUTHORIZED, "401"),
    ] {
        upstream.on_call(move |_| async move { status.into_response() });
        failures.push((
            fail_with("up_work", json!({})).await,
            vec![words, "mcp/up, version 2"],
        ));
    }

    let good_calls =
        stream::iter(0..10_000).map(async |_| host.call("g_good", json!({})).await.expect(200));
    good_calls.buffer_unordered(32).count().await;
    for (id, facts) in failures {
        let explanation = explain(&host, &id);
        assert!(
            facts.iter().all(|fact| explanation.contains(fact)),
            "{explanation}"
        );
        assert!(
            !explanation.contains("all is well") && !explanation.contains("a-stale-token"),
            "{explanation}"
        );
    }
    assert!(
        host.get("installs/plugin/g/logs")
            .await
            .text
            .contains("east table")
    );
}

#[tokio::test]
async fn a_record_is_found_by_its_id_its_request_s_or_its_time() {
    let host = host_with_probe(json!({})).await;
    let request = request_id(&host.call("p_trap", json!({})).await);
    host.call("p_echo", json!({})).await.result();
    let found = host
        .get(&format!("audit?requestId={request}"))
        .await
        .expect(200)["records"]
        .take();
    assert_eq!(column(&found, "resource"), ["p_trap"]);
    let id = found[0]["id"].as_str().unwrap();
    assert_eq!(explain(&host, id), explain(&host, &request));

    let table = succeed(&mut host.cli(&["audit", "--since", "1h", "--request-id", &request]));
    assert!(table.contains(id) && table.contains(&request), "{table}");
    assert_eq!(
        succeed(&mut host.cli(&["audit", "--until", "1 hour ago"])),
        ""
    );
    let minute = (found[0]["time"].as_i64().unwrap() + 2 * 3600) / 60;
    let clock = format!("{}:{:02}", minute / 60 % 24, minute % 60);
    assert!(succeed(host.cli(&["audit", "--at", &clock]).env("TZ", "EET-2")).contains(id));
    assert!(fail(&mut host.cli(&["audit", "--since", "03/04"])).contains("write a time as"));
    assert!(fail(&mut host.cli(&["audit", "show", "nothing"])).contains("no record"));
}

#[tokio::test]
async fn a_key_of_one_project_is_explained_nothing_of_another() {
    let host = host_with_probe(json!({})).await;
    let request = request_id(&host.call("p_trap", json!({})).await);
    let record = column(&host.records().await, "id").remove(0);
    let bound = host
        .mint(json!({ "user": "u", "role": "admin", "project": "other" }))
        .await;
    for id in [request, record] {
        bound
            .get(&format!("audit/{id}"))
            .await
            .refused(404, "not_found");
    }
    assert!(!bound.get("installs/health").await.text.contains("trap"));
}

#[tokio::test]
async fn a_shared_install_s_lines_are_for_its_owner_alone() {
    let host = host_with_probe(json!({ "shared": true })).await;
    let acme = host.key_for("acme", "admin").await;
    acme.activate_all().await;
    let path = format!(
        "audit/{}",
        request_id(&acme.call("p_trap", json!({})).await)
    );
    assert_eq!(acme.get(&path).await.expect(200)["lines"], json!([]));
    assert_ne!(
        host.get(&format!("{path}?org=acme")).await.expect(200)["lines"],
        json!([])
    );
}

#[tokio::test]
async fn a_schema_s_refusal_keeps_only_its_pointers() {
    let schema = json!({ "type": "object", "properties": { "card": { "enum": ["visa"] } }, "additionalProperties": false });
    let host = host_with_probe(toolbay_harness::greedy::probe_with_schema(&schema)).await;
    host.call("p_check", json!({ "card": "4111-private" }))
        .await
        .expect(400);
    assert_eq!(
        last_cause(&host).await,
        r#"the schema refuses the arguments at "/card""#
    );
}

#[tokio::test]
async fn a_tool_error_keeps_the_upstream_s_status_and_code_and_no_result() {
    let api = Mock::start(async |_| {
        let body = json!({ "error": { "code": "overloaded", "message": "a-private-sentence" } });
        (StatusCode::SERVICE_UNAVAILABLE, axum::Json(body))
    });
    let document = json!({
        "openapi": "3.0.0",
        "servers": [{ "url": api.url }],
        "paths": { "/orders": { "get": { "operationId": "orders" } } },
    });
    let host = Toolbay::start();
    host.put(
        "installs/connector/shop",
        json!({ "config": { "document": document } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    host.call("shop_orders", json!({})).await.expect(200);
    assert_eq!(
        last_cause(&host).await,
        "the upstream answered HTTP 503, with the code overloaded"
    );
    assert!(host.files_holding("a-private-sentence").is_empty());
}

#[tokio::test]
async fn a_sign_in_link_stays_out_of_the_record() {
    let authority = toolbay_harness::authority::Authority::start();
    let oauth = json!({ "clientId": "id", "authorizationUrl": authority.mock.url, "tokenUrl": authority.mock.url });
    let host = host_with_probe(json!({ "oauth": oauth })).await;
    let link = host.call("p_context", json!({})).await.expect(403)["url"].take();
    let cause = last_cause(&host).await;
    assert!(
        cause.contains("sign in") && !cause.contains(&link.as_str().unwrap()[..40]),
        "{cause}"
    );
}

#[tokio::test]
async fn one_command_shows_which_of_three_upstreams_is_failing_and_why() {
    let mut host = Toolbay::start();
    let upstreams = ["billing", "crm", "wiki"]
        .map(|name| (name, Upstream::start(Era::Modern, &[tool("work")])));
    for (name, upstream) in &upstreams {
        host.add_server(name, &upstream.url).await;
    }
    host.activate_all().await;
    host.call("crm_work", json!({})).await.result();
    upstreams[1]
        .1
        .on_call(async |_| StatusCode::SERVICE_UNAVAILABLE.into_response());
    for (name, _) in upstreams.iter().cycle().take(15) {
        host.call(&format!("{name}_work"), json!({})).await;
    }

    let printed = succeed(&mut host.cli(&["installs", "health"]));
    let rows: Vec<Vec<_>> = printed
        .lines()
        .map(|line| line.split_whitespace().take(3).collect())
        .collect();
    assert_eq!(
        rows[1..4],
        [
            ["mcp/crm", "failing", "5/6"],
            ["mcp/billing", "ok", "0/5"],
            ["mcp/wiki", "ok", "0/5"]
        ]
    );
    assert!(
        printed.contains("mcp/crm last failed in crm_work") && printed.contains("503"),
        "{printed}"
    );

    host.restart().unwrap();
    host.run_sql(
        "ledger",
        "UPDATE call_counts SET since = since - 2 * 3600000",
    );
    let crm = host.get("installs/health").await.expect(200)["installs"][1].take();
    assert_eq!(
        [
            &crm["hour"]["calls"],
            &crm["day"]["calls"],
            &crm["day"]["errors"]
        ],
        [0, 6, 5]
    );
    assert!(crm["day"]["p95Ms"].as_i64() >= crm["day"]["p50Ms"].as_i64().max(Some(1)));
}

#[tokio::test]
async fn the_use_of_a_revoked_or_expired_key_is_counted_in_its_org() {
    let host = Toolbay::start();
    let acme = host.key_for("acme", "admin").await;
    let mut holders = Vec::new();
    for user in ["revoked", "expired"] {
        holders.push(
            acme.post("keys", json!({ "user": user, "role": "member" }))
                .await
                .expect(201),
        );
    }
    acme.delete(&format!("keys/{}", holders[0]["id"].as_str().unwrap()))
        .await
        .expect(204);
    host.run_sql(
        "registry",
        "UPDATE api_keys SET expires_at = 1 WHERE user_name = 'expired'",
    );

    for key in column(&json!(holders), "key")
        .iter()
        .map(String::as_str)
        .chain(["tb_never-made"])
    {
        for _ in 0..30 {
            host.with_key(key)
                .call("any", json!({}))
                .await
                .refused(401, "unauthenticated");
        }
    }
    let uses = acme.get("audit?action=keys.use").await.expect(200)["records"].take();
    assert_eq!(column(&uses, "actor"), ["expired", "revoked"]);
    assert_eq!(
        column(&uses, "cause"),
        ["the key has expired", "the key has been revoked"]
    );
    assert_eq!(
        [&uses[1]["resource"], &uses[1]["count"]],
        [&holders[0]["id"], &json!(30)]
    );
    assert_eq!(
        host.get("audit?action=keys.use").await.expect(200)["records"],
        json!([])
    );
}

#[tokio::test]
async fn a_retry_under_the_same_request_id_does_not_hide_the_failure() {
    let host = host_with_probe(json!({})).await;
    for tool in ["p_trap", "p_echo"] {
        let request = host.request("POST", "call").header("x-request-id", "same");
        Answer::to(request.json(&json!({ "name": tool }))).await;
    }
    let explanation = explain(&host, "same");
    assert!(
        explanation.contains("p_echo: ok") && explanation.contains("p_trap: error"),
        "{explanation}"
    );
    assert!(!explanation.contains("\nLog"), "{explanation}");
}

#[tokio::test]
async fn arguments_that_a_source_refuses_do_not_make_it_failing() {
    let host = host_with_probe(json!({})).await;
    for (code, is_failing) in [("invalid_arguments", false), ("broken", true)] {
        for _ in 0..5 {
            host.call("p_fail", json!({ "key": code }))
                .await
                .expect(424);
        }
        assert_eq!(
            host.get("installs/health").await.expect(200)["installs"][0]["failing"],
            is_failing
        );
    }
}
