//! Payment for calls, by x402. Each step is durable before the next, so a crash leaves a state that says what is owed.

mod books;
mod challenge;
mod facilitator;
mod hold;
mod settlement;
mod signed;

use std::sync::Arc;

pub use books::{PaymentQuery, Resolution};
pub use facilitator::{Asset, Facilitator};
pub use hold::{PaymentHold, PaymentRequest};
pub use settlement::{Receipt, RunEnding};
use toolbay_egress::Egress;
use toolbay_model::{Code, Error, Payment, PaymentState, Price, Result, time};
use toolbay_store::PaymentStore;

use self::signed::is_hex;

const MAX_RECIPIENT_BYTES: usize = 128;

pub struct Payments {
    store: PaymentStore,
    egress: Arc<Egress>,
    asset: Asset,
    facilitator: Option<Facilitator>,
}

impl Payments {
    pub fn new(
        store: PaymentStore,
        egress: Arc<Egress>,
        asset: Asset,
        facilitator: Option<Facilitator>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            egress,
            asset,
            facilitator,
        })
    }

    /// Whether an admin may set that price.
    pub fn check_price(&self, price: &Price) -> Result<()> {
        let recipient = &price.recipient;
        let is_plain = (1..=MAX_RECIPIENT_BYTES).contains(&recipient.len())
            && recipient.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_plain || (self.facilitator.is_some() && !is_hex(recipient, 40)) {
            return Err(Code::InvalidRequest
                .because("`recipient` must be the address to pay: 0x and 40 hex digits"));
        }
        self.units(price).map(drop)
    }

    /// Whether a caller could pay that price on this host, as it is set up now.
    pub fn check_payable(&self, price: &Price) -> Result<()> {
        self.facilitator()?;
        self.check_price(price).map_err(|error| {
            Code::NotPayable.because(format!(
                "the tool's owner must set its price again: {error}"
            ))
        })
    }

    fn facilitator(&self) -> Result<&Facilitator> {
        self.facilitator.as_ref().ok_or_else(|| {
            Code::NotPayable.because("this tool has a price, and this host takes no payments: the operator can set TOOLBAY_X402_FACILITATOR")
        })
    }

    fn units(&self, price: &Price) -> Result<u128> {
        let decimals = self.asset.decimals;
        price.amount.atomic(decimals).ok_or_else(|| {
            Code::InvalidRequest.because(format!(
                "{} cannot be paid exactly in an asset of {decimals} decimals",
                price.amount
            ))
        })
    }

    /// Fails when someone else has moved it first.
    async fn advance(
        &self,
        payment: &mut Payment,
        to: PaymentState,
        reason: Option<String>,
    ) -> Result<()> {
        let from = std::mem::replace(&mut payment.state, to);
        payment.reason = reason;
        payment.updated_at_ms = time::now_ms();
        if self.store.advance(payment, from).await? {
            Ok(())
        } else {
            Err(in_use())
        }
    }
}

/// Never a 402, on which a client would sign again.
fn pending(payment: &Payment) -> Error {
    let id = payment.id;
    let mut error = Code::PaymentPending.because(format!(
        "payment {id} may have been made, and is undecided: do not pay again, and ask the operator to resolve it"
    ));
    error.extra.payment = Some(id.to_string());
    error.retry_after(30)
}

fn in_use() -> Error {
    Code::InProgress
        .because("an earlier call is using the payment for this: wait for it, and do not pay again")
}
