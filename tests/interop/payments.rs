//! Real money on a local chain: the official x402 client and facilitator, and a test token.

use serde_json::{Value, json};
use toolbay_harness::facilitator::Facilitator;
use toolbay_harness::facilitator::{NETWORK, RECIPIENT};
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Api, Peer, Toolbay, peer_command, succeed};

#[tokio::test]
async fn paying_for_a_shared_tool_moves_the_balances_by_exactly_the_price() {
    let chain = Peer::node("x402-chain.js");
    let upstream = Peer::node("modern-server.js");
    let read_chain = async || {
        Api::new(&chain.url, "")
            .get(&format!("/state?recipient={RECIPIENT}"))
            .await
            .expect(200)
    };
    let before = read_chain().await;
    let asset = before["asset"].as_str().unwrap();
    let funds = before["payer"].as_u64().unwrap();
    let host = Toolbay::start_with(&[
        ("X402_FACILITATOR", &chain.url),
        ("X402_NETWORK", NETWORK),
        ("X402_ASSET", asset),
        ("X402_ASSET_NAME", "Test Dollar"),
    ]);
    host.put(
        "installs/mcp/math",
        json!({ "config": { "url": upstream.url }, "shared": true }),
    )
    .await
    .expect(201);
    let buyer = host.key_for("buyer", "admin").await;
    buyer.activate_all().await;

    for (settle, paid_so_far) in [("upfront", 2500), ("on-success", 5000)] {
        host.set_price("math_get-sum", "0.0025", settle)
            .await
            .expect(200);
        let output = peer_command("node", Some(&buyer))
            .args(["x402-payer.js", asset])
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            seen["body"]["result"]["content"][0]["text"], "The sum of 2 and 3 is 5.",
            "{seen}"
        );
        assert_eq!(seen["replayed"], 402);
        assert_eq!(
            read_chain().await,
            json!({ "asset": asset, "payer": funds - paid_so_far, "recipient": paid_so_far })
        );
        let payment = buyer.get("payments").await.expect(200)["payments"][0].take();
        assert_eq!(payment["state"], "settled");
        assert_eq!(payment["transaction"], seen["receipt"]["transaction"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_older_client_gets_the_request_for_payment_of_a_tool_with_an_output_schema() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    let upstream = Upstream::start(
        Era::Modern,
        &[json!({ "name": "work", "outputSchema": { "type": "object", "required": ["sum"] } })],
    );
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    host.set_price("up_work", "0.01", "upfront")
        .await
        .expect(200);
    assert_eq!(
        succeed(peer_command("node", Some(&host)).arg("priced-client.js")).trim(),
        "2"
    );
}
