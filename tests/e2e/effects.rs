//! A call that may have had an effect is not repeated under one idempotency key or one payment,
//! although the error that ends it would, alone, mean that nothing ran.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolbay_harness::facilitator::{Conduct, Facilitator, sign};
use toolbay_harness::mock::{Mock, Port, Seen};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay};

use crate::host_with_probe;

const ATTEMPTS: usize = 3;

/// `run` takes the step that its arguments name, and then fails because the API answers 401.
const PLUGIN: &str = r#"
const fail = async (url: string) => {
  const response = await fetch(url);
  throw new Error(`the API answered ${response.status}`);
};
const steps: any = {
  nothing: async () => {},
  orderInFlight: ({ api }: any) =>
    Promise.all([fetch(`${api}/slow-order`, { method: "POST" }), fail(`${api}/me-after-order`)]),
  orderByGet: ({ api }: any) => fetch(`${api}/order`),
  redirectedOrder: ({ api }: any) => fail(`${api}/redirected-order`),
  forbiddenOrder: ({ api }: any) => fetch(`${api}/forbidden-order`, { method: "POST" }),
  nestedOrder: ({ api }: any, ctx: any) => ctx.tools.call("shop_order", { api }),
  refusedNestedCall: (_: any, ctx: any) => ctx.tools.call("not_granted").catch(() => {}),
  writeState: async (_: any, ctx: any) => ctx.state.set("count", ((await ctx.state.get("count")) ?? 0) + 1),
  deleteState: (_: any, ctx: any) => ctx.state.delete("count"),
};
export default { tools: {
  run: { description: "Fails after a step", run: async (args: any, ctx: any) => {
    await steps[args.step](args, ctx);
    await fail(`${args.api}/me`);
  } },
  order: { description: "Orders", run: async ({ api }: any) => (await fetch(`${api}/order`, { method: "POST" })).status },
  increment: { description: "Counts up", run: steps.writeState },
  count: { description: "Gives the count", run: async (_: any, ctx: any) => (await ctx.state.get("count")) ?? 0 },
} }"#;

#[derive(Clone, Copy)]
enum Under {
    OneKey,
    OnePayment { settle: &'static str },
}

const ONE_UPFRONT_PAYMENT: Under = Under::OnePayment { settle: "upfront" };

struct Shop {
    host: Toolbay,
    api: Mock,
    _facilitator: Facilitator,
}

async fn answer_as_api(request: Seen, order_arrived: Arc<Notify>) -> Response {
    let unauthorized = (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]);
    match request.path() {
        "/order" => StatusCode::OK.into_response(),
        "/forbidden-order" => StatusCode::FORBIDDEN.into_response(),
        "/redirected-order" => Redirect::to("/me").into_response(),
        "/slow-order" => {
            order_arrived.notify_one();
            std::future::pending().await
        }
        "/me-after-order" => {
            order_arrived.notified().await;
            unauthorized.into_response()
        }
        _ => unauthorized.into_response(),
    }
}

impl Shop {
    async fn open() -> Self {
        let facilitator = Facilitator::start();
        let host = facilitator.host(&[]);
        let order_arrived = Arc::new(Notify::new());
        let api = Mock::start(move |request| answer_as_api(request, Arc::clone(&order_arrived)));
        let settings = json!({
            "name": "shop",
            "allow": [api.url],
            "tools": ["shop_order"],
        });
        host.build_and_activate(PLUGIN, settings).await;
        Self {
            host,
            api,
            _facilitator: facilitator,
        }
    }

    /// Makes the same failing call several times.
    async fn repeat(&self, step: &str, under: Under) {
        let request = match under {
            Under::OneKey => self
                .host
                .request("POST", "call")
                .header("idempotency-key", "one"),
            Under::OnePayment { settle } => {
                self.host
                    .set_price("shop_run", "1", settle)
                    .await
                    .expect(200);
                let payment = sign(&self.host.challenge("shop_run").await, 1);
                self.host.paid_request("shop_run", &payment)
            }
        };
        let arguments = json!({ "step": step, "api": self.api.url });
        let request = request.json(&json!({ "name": "shop_run", "arguments": arguments }));
        for _ in 0..ATTEMPTS {
            let answer = Answer::to(request.try_clone().unwrap()).await;
            assert!(matches!(answer.status, 402 | 403 | 424), "{}", answer.text);
        }
    }

    fn requests_to(&self, path: &str) -> usize {
        let seen = self.api.seen();
        seen.iter().filter(|request| request.path() == path).count()
    }

    async fn count(&self) -> Value {
        self.host.call("shop_count", json!({})).await.result()
    }
}

#[tokio::test]
async fn a_request_in_flight_beside_a_401_is_sent_once_under_one_key() {
    let shop = Shop::open().await;
    shop.repeat("orderInFlight", Under::OneKey).await;
    assert_eq!(shop.requests_to("/slow-order"), 1);
}

#[tokio::test]
async fn a_request_in_flight_beside_a_401_is_sent_once_under_one_upfront_payment() {
    let shop = Shop::open().await;
    shop.repeat("orderInFlight", ONE_UPFRONT_PAYMENT).await;
    assert_eq!(shop.requests_to("/slow-order"), 1);
}

#[tokio::test]
async fn a_request_in_flight_beside_a_401_is_sent_once_under_one_on_success_payment() {
    let shop = Shop::open().await;
    let under = Under::OnePayment {
        settle: "on-success",
    };
    shop.repeat("orderInFlight", under).await;
    assert_eq!(shop.requests_to("/slow-order"), 1);
}

#[tokio::test]
async fn an_answered_get_before_a_401_is_sent_once_under_one_key() {
    let shop = Shop::open().await;
    shop.repeat("orderByGet", Under::OneKey).await;
    assert_eq!(shop.requests_to("/order"), 1);
}

