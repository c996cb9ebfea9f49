//! The console's pages in Chromium, on a host with 10,000 tools, 40,000 listings and a million records.

use serde_json::json;
use toolbay_harness::{Toolbay, peer_command};

use crate::{catalog, upstream, usage};

const TOOLS: usize = 10_000;

pub async fn run() {
    let registry = catalog::registry_of(40_000);
    let mut host = Toolbay::start_with(&[("REGISTRY", &registry.url)]);
    host.kill();
    usage::fill(&host, 1_000_000);
    host.restart().unwrap();
    host.post("catalog/sync", json!({})).await.expect(200);
    host.add_server("up", &upstream::start(TOOLS)).await;
    let listed = host.post("installs/mcp/up/refresh", json!({})).await;
    assert_eq!(listed.expect(200)["toolCount"], TOOLS);
    host.activate_all().await;
    // The upstream is served by this very thread.
    let mut browser = peer_command("node", Some(&host));
    let ran = tokio::task::spawn_blocking(move || browser.arg("console/timing.js").status());
    assert!(ran.await.unwrap().unwrap().success());
}
