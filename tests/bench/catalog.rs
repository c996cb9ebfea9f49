//! Syncing and searching a catalog of the public registry's size, and one of ten times that.

use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use serde_json::json;
use toolbay_harness::mock::Mock;
use toolbay_harness::registry::{PAGE, page_number, row};
use toolbay_harness::{Toolbay, guests};

use crate::table::{median, milliseconds};

/// About 1 KB, as real rows are.
fn template() -> String {
    let variables: Vec<_> = (0..3)
        .map(|n| json!({ "name": format!("SETTING_{n}"), "description": "What the package is to work on" }))
        .collect();
    let header = json!({ "name": "Authorization", "value": "Bearer {api_key}", "isSecret": true, "description": "The account's key" });
    let server = json!({
        "title": "Server @", "description": "Lets an agent search, read and update the records of product @, with its own account",
        "websiteUrl": "https://vendor@.com/docs", "repository": { "url": "https://forge.example/vendor@/mcp", "source": "forge" },
        "packages": [{ "registryType": "npm", "identifier": "vendor@-mcp", "version": "1.0.0", "transport": { "type": "stdio" }, "environmentVariables": variables }],
        "remotes": [{ "type": "streamable-http", "url": "https://mcp.vendor@.com/mcp", "headers": [header] }],
    });
    row("com.vendor@/mcp", server).to_string()
}

pub fn registry_of(listings: usize) -> Mock {
    let template = template();
    Mock::start(move |request| {
        let number = page_number(&request);
        let rows: Vec<_> = (number * PAGE..(number + 1) * PAGE)
            .map(|index| template.replace('@', &format!("{index:06}")))
            .collect();
        let next = ((number + 1) * PAGE < listings).then(|| format!("page/{}", number + 1));
        std::future::ready(
            format!(
                r#"{{"servers":[{}],"metadata":{}}}"#,
                rows.join(","),
                json!({ "nextCursor": next })
            )
            .into_response(),
        )
    })
}

async fn measure(listings: usize) {
    let registry = registry_of(listings);
    let host = Toolbay::start_with(&[("REGISTRY", &registry.url)]);
    host.send("PUT", "plugins/authored/p", guests::handwritten("", ""))
        .await
        .expect(201);
    host.activate_all().await;
    // The built-in providers load in the background, and are no part of the growth.
    host.get("sources").await.expect(200);
    let before = host.process().memory_bytes();
    let started = Instant::now();
    let sync = tokio::spawn(host.request("POST", "catalog/sync").send());
    let mut peak = before;
    let mut calls = Vec::new();
    while !sync.is_finished() {
        let asked = Instant::now();
        host.call("p_run", json!({})).await.expect(200);
        calls.push(milliseconds(asked.elapsed()));
        peak = peak.max(host.process().memory_bytes());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(
        host.get("catalog/sync").await.expect(200)["added"],
        listings
    );

    let started = Instant::now();
    assert_eq!(
        host.post("catalog/sync", json!({})).await.expect(200)["updated"],
        0
    );
    print!(
        "| {listings} | {seconds:.2} | {:.2} | {:.1} |",
        started.elapsed().as_secs_f64(),
        (peak - before) as f64 / 1048576.0
    );
    print!(
        " {:.1} / {:.1} |",
        median(calls.iter().copied()),
        calls.iter().copied().fold(0.0, f64::max)
    );
    for (query, total) in [
        ("", listings),
        ("q=PRODUCT+03999", 10),
        ("q=records", listings),
    ] {
        let mut samples = Vec::new();
        for _ in 0..11 {
            let started = Instant::now();
            let answer = host.get(&format!("catalog?{query}")).await;
            samples.push(milliseconds(started.elapsed()));
            assert_eq!(answer.expect(200)["total"], total);
        }
        print!(" {:.1} |", median(samples.into_iter()));
    }
    println!();
}

pub async fn run() {
    println!(
        "\n| Listings | sync, s | again, s | growth, MiB | a call meanwhile, p50 / worst ms | first page, ms | rare word, ms | common word, ms |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    measure(40_000).await;
    measure(400_000).await;
}
