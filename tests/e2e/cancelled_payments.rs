//! A caller who cancels a paid call once the upstream has the request has still bought that run.

use serde_json::{Value, json};
use toolbay_harness::facilitator::{Facilitator, sign};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{ERAS, Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay, column, eventually};

/// A paid call that was cancelled, and has its record.
struct Cancelled {
    host: Toolbay,
    upstream: Upstream,
    facilitator: Facilitator,
    payment: Value,
}

impl Cancelled {
    async fn by_client_of(era: Era, settle: &str) -> Self {
        let facilitator = Facilitator::start();
        let host = facilitator.host(&[]);
        let upstream = Upstream::start(Era::Modern, &[tool("work")]);
        host.add_server("up", &upstream.url).await;
        host.activate(&["up_work"]).await;
        host.set_price("up_work", "1", settle).await.expect(200);
        let payment = sign(&host.challenge("up_work").await, 1);

        let gate = upstream.hold_calls();
        let client = McpClient::connect(&host, era, "").await;
        let params = json!({ "name": "up_work", "_meta": { "x402/payment": payment } });
        let call = tokio::spawn(client.request("tools/call", params).send());
        gate.until_reached_by(1).await;
        match era {
            Era::Modern => call.abort(),
            Era::Legacy => {
                let params = json!({ "requestId": 1 });
                let notice = client.request_with_id(None, "notifications/cancelled", params);
                Answer::to(notice).await.expect(202);
            }
        }
        eventually("the call is recorded as cancelled", async || {
            column(&host.records().await, "code").contains(&"cancelled".to_owned())
        })
        .await;
        gate.open();
        Self {
            host,
            upstream,
            facilitator,
            payment,
        }
    }

    async fn assert_settled(&self) {
        assert_eq!(self.host.payment_states().await, ["settled"]);
        assert_eq!(self.facilitator.settlements(), 1);
    }

    async fn assert_no_second_run(&self) {
        let again = self.host.pay("up_work", &self.payment).await;
        again.refused(402, "payment_failed");
        assert_eq!(self.upstream.runs(), 1);
    }
}

#[tokio::test]
async fn a_cancelled_upfront_call_is_not_due_a_refund() {
    for era in ERAS {
        let cancelled = Cancelled::by_client_of(era, "upfront").await;
        cancelled.assert_settled().await;
    }
}

#[tokio::test]
async fn a_cancelled_on_success_call_is_settled() {
    for era in ERAS {
        let cancelled = Cancelled::by_client_of(era, "on-success").await;
        cancelled.assert_settled().await;
    }
}

#[tokio::test]
async fn the_payment_of_a_cancelled_call_buys_no_second_run() {
    for settle in ["upfront", "on-success"] {
        for era in ERAS {
            let cancelled = Cancelled::by_client_of(era, settle).await;
            cancelled.assert_no_second_run().await;
        }
    }
}

/// `parent` only calls `child`, which reports that it has started and then only waits.
const IDLE_PLUGIN: &str = r#"
export default { tools: {
  parent: { description: "Calls", run: (_: any, ctx: any) => ctx.tools.call("idle_child") },
  child: { description: "Waits", run: () => {
    console.log("the child waits");
    return new Promise((resolve) => setTimeout(resolve, 60_000));
  } },
} }"#;

#[tokio::test]
async fn a_cancelled_call_whose_nested_call_did_nothing_is_free() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    let settings = json!({ "name": "idle", "tools": ["idle_child"] });
    host.build_and_activate(IDLE_PLUGIN, settings).await;
    host.set_price("idle_parent", "1", "on-success")
        .await
        .expect(200);
    let payment = sign(&host.challenge("idle_parent").await, 1);
    let client = McpClient::connect(&host, Era::Modern, "").await;
    let params = json!({ "name": "idle_parent", "_meta": { "x402/payment": payment } });
    let call = tokio::spawn(client.request("tools/call", params).send());
    eventually("the child has started", async || {
        let logs = host.get("installs/plugin/idle/logs").await;
        logs.text.contains("the child waits")
    })
    .await;

    call.abort();

    eventually("both calls are recorded as cancelled", async || {
        let codes = column(&host.records().await, "code");
        codes.iter().filter(|code| *code == "cancelled").count() == 2
    })
    .await;
    assert_eq!(host.payment_states().await, ["void"]);
}
