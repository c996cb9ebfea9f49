//! Takes the payment for a call, before the call runs.

use std::time::Duration;

use toolbay_model::{
    Authorization, Caller, Code, Digest, ListedTool, Payment, PaymentState as State, Price, Result,
    Settle, boxed, time,
};

use super::challenge::PaymentChallenge;
use super::signed::Signed;
use super::{Facilitator, Payments, in_use, pending};
use crate::CallRecord;

/// A call that has passed every other check.
pub struct PaymentRequest<'a> {
    pub caller: &'a Caller,
    pub tool: &'a ListedTool,
    pub price: &'a Price,
    pub canonical_arguments: &'a str,
    /// The x402 payload that the caller sent, as JSON text.
    pub payload: Option<&'a [u8]>,
    /// How long the tool may run.
    pub timeout: Duration,
    pub record: &'a CallRecord,
}

impl PaymentRequest<'_> {
    pub(super) fn seconds_before_settling(&self) -> u64 {
        match self.price.settle {
            Settle::Upfront => 0,
            Settle::OnSuccess => self.timeout.as_secs() + 1,
        }
    }

    /// Who pays, and for which install's tool.
    fn buyer(&self) -> Digest {
        let holder = self.caller.identity().holder().to_string();
        Digest::of_parts(&[&holder, self.tool.install.as_str(), self.tool.name.as_str()])
    }

    /// The same, with the arguments.
    fn digest(&self) -> Digest {
        Digest::of_parts(&[&self.buyer().to_string(), self.canonical_arguments])
    }
}

/// A payment that one call holds.
pub struct PaymentHold {
    pub(super) payment: Box<Payment>,
    pub(super) challenge: PaymentChallenge,
    /// For the facilitator, until the payment is settled.
    pub(super) order: Option<String>,
}

impl PaymentHold {
    pub fn is_due_before_run(&self) -> bool {
        self.payment.state == State::Reserved && self.payment.price.settle == Settle::Upfront
    }
}

impl Payments {
    /// Verifies the payment and reserves it for this call. No money moves yet.
    #[boxed]
    pub async fn hold(&self, request: PaymentRequest<'_>) -> Result<PaymentHold> {
        let facilitator = self.facilitator()?;
        let challenge = self.challenge(&request)?;
        let signed = request.payload.map(Signed::parse).transpose()?;

        let mut owed = self.store.payments_owed_for(request.digest()).await?;
        owed.retain(|payment| payment.state != State::Unspent || self.pays(payment, request.price));
        let owed = owed.into_iter().next();
        let Some(signed) = signed else {
            return Err(match owed {
                Some(owed) if owed.state == State::Pending => pending(&owed),
                Some(owed) if owed.state == State::Settling => in_use(),
                _ => {
                    let asked = format!(
                        "`{}` costs {} USD a call: pay with x402",
                        request.tool.name, request.price.amount
                    );
                    challenge.refuse(Code::PaymentRequired, asked)
                }
            });
        };

        // A client signs afresh for each attempt. When this request is paid for already, the new signature is left unused.
        let authorization = signed.authorization(&facilitator.network, &facilitator.asset);
        if let Some(earlier) = self.store.payment_under(&authorization).await?.or(owed) {
            return self.hold_again(&request, earlier, challenge).await;
        }

        let order = self.verify(&request, &signed, &challenge).await?;
        let payment = Box::new(self.new_payment(&request, authorization)?);
        request.record.open().await?;
        if !self.store.reserve(&payment).await? {
            return Err(in_use());
        }
        request.record.note("payment", payment.id.to_string());
        Ok(PaymentHold {
            payment,
            challenge,
            order: Some(order),
        })
    }

    /// Whether that payment gave this price's recipient exactly this price, in this host's asset.
    fn pays(&self, payment: &Payment, price: &Price) -> bool {
        let paid = &payment.authorization;
        let is_in_asset = self.facilitator.as_ref().is_some_and(|facilitator| {
            paid.network == facilitator.network
                && paid.asset.eq_ignore_ascii_case(&facilitator.asset)
        });
        is_in_asset
            && self
                .units(price)
                .is_ok_and(|units| units.to_string() == payment.units)
            && payment
                .price
                .recipient
                .eq_ignore_ascii_case(&price.recipient)
    }

    /// Gives what the facilitator is to settle.
    async fn verify(
        &self,
        request: &PaymentRequest<'_>,
        signed: &Signed,
        challenge: &PaymentChallenge,
    ) -> Result<String> {
        let PaymentChallenge {
            resource,
            requirements,
        } = challenge;
        let order = Facilitator::order(signed.forwarded(resource, requirements), requirements);
        let now = time::to_seconds(time::now_ms());
        let needed_until = now.saturating_add_unsigned(request.seconds_before_settling());
        let verdict = match signed.mismatch(requirements, needed_until) {
            Some(mismatch) => Err(mismatch),
            None => self.facilitator()?.verify(&self.egress, &order).await?,
        };
        match verdict {
            Ok(()) => Ok(order),
            Err(reason) => Err(challenge.refuse(
                Code::PaymentFailed,
                format!("the payment was not accepted: {reason}"),
            )),
        }
    }

    fn new_payment(
        &self,
        request: &PaymentRequest,
        authorization: Authorization,
    ) -> Result<Payment> {
        Ok(Payment {
            id: request.record.id,
            record: request.record.id,
            created_at_ms: time::now_ms(),
            updated_at_ms: time::now_ms(),
            scope: request.caller.scope().clone(),
            actor: request.caller.identity().user.clone(),
            buyer: request.buyer(),
            request: request.digest(),
            install: request.tool.install.clone(),
            tool: request.tool.name.clone(),
            price: request.price.clone(),
            units: self.units(request.price)?.to_string(),
            authorization,
            state: State::Reserved,
            transaction: None,
            refund_transaction: None,
            reason: None,
            may_have_run: false,
            was_cancelled: false,
        })
    }

    async fn hold_again(
        &self,
        request: &PaymentRequest<'_>,
        mut payment: Payment,
        challenge: PaymentChallenge,
    ) -> Result<PaymentHold> {
        let is_same_buyer = payment.buyer == request.buyer();
        let refusal = match payment.state {
            State::Unspent if is_same_buyer && self.pays(&payment, request.price) => {
                request.record.open().await?;
                payment.record = request.record.id;
                self.advance(&mut payment, State::Running, None).await?;
                request.record.note("payment", payment.id.to_string());
                return Ok(PaymentHold {
                    payment: Box::new(payment),
                    challenge,
                    order: None,
                });
            }
            State::Unspent if is_same_buyer => format!(
                "payment {} was of another amount or to another recipient than this tool asks now: \
                 pay anew, and ask the operator to refund that one",
                payment.id
            ),
            State::Pending if is_same_buyer => return Err(pending(&payment)),
            State::Reserved | State::Settling | State::Running if is_same_buyer => {
                return Err(in_use());
            }
            _ => "this payment has been used: each call takes a new one".to_owned(),
        };
        Err(challenge.refuse(Code::PaymentFailed, refusal))
    }
}
