//! Ready components, as an org's plugin and as a team's source.

use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::{Answer, OwnCache, Toolbay, guests};

async fn upload(host: &Toolbay, name: &str, component: Vec<u8>, settings: Value) -> Answer {
    let request = host
        .request("PUT", &format!("plugins/authored/{name}"))
        .header("x-plugin-settings", settings.to_string());
    Answer::to(request.body(component)).await
}

#[tokio::test]
async fn the_rust_example_runs_as_a_plugin() {
    let host = Toolbay::start();
    for status in [201, 200] {
        assert_eq!(
            upload(&host, "hi", guests::component("example-plugin"), json!({}))
                .await
                .expect(status)["tools"],
            json!(["hi_greet"])
        );
    }
    host.activate_all().await;
    assert_eq!(
        host.call("hi_greet", json!({ "name": "you" }))
            .await
            .result(),
        json!({ "greeting": "Hello, you!" })
    );
    let needy = guests::handwritten(
        r#"(import "example:dice/roll@1.0.0" (instance (export "roll" (func))))"#,
        "",
    );
    upload(&host, "hi", needy, json!({})).await.refused_with(
        422,
        "invalid_component",
        "example:dice/roll",
    );
    host.call("hi_greet", json!({ "name": "you" }))
        .await
        .expect(200);
}

#[tokio::test]
async fn only_a_source_is_granted_the_origins_that_its_code_derives() {
    let host = Toolbay::start();
    let service = Mock::start(async |_| "up");
    let component = guests::component("example-source");
    let config = json!({ "url": service.url, "pages": { "status": "/status" } });
    host.send("PUT", "sources/pages", component.clone())
        .await
        .expect(201);
    host.put(
        "installs/pages/ops",
        json!({ "config": config, "secrets": { "token": "token-value" } }),
    )
    .await
    .expect(201);
    assert_eq!(
        upload(&host, "own", component, json!({ "config": config }))
            .await
            .expect(201)["missing"],
        json!([service.url])
    );
    host.activate_all().await;
    assert_eq!(
        host.call("ops_status", json!({})).await.result(),
        json!({ "status": 200, "body": "up" })
    );
    assert_eq!(
        service.seen()[0].header("authorization"),
        "Bearer token-value"
    );
    host.call("own_status", json!({}))
        .await
        .refused(424, "egress_denied");
    host.put(
        "installs/plugin/own",
        json!({ "config": config, "allow": [service.url] }),
    )
    .await
    .expect(200);
    host.call("own_status", json!({})).await.expect(200);
}

#[tokio::test]
async fn stock_wasi_http_is_under_the_same_egress_rules() {
    let mirror = Mock::start(async |request: Seen| {
        format!(
            "{} {} {}",
            request.target,
            request.body,
            request.header("x-key")
        )
    });
    let host = Toolbay::start();
    let stranger = Mock::start(async |_| "reached");
    upload(
        &host,
        "w",
        guests::component("guest-stock-http"),
        json!({ "allow": [mirror.url], "secrets": { "token": "token-value" } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    let post = async |mock: &Mock| {
        host.call(
            "w_post",
            json!({ "authority": mock.url.trim_start_matches("http://") }),
        )
        .await
    };
    assert_eq!(
        post(&mirror).await.result(),
        json!({ "status": 200, "body": "/path?a=1 sent [redacted]" })
    );
    assert_eq!(mirror.seen()[0].header("x-key"), "token-value");
    post(&stranger)
        .await
        .refused_with(424, "tool_failed", "HttpRequestDenied");
    assert!(stranger.seen().is_empty());
}

#[tokio::test]
async fn a_small_limit_on_the_compiler_s_memory_is_enough_for_a_small_component() {
    let cache = OwnCache::with_built_ins();
    let host = Toolbay::start_with(&[("COMPILE_MEMORY_MB", "512"), cache.setting()]);
    upload(&host, "small", guests::handwritten("", ""), json!({}))
        .await
        .expect(201);
}

#[tokio::test]
async fn a_component_that_is_slow_to_compile_fails_alone() {
    let cache = OwnCache::with_built_ins();
    let host = Toolbay::start_with(&[("COMPILE_TIMEOUT_MS", "3000"), cache.setting()]);
    // Hundreds of values that all stay live through thousands of branches are hard on a register allocator.
    let locals = 800;
    let each = |write: &dyn Fn(usize) -> String| (1..=locals).map(write).collect::<String>();
    let branches = each(&|local| {
        format!("(if (local.get 0) (then (local.set {local} (i32.load (local.get {local})))))")
    })
    .repeat(12);
    let sum = each(&|local| format!("local.get {local} i32.add "));
    let function = format!(
        "(func (param i32) (result i32) (local {}) (loop {branches} (br_if 0 (local.get 1))) local.get 0 {sum})",
        "i32 ".repeat(locals)
    );
    let refusal = upload(
        &host,
        "slow",
        guests::handwritten("", &function.repeat(20)),
        json!({}),
    )
    .await;
    refusal.refused_with(422, "invalid_component", "limit of 3000 ms");
    assert_eq!(
        host.get("plugins/authored").await.expect(200)["plugins"],
        json!([])
    );
    host.get("/readyz").await.expect(200);
}
