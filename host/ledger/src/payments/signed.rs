//! A caller's x402 payment, in the `exact` scheme over EIP-3009.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_model::{Authorization, ByteSize, Code, Result, excerpt};

const MAX_BYTES: usize = 16 * 1024;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Signed {
    x402_version: u32,
    accepted: Value,
    payload: Payload,
}

#[derive(Debug, Serialize, Deserialize)]
struct Payload {
    signature: String,
    authorization: Transfer,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transfer {
    from: String,
    to: String,
    value: String,
    valid_after: String,
    valid_before: String,
    nonce: String,
}

pub(super) fn is_hex(text: &str, digits: usize) -> bool {
    text.strip_prefix("0x").is_some_and(|rest| {
        rest.len() == digits && rest.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// An address is the same in either letter case.
fn same(left: &Value, right: &Value) -> bool {
    left == right
        || left
            .as_str()
            .zip(right.as_str())
            .is_some_and(|(left, right)| is_hex(left, 40) && left.eq_ignore_ascii_case(right))
}

impl Signed {
    pub fn parse(payload: &[u8]) -> Result<Self> {
        let malformed = |cause: &str| {
            Code::InvalidPayment
                .because(format!("the payment is malformed: {}", excerpt(cause, 300)))
        };
        if payload.len() > MAX_BYTES {
            return Err(malformed(&format!(
                "it is over the limit of {}",
                ByteSize(MAX_BYTES)
            )));
        }
        let signed: Self = serde_json::from_slice(payload).map_err(|error| {
            malformed(&format!(
                "{error}; it must be an x402 version 2 payload, in base64 when in a header"
            ))
        })?;
        let Transfer { from, nonce, .. } = &signed.payload.authorization;
        if signed.x402_version != 2 || !signed.accepted.is_object() {
            return Err(malformed(
                "it needs `x402Version` 2, and the requirements that it meets in `accepted`",
            ));
        }
        // Any other spelling that a facilitator took for the same bytes could be reserved a second time.
        if !is_hex(from, 40) || !is_hex(nonce, 64) {
            return Err(malformed(
                "`from` must be 0x and 40 hex digits, and `nonce` 0x and 64",
            ));
        }
        Ok(signed)
    }

    pub fn authorization(&self, network: &str, asset: &str) -> Authorization {
        let Transfer { from, nonce, .. } = &self.payload.authorization;
        let [asset, payer, nonce] = [asset, from, nonce].map(str::to_ascii_lowercase);
        Authorization {
            network: network.to_owned(),
            asset,
            payer,
            nonce,
        }
    }

    /// Why it does not meet the requirements, if it does not. It has to stay good until `needed_until`, in Unix seconds.
    pub fn mismatch(&self, requirements: &Value, needed_until: i64) -> Option<String> {
        let Transfer {
            to,
            value,
            valid_before,
            ..
        } = &self.payload.authorization;
        let terms = [
            "scheme",
            "network",
            "amount",
            "asset",
            "payTo",
            "maxTimeoutSeconds",
        ];
        if let Some(term) = terms
            .into_iter()
            .find(|term| !same(&self.accepted[term], &requirements[term]))
        {
            return Some(format!("its `accepted.{term}` is not what this tool asks"));
        }
        if !same(&json!(to), &requirements["payTo"]) || requirements["amount"] != **value {
            return Some("it is signed for another recipient or amount".to_owned());
        }
        // What does not parse is far off or nonsense, and that is for the facilitator to tell.
        valid_before
            .parse()
            .is_ok_and(|expiry: i64| expiry < needed_until)
            .then(|| "it expires too soon".to_owned())
    }

    /// Only what was checked goes on, so the facilitator cannot be led to settle anything but what was reserved.
    pub fn forwarded(&self, resource: &Value, requirements: &Value) -> Value {
        json!({ "x402Version": 2, "resource": resource, "accepted": requirements, "payload": self.payload })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn authorization(from: &str, nonce: &str) -> Result<Authorization> {
        let transfer = json!({ "from": from, "to": "", "value": "", "validAfter": "", "validBefore": "", "nonce": nonce });
        let payment = json!({ "x402Version": 2, "accepted": {}, "payload": { "signature": "", "authorization": transfer } });
        Ok(Signed::parse(payment.to_string().as_bytes())?.authorization("eip155:1", "0xA"))
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn one_authorization_has_one_spelling(from in "[0-9a-fA-F]{40}", nonce in "[0-9a-fA-F]{64}", prefix in "(|0X| 0x|0x0|0x00)") {
            let plain = authorization(&format!("0x{}", from.to_lowercase()), &format!("0x{}", nonce.to_lowercase()))?;
            prop_assert_eq!(authorization(&format!("0x{from}"), &format!("0x{nonce}"))?, plain);
            let respelled = [authorization(&format!("0x{from}"), &(prefix.clone() + &nonce)), authorization(&(prefix + &from), &format!("0x{nonce}"))];
            prop_assert!(respelled.iter().all(Result::is_err));
        }
    }
}
