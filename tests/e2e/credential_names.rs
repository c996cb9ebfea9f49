//! A caller's own credential is used, or its name is refused.

use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::mock::Mock;
use toolbay_harness::upstream::{Era, Upstream, tool};

async fn host_with_plugin(declaration: &str) -> (Toolbay, Mock) {
    let host = Toolbay::start();
    let api = Mock::start(async |_| "ok");
    let source = format!(
        "import {{ definePlugin }} from 'toolbay';
         export default definePlugin({{ {declaration} tools: {{ send: {{
             run: async (_, ctx) => (await fetch('{}', {{ headers: {{ 'x-token': ctx.secrets.token }} }})).status,
         }} }} }});",
        api.url
    );
    let request =
        json!({ "name": "p", "allow": [api.url], "secrets": { "token": "the-org-s-token" } });
    host.build_and_activate(&source, request).await;
    (host, api)
}

async fn token_sent(host: &Toolbay, api: &Mock) -> String {
    host.call("p_send", json!({})).await.expect(200);
    api.seen().pop().unwrap().header("x-token").to_owned()
}

#[tokio::test]
async fn a_name_that_is_neither_declared_nor_held_is_refused() {
    let (host, api) = host_with_plugin("").await;
    let store = async |body: Value| host.put("installs/plugin/p/credential", body).await;
    for body in [
        json!({ "secret": "my-own-token" }),
        json!({ "secrets": { "Token": "my-own-token" } }),
    ] {
        store(body)
            .await
            .refused_with(400, "invalid_request", "token");
    }
    store(json!({ "secrets": { "token": "my-own-token" } }))
        .await
        .expect(200);
    assert_eq!(token_sent(&host, &api).await, "my-own-token");
}

#[tokio::test]
async fn an_unnamed_secret_is_the_one_that_a_plugin_declares() {
    let (host, api) = host_with_plugin("secrets: ['token'],").await;
    host.put(
        "installs/plugin/p/credential",
        json!({ "secret": "my-own-token" }),
    )
    .await
    .expect(200);
    assert_eq!(token_sent(&host, &api).await, "my-own-token");
}

#[tokio::test]
async fn a_credential_that_is_read_no_more_does_not_give_way_to_the_org_s() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    let store = async || host.store_credential("mcp/up", "my-own-token").await;
    store().await;
    let config = json!({ "url": upstream.url, "headers": { "x-token": "{token}" } });
    host.patch(
        "installs/mcp/up",
        json!({ "config": config, "secrets": { "token": "the-org-s-token" } }),
    )
    .await
    .expect(200);
    host.call("up_work", json!({})).await.refused_with(
        403,
        "needs_credential",
        "the org's account",
    );

    store().await;
    host.call("up_work", json!({})).await.expect(200);
    assert_eq!(
        upstream.received("tools/call")[0].header("x-token"),
        "my-own-token"
    );
}

#[tokio::test]
async fn a_connector_takes_the_names_of_its_schemes() {
    let host = Toolbay::start();
    let api = Mock::start(async |_| "ok");
    let document = json!({
        "openapi": "3.0.0",
        "security": [{ "appId": [], "appKey": [] }],
        "components": { "securitySchemes": {
            "appId": { "type": "apiKey", "in": "header", "name": "x-id" },
            "appKey": { "type": "apiKey", "in": "header", "name": "x-key" },
        } },
        "paths": { "/": { "get": { "operationId": "read" } } },
    });
    host.put(
        "installs/connector/c",
        json!({ "config": { "document": document, "baseUrl": api.url } }),
    )
    .await
    .expect(201);
    let store = async |body: Value| host.put("installs/connector/c/credential", body).await;
    store(json!({ "secret": "my-own-token" }))
        .await
        .refused_with(400, "invalid_request", "appKey");
    store(json!({ "secrets": { "appId": "my-own-id", "appKey": "my-own-key" } }))
        .await
        .expect(200);
}

#[tokio::test]
async fn a_leftover_secret_of_the_org_s_does_not_pass_for_one_that_is_read() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let install = |name: &str| json!({ "config": { "url": upstream.url, "headers": { "x-key": format!("{{{name}}}") } }, "secrets": { name: "the-org-s-key" } });
    host.put("installs/mcp/up", install("old"))
        .await
        .expect(201);
    host.activate_all().await;
    host.store_credential("mcp/up", "my-own-token").await;
    host.patch("installs/mcp/up", install("new"))
        .await
        .expect(200);
    host.call("up_work", json!({}))
        .await
        .refused(403, "needs_credential");
}

#[tokio::test]
async fn a_caller_s_token_takes_the_place_of_the_config_s_authorization() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let config =
        json!({ "url": upstream.url, "headers": { "Authorization": "Bearer {config:org}" } });
    host.put(
        "installs/mcp/up",
        json!({ "config": config, "secrets": { "config:org": "the-org-s-token" } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    host.store_credential("mcp/up", "my-own-token").await;
    host.call("up_work", json!({})).await.expect(200);
    assert_eq!(
        upstream.received("tools/call")[0].header("authorization"),
        "Bearer my-own-token"
    );
}
