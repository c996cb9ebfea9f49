//! Syncing the catalog, searching it and curating it.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolbay_harness::mock::Mock;
use toolbay_harness::registry::{OFFICIAL, Registry, page, page_number, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay, column, eventually};

fn rows(count: usize) -> Vec<Value> {
    (0..count)
        .map(|number| row(&format!("org.example/s{number:04}"), json!({})))
        .collect()
}

/// Gives `added`, `updated`, `skipped` and `total`.
async fn sync(host: &Api) -> [u64; 4] {
    let report = host.post("catalog/sync", json!({})).await.expect(200);
    ["added", "updated", "skipped", "total"].map(|count| report[count].as_u64().unwrap())
}

async fn found(caller: &Api, query: &str) -> Vec<String> {
    column(
        &caller.get(&format!("catalog?{query}")).await.expect(200)["catalog"],
        "name",
    )
}

#[tokio::test]
async fn a_listing_has_the_contract_s_shape_and_a_malformed_row_is_counted() {
    let package = |transport| json!({ "registryType": "npm", "identifier": "pay", "runtimeHint": "npx", "transport": { "type": transport } });
    let server = json!({
        "title": "Pay", "websiteUrl": "https://pay.com", "repository": { "url": "git@example.com:pay" },
        "icons": [{ "src": "https://pay.com/a.png" }], "packages": [package("stdio"), package("sse")],
        "remotes": [{ "type": "streamable-http", "url": "https://mcp.pay.com", "headers": [{ "name": "Authorization", "value": "Bearer {key}" }] }],
    });
    let mut older = row("com.pay/mcp", json!({ "version": "9.9.9" }));
    older["_meta"][OFFICIAL]["isLatest"] = false.into();
    let registry = Registry::start(vec![
        row("com.pay/mcp", server),
        older,
        json!("junk"),
        row("no-slash", json!({})),
    ]);
    let host = registry.host();
    assert_eq!(sync(&host).await, [1, 0, 2, 1]);

    let listing = host.get("catalog/com.pay_mcp").await.expect(200);
    let package = |transport| json!({ "registry": "npm", "identifier": "pay", "runtime": "npx", "transport": transport });
    let expected = json!({
        "id": "com.pay_mcp", "name": "com.pay/mcp", "vendor": "com.pay", "title": "Pay", "description": "A server",
        "site": "https://pay.com", "version": "1.0.0", "transports": ["sse", "stdio", "streamable-http"],
        "packages": [package("stdio"), package("sse")],
        "remotes": [{ "transport": "streamable-http", "url": "https://mcp.pay.com", "inputs": [{ "name": "key", "required": true, "secret": true }] }],
        "registry": registry.url, "synced": listing["synced"].as_i64().unwrap(), "hidden": false, "featured": false,
        "official": true, "logo": "https://pay.com/a.png", "status": "active",
    });
    assert_eq!(listing, expected);
    assert_eq!(
        host.get("catalog").await.expect(200),
        json!({ "catalog": [expected], "total": 1, "limit": 50, "offset": 0 })
    );
}

#[tokio::test]
async fn search_is_literal_and_curation_orders_hides_and_outlives_a_sync() {
    let mut all = rows(250);
    all[7]["server"]["description"] = "100% ÉCLAIR_fast".into();
    let registry = Registry::start(all);
    let host = registry.host();
    let member = host.key_for("acme", "member").await;
    assert_eq!(
        (sync(&host).await, sync(&host).await),
        ([250, 0, 0, 250], [0, 0, 0, 250])
    );
    for query in ["q=%25", "q=%C3%A9clair", "q=_", "q=S0007"] {
        assert_eq!(
            found(&member, query).await,
            ["org.example/s0007"],
            "{query}"
        );
    }
    assert_eq!(
        found(&member, "limit=2&offset=249").await,
        ["org.example/s0249"]
    );
    for (query, length) in [
        ("limit=0", 50),
        ("limit=-1&offset=-1", 50),
        ("limit=999", 200),
        ("q=%5C", 0),
        ("featured=1", 0),
    ] {
        assert_eq!(found(&member, query).await.len(), length, "{query}");
    }

    let curation =
        json!({ "featured": true, "official": true, "logo": "https://example.com/own.png" });
    host.patch("catalog/org.example_s0200", curation)
        .await
        .expect(200);
    host.patch("catalog/org.example_s0000", json!({ "hidden": true }))
        .await
        .expect(200);
    host.patch("catalog/org.example_s0200", json!({ "logo": "http://a/" }))
        .await
        .refused_with(400, "invalid_url", "https://");
    host.patch("catalog/nothing", json!({}))
        .await
        .refused(404, "not_found");
    registry.edit(|rows| rows[200]["server"]["version"] = "2.0.0".into());
    assert_eq!(sync(&host).await, [0, 1, 0, 250]);

    let first = member.get("catalog?limit=2").await.expect(200);
    assert_eq!(
        (column(&first["catalog"], "name"), &first["total"]),
        (
            vec!["org.example/s0200".into(), "org.example/s0001".into()],
            &json!(249)
        )
    );
    assert_eq!(
        [
            &first["catalog"][0]["version"],
            &first["catalog"][0]["logo"]
        ],
        ["2.0.0", "https://example.com/own.png"]
    );
    assert_eq!(found(&member, "official=true").await, ["org.example/s0200"]);
    member
        .get("catalog/org.example_s0000")
        .await
        .refused(404, "not_found");
    assert_eq!(
        host.get("catalog/org.example_s0000").await.expect(200)["hidden"],
        true
    );
}

