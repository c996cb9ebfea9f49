//! What changes while a call waits for the facilitator holds for that call, and moves no money that it need not.

use axum::Json;
use serde_json::json;
use toolbay_harness::facilitator::{ASSET, NETWORK, sign};
use toolbay_harness::gate::Gate;
use toolbay_harness::member::Member;
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay};

const CREDENTIAL: &str = "installs/mcp/up/credential";
/// How a price is settled, and a request to the facilitator that comes before the run.
const WAITS: [(&str, &str); 3] = [
    ("upfront", "/verify"),
    ("upfront", "/settle"),
    ("on-success", "/verify"),
];

struct Sale {
    host: Toolbay,
    buyer: Member,
    upstream: Upstream,
    facilitator: Mock,
    gate: Gate,
}

impl Sale {
    /// The facilitator accepts every payment, and answers at `slow_path` once the gate is open.
    async fn start(settle: &str, slow_path: &'static str) -> Self {
        let gate = Gate::default();
        let facilitator_s_gate = gate.clone();
        let facilitator = Mock::start(move |request: Seen| {
            let gate = facilitator_s_gate.clone();
            async move {
                if request.path() == slow_path {
                    gate.pass().await;
                }
                Json(json!({ "isValid": true, "success": true, "transaction": "0x1" }))
            }
        });
        let host = Toolbay::start_with(&[
            ("X402_FACILITATOR", &facilitator.url),
            ("X402_NETWORK", NETWORK),
            ("X402_ASSET", ASSET),
        ]);
        let upstream = Upstream::start(Era::Modern, &[tool("work")]);
        let server = json!({ "name": "up", "url": upstream.url, "secret": "secret-of-the-org" });
        host.post("mcp/servers", server).await.expect(201);
        host.activate(&["up_work"]).await;
        host.set_price("up_work", "1", settle).await.expect(200);
        Self {
            buyer: Member::of(&host).await,
            host,
            upstream,
            facilitator,
            gate,
        }
    }

    async fn pay_during(&self, change: impl Future<Output = ()>) -> Answer {
        let payment = sign(&self.buyer.challenge("up_work").await, 1);
        let meanwhile = async {
            self.gate.until_reached_by(1).await;
            change.await;
            self.gate.open();
        };
        tokio::join!(self.buyer.pay("up_work", &payment), meanwhile).0
    }

    async fn store_credential(&self) {
        let credential = json!({ "secret": "secret-of-the-member" });
        self.buyer.put(CREDENTIAL, credential).await.expect(200);
    }

    fn assert_ran_with(&self, authorization: &str) {
        let calls = self.upstream.received("tools/call");
        assert_eq!(calls.len(), 1);
        assert_eq!(calls[0].header("authorization"), authorization);
    }

    async fn assert_no_money_moved(&self) {
        let seen = self.facilitator.seen();
        assert!(seen.iter().all(|request| request.path() != "/settle"));
        assert_eq!(self.host.payment_states().await, ["void"]);
    }
}

#[tokio::test]
async fn a_call_that_waited_for_the_facilitator_does_not_run_once_its_key_is_revoked() {
    for (settle, slow_path) in WAITS {
        let sale = Sale::start(settle, slow_path).await;

        let answer = sale.pay_during(sale.buyer.revoke()).await;

        answer.refused(401, "unauthenticated");
        assert_eq!(sale.upstream.runs(), 0, "{settle} at {slow_path}");
    }
}

#[tokio::test]
async fn a_payment_is_not_settled_once_its_key_is_revoked() {
    let sale = Sale::start("upfront", "/verify").await;
    sale.pay_during(sale.buyer.revoke()).await;
    sale.assert_no_money_moved().await;
}

#[tokio::test]
async fn a_payment_is_not_settled_once_its_price_has_changed() {
    let sale = Sale::start("upfront", "/verify").await;
    let raise = async {
        sale.host
            .set_price("up_work", "2", "upfront")
            .await
            .expect(200);
    };

    sale.pay_during(raise).await.refused(409, "conflict");

    sale.assert_no_money_moved().await;
}

#[tokio::test]
async fn a_credential_that_is_deleted_during_a_payment_is_not_sent() {
    for (settle, slow_path) in WAITS {
        let sale = Sale::start(settle, slow_path).await;
        sale.store_credential().await;
        let delete = async {
            sale.buyer.delete(CREDENTIAL).await.expect(204);
        };

        sale.pay_during(delete).await.expect(200);

        sale.assert_ran_with("Bearer secret-of-the-org");
    }
}

#[tokio::test]
async fn a_credential_that_is_stored_during_a_payment_is_used() {
    for (settle, slow_path) in WAITS {
        let sale = Sale::start(settle, slow_path).await;
        sale.pay_during(sale.store_credential()).await.expect(200);
        sale.assert_ran_with("Bearer secret-of-the-member");
    }
}
