//! The console in real Chromium. With `SCREENSHOTS=dir`, a picture of each page is left there.

use serde_json::json;
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Peer, peer_command, succeed};

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_goes_from_signing_in_to_the_record_of_a_listed_tool_s_call() {
    let real = Peer::node("everything.js");
    let mock = Upstream::start(Era::Modern, &[tool("lookup")]);
    let listing = |name, title: &str, description: &str, remote| {
        row(
            name,
            json!({ "title": title, "description": description, "remotes": [remote] }),
        )
    };
    let keyed = json!([{ "name": "Authorization", "value": "Bearer {api_key}", "isSecret": true, "isRequired": true }]);
    let registry = Registry::start(vec![
        listing(
            "org.demo/everything",
            "Everything",
            "The reference server",
            json!({ "type": "streamable-http", "url": real.url, "headers": keyed }),
        ),
        listing(
            "org.markup/mcp",
            "<b>Markup</b>",
            "<img src=x onerror=alert(1)>",
            json!({ "type": "sse", "url": mock.url }),
        ),
    ]);
    let host = registry.host();
    host.add_server("wiki", &mock.url).await;
    host.put(
        "activation",
        json!({ "activate": ["wiki_lookup"], "pin": true }),
    )
    .await
    .expect(200);
    let many = (0..9990).map(|number| tool(&format!("z{number}")));
    let edited = json!({ "name": "lookup", "description": "<script>alert(1)</script>", "inputSchema": { "type": "object" } });
    mock.set_tools(&many.chain([edited]).collect::<Vec<_>>());
    host.post("installs/mcp/wiki/refresh", json!({}))
        .await
        .expect(200);

    succeed(peer_command("node", Some(&host)).arg("console.js"));
    assert_eq!(
        host.get("activation").await.expect(200)["enabled"],
        json!(["demo-org_get-sum", "wiki_lookup"])
    );
    assert_eq!(host.tool("sums_add").await["source"], "plugin");
}
