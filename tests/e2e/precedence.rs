use serde_json::json;
use toolbay_harness::mock::Mock;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, column, guests};

#[tokio::test]
async fn a_call_reaches_the_listed_winner_of_a_name_as_each_source_is_removed() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("run")]);
    let api = Mock::start(async |request: toolbay_harness::mock::Seen| request.target);
    let described = |path: &str| json!({ "config": { "baseUrl": api.url, "document": { "openapi": "3.0.0", "paths": { path: { "get": { "operationId": "run" } } } } } });
    // The last in line is the oldest, so that age cannot pass for rank.
    host.add_server("function", &upstream.url).await;
    host.mount_probe().await;
    host.install_probe(
        "function",
        json!({ "config": { "definitions": [{ "name": "run" }] } }),
    )
    .await;
    host.send(
        "PUT",
        "plugins/authored/function",
        guests::handwritten("", ""),
    )
    .await
    .expect(201);
    host.put("installs/zap-service/function", described("/service"))
        .await
        .expect(201);
    host.put(
        "installs/function/run",
        json!({ "config": { "source": "export default () => 1" } }),
    )
    .await
    .expect(201);
    host.put("installs/connector/function", described("/connector"))
        .await
        .expect(201);

    let line = [
        (
            "connector",
            "function",
            json!({ "status": 200, "body": "/connector" }),
        ),
        (
            "function",
            "run",
            json!({ "ok": true, "statusCode": 200, "output": 1 }),
        ),
        (
            "zap-service",
            "function",
            json!({ "status": 200, "body": "/service" }),
        ),
        ("plugin", "function", json!(true)),
        ("probe", "function", json!({})),
        (
            "mcp",
            "function",
            json!({ "content": [{ "type": "text", "text": "run" }] }),
        ),
    ];
    for (place, (source, install, result)) in line.iter().enumerate() {
        let tools = host.tools().await;
        assert_eq!(column(&tools, "source"), [*source]);
        let behind: Vec<_> = line[place + 1..]
            .iter()
            .map(|(source, ..)| *source)
            .collect();
        assert_eq!(
            tools[0]
                .get("shadows")
                .map(|shadows| column(shadows, "source"))
                .unwrap_or_default(),
            behind
        );
        host.activate(&["function_run"]).await;
        assert_eq!(host.call("function_run", json!({})).await.result(), *result);
        host.delete(&format!("installs/{source}/{install}"))
            .await
            .expect(204);
    }
    host.call("function_run", json!({}))
        .await
        .refused(404, "unknown_tool");
}
