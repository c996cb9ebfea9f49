//! The story of docs/guides/governing.md with the official MCP client, a real browser and real replicas.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::postgres::{Database, Server};
use toolbay_harness::story::{CARD, Story};
use toolbay_harness::{Api, Toolbay, peer_command, succeed};

fn replica_on(database: &Database) -> Toolbay {
    let master_key = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
    Toolbay::start_with(&[
        ("DATABASE_URL", database.url.as_str()),
        ("MASTER_KEY", master_key),
        ("ADMIN_KEY", "shared"),
    ])
}

/// Gives `{tools, result}`.
fn official_call(caller: &Api, tool: &str, arguments: Value) -> Value {
    serde_json::from_str(&succeed(peer_command("node", Some(caller)).args([
        "one-call.js",
        tool,
        &arguments.to_string(),
    ])))
    .unwrap()
}

async fn tell_the_story(host: &Toolbay) {
    let story = Story::begin(host);
    let Story {
        erp,
        clerk,
        helpdesk,
        controller,
    } = &story;
    let order = official_call(helpdesk, "erp_order", json!({ "id": 7 }));
    assert_eq!(order["tools"], json!(["erp_order"]));
    assert_eq!(order["result"]["structuredContent"]["card"], "[card]");
    assert!(!order.to_string().contains(CARD));
    let refund = |caller, amount: u64| {
        official_call(caller, "erp_refund", json!({ "amount": amount }))["result"].take()
    };
    assert_eq!(
        refund(helpdesk, 1)["_meta"]["toolbay/error"]["code"],
        "denied_by_rule"
    );
    assert_eq!(
        refund(clerk, 500)["structuredContent"]["asked"]["amount"],
        500
    );

    let held = refund(clerk, 900);
    let link = held["_meta"]["toolbay/error"]["approval"]["url"]
        .as_str()
        .unwrap();
    assert!(
        held["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains(&format!("{link}\nShow this to the user"))
    );
    assert_eq!(erp.runs(), 2);
    succeed(peer_command("node", Some(controller)).args(["approve.js", link, r#"{"amount":900}"#]));
    assert_eq!(
        refund(clerk, 900)["structuredContent"]["asked"]["amount"],
        900
    );

    let id = host.records().await.as_array().unwrap().last().unwrap()["id"].clone();
    let record = host
        .get(&format!("audit/{}", id.as_str().unwrap()))
        .await
        .expect(200);
    assert_eq!(record["arguments"], json!({ "amount": 900 }));
    assert_eq!(record["result"]["structuredContent"]["card"], "[card]");
    assert_eq!(erp.runs(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_story_on_sqlite() {
    tell_the_story(&Toolbay::start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_story_on_postgresql() {
    let server = Server::start(&[]);
    tell_the_story(&replica_on(&server.new_database())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sixteen_repeats_on_two_replicas_run_once() {
    let server = Server::start(&[]);
    let database = server.new_database();
    let hosts = [replica_on(&database), replica_on(&database)];
    let story = Story::begin(&hosts[0]);
    let clerks = hosts.each_ref().map(|host| host.with_key(&story.clerk.key));
    let large = json!({ "amount": 900 });
    for round in 1..=5 {
        story.approve(&story.hold(large.clone()).await).await;
        let repeats = join_all(
            clerks
                .iter()
                .cycle()
                .take(16)
                .map(|clerk| clerk.call("erp_refund", large.clone())),
        )
        .await;
        let held = repeats
            .iter()
            .filter(|repeat| repeat.json()["code"] == "approval_required");
        assert_eq!(held.count(), 15);
        assert_eq!(story.erp.runs(), round);
    }
}
