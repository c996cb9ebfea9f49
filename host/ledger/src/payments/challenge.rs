//! What a caller is asked to sign.

use serde_json::{Value, json};
use toolbay_model::{Code, Error, Result, Settle};

use super::{PaymentRequest, Payments};

/// How long a payer has to sign and send, beyond any run that comes before the settling.
const SECONDS_TO_PAY: u64 = 120;

/// The parts of x402's `PaymentRequired`.
pub struct PaymentChallenge {
    pub resource: Value,
    pub requirements: Value,
}

impl PaymentChallenge {
    pub fn refuse(&self, code: Code, detail: String) -> Error {
        let required = json!({
            "x402Version": 2,
            "error": detail,
            "resource": self.resource,
            "accepts": [self.requirements],
        });
        let mut error = code.because(detail);
        error.extra.payment_required = Some(required);
        error
    }
}

impl Payments {
    pub(super) fn challenge(&self, request: &PaymentRequest) -> Result<PaymentChallenge> {
        let facilitator = self.facilitator()?;
        let price = request.price;
        let mut extra = json!({ "name": self.asset.name, "version": self.asset.version });
        if price.settle == Settle::Upfront {
            extra["paymentFlow"] = "upfront".into();
        }
        let requirements = json!({
            "scheme": "exact",
            "network": facilitator.network,
            "amount": self.units(price)?.to_string(),
            "asset": facilitator.asset,
            "payTo": price.recipient,
            "maxTimeoutSeconds": SECONDS_TO_PAY + request.seconds_before_settling(),
            "extra": extra,
        });
        let name = &request.tool.name;
        let resource = json!({
            "url": format!("mcp://tool/{name}"),
            "description": format!("One call of {name}"),
            "mimeType": "application/json",
        });
        Ok(PaymentChallenge {
            resource,
            requirements,
        })
    }
}
