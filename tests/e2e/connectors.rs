//! API descriptions as connectors, and as the deployment's own services.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::{Toolbay, column};

fn document(server: &str) -> String {
    let operation = |id: &str, scheme: &str| json!({ "operationId": id, "security": [{ scheme: [] }], "parameters": [{ "name": "x-org-id", "in": "header" }, { "name": "x-trace", "in": "header" }] });
    json!({
        "openapi": "3.1.0",
        "servers": [{ "url": server }],
        "components": { "securitySchemes": { "basic": { "type": "http", "scheme": "basic" }, "key": { "type": "apiKey", "in": "query", "name": "key" } } },
        "paths": { "/pets/{id}": { "get": operation("read", "key"), "delete": operation("remove", "basic") } },
    })
    .to_string()
}

fn api() -> Mock {
    Mock::start(async |request: Seen| {
        let status = if request.target.contains("/missing") {
            axum::http::StatusCode::NOT_FOUND
        } else {
            axum::http::StatusCode::OK
        };
        (status, axum::Json(json!({ "target": request.target })))
    })
}

#[tokio::test]
async fn an_operation_is_a_tool_whose_credential_comes_from_the_secret_named_after_its_scheme() {
    let host = Toolbay::start();
    let api = api();
    let request = json!({ "config": { "document": document(&format!("{}/v1", api.url)) }, "secrets": { "key": "a key+value", "basic": "me:password" } });
    assert_eq!(
        host.put("installs/connector/pets", request)
            .await
            .expect(201)["tools"],
        json!(["pets_read", "pets_remove"])
    );
    host.activate_all().await;
    let hints = async |name| host.tool(name).await["annotations"].take();
    assert_eq!(hints("pets_read").await["readOnlyHint"], true);
    assert_eq!(hints("pets_remove").await["destructiveHint"], true);

    let read = host
        .call("pets_read", json!({ "id": "../a?b" }))
        .await
        .result();
    assert_eq!(
        read,
        json!({ "status": 200, "body": { "target": "/v1/pets/..%2Fa%3Fb?key=[redacted]" } })
    );
    assert_eq!(
        host.call("pets_remove", json!({ "id": "missing" }))
            .await
            .result()["status"],
        404
    );
    host.call("pets_remove", json!({ "id": ".." }))
        .await
        .refused_with(424, "tool_failed", "`id` cannot be");
    host.call("pets_read", json!({ "id": 1, "x-trace": "a\r\nx-key: b" }))
        .await
        .refused_with(424, "tool_failed", "line break");
    host.call("pets_read", json!({ "id": 1, "typo": 1 }))
        .await
        .refused_with(400, "invalid_arguments", "typo");
    let seen = api.seen();
    assert_eq!(seen.len(), 2);
    assert!(seen[0].target.ends_with("?key=a%20key%2Bvalue"));
    assert_eq!(
        seen[1].header("authorization"),
        format!("Basic {}", BASE64_STANDARD.encode("me:password"))
    );
    assert_eq!(
        column(&host.records().await, "outcome")[..2],
        ["ok", "tool_error"]
    );
}

#[tokio::test]
async fn a_server_found_in_a_fetched_document_is_refused_until_it_is_granted() {
    let host = Toolbay::start();
    let api = api();
    let text = document(&api.url);
    let documents = Mock::start(move |_| std::future::ready(text.clone()));
    let mut request =
        json!({ "config": { "documentUrl": documents.url }, "secrets": { "key": "key-value" } });
    let install = host
        .put("installs/connector/pets", request.clone())
        .await
        .expect(201);
    assert_eq!(install["status"], "refused");
    assert_eq!(install["missing"], json!([api.url]));
    host.activate_all().await;
    host.call("pets_read", json!({ "id": 1 }))
        .await
        .refused(424, "egress_denied");
    request["allow"] = json!([api.url]);
    assert_eq!(
        host.put("installs/connector/pets", request)
            .await
            .expect(200)["status"],
        "ok"
    );
    host.call("pets_read", json!({ "id": 1 })).await.expect(200);
    assert!(
        documents
            .seen()
            .iter()
            .all(|request| !format!("{request:?}").contains("key-value"))
    );
}

#[tokio::test]
async fn a_config_that_cannot_work_is_refused_with_the_cause() {
    let host = Toolbay::start();
    let cases: [(Value, &str); 5] = [
        (json!({}), "exactly one"),
        (json!({ "document": "{\"openapi\": \n" }), "line 2"),
        (json!({ "document": "openapi: 3.0.0\npaths: [" }), "YAML"),
        (json!({ "document": "<html>" }), "not an API description"),
        (json!({ "document": document("/relative") }), "`baseUrl`"),
    ];
    for (config, words) in cases {
        host.put("installs/connector/bad", json!({ "config": config }))
            .await
            .refused_with(400, "invalid_config", words);
    }
}

#[tokio::test]
async fn a_service_learns_who_calls_from_the_host_alone() {
    let host = Toolbay::start_with(&[("EGRESS_ALLOW", "")]);
    let service = api();
    let request = json!({ "config": { "document": document(&service.url) } });
    let acme = host.key_for("acme", "admin").await.in_project("blue");
    acme.put("installs/zap-service/own", request.clone())
        .await
        .refused_with(403, "forbidden", "superadmin");
    acme.put("installs/connector/own", request.clone())
        .await
        .refused(400, "address_refused");
    host.put("installs/zap-service/pets", request)
        .await
        .expect(201);
    acme.activate_all().await;
    acme.call("pets_read", json!({ "id": 1, "x-org-id": "forged" }))
        .await
        .refused_with(424, "egress_denied", "`x-org-id`");
    acme.call("pets_read", json!({ "id": 1 })).await.expect(200);
    let seen = &service.seen()[0];
    assert_eq!(seen.header("x-org-id"), "acme");
    assert_eq!(seen.header("x-project-id"), "blue");
    assert_eq!(seen.header("x-user-id"), "admin-of-acme");
    assert_eq!(seen.headers.get_all("x-org-id").iter().count(), 1);
}

#[tokio::test]
async fn a_redirected_post_succeeds_only_if_it_was_carried_out() {
    let host = Toolbay::start();
    let api = Mock::start(async |request: Seen| {
        let status = request.path()[1..]
            .parse()
            .unwrap_or(axum::http::StatusCode::OK);
        (status, [("location", "/moved")])
    });
    let paths = json!({ "/{status}": { "post": { "operationId": "order" } } });
    let document = json!({ "openapi": "3.1.0", "servers": [{ "url": api.url }], "paths": paths });
    let install = json!({ "config": { "document": document.to_string() } });
    host.put("installs/connector/shop", install)
        .await
        .expect(201);
    host.activate_all().await;

    for (redirect, reported) in [(301, 301), (302, 302), (303, 200), (307, 200), (308, 200)] {
        let answer = host
            .call("shop_order", json!({ "status": redirect.to_string() }))
            .await;
        assert_eq!(answer.result()["status"], reported);
    }
}
