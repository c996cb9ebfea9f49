//! An MCP server's resources, with the lists and the URIs that real servers have.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{Era, Upstream, reply, tool};
use toolbay_harness::{Answer, Api, Toolbay, column};

use crate::rules::set_rules;

/// A server with the template `docs://f/{+path}`. Its list of resources is rows, or else the status that it fails with.
async fn host_with(resources: Value) -> (Toolbay, Upstream, Arc<Mutex<Value>>) {
    let upstream = Upstream::start(Era::Modern, &[tool("find")]);
    upstream.always_answer(
        r#"{"content":[{"type":"resource_link","name":"found","uri":"docs://found"}]}"#,
    );
    let resources = Arc::new(Mutex::new(resources));
    let listed = Arc::clone(&resources);
    upstream.guard(move |request| {
        let message = request.json();
        let result = match message["method"].as_str()? {
            "server/discover" => json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {}, "resources": {} } }),
            "resources/list" => match &*listed.lock() {
                Value::Number(status) => return Some(StatusCode::from_u16(status.as_u64()? as u16).unwrap().into_response()),
                rows => json!({ "resources": rows }),
            },
            "resources/templates/list" => json!({ "resourceTemplates": [{ "name": "file", "uriTemplate": "docs://f/{+path}" }] }),
            "resources/read" => json!({ "contents": [{ "uri": message["params"]["uri"], "text": "read" }] }),
            _ => return None,
        };
        Some(reply(request, &result.to_string()))
    });
    let host = Toolbay::start();
    host.add_server("up", &upstream.url).await;
    host.activate(&["up_find", "up_file"]).await;
    (host, upstream, resources)
}

fn salaries() -> Value {
    json!([{ "name": "salaries", "uri": "docs://f/salaries" }])
}

async fn read(caller: &Api, uri: &str) -> Answer {
    caller.post("resources/read", json!({ "uri": uri })).await
}

#[tokio::test]
async fn a_template_does_not_open_a_resource_that_is_off() {
    let (host, upstream, _) = host_with(salaries()).await;
    for rest in [
        "salaries",
        "salaries ",
        "sala\tries",
        "%73alaries",
        "salaries?",
        "salaries#x",
        "/salaries",
        "Salaries/",
        "x/../salaries",
    ] {
        assert!(
            (400..500).contains(&read(&host, &format!("docs://f/{rest}")).await.status),
            "{rest:?}"
        );
    }
    assert!(upstream.received("resources/read").is_empty());
    read(&host, "docs://f/read%20me").await.expect(200);
}

#[tokio::test]
async fn a_link_opens_only_for_the_caller_who_was_given_it() {
    let (host, upstream, _) = host_with(json!([])).await;
    let ada = McpClient::connect(
        &host.mint(json!({ "user": "ada", "role": "member" })).await,
        Era::Legacy,
        "",
    )
    .await;
    let link = ada.call("up_find", json!({})).await["content"][0]["uri"].take();
    let opens = async |client: &McpClient, uri: &str| {
        client.ask("resources/read", json!({ "uri": uri })).await["result"]["contents"][0]["uri"]
            == uri
    };
    let link = link.as_str().unwrap();
    assert!(opens(&ada, link).await);
    assert!(!opens(&ada, &link.replace("docs://found", "docs://other")).await);
    assert!(!opens(&ada.through(&host), link).await);

    ada.call("up_find", json!({ "near": link })).await;
    assert_eq!(
        upstream.received("tools/call")[1].json()["params"]["arguments"]["near"],
        "docs://found"
    );
    set_rules(
        &host,
        json!([{ "name": "no", "effect": "deny", "tools": ["up_find"] }]),
    )
    .await;
    assert!(!opens(&ada, link).await);
}

#[tokio::test]
async fn an_activation_stays_with_its_uri_when_names_are_shared() {
    let rows = ["public", "private"]
        .map(|folder| json!({ "name": "README", "uri": format!("docs://{folder}/README") }));
    let (host, _upstream, resources) = host_with(json!(rows)).await;
    let listed = host.get("resources").await.expect(200)["items"].take();
    let public = listed
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["uri"] == "docs://public/README")
        .unwrap();
    host.activate(&[public["name"].as_str().unwrap()]).await;
    *resources.lock() = json!([rows[1], rows[0]]);
    host.post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    read(&host, "docs://public/README").await.expect(200);
    read(&host, "docs://private/README")
        .await
        .refused(403, "not_activated");
}

#[tokio::test]
async fn a_list_that_fails_keeps_what_it_had() {
    let (host, _upstream, resources) = host_with(salaries()).await;
    *resources.lock() = json!(503);
    assert!(
        host.post("installs/mcp/up/refresh", json!({}))
            .await
            .text
            .contains("resources/list failed")
    );
    assert_eq!(
        column(&host.get("resources").await.expect(200)["items"], "name"),
        ["up_salaries"]
    );
    read(&host, "docs://f/salaries")
        .await
        .refused(403, "not_activated");
}

#[tokio::test]
async fn a_list_that_has_never_worked_leaves_the_tools() {
    for status in [401, 403, 500] {
        let (host, _upstream, _) = host_with(json!(status)).await;
        host.call("up_find", json!({})).await.expect(200);
        assert!(
            host.get("installs/mcp/up")
                .await
                .text
                .contains("resources/list failed")
        );
        read(&host, "docs://f/salaries")
            .await
            .refused(404, "not_found");
    }
}

#[tokio::test]
async fn what_would_break_a_client_s_list_is_withheld() {
    let row = |name: &str, annotations| json!({ "name": name, "uri": format!("docs://{name}"), "annotations": annotations });
    let rows = [
        row(
            "good",
            json!({ "priority": 0.5, "lastModified": "2026-01-02T03:04:05Z" }),
        ),
        row("high", json!({ "priority": 7 })),
        row("vague", json!({ "lastModified": "yesterday" })),
    ];
    let (host, _upstream, _) = host_with(json!(rows)).await;
    assert_eq!(
        column(
            &host.get("installs/mcp/up").await.expect(200)["withheld"],
            "name"
        ),
        ["high", "vague"]
    );
}
