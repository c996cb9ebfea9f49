//! The published client of the plane that toolbay replaces, unmodified.

use serde_json::json;
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::{Peer, Toolbay, peer_command, project_path, succeed};

fn drive(host: &Toolbay, environment: &str, script: &str) -> String {
    let python = project_path(&format!("target/{environment}/bin/python"));
    succeed(peer_command(python.to_str().unwrap(), Some(host)).arg(script))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pinned_version_drives_all_19_routes() {
    let upstream = Peer::node("modern-server.js");
    let package =
        json!({ "registryType": "npm", "identifier": "sums", "transport": { "type": "stdio" } });
    let remote = json!({ "type": "streamable-http", "url": upstream.url });
    let registry = Registry::start(vec![row(
        "com.example/sums",
        json!({ "packages": [package], "remotes": [remote] }),
    )]);
    assert_eq!(
        drive(&registry.host(), "hanzo-pinned", "hanzo_pinned.py").trim(),
        "19 routes"
    );
}

#[tokio::test]
async fn the_newest_version_calls_a_tool_that_it_listed() {
    let host = Toolbay::start();
    let upstream = Peer::node("modern-server.js");
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    assert_eq!(
        drive(&host, "hanzo-newest", "hanzo_newest.py").trim(),
        "The sum of 2 and 3 is 5."
    );
}
