//! From a listing to a server whose tools can be called.

use serde_json::{Value, json};
use toolbay_harness::registry::{OFFICIAL, Registry, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, column};

/// A host whose catalog has `com.pay_mcp`, whose remote is that path on the upstream.
async fn shelf(path: &str, headers: Value) -> (Toolbay, Upstream, Registry) {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let remote = json!({ "type": "streamable-http", "url": format!("{}{path}", upstream.url), "headers": headers });
    let registry = Registry::start(vec![
        row(
            "com.pay/mcp",
            json!({ "title": "Pay", "remotes": [{ "type": "sse", "url": upstream.url }, remote] }),
        ),
        row(
            "com.pay/other",
            json!({ "remotes": [{ "type": "streamable-http", "url": upstream.url }] }),
        ),
        row(
            "com.pay/local",
            json!({ "remotes": [{ "type": "websocket", "url": upstream.url }] }),
        ),
    ]);
    let host = registry.host();
    host.post("catalog/sync", json!({})).await.expect(200);
    (host, upstream, registry)
}

#[tokio::test]
async fn inputs_fill_the_listing_s_templates_with_the_secret_ones_sealed() {
    let headers =
        json!([{ "name": "Authorization", "value": "Bearer {api_key}" }, { "name": "X-Optional" }]);
    let (host, upstream, _registry) = shelf("/{team}/mcp?token={token}", headers).await;
    let enable = async |inputs: Value| {
        host.post(
            "mcp/servers",
            json!({ "listing": "com.pay_mcp", "inputs": inputs }),
        )
        .await
    };
    enable(json!({ "team": "blue", "token": "t" }))
        .await
        .refused_with(400, "missing_input", "`api_key`");

    let server =
        enable(json!({ "team": "blue", "api_key": "header-secret", "token": "query secret" }))
            .await
            .expect(201);
    let expected = json!({
        "id": "pay-com", "org": "default", "name": "Pay", "url": format!("{}/blue/mcp?token={{token}}", upstream.url),
        "hasSecret": true, "listing": "com.pay_mcp", "source": "catalog", "createdAt": server["createdAt"], "status": "ok", "tools": 1,
    });
    assert_eq!(server, expected);
    host.activate_all().await;
    assert_eq!(
        host.call("pay-com_work", json!({})).await.result()["content"][0]["text"],
        "work"
    );
    let call = upstream.received("tools/call").remove(0);
    assert_eq!(call.target, "/blue/mcp?token=query%20secret");
    assert_eq!(call.header("authorization"), "Bearer header-secret");
    assert!(!call.headers.contains_key("x-optional"));
    assert!(host.files_holding("header-secret").is_empty());
    assert!(host.files_holding("query secret").is_empty());

    let again = enable(json!({ "team": "red" })).await.expect(201);
    assert_eq!(again["id"], server["id"]);
    assert_eq!(again["createdAt"], server["createdAt"]);
    host.call("pay-com_work", json!({})).await.expect(200);
    let call = upstream.received("tools/call").remove(1);
    assert!(call.target.starts_with("/red/"));
    assert_eq!(call.header("authorization"), "Bearer header-secret");
}

#[tokio::test]
async fn a_plain_secret_goes_where_the_listing_or_the_request_says() {
    struct Case {
        headers: Value,
        auth_header: Value,
        name: &'static str,
        value: &'static str,
    }
    let cases = [
        Case {
            headers: json!([]),
            auth_header: json!(null),
            name: "authorization",
            value: "Bearer plain-secret",
        },
        Case {
            headers: json!([{ "name": "Authorization", "isRequired": true }]),
            auth_header: json!(null),
            name: "authorization",
            value: "Bearer plain-secret",
        },
        Case {
            headers: json!([{ "name": "Authorization", "value": "App {key}" }]),
            auth_header: json!(null),
            name: "authorization",
            value: "App plain-secret",
        },
        Case {
            headers: json!([{ "name": "X-Api-Key", "isRequired": true }]),
            auth_header: json!(null),
            name: "x-api-key",
            value: "plain-secret",
        },
        Case {
            headers: json!([{ "name": "X-Api-Key", "value": "Key {key}" }]),
            auth_header: json!("x-api-key"),
            name: "x-api-key",
            value: "plain-secret",
        },
    ];
    for Case {
        headers,
        auth_header,
        name,
        value,
    } in cases
    {
        let (host, upstream, _registry) = shelf("", headers).await;
        host.post(
            "mcp/servers",
            json!({ "listing": "com.pay_mcp", "secret": "plain-secret", "authHeader": auth_header }),
        )
        .await
        .expect(201);
        host.post("mcp/servers", json!({ "listing": "com.pay_mcp" }))
            .await
            .expect(201);
        assert_eq!(upstream.received("tools/list").len(), 2);
        for request in upstream.seen() {
            assert_eq!(
                request.headers.get_all(name).iter().collect::<Vec<_>>(),
                [value]
            );
        }
    }
}

