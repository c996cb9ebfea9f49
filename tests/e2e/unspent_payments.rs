//! An unspent payment buys a run only at the price, and for the recipient, that it paid.

use serde_json::{Value, json};
use toolbay_harness::facilitator::{Facilitator, RECIPIENT, sign};
use toolbay_harness::mock::{Mock, Port};
use toolbay_harness::{Answer, Toolbay};

const PAID: &str = "0.01";
const ANOTHER_RECIPIENT: &str = "0x00000000000000000000000000000000000000dd";

/// A host with a payment for `p_fetch` that is unspent because the upstream was down. It is up again.
struct Unspent {
    host: Toolbay,
    facilitator: Facilitator,
    upstream: Mock,
    payment: Value,
}

async fn pay_to_fetch(host: &Toolbay, url: &str, payment: &Value) -> Answer {
    let call = json!({ "name": "p_fetch", "arguments": { "url": url } });
    Answer::to(host.paid_request("p_fetch", payment).json(&call)).await
}

impl Unspent {
    async fn leave() -> Self {
        let facilitator = Facilitator::start();
        let host = facilitator.host(&[]);
        let port = Port::reserve();
        host.mount_probe().await;
        host.install_probe("p", json!({ "allow": [port.url()] }))
            .await;
        host.set_price("p_fetch", PAID, "upfront").await.expect(200);
        let payment = sign(&host.challenge("p_fetch").await, 1);
        let attempt = pay_to_fetch(&host, &port.url(), &payment).await;
        attempt.refused(424, "unreachable");
        assert_eq!(host.payment_states().await, ["unspent"]);
        Self {
            host,
            facilitator,
            upstream: Mock::on(port, async |_| "done"),
            payment,
        }
    }

    async fn set_price(&self, amount: &str, recipient: &str) {
        let price = json!({ "amount": amount, "currency": "USD", "recipient": recipient });
        self.host.put("prices/p_fetch", price).await.expect(200);
    }

    async fn present(&self, payment: &Value) -> Answer {
        pay_to_fetch(&self.host, &self.upstream.url, payment).await
    }

    async fn assert_buys_nothing(&self) {
        self.present(&self.payment).await.expect(402);
        assert_eq!(self.upstream.seen().len(), 0);
        assert_eq!(self.host.payment_states().await, ["unspent"]);
    }
}

#[tokio::test]
async fn an_unspent_payment_buys_nothing_at_a_higher_price() {
    let unspent = Unspent::leave().await;
    unspent.set_price("500", RECIPIENT).await;
    unspent.assert_buys_nothing().await;
}

#[tokio::test]
async fn an_unspent_payment_is_not_used_up_at_a_lower_price() {
    let unspent = Unspent::leave().await;
    unspent.set_price("0.001", RECIPIENT).await;
    unspent.assert_buys_nothing().await;
}

#[tokio::test]
async fn an_unspent_payment_buys_nothing_from_another_recipient() {
    let unspent = Unspent::leave().await;
    unspent.set_price(PAID, ANOTHER_RECIPIENT).await;
    unspent.assert_buys_nothing().await;
}

#[tokio::test]
async fn a_new_signature_at_a_new_price_is_charged_in_place_of_the_unspent_payment() {
    let unspent = Unspent::leave().await;
    unspent.set_price("500", ANOTHER_RECIPIENT).await;

    let new_payment = sign(&unspent.host.challenge("p_fetch").await, 2);
    unspent.present(&new_payment).await.expect(200);

    assert_eq!(unspent.host.payment_states().await, ["unspent", "settled"]);
    assert_eq!(unspent.facilitator.settlements(), 2);
}

#[tokio::test]
async fn an_unspent_payment_is_good_again_when_its_price_is_back() {
    let unspent = Unspent::leave().await;
    unspent.set_price("500", ANOTHER_RECIPIENT).await;
    unspent.assert_buys_nothing().await;

    unspent.set_price(PAID, RECIPIENT).await;

    unspent.present(&unspent.payment).await.expect(200);
    assert_eq!(unspent.facilitator.settlements(), 1);
}
