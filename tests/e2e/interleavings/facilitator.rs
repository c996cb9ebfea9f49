//! An x402 facilitator that can hold one call's verification. A payment settles once, as on a chain.

use axum::Json;
use serde_json::{Value, json};
use toolbay_harness::facilitator::sign;
use toolbay_harness::mock::{Mock, Seen};

use super::scene::{Scene, Scenes};
use super::steps::Hold;

/// A nonce is good once for the whole host, so each scene has a range of its own.
const NONCES_A_SCENE: usize = 1000;

/// The signature is the call's number, which tells the facilitator who presented the payment.
pub fn signed(scene: &Scene, challenge: &Value, payment: usize, call: usize) -> Value {
    let nonce = scene.number * NONCES_A_SCENE + payment;
    let mut signed = sign(challenge, nonce.try_into().unwrap());
    signed["payload"]["signature"] = format!("0x{call:08x}").into();
    signed
}

/// The number that a payment has within its case.
pub fn payment_with(nonce: &Value) -> usize {
    hexadecimal(nonce) % NONCES_A_SCENE
}

fn hexadecimal(text: &Value) -> usize {
    let digits = text.as_str().unwrap().strip_prefix("0x").unwrap();
    usize::from_str_radix(digits, 16).unwrap()
}

pub fn start(scenes: &Scenes) -> Mock {
    let scenes = scenes.clone();
    Mock::start(move |seen| answer(scenes.clone(), seen))
}

async fn answer(scenes: Scenes, seen: Seen) -> Json<Value> {
    let payload = seen.json()["paymentPayload"]["payload"].take();
    let nonce = &payload["authorization"]["nonce"];
    let scene = scenes.get(hexadecimal(nonce) / NONCES_A_SCENE);
    let payment = payment_with(nonce);
    Json(match seen.path() {
        "/verify" => verify(&scene, payment, hexadecimal(&payload["signature"])).await,
        _ => settle(&scene, payment),
    })
}

async fn verify(scene: &Scene, payment: usize, call: usize) -> Value {
    let hold = {
        let mut history = scene.history();
        let attempt = history.attempt(call);
        attempt.reached_facilitator = true;
        attempt.call.hold
    };
    if hold == Hold::Facilitator {
        scene.gates(call).release.pass().await;
    }
    let mut history = scene.history();
    let now = history.now();
    history.attempt(call).verified.get_or_insert(now);
    json!({ "isValid": !history.settled.contains(&payment), "invalidReason": "nonce_used" })
}

fn settle(scene: &Scene, payment: usize) -> Value {
    if scene.history().settled.insert(payment) {
        json!({ "success": true, "transaction": format!("0x{payment:x}") })
    } else {
        json!({ "success": false, "errorReason": "nonce_used", "transaction": "" })
    }
}
