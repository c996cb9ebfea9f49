//! A mock x402 facilitator. As on a chain, a payment verifies until it is settled, and settles once.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::{Mock, Seen};
use crate::{Answer, Api, Toolbay};

pub const RECIPIENT: &str = "0x00000000000000000000000000000000000000aA";
pub const NETWORK: &str = "eip155:31337";
pub const ASSET: &str = "0x00000000000000000000000000000000000000bB";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Conduct {
    #[default]
    Honest,
    Down,
    SilentAtVerifying,
    SilentBeforeSettling,
    SilentAfterSettling,
    RefusesToSettle,
}

#[derive(Default)]
struct Chain {
    conduct: Conduct,
    settled: Vec<Value>,
}

pub struct Facilitator {
    mock: Mock,
    chain: Arc<Mutex<Chain>>,
}

impl Chain {
    /// `None` is silence.
    fn handle(&mut self, request: &Seen) -> Option<Response> {
        let nonce = request.json()["paymentPayload"]["payload"]["authorization"]["nonce"].take();
        let is_fresh = !self.settled.contains(&nonce);
        let verdict = match (request.target.as_str(), self.conduct) {
            (_, Conduct::Down) => return Some(StatusCode::BAD_GATEWAY.into_response()),
            ("/verify", Conduct::SilentAtVerifying)
            | ("/settle", Conduct::SilentBeforeSettling) => return None,
            ("/verify", _) => json!({ "isValid": is_fresh, "invalidReason": "nonce_used" }),
            (_, conduct) if conduct == Conduct::RefusesToSettle || !is_fresh => {
                json!({ "success": false, "errorReason": "insufficient_funds", "transaction": "" })
            }
            (_, conduct) => {
                self.settled.push(nonce);
                if conduct == Conduct::SilentAfterSettling {
                    return None;
                }
                json!({ "success": true, "transaction": format!("0x{}", self.settled.len()) })
            }
        };
        Some(Json(verdict).into_response())
    }
}

impl Facilitator {
    pub fn start() -> Self {
        let chain = Arc::<Mutex<Chain>>::default();
        let shared = Arc::clone(&chain);
        let mock = Mock::start(move |request| {
            let response = shared.lock().handle(&request);
            async {
                match response {
                    Some(response) => response,
                    None => std::future::pending().await,
                }
            }
        });
        Self { mock, chain }
    }

    pub fn url(&self) -> &str {
        &self.mock.url
    }

    /// A host that takes payments through it.
    pub fn host(&self, more_settings: &[(&str, &str)]) -> Toolbay {
        let rail = [
            ("X402_FACILITATOR", self.mock.url.as_str()),
            ("X402_NETWORK", NETWORK),
            ("X402_ASSET", ASSET),
        ];
        Toolbay::start_with(&[&rail, more_settings].concat())
    }

    pub fn behave(&self, conduct: Conduct) {
        self.chain.lock().conduct = conduct;
    }

    /// How many times money has moved.
    pub fn settlements(&self) -> usize {
        self.chain.lock().settled.len()
    }

    pub fn requests_to(&self, route: &str) -> usize {
        self.mock
            .seen()
            .iter()
            .filter(|request| request.target == route)
            .count()
    }
}

/// The JSON in one of x402's headers.
pub fn x402_header(answer: &Answer, name: &str) -> Value {
    serde_json::from_slice(&BASE64_STANDARD.decode(&answer.headers[name]).unwrap()).unwrap()
}

/// A payment that meets the challenge.
pub fn sign(challenge: &Value, nonce: u32) -> Value {
    let asked = &challenge["accepts"][0];
    let authorization = json!({
        "from": format!("0x{:040x}", 0xcc), "to": asked["payTo"], "value": asked["amount"],
        "validAfter": "0", "validBefore": "99999999999", "nonce": format!("0x{nonce:064x}"),
    });
    json!({ "x402Version": 2, "accepted": asked, "payload": { "signature": "0x", "authorization": authorization } })
}

impl Api {
    pub async fn set_price(&self, tool: &str, amount: &str, settle: &str) -> Answer {
        let price = json!({ "amount": amount, "currency": "USD", "recipient": RECIPIENT, "settle": settle });
        self.put(&format!("prices/{tool}"), price).await
    }

    /// Calls without paying, and gives what the 402 asks.
    pub async fn challenge(&self, tool: &str) -> Value {
        let answer = self.call(tool, json!({})).await;
        answer.refused(402, "payment_required");
        x402_header(&answer, "payment-required")
    }

    pub fn paid_request(&self, tool: &str, payment: &Value) -> reqwest::RequestBuilder {
        let header = BASE64_STANDARD.encode(payment.to_string());
        self.request("POST", "call")
            .header("payment-signature", header)
            .json(&json!({ "name": tool }))
    }

    pub async fn pay(&self, tool: &str, payment: &Value) -> Answer {
        Answer::to(self.paid_request(tool, payment)).await
    }

    /// Oldest first.
    pub async fn payment_states(&self) -> Vec<String> {
        crate::column(&self.get("payments").await.expect(200)["payments"], "state")
            .into_iter()
            .rev()
            .collect()
    }
}
