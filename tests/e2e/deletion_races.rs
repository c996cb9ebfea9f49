//! A request that races the deletion of what it names finds it whole or finds it gone.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay, guests};

/// Nothing outside the host can hold a request between two reads of the store, so each race is run often.
const ROUNDS: usize = 40;
const RACERS: usize = 8;

/// Makes the thing and deletes it, round after round. During each deletion, several racers repeat `race`.
async fn race_deletions(make: impl AsyncFn(), delete: impl AsyncFn(), race: impl AsyncFn()) {
    for _ in 0..ROUNDS {
        make().await;
        let is_deleting = Cell::new(true);
        let racers = join_all((0..RACERS).map(async |_| {
            while is_deleting.get() {
                race().await;
            }
        }));
        let deleter = async {
            delete().await;
            is_deleting.set(false);
        };
        tokio::join!(racers, deleter);
    }
}

#[track_caller]
fn assert_done_or_turned_away(answer: &Answer) {
    let is_allowed = matches!(answer.status, 200..300 | 404 | 409);
    assert!(is_allowed, "{}", answer.text);
}

async fn race_deletions_of_a_skill(host: &Toolbay, race: impl AsyncFn()) {
    let make = async || {
        let install = json!({ "config": { "content": "Be brief" } });
        host.put("installs/skill/style", install).await.expect(201);
    };
    let delete = async || {
        host.delete("installs/skill/style").await.expect(204);
    };
    race_deletions(make, delete, race).await;
}

#[tokio::test]
async fn a_plugin_s_component_is_read_whole_or_not_found() {
    let host = Toolbay::start();
    let path = "plugins/authored/own";
    let make = async || {
        host.send("PUT", path, guests::handwritten("", ""))
            .await
            .expect(201);
    };
    let delete = async || {
        host.delete(path).await.expect(200);
    };
    race_deletions(make, delete, async || {
        let answer = host.get(path).await;
        if answer.status != 404 {
            assert!(answer.expect(200)["component"].is_string());
        }
    })
    .await;
}

#[tokio::test]
async fn an_install_s_config_is_read_whole_or_not_found() {
    let host = Toolbay::start();
    race_deletions_of_a_skill(&host, async || {
        let answer = host.get("installs/skill/style").await;
        if answer.status != 404 {
            let install = answer.expect(200);
            assert_eq!(install["config"]["content"], "Be brief", "{install}");
            assert_eq!(install["tools"], json!(["skill_style"]), "{install}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_price_that_races_a_delete_is_no_fault_of_the_host() {
    let host = Toolbay::start();
    race_deletions_of_a_skill(&host, async || {
        assert_done_or_turned_away(&host.set_price("skill_style", "1", "upfront").await);
    })
    .await;
}

#[tokio::test]
async fn a_credential_that_races_a_delete_is_no_fault_of_the_host() {
    let host = Toolbay::start();
    race_deletions_of_a_skill(&host, async || {
        let credential = json!({ "secret": "secret-of-the-caller" });
        assert_done_or_turned_away(
            &host
                .put("installs/skill/style/credential", credential)
                .await,
        );
    })
    .await;
}

#[tokio::test]
async fn a_refresh_that_outlasts_its_install_does_not_bring_it_back() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    let gate = upstream.hold_next_listing(&json!({ "tools": [tool("late")] }).to_string());

    let meanwhile = async {
        gate.until_reached_by(1).await;
        host.delete("installs/mcp/up").await.expect(204);
        gate.open();
    };
    let (refresh, ()) = tokio::join!(host.post("installs/mcp/up/refresh", json!({})), meanwhile);

    assert!(matches!(refresh.status, 404 | 409), "{}", refresh.text);
    assert_eq!(host.tools().await, json!([]));
}

async fn mount_team_source(host: &Toolbay) {
    host.send("PUT", "sources/team", guests::handwritten("", ""))
        .await
        .expect(201);
}

#[tokio::test]
async fn of_an_install_racing_its_source_s_unmount_exactly_one_succeeds() {
    let host = Toolbay::start();
    for _ in 0..ROUNDS {
        mount_team_source(&host).await;

        let (install, unmount) = tokio::join!(
            host.put("installs/team/own", json!({})),
            host.delete("sources/team"),
        );

        if install.status == 201 {
            unmount.refused(409, "conflict");
            host.delete("installs/team/own").await.expect(204);
            host.delete("sources/team").await.expect(204);
        } else {
            assert!(matches!(install.status, 404 | 409), "{}", install.text);
            unmount.expect(204);
        }
    }
}

#[tokio::test]
async fn sources_are_listed_during_an_unmount() {
    let host = Toolbay::start();
    let unmount = async || {
        host.delete("sources/team").await.expect(204);
    };
    let list = async || {
        host.get("sources").await.expect(200);
    };
    race_deletions(async || mount_team_source(&host).await, unmount, list).await;
}
