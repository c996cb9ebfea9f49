//! Prices, and calls that are paid for.

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::facilitator::{ASSET, Conduct, Facilitator, RECIPIENT, sign, x402_header};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{ERAS, Era};
use toolbay_harness::{Answer, column};

use crate::{host_with_paid_tool, host_with_upstream};

#[tokio::test]
async fn a_listed_price_is_paid_once_for_a_call() {
    let (host, upstream, facilitator) = host_with_paid_tool("upfront", &[]).await;
    assert_eq!(
        host.tool("up_work").await["price"],
        json!({ "amount": "0.0025", "currency": "USD", "recipient": RECIPIENT })
    );
    host.put(
        "policy",
        json!({ "rateLimits": [{ "calls": 3, "seconds": 86_400 }] }),
    )
    .await
    .expect(200);
    let challenge = host.challenge("up_work").await;
    let asked = &challenge["accepts"][0];
    assert_eq!(asked["amount"], "2500");
    assert_eq!(asked["asset"], ASSET);
    assert_eq!(asked["payTo"], RECIPIENT);

    let paid = host.pay("up_work", &sign(&challenge, 1)).await;
    paid.result();
    assert_eq!(x402_header(&paid, "payment-response")["transaction"], "0x1");
    host.pay("up_work", &sign(&challenge, 1))
        .await
        .refused_with(402, "payment_failed", "has been used");
    assert_eq!(upstream.runs(), 1);
    assert_eq!(facilitator.settlements(), 1);

    let payment = host.get("payments").await.expect(200)["payments"][0].take();
    let records = host.records().await;
    assert_eq!(
        column(&records, "outcome"),
        ["payment_required", "ok", "payment_required"]
    );
    assert_eq!(payment["state"], "settled");
    assert_eq!(payment["units"], "2500");
    assert_eq!(payment["transaction"], "0x1");
    assert_eq!(payment["record"], records[1]["id"]);
    assert_eq!(payment["id"], records[1]["details"]["payment"]);
    assert_eq!(
        host.key_for("other", "admin").await.payment_states().await,
        [""; 0]
    );

    host.delete("prices/up_work").await.expect(204);
    host.call("up_work", json!({})).await.result();
}

#[tokio::test]
async fn ten_parallel_calls_with_one_payment_spend_it_once() {
    for settle in ["upfront", "on-success"] {
        let (host, upstream, facilitator) = host_with_paid_tool(settle, &[]).await;
        let payment = sign(&host.challenge("up_work").await, 1);
        let answers = join_all((0..10).map(|_| host.pay("up_work", &payment))).await;
        assert_eq!(
            answers.iter().filter(|answer| answer.status == 200).count(),
            1
        );
        assert!(
            answers
                .iter()
                .all(|answer| matches!(answer.status, 200 | 402 | 409)),
            "{answers:?}"
        );
        assert_eq!(upstream.runs(), 1);
        assert_eq!(facilitator.requests_to("/settle"), 1);
    }
}

#[tokio::test]
async fn a_payment_for_something_else_never_reaches_the_facilitator() {
    let (host, upstream, facilitator) = host_with_paid_tool("upfront", &[]).await;
    let good = sign(&host.challenge("up_work").await, 1);
    struct Case {
        pointer: &'static str,
        value: &'static str,
        status: u16,
        words: &'static str,
    }
    let cases = [
        Case {
            pointer: "/accepted/amount",
            value: "1",
            status: 402,
            words: "accepted.amount",
        },
        Case {
            pointer: "/accepted/network",
            value: "eip155:1",
            status: 402,
            words: "accepted.network",
        },
        Case {
            pointer: "/payload/authorization/value",
            value: "1",
            status: 402,
            words: "another recipient or amount",
        },
        Case {
            pointer: "/payload/authorization/to",
            value: ASSET,
            status: 402,
            words: "another recipient or amount",
        },
        Case {
            pointer: "/payload/authorization/validBefore",
            value: "1",
            status: 402,
            words: "expires",
        },
        Case {
            pointer: "/payload/authorization/nonce",
            value: "0x1",
            status: 400,
            words: "nonce",
        },
    ];
    for Case {
        pointer,
        value,
        status,
        words,
    } in cases
    {
        let mut payment = good.clone();
        *payment.pointer_mut(pointer).unwrap() = value.into();
        let code = if status == 400 {
            "invalid_payment"
        } else {
            "payment_failed"
        };
        host.pay("up_work", &payment)
            .await
            .refused_with(status, code, words);
    }
    let garbled = host
        .request("POST", "call")
        .header("payment-signature", "%%")
        .json(&json!({ "name": "up_work" }));
    Answer::to(garbled)
        .await
        .refused_with(400, "invalid_payment", "base64");
    assert_eq!(upstream.runs(), 0);
    assert_eq!(facilitator.requests_to("/verify"), 0);
}

#[tokio::test]
async fn with_no_rail_or_one_that_is_down_a_priced_tool_does_not_run() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    host.set_price("up_work", "1", "upfront").await.expect(200);
    host.call("up_work", json!({})).await.refused_with(
        402,
        "not_payable",
        "TOOLBAY_X402_FACILITATOR",
    );
    assert_eq!(upstream.runs(), 0);

    for settle in ["upfront", "on-success"] {
        let (host, upstream, facilitator) = host_with_paid_tool(settle, &[]).await;
        let payment = sign(&host.challenge("up_work").await, 1);
        facilitator.behave(Conduct::Down);
        host.pay("up_work", &payment)
            .await
            .refused(503, "rail_unavailable");
        assert_eq!(upstream.runs(), 0);
        facilitator.behave(Conduct::Honest);
        host.pay("up_work", &payment).await.result();
    }
}

