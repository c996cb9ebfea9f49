//! The official clients, each against an old and a new upstream.

use serde_json::{Value, json};
use toolbay_harness::{Peer, Toolbay, peer_command};

async fn check_a_client(program: &str, arguments: &[&str], version: &str) {
    let host = Toolbay::start();
    let old = Peer::node("everything.js");
    let new = Peer::node("modern-server.js");
    host.add_server("old", &old.url).await;
    host.add_server("new", &new.url).await;
    host.post(
        "skills",
        json!({ "name": "triage", "content": "Read it twice" }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    let callable = host
        .tools()
        .await
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["dispatchable"] == true)
        .count();

    let output = peer_command(program, Some(&host))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let sum = "The sum of 2 and 3 is 5.";
    let expected = json!({ "version": version, "tools": callable, "texts": [sum, sum], "skill": "Read it twice", "firstProgress": 1 });
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        expected
    );
}

#[tokio::test]
async fn typescript_1() {
    check_a_client("node", &["client.js", "1"], "2025-11-25").await;
}

#[tokio::test]
async fn typescript_2() {
    check_a_client("node", &["client.js", "2"], "2026-07-28").await;
}

#[tokio::test]
async fn python_in_the_legacy_era() {
    check_a_client("python", &["client.py", "legacy"], "2025-11-25").await;
}

#[tokio::test]
async fn python_in_the_modern_era() {
    check_a_client("python", &["client.py", "auto"], "2026-07-28").await;
}
