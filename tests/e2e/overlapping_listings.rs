//! Of two listings of one install that overlap, the one that started later wins.

use serde_json::json;
use toolbay_harness::Toolbay;
use toolbay_harness::upstream::{Era, Upstream, tool};

const INSTALL: &str = "installs/mcp/up";
const REFRESH: &str = "installs/mcp/up/refresh";

/// Starts an upstream with that one tool, and points the install at it.
async fn point_at_upstream_with(host: &Toolbay, tool_name: &str) -> Upstream {
    let upstream = Upstream::start(Era::Modern, &[tool(tool_name)]);
    let answer = host
        .put(INSTALL, json!({ "config": { "url": upstream.url } }))
        .await;
    assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
    upstream
}

fn stale_listing() -> String {
    json!({ "tools": [tool("stale")] }).to_string()
}

/// Starts a refresh, and lets the upstream answer it with `result` only once `meanwhile` is done.
async fn during_a_slow_refresh<T>(
    host: &Toolbay,
    upstream: &Upstream,
    result: &str,
    meanwhile: impl Future<Output = T>,
) -> T {
    let gate = upstream.hold_next_listing(result);
    let overtake = async {
        gate.until_reached_by(1).await;
        let outcome = meanwhile.await;
        gate.open();
        outcome
    };
    let (refresh, outcome) = tokio::join!(host.post(REFRESH, json!({})), overtake);
    assert!(matches!(refresh.status, 200 | 409), "{}", refresh.text);
    outcome
}

#[tokio::test]
async fn a_slow_refresh_does_not_undo_an_edit_that_followed_a_rollback() {
    let host = Toolbay::start();
    let _first = point_at_upstream_with(&host, "first").await;
    let second = point_at_upstream_with(&host, "second").await;

    let third = during_a_slow_refresh(&host, &second, &stale_listing(), async {
        host.post("installs/mcp/up/rollback", json!({}))
            .await
            .expect(200);
        point_at_upstream_with(&host, "third").await
    })
    .await;

    assert_eq!(host.tool_names().await, ["up_third"]);
    host.activate(&["up_third"]).await;
    host.call("up_third", json!({})).await.expect(200);
    assert_eq!(third.runs(), 1);
}

#[tokio::test]
async fn a_slow_refresh_does_not_undo_a_later_refresh() {
    let host = Toolbay::start();
    let upstream = point_at_upstream_with(&host, "first").await;

    during_a_slow_refresh(&host, &upstream, &stale_listing(), async {
        upstream.set_tools(&[tool("newest")]);
        host.post(REFRESH, json!({})).await.expect(200);
    })
    .await;

    assert_eq!(host.tool_names().await, ["up_newest"]);
}

#[tokio::test]
async fn a_slow_refresh_does_not_undo_a_later_one_that_found_no_change() {
    let host = Toolbay::start();
    let upstream = point_at_upstream_with(&host, "first").await;

    during_a_slow_refresh(&host, &upstream, &stale_listing(), async {
        host.post(REFRESH, json!({})).await.expect(200);
    })
    .await;

    assert_eq!(host.tool_names().await, ["up_first"]);
}

#[tokio::test]
async fn a_slow_refresh_that_fails_does_not_spoil_the_status_of_a_later_one() {
    let host = Toolbay::start();
    let upstream = point_at_upstream_with(&host, "first").await;

    during_a_slow_refresh(&host, &upstream, r#"{"tools":"nonsense"}"#, async {
        host.post(REFRESH, json!({})).await.expect(200);
    })
    .await;

    assert_eq!(host.get(INSTALL).await.expect(200)["status"], "ok");
}
