//! An install's versions only grow: a rollback makes a new version from one that is kept.

use serde_json::{Value, json};
use toolbay_harness::authority::Authority;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Answer, Toolbay};

const SKILL: &str = "installs/skill/style";

async fn write_skill(host: &Toolbay, content: &str) -> Value {
    let answer = host
        .put(SKILL, json!({ "config": { "content": content } }))
        .await;
    assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
    answer.json()
}

/// The skill's version N has the content `text N`.
async fn host_with_versions(count: u32) -> Toolbay {
    let host = Toolbay::start();
    for number in 1..=count {
        write_skill(&host, &format!("text {number}")).await;
    }
    host.activate(&["skill_style"]).await;
    host
}

async fn roll_back(host: &Toolbay) -> Answer {
    host.send("POST", &format!("{SKILL}/rollback"), "").await
}

async fn restore(host: &Toolbay, version: u32) -> Answer {
    host.post(&format!("{SKILL}/rollback"), json!({ "version": version }))
        .await
}

async fn served_content(host: &Toolbay) -> Value {
    host.call("skill_style", json!({})).await.result()["content"].take()
}

#[tokio::test]
async fn a_rollback_makes_a_new_version_with_the_earlier_content() {
    let host = host_with_versions(3).await;

    assert_eq!(roll_back(&host).await.expect(200)["version"], 4);

    assert_eq!(served_content(&host).await, "text 2");
}

#[tokio::test]
async fn repeated_rollbacks_go_further_back_until_nothing_earlier_is_kept() {
    let host = host_with_versions(3).await;
    roll_back(&host).await.expect(200);

    assert_eq!(roll_back(&host).await.expect(200)["version"], 5);
    assert_eq!(served_content(&host).await, "text 1");

    roll_back(&host).await.refused(409, "conflict");
    assert_eq!(host.get(SKILL).await.expect(200)["version"], 5);
}

#[tokio::test]
async fn an_edit_after_a_rollback_reuses_no_version_number() {
    let host = host_with_versions(3).await;
    roll_back(&host).await.expect(200);

    assert_eq!(write_skill(&host, "newest").await["version"], 5);
}

#[tokio::test]
async fn rolling_back_an_edit_that_followed_a_rollback_gives_what_the_edit_replaced() {
    let host = host_with_versions(3).await;
    roll_back(&host).await.expect(200);
    write_skill(&host, "newest").await;

    assert_eq!(roll_back(&host).await.expect(200)["version"], 6);

    assert_eq!(served_content(&host).await, "text 2");
}

#[tokio::test]
async fn a_rollback_restores_the_version_that_it_names() {
    let host = host_with_versions(3).await;

    let install = restore(&host, 1).await.expect(200);

    assert_eq!(served_content(&host).await, "text 1");
    assert_eq!(install["version"], 4);
}

#[tokio::test]
async fn a_rollback_to_an_unknown_version_changes_nothing() {
    let host = host_with_versions(3).await;

    for unknown in [4, 99] {
        restore(&host, unknown).await.refused(404, "not_found");
    }

    assert_eq!(host.get(SKILL).await.expect(200)["version"], 3);
}

#[tokio::test]
async fn versions_are_listed_newest_first_with_what_each_restored() {
    let host = host_with_versions(2).await;
    roll_back(&host).await.expect(200);

    let mut listed = host.get(&format!("{SKILL}/versions")).await.expect(200);

    for version in listed["versions"].as_array_mut().unwrap() {
        let created_at = version.as_object_mut().unwrap().remove("createdAt");
        assert!(created_at.is_some_and(|time| time.is_u64()));
    }
    let expected = json!([{ "version": 3, "restoredFrom": 1 }, { "version": 2 }, { "version": 1 }]);
    assert_eq!(listed["versions"], expected);
}

fn plugin_returning(number: u32) -> String {
    format!("export default {{ tools: {{ run: {{ description: 'Runs', run: () => {number} }} }} }}")
}

#[tokio::test]
async fn a_plugin_can_go_forward_again_with_its_source() {
    let host = Toolbay::start();
    for number in 1..=3 {
        host.build_and_activate(&plugin_returning(number), json!({ "name": "own" }))
            .await;
    }
    let rollback = "installs/plugin/own/rollback";
    host.post(rollback, json!({})).await.expect(200);
    assert_eq!(host.call("own_run", json!({})).await.result(), 2);

    host.post(rollback, json!({ "version": 3 }))
        .await
        .expect(200);

    assert_eq!(host.call("own_run", json!({})).await.result(), 3);
    let plugins = host.get("plugins/authored").await.expect(200);
    assert_eq!(plugins["plugins"][0]["source"], plugin_returning(3));
    assert_eq!(plugins["plugins"][0]["version"], 5);
}

#[tokio::test]
async fn going_back_and_forward_keeps_an_oauth_client_s_secret() {
    let host = Toolbay::start();
    let authority = Authority::start();
    let upstream = authority.guarded_server(Era::Modern);
    let mut install = json!({ "config": { "url": upstream.url } });
    host.put("installs/mcp/up", install.clone())
        .await
        .expect(201);
    install["oauth"] =
        json!({ "grant": "client_credentials", "clientId": "id", "clientSecret": "client-secret" });
    host.put("installs/mcp/up", install).await.expect(200);

    for version in [1, 2] {
        host.post("installs/mcp/up/rollback", json!({ "version": version }))
            .await
            .expect(200);
    }

    let restored = host.get("installs/mcp/up").await.expect(200);
    assert_eq!(restored["secretNames"], json!(["toolbay:oauth-client"]));
}

#[tokio::test]
async fn a_kept_version_can_be_read_whole() {
    let host = Toolbay::start();
    for content in ["First", "Second"] {
        let stored = host
            .put(
                "installs/skill/notes",
                json!({ "config": { "content": content } }),
            )
            .await;
        assert!(stored.status < 300, "{}", stored.text);
    }
    let shown = toolbay_harness::succeed(&mut host.cli(&[
        "installs",
        "versions",
        "skill/notes",
        "--show",
        "1",
        "--json",
    ]));
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&shown).unwrap()["config"],
        json!({ "content": "First" })
    );
    host.get("installs/skill/notes/versions/3")
        .await
        .refused_with(404, "not_found", "no version 3");
}
