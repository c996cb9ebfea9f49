//! Syncing the catalog, searching it and curating it.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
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

#[derive(Debug, PartialEq, Deserialize)]
struct Counts {
    added: u64,
    updated: u64,
    skipped: u64,
    total: u64,
}

async fn sync(host: &Api) -> Counts {
    let report = host.post("catalog/sync", json!({})).await.expect(200);
    serde_json::from_value(report).unwrap()
}

async fn found(caller: &Api, query: &str) -> Vec<String> {
    column(
        &caller.get(&format!("catalog?{query}")).await.expect(200)["catalog"],
        "name",
    )
}

#[tokio::test]
async fn a_sync_turns_each_well_formed_row_into_a_listing_of_the_contract_s_shape() {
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
    assert_eq!(
        sync(&host).await,
        Counts {
            added: 1,
            updated: 0,
            skipped: 2,
            total: 1
        }
    );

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

/// One of the 250 listings, `s0007`, has a description full of wildcards.
async fn host_with_250_listings() -> (Toolbay, Registry) {
    let mut all = rows(250);
    all[7]["server"]["description"] = "100% ÉCLAIR_fast".into();
    let registry = Registry::start(all);
    let host = registry.host();
    assert_eq!(
        sync(&host).await,
        Counts {
            added: 250,
            updated: 0,
            skipped: 0,
            total: 250
        }
    );
    (host, registry)
}

#[tokio::test]
async fn a_second_sync_of_the_same_rows_changes_nothing() {
    let (host, _registry) = host_with_250_listings().await;
    assert_eq!(
        sync(&host).await,
        Counts {
            added: 0,
            updated: 0,
            skipped: 0,
            total: 250
        }
    );
}

#[tokio::test]
async fn a_search_matches_literally_in_bounded_pages() {
    let (host, _registry) = host_with_250_listings().await;
    let member = host.key_for("acme", "member").await;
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
}

#[tokio::test]
async fn curation_outlives_a_sync() {
    let (host, registry) = host_with_250_listings().await;
    let member = host.key_for("acme", "member").await;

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
    assert_eq!(
        sync(&host).await,
        Counts {
            added: 0,
            updated: 1,
            skipped: 0,
            total: 250
        }
    );

    let first = member.get("catalog?limit=2").await.expect(200);
    assert_eq!(
        column(&first["catalog"], "name"),
        ["org.example/s0200", "org.example/s0001"]
    );
    assert_eq!(first["total"], 249);
    assert_eq!(first["catalog"][0]["version"], "2.0.0");
    assert_eq!(first["catalog"][0]["logo"], "https://example.com/own.png");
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
async fn a_sync_keeps_every_page_up_to_a_fault_that_retries_cannot_pass() {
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
    assert_eq!(host.get("catalog").await.expect(200)["total"], 200);
    assert_eq!(registry.seen().len(), 5);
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
    assert_eq!(
        sync(&host).await,
        Counts {
            added: 150,
            updated: 0,
            skipped: 0,
            total: 350
        }
    );
}

#[tokio::test]
async fn callers_share_one_sync_that_outlives_them() {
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
    assert_eq!(midway["state"], "running");
    assert_eq!(midway["added"], 1);
    for caller in callers {
        caller.abort();
    }
    gate.add_permits(1);
    eventually("it is done", async || progress().await["total"] == 2).await;
    assert_eq!(
        registry.seen().iter().map(page_number).collect::<Vec<_>>(),
        [0, 1]
    );
}

#[tokio::test]
async fn a_schedule_asks_only_for_changes_after_its_first_sync() {
    let registry = Registry::start(rows(1));
    let host = Toolbay::start_with(&[("REGISTRY", &registry.url), ("CATALOG_SYNC_SECONDS", "1")]);
    eventually("it has synced twice", async || registry.seen().len() >= 2).await;
    let asks_for_changes: Vec<_> = registry
        .seen()
        .iter()
        .map(|request| request.target.contains("updated_since=20"))
        .collect();
    assert_eq!(asks_for_changes[..2], [false, true]);
    assert_eq!(found(&host, "").await.len(), 1);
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
    assert_eq!(counts.total, 3000);
    assert_eq!(column(&host.records().await, "outcome"), ["ok"; 320]);
}
