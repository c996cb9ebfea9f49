//! Search with an embeddings endpoint, and without it when it is away.

use serde_json::{Value, json};
use toolbay_harness::embeddings::{Conduct, Embeddings};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Api, Toolbay, column, eventually};

use crate::rules::set_rules;

const KEY: &str = "embedding-key-0123456789";

fn described(name: &str, description: &str) -> Value {
    json!({ "name": name, "description": description })
}

fn shop_tools() -> [Value; 2] {
    [
        described("undo", "Makes a refund"),
        described("track", "Finds a parcel"),
    ]
}

async fn scene() -> (Toolbay, Upstream, Embeddings) {
    let embeddings = Embeddings::start();
    let host = Toolbay::start_with(&[
        ("EMBEDDING_URL", &embeddings.url),
        ("EMBEDDING_MODEL", "small"),
        ("EMBEDDING_KEY", KEY),
    ]);
    let upstream = Upstream::start(Era::Modern, &shop_tools());
    host.add_server("shop", &upstream.url).await;
    host.activate_all().await;
    host.until_embedded().await;
    (host, upstream, embeddings)
}

async fn found(caller: &Api, request: &str) -> Vec<String> {
    column(&caller.search(request, 100).await["tools"], "name")
}

#[tokio::test]
async fn a_tool_is_found_by_a_word_that_it_lacks() {
    let (host, _upstream, embeddings) = scene().await;
    assert_eq!(found(&host, "reimburse somebody").await[0], "shop_undo");
    assert_eq!(found(&host, "where is the courier").await[0], "shop_track");
    let sent = &embeddings.mock.seen()[0];
    assert_eq!(sent.path(), "/v1/embeddings");
    assert_eq!(sent.header("authorization"), format!("Bearer {KEY}"));
    assert_eq!(sent.json()["model"], "small");
}

#[tokio::test]
async fn a_definition_is_embedded_once_through_changes_and_restarts() {
    let (mut host, upstream, embeddings) = scene().await;
    host.restart().unwrap();
    let [undo, _] = shop_tools();
    upstream.set_tools(&[undo, described("track", "Tells the weather")]);
    host.post("installs/mcp/shop/refresh", json!({}))
        .await
        .expect(200);
    host.until_embedded().await;
    assert_eq!(found(&host, "umbrella").await[0], "shop_track");
    assert_eq!(embeddings.times_sent("Makes a refund"), 1);
    let stored = || {
        host.run_sql(
            "registry",
            "SELECT CAST(COUNT(*) AS TEXT) FROM tool_vectors",
        )
        .trim()
        .to_owned()
    };
    assert_eq!(stored(), "2");
    host.delete("installs/mcp/shop").await;
    assert_eq!(stored(), "0");
}

#[tokio::test]
async fn another_model_has_every_vector_made_again() {
    let (mut host, _upstream, embeddings) = scene().await;
    embeddings.behave(Conduct::Answer { size: 8 });
    let unnamed = host.search("parcel", 1).await;
    assert!(
        unnamed["notice"]
            .as_str()
            .unwrap()
            .contains("--embedding-model"),
        "{unnamed}"
    );
    host.set("EMBEDDING_MODEL", "tiny");
    host.restart().unwrap();
    host.until_embedded().await;
    assert_eq!(found(&host, "courier").await[0], "shop_track");
}

#[tokio::test]
async fn while_the_endpoint_is_away_search_goes_on_by_words() {
    let (host, _upstream, embeddings) = scene().await;
    for conduct in [Conduct::Fail, Conduct::Hang] {
        embeddings.behave(conduct);
        let reply = host.search("parcel", 5).await;
        assert_eq!(column(&reply["tools"], "name"), ["shop_track"]);
        assert_eq!(reply["searchedBy"], "words");
    }
    for mode in ["?mode=search", "?mode=code"] {
        let client = McpClient::connect(&host, Era::Modern, mode).await;
        let result = client
            .call("search_tools", json!({ "query": "parcel" }))
            .await
            .to_string();
        assert!(
            result.contains("shop_track") && result.contains("by words only"),
            "{result}"
        );
    }
    embeddings.behave(Embeddings::USUAL);
    eventually("it is by meaning again", async || {
        found(&host, "courier")
            .await
            .contains(&"shop_track".to_owned())
    })
    .await;
    assert!(!host.log().contains(KEY));
}

#[tokio::test]
async fn a_text_that_is_refused_holds_up_no_other() {
    let (host, _upstream, embeddings) = scene().await;
    embeddings.behave(Conduct::Refuse("poison"));
    let bad = Upstream::start(
        Era::Modern,
        &[
            described("one", "Has poison in it"),
            described("sun", "Tells the weather"),
        ],
    );

    host.add_server("bad", &bad.url).await;

    eventually("the good one is found", async || {
        found(&host, "umbrella")
            .await
            .contains(&"bad_sun".to_owned())
    })
    .await;
    let reply = host.search("bad one", 1).await;
    assert_eq!(column(&reply["tools"], "name"), ["bad_one"]);
    assert!(
        reply["notice"]
            .as_str()
            .unwrap()
            .contains("not embedded yet")
    );
}

#[tokio::test]
async fn meaning_shows_no_tool_that_is_forbidden_or_another_org_s() {
    let (host, _upstream, _embeddings) = scene().await;
    set_rules(
        &host,
        json!([{ "name": "no", "effect": "deny", "tools": ["shop_undo"] }]),
    )
    .await;
    let member = host.key_for("default", "member").await;
    assert_eq!(
        found(&member, "reimburse the courier").await,
        ["shop_track"]
    );
    let stranger = host.key_for("other", "admin").await;
    assert_eq!(found(&stranger, "reimburse the courier").await, [""; 0]);
}

#[tokio::test]
async fn a_small_org_s_vectors_do_not_wait_for_all_of_a_large_one_s() {
    let (host, upstream, embeddings) = scene().await;
    embeddings.behave(Conduct::Fail);
    let many: Vec<_> = (0..1600)
        .map(|number| described(&format!("t{number}"), "One of many"))
        .collect();
    let large = Upstream::start(Era::Modern, &many);
    host.add_server("large", &large.url).await;
    let small = host.key_for("small", "admin").await;
    small.add_server("mine", &upstream.url).await;
    let mut host = host;
    host.kill();
    let before = embeddings.mock.seen().len();
    embeddings.behave(Embeddings::USUAL);
    host.restart().unwrap();
    host.until_embedded().await;
    let requests = embeddings.mock.seen().split_off(before);
    let last_with = |words| {
        requests
            .iter()
            .rposition(|request| request.body.contains(words))
            .unwrap()
    };
    assert!(last_with("mine undo") < last_with("One of many"));
}

#[tokio::test]
async fn a_host_without_an_endpoint_says_nothing_of_meaning() {
    assert_eq!(
        Toolbay::start().search("anything", 5).await,
        json!({ "tools": [] })
    );
}