#[tokio::test]
async fn what_is_hidden_deleted_or_not_remote_cannot_be_newly_enabled() {
    let (host, _upstream, registry) = shelf("", json!([])).await;
    let acme = host.key_for("acme", "admin").await;
    let pay = json!({ "listing": "com.pay_mcp" });
    let other = json!({ "listing": "com.pay_other" });
    futures_util::future::join_all(
        [&pay, &pay, &other].map(|request| host.post("mcp/servers", request.clone())),
    )
    .await;
    let mut ids = column(&host.get("mcp/servers").await.expect(200)["servers"], "id");
    ids.sort();
    assert_eq!(ids, ["pay-com", "pay-com-2"]);
    host.activate_all().await;
    acme.post("mcp/servers", json!({ "listing": "com.pay_local" }))
        .await
        .refused_with(422, "not_enableable", "no remote");
    host.patch("catalog/com.pay_other", json!({ "hidden": true }))
        .await
        .expect(200);
    acme.post("mcp/servers", other)
        .await
        .refused(404, "not_found");

    registry.edit(|rows| {
        rows[0]["_meta"][OFFICIAL]["status"] = "deleted".into();
        rows[2]["_meta"][OFFICIAL] =
            json!({ "status": "deprecated", "statusMessage": "Use another" });
    });
    assert_eq!(
        host.post("catalog/sync", json!({})).await.expect(200)["updated"],
        2
    );
    let shelved = acme.get("catalog").await.expect(200)["catalog"].take();
    assert_eq!(column(&shelved, "status"), ["deprecated"]);
    assert_eq!(column(&shelved, "statusMessage"), ["Use another"]);
    assert_eq!(
        column(
            &acme.get("catalog?status=deleted").await.expect(200)["catalog"],
            "id"
        ),
        ["com.pay_mcp"]
    );
    acme.post("mcp/servers", pay)
        .await
        .refused_with(422, "not_enableable", "deleted");
    for name in ["pay-com_work", "pay-com-2_work"] {
        host.call(name, json!({})).await.expect(200);
    }
}

#[tokio::test]
async fn enabling_again_keeps_the_secrets_and_labels_that_it_is_not_given() {
    let (host, _upstream, _registry) = shelf("/{team}/mcp", json!([])).await;
    let first = json!({ "listing": "com.pay_mcp", "inputs": { "team": "blue" }, "secret": "a-plain-secret" });
    host.post("mcp/servers", first).await.expect(201);
    let more = json!({
        "labels": { "owner": "payments", "listing": "com.pay_mcp" },
        "oauth": { "clientId": "ours", "clientSecret": "the-client-s-secret", "issuer": "http://127.0.0.1:1" },
    });
    let before = host.patch("installs/mcp/pay-com", more).await.expect(200);

    let again = json!({ "listing": "com.pay_mcp", "inputs": { "team": "red" } });
    assert_eq!(
        host.post("mcp/servers", again).await.expect(201)["id"],
        "pay-com"
    );

    let after = host.get("installs/mcp/pay-com").await.expect(200);
    assert_eq!(after["secrets"], before["secrets"]);
    assert_eq!(after["oauth"], before["oauth"]);
    assert_eq!(after["labels"]["owner"], "payments");
}