#[tokio::test]
async fn a_request_that_was_redirected_to_a_401_is_sent_once_under_one_payment() {
    let shop = Shop::open().await;
    shop.repeat("redirectedOrder", ONE_UPFRONT_PAYMENT).await;
    assert_eq!(shop.requests_to("/redirected-order"), 1);
}

#[tokio::test]
async fn a_request_that_was_redirected_to_an_outage_is_sent_once_under_one_key() {
    let closed = Port::reserve();
    let destination = closed.url();
    let api = Mock::start(move |_| std::future::ready(Redirect::to(&destination)));
    let host = host_with_probe(json!({ "allow": [api.url, closed.url()] })).await;
    let call = json!({ "name": "p_fetch", "arguments": { "url": api.url } });

    for _ in 0..ATTEMPTS {
        let request = host
            .request("POST", "call")
            .header("idempotency-key", "one");
        Answer::to(request.json(&call)).await.expect(424);
    }

    assert_eq!(api.seen().len(), 1);
}

#[tokio::test]
async fn a_request_that_got_a_403_before_a_401_is_sent_once_under_one_key() {
    let shop = Shop::open().await;
    shop.repeat("forbiddenOrder", Under::OneKey).await;
    assert_eq!(shop.requests_to("/forbidden-order"), 1);
}

#[tokio::test]
async fn a_state_write_before_a_401_is_made_once_under_one_key() {
    let shop = Shop::open().await;
    shop.repeat("writeState", Under::OneKey).await;
    assert_eq!(shop.count().await, 1);
}

#[tokio::test]
async fn a_state_write_before_a_401_is_made_once_under_one_payment() {
    let shop = Shop::open().await;
    shop.repeat("writeState", ONE_UPFRONT_PAYMENT).await;
    assert_eq!(shop.count().await, 1);
}

#[tokio::test]
async fn a_state_delete_before_a_401_is_made_once_under_one_key() {
    let shop = Shop::open().await;
    shop.host
        .call("shop_increment", json!({}))
        .await
        .expect(200);
    shop.repeat("deleteState", Under::OneKey).await;
    assert_eq!(shop.count().await, 0);

    shop.host
        .call("shop_increment", json!({}))
        .await
        .expect(200);
    shop.repeat("deleteState", Under::OneKey).await;
    assert_eq!(shop.count().await, 1);
}

#[tokio::test]
async fn a_nested_call_s_effect_before_a_401_happens_once_under_one_key() {
    let shop = Shop::open().await;
    shop.repeat("nestedOrder", Under::OneKey).await;
    assert_eq!(shop.requests_to("/order"), 1);
}

#[tokio::test]
async fn a_401_alone_leaves_the_key_free() {
    let shop = Shop::open().await;
    shop.repeat("nothing", Under::OneKey).await;
    assert_eq!(shop.requests_to("/me"), ATTEMPTS);
}

#[tokio::test]
async fn a_401_alone_leaves_the_payment_unspent() {
    let shop = Shop::open().await;
    shop.repeat("nothing", ONE_UPFRONT_PAYMENT).await;
    assert_eq!(shop.host.payment_states().await, ["unspent"]);
}

#[tokio::test]
async fn a_refused_nested_call_before_a_401_leaves_the_key_free() {
    let shop = Shop::open().await;
    shop.repeat("refusedNestedCall", Under::OneKey).await;
    assert_eq!(shop.requests_to("/me"), ATTEMPTS);
}

#[tokio::test]
async fn a_failure_after_an_effect_says_that_the_call_may_have_run() {
    let shop = Shop::open().await;
    let arguments = json!({ "step": "orderByGet", "api": shop.api.url });

    let refusal = shop.host.call("shop_run", arguments).await.expect(403);

    assert_eq!(refusal["mayHaveRun"], true);
    let records = shop.host.records().await;
    assert_eq!(records[0]["details"]["mayHaveRun"], true);
}

#[tokio::test]
async fn a_handshake_before_a_401_leaves_the_key_free() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate(&["up_work"]).await;
    let call = || {
        let request = host
            .request("POST", "call")
            .header("idempotency-key", "one");
        Answer::to(request.json(&json!({ "name": "up_work" })))
    };
    // A credential of the caller's own needs a session of its own, so the call begins with a handshake.
    let credential = json!({ "secret": "the caller's own" });
    host.put("installs/mcp/up/credential", credential)
        .await
        .expect(200);
    upstream.guard(|request| {
        let is_call = request.json()["method"] == "tools/call";
        is_call.then(|| StatusCode::UNAUTHORIZED.into_response())
    });
    let handshakes = upstream.handshakes();

    let refusal = call().await.expect(424);
    assert_eq!(upstream.handshakes(), handshakes + 1);
    assert_eq!(refusal["mayHaveRun"], Value::Null);

    upstream.guard(|_| None);
    call().await.expect(200);
}

#[tokio::test]
async fn a_run_whose_payment_cannot_be_settled_uses_up_the_signature() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate(&["up_work"]).await;
    host.set_price("up_work", "1", "on-success")
        .await
        .expect(200);
    let payment = sign(&host.challenge("up_work").await, 1);
    facilitator.behave(Conduct::RefusesToSettle);

    let withheld = host.pay("up_work", &payment).await;
    assert_eq!(withheld.expect(402)["mayHaveRun"], true);
    assert_eq!(host.records().await[1]["details"]["mayHaveRun"], true);

    let again = host.pay("up_work", &payment).await;
    again.refused_with(402, "payment_failed", "has been used");
    assert_eq!(upstream.runs(), 1);
}