#[tokio::test]
async fn a_passing_fault_is_retried_and_a_lasting_one_keeps_the_pages_before_it() {
    let registry = Registry::start(rows(350));
    let host = registry.host();
    let mut faults = vec![StatusCode::TOO_MANY_REQUESTS, StatusCode::BAD_GATEWAY];
    registry.intercept(move |number| {
        let status = if number == 2 {
            Some(StatusCode::FORBIDDEN)
        } else {
            faults.pop()
        };
        status.map(|status| (status, [("retry-after", "0")]).into_response())
    });
    host.post("catalog/sync", json!({})).await.refused_with(
        502,
        "registry_failed",
        "page 3, the registry answered HTTP 403",
    );
    assert_eq!(
        (
            host.get("catalog").await.expect(200)["total"].take(),
            registry.seen().len()
        ),
        (json!(200), 5)
    );
    assert_eq!(
        host.get("catalog/sync").await.expect(200)["state"],
        "failed"
    );

    registry.intercept(|number| (number == 1).then(|| page(&[], Some(1))));
    host.post("catalog/sync", json!({})).await.refused_with(
        502,
        "registry_failed",
        "repeats a cursor",
    );
    registry.intercept(|_| Some("{}".into_response()));
    host.post("catalog/sync", json!({})).await.refused_with(
        502,
        "registry_failed",
        "not a registry's page",
    );
    registry.intercept(|_| None);
    assert_eq!(sync(&host).await, [150, 0, 0, 350]);
}

#[tokio::test]
async fn one_sync_runs_at_a_time_shows_its_progress_and_outlives_its_caller() {
    let gate = Arc::new(Semaphore::new(1));
    let waiting = Arc::clone(&gate);
    let registry = Mock::start(move |request| {
        let gate = Arc::clone(&waiting);
        let number = page_number(&request);
        async move {
            gate.acquire().await.unwrap().forget();
            page(&rows(2)[number..=number], (number == 0).then_some(1))
        }
    });
    let host = Toolbay::start_with(&[("REGISTRY", &registry.url)]);
    let progress = async || host.get("catalog/sync").await.expect(200);
    assert_eq!(progress().await, json!({ "state": "idle" }));
    let callers = [(); 2].map(|()| tokio::spawn(host.request("POST", "catalog/sync").send()));
    eventually("the second page is asked for", async || {
        registry.seen().len() == 2
    })
    .await;
    let midway = progress().await;
    assert_eq!(
        (&midway["state"], &midway["added"]),
        (&json!("running"), &json!(1))
    );
    callers.iter().for_each(tokio::task::JoinHandle::abort);
    gate.add_permits(1);
    eventually("it is done", async || progress().await["total"] == 2).await;
    assert_eq!(
        registry.seen().iter().map(page_number).collect::<Vec<_>>(),
        [0, 1]
    );
}

#[tokio::test]
async fn a_schedule_reads_everything_once_and_then_asks_for_changes() {
    let registry = Registry::start(rows(1));
    let host = Toolbay::start_with(&[("REGISTRY", &registry.url), ("CATALOG_SYNC_SECONDS", "1")]);
    eventually("it has synced twice", async || registry.seen().len() >= 2).await;
    let asks_for_changes: Vec<_> = registry
        .seen()
        .iter()
        .map(|request| request.target.contains("updated_since=20"))
        .collect();
    assert_eq!(
        (&asks_for_changes[..2], found(&host, "").await.len()),
        (&[false, true][..], 1)
    );
}

#[tokio::test]
async fn calls_flow_during_a_sync_with_one_record_each() {
    let registry = Registry::start(rows(3000));
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let host = registry.host();
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    let callers = (0..64).map(async |_| {
        for _ in 0..5 {
            host.call("up_work", json!({})).await.expect(200);
        }
    });
    let (counts, _) = tokio::join!(sync(&host), futures_util::future::join_all(callers));
    assert_eq!(
        (counts[3], column(&host.records().await, "outcome")),
        (3000, vec!["ok".to_owned(); 320])
    );
}
