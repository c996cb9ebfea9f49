//! What a clock that was an hour ahead has left in the stores.

use serde_json::json;
use toolbay_harness::clock::{first_record_id_at, now_ms, now_seconds};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, column, eventually};

const HOUR_MS: i64 = 3_600_000;

#[tokio::test]
async fn a_refresh_that_was_planned_by_that_clock_is_not_waited_for() {
    let mut host = Toolbay::start_with(&[("REFRESH_SECONDS", "300")]);
    let upstream = Upstream::start(Era::Modern, &[tool("old")]);
    host.add_server("up", &upstream.url).await;
    upstream.set_tools(&[tool("new")]);
    host.run_sql(
        "registry",
        &format!("UPDATE installs SET refresh_at = refresh_at + {HOUR_MS}"),
    );
    host.restart().unwrap();
    eventually("it is listed again", async || {
        host.tool_names().await == ["up_new"]
    })
    .await;
}

#[tokio::test]
async fn records_are_found_by_their_time_although_their_ids_are_ahead() {
    let mut host = Toolbay::start();
    host.call("ahead", json!({})).await.expect(404);
    let then = now_ms() + HOUR_MS;
    host.run_sql(
        "ledger",
        &format!(
            "UPDATE records SET id = {}, time = {then}",
            first_record_id_at(then)
        ),
    );
    host.restart().unwrap();
    host.call("now", json!({})).await.expect(404);

    let found = async |query: String| {
        column(
            &host.get(&format!("audit?{query}")).await.expect(200)["records"],
            "resource",
        )
    };
    let soon = now_seconds() + 60;
    assert_eq!(found(format!("until={soon}")).await, ["now"]);
    assert_eq!(found(format!("since={soon}")).await, ["ahead"]);
    assert!(found(format!("until={}", soon - 600)).await.is_empty());
}