#[tokio::test]
async fn on_success_trades_only_a_successful_result_for_a_settled_payment() {
    let (host, upstream, facilitator) = host_with_paid_tool("on-success", &[]).await;
    let challenge = host.challenge("up_work").await;
    upstream.always_answer(r#"{"content":[],"isError":true}"#);
    assert_eq!(
        host.pay("up_work", &sign(&challenge, 1)).await.result()["isError"],
        true
    );

    upstream.always_answer(r#"{"content":[{"type":"text","text":"the goods"}]}"#);
    facilitator.behave(Conduct::RefusesToSettle);
    let withheld = host.pay("up_work", &sign(&challenge, 2)).await;
    withheld.refused_with(402, "payment_failed", "insufficient_funds");
    assert!(!withheld.text.contains("the goods"));

    facilitator.behave(Conduct::Honest);
    host.pay("up_work", &sign(&challenge, 1)).await.result();
    assert_eq!(host.payment_states().await, ["void", "failed", "settled"]);
    assert_eq!(facilitator.settlements(), 1);
}

#[tokio::test]
async fn mcp_clients_pay_in_meta() {
    let (host, _upstream, facilitator) = host_with_paid_tool("upfront", &[]).await;
    for (nonce, era) in (1..).zip(ERAS) {
        let client = McpClient::connect(&host, era, "").await;
        let asked = client.call("up_work", json!({})).await;
        assert_eq!(asked["isError"], true);
        assert_eq!(
            asked["content"][0]["text"],
            asked["structuredContent"].to_string()
        );
        assert_eq!(
            asked["structuredContent"]["resource"]["url"],
            "mcp://tool/up_work"
        );
        let meta = json!({ "x402/payment": sign(&asked["structuredContent"], nonce) });
        let paid = client
            .ask("tools/call", json!({ "name": "up_work", "_meta": meta }))
            .await["result"]
            .take();
        assert_eq!(paid["content"][0]["text"], "work");
        assert_eq!(paid["_meta"]["x402/payment-response"]["success"], true);
    }
    assert_eq!(facilitator.settlements(), 2);
}

#[tokio::test]
async fn a_price_must_be_an_amount_that_the_asset_can_express() {
    let (host, _upstream, _facilitator) = host_with_paid_tool("upfront", &[]).await;
    host.set_price("up_work", "0.0000001", "upfront")
        .await
        .refused_with(400, "invalid_request", "6 decimals");
    host.set_price("up_work", "1e3", "upfront")
        .await
        .refused_with(400, "invalid_request", "not an amount");
    assert_eq!(
        host.challenge("up_work").await["accepts"][0]["amount"],
        "2500"
    );
}

#[tokio::test]
async fn a_price_stays_with_its_owner_s_install_when_the_name_changes_hands() {
    let (host, _upstream, _facilitator) = host_with_paid_tool("upfront", &[]).await;

    host.mount_probe().await;
    host.install_probe(
        "up",
        json!({ "config": { "definitions": [{ "name": "work" }] }, "shared": true }),
    )
    .await;
    assert_eq!(host.tool("up_work").await["price"], json!(null));
    assert_eq!(
        host.call("up_work", json!({ "from": "probe" }))
            .await
            .result(),
        json!({ "from": "probe" })
    );
    host.key_for("other", "admin")
        .await
        .set_price("up_work", "9", "upfront")
        .await
        .refused_with(403, "forbidden", "owner");

    host.delete("installs/probe/up").await.expect(204);
    host.activate(&["up_work"]).await;
    assert_eq!(
        host.challenge("up_work").await["accepts"][0]["amount"],
        "2500"
    );
}

#[tokio::test]
async fn a_nested_call_cannot_reach_a_priced_tool() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    host.mount_probe().await;
    host.install_probe("p", json!({ "tools": ["p_echo"] }))
        .await;
    host.set_price("p_echo", "1", "upfront").await.expect(200);
    assert_eq!(
        host.call("p_nested", json!({ "calls": [["p_echo", {}]] }))
            .await
            .result(),
        json!(["not_payable"])
    );
}

#[tokio::test]
async fn a_prompt_is_paid_for_in_meta_too() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    host.build_desk("desk").await;
    host.activate_items().await;
    host.set_price("desk_greet", "0.0025", "upfront")
        .await
        .expect(200);
    let mut request = json!({ "name": "desk_greet", "arguments": { "name": "Ada" } });

    let over_rest = host.post("prompts/get", request.clone()).await;
    assert_eq!(
        x402_header(&over_rest, "payment-required")["resource"]["url"],
        format!("{}/v1/tools/prompts/get", host.url)
    );

    let client = McpClient::connect(&host, Era::Modern, "").await;
    let asked = client.ask("prompts/get", request.clone()).await;
    request["_meta"] =
        json!({ "x402/payment": sign(&asked["error"]["data"]["paymentRequired"], 1) });
    let paid = client.ask("prompts/get", request).await;
    assert_eq!(
        paid["result"]["_meta"]["x402/payment-response"]["success"], true,
        "{paid}"
    );
    assert_eq!(facilitator.settlements(), 1);
}
