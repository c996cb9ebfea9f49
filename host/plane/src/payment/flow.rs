//! A paid call, step by step. Each step is durable before the next, so a crash leaves a state that says what is owed.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use toolbay_egress::Egress;
use toolbay_model::{
    Code, Digest, Error, Payment, PaymentState as State, Price, Result, Settle, json, time,
};
use toolbay_store::Ledger;

use super::rail::{self, Asset, Facilitator, Settlement};
use super::signed::{Signed, is_hex};
use super::{CHALLENGE, Passage, RECEIPT, Tollgate};
use crate::Called;
use crate::dispatch::Run;

/// How long a payer has to sign and send, beyond any run that comes before the settling.
const SECONDS_TO_PAY: u64 = 120;

pub(crate) struct X402 {
    pub ledger: Ledger,
    pub egress: Arc<Egress>,
    pub asset: Asset,
    pub facilitator: Option<Facilitator>,
}

/// A payment that one call holds.
pub(crate) struct Toll {
    payment: Box<Payment>,
    challenge: Challenge,
    /// For the facilitator, until the payment is settled.
    order: Option<String>,
}

struct Challenge {
    resource: Value,
    requirements: Value,
}

impl Challenge {
    fn refuse(&self, code: Code, detail: String) -> Error {
        let required = json!({ "x402Version": 2, "error": detail, "resource": self.resource, "accepts": [self.requirements] });
        code.because(detail).with(CHALLENGE, required)
    }
}

fn receipt(payment: &Payment, success: bool) -> Value {
    let (paid, transaction) = (
        &payment.authorization,
        payment.transaction.as_deref().unwrap_or_default(),
    );
    json!({ "success": success, "transaction": transaction, "network": paid.network, "payer": paid.payer })
}

/// Never a 402, on which a client would sign again.
fn pending(payment: &Payment) -> Error {
    let detail = format!(
        "payment {} may have been made, and is undecided: do not pay again, and ask the operator to resolve it",
        payment.id
    );
    Code::PaymentPending
        .because(detail)
        .with("payment", payment.id.to_string())
        .with(Error::RETRY_AFTER, 30)
}

fn in_use() -> Error {
    Code::InProgress
        .because("an earlier call is using the payment for this: wait for it, and do not pay again")
}

impl X402 {
    fn facilitator(&self) -> Result<&Facilitator> {
        self.facilitator.as_ref().ok_or_else(|| {
            Code::NotPayable.because(
                "this tool has a price, and this host takes no payments: the operator can set TOOLBAY_X402_FACILITATOR",
            )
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

    fn challenge(&self, passage: &Passage, price: &Price) -> Result<Challenge> {
        let facilitator = self.facilitator()?;
        self.vet(price).map_err(|error| {
            Code::NotPayable.because(format!(
                "the tool's owner must set its price again: {error}"
            ))
        })?;
        let (name, mut extra) = (
            &passage.offer.name,
            json!({ "name": self.asset.name, "version": self.asset.version }),
        );
        if price.settle == Settle::Upfront {
            extra["paymentFlow"] = "upfront".into();
        }
        let requirements = json!({
            "scheme": "exact",
            "network": facilitator.network,
            "amount": self.units(price)?.to_string(),
            "asset": facilitator.asset,
            "payTo": price.recipient,
            "maxTimeoutSeconds": SECONDS_TO_PAY + seconds_before_settling(passage, price),
            "extra": extra,
        });
        let resource = json!({ "url": format!("mcp://tool/{name}"), "description": format!("One call of {name}"), "mimeType": "application/json" });
        Ok(Challenge {
            resource,
            requirements,
        })
    }

    /// Fails when someone else has moved it first.
    async fn advance(
        &self,
        payment: &mut Payment,
        to: State,
        reason: Option<String>,
    ) -> Result<()> {
        let from = std::mem::replace(&mut payment.state, to);
        (payment.reason, payment.updated_at_ms) = (reason, time::now_ms());
        if self.ledger.advance(payment, from).await? {
            Ok(())
        } else {
            Err(in_use())
        }
    }

    async fn take_payment(&self, passage: Passage<'_>, price: &Price) -> Result<Toll> {
        let Passage {
            caller,
            offer,
            entry,
            ..
        } = passage;
        let (facilitator, challenge) = (self.facilitator()?, self.challenge(&passage, price)?);
        let buyer = Digest::of_parts(&[
            &caller.identity().holder().to_string(),
            offer.install.as_str(),
            offer.name.as_str(),
        ]);
        let request = Digest::of_parts(&[buyer.to_string(), json::canonical(passage.arguments)]);
        let signed = passage.tender.map(Signed::parse).transpose()?;
        let owed = self.ledger.payment_owed_for(request).await?;
        let Some(signed) = signed else {
            let asked = format!(
                "`{}` costs {} USD a call: pay with x402",
                offer.name, price.amount
            );
            return Err(match owed {
                Some(owed) if owed.state == State::Pending => pending(&owed),
                Some(owed) if owed.state == State::Settling => in_use(),
                _ => challenge.refuse(Code::PaymentRequired, asked),
            });
        };

        // A client signs afresh for each attempt. When this request is paid for already, the new signature is left unused.
        let authorization = signed.authorization(&facilitator.network, &facilitator.asset);
        if let Some(earlier) = self.ledger.payment_under(&authorization).await?.or(owed) {
            return self.use_again(&passage, earlier, buyer, challenge).await;
        }

        let needed_until = time::to_seconds(time::now_ms())
            .saturating_add_unsigned(seconds_before_settling(&passage, price));
        let order = Facilitator::order(
            signed.forwarded(&challenge.resource, &challenge.requirements),
            &challenge.requirements,
        );
        let verdict = match signed.mismatch(&challenge.requirements, needed_until) {
            Some(mismatch) => Err(mismatch),
            None => facilitator.verify(&self.egress, &order).await?,
        };
        verdict.map_err(|reason| {
            challenge.refuse(
                Code::PaymentFailed,
                format!("the payment was not accepted: {reason}"),
            )
        })?;

        let payment = Box::new(Payment {
            id: entry.id,
            record: entry.id,
            created_at_ms: time::now_ms(),
            updated_at_ms: time::now_ms(),
            scope: caller.scope().clone(),
            actor: caller.identity().user.clone(),
            buyer,
            request,
            install: offer.install.clone(),
            tool: offer.name.clone(),
            price: price.clone(),
            units: self.units(price)?.to_string(),
            authorization,
            state: State::Reserved,
            transaction: None,
            refund_transaction: None,
            reason: None,
        });
        entry.open(&self.ledger).await?;
        if !self.ledger.reserve(&payment).await? {
            return Err(in_use());
        }
        entry.note("payment", payment.id.to_string());
        let mut toll = Toll {
            payment,
            challenge,
            order: Some(order),
        };
        if price.settle == Settle::Upfront {
            self.settle(&mut toll, State::Running).await?;
        }
        Ok(toll)
    }

    async fn use_again(
        &self,
        passage: &Passage<'_>,
        mut payment: Payment,
        buyer: Digest,
        challenge: Challenge,
    ) -> Result<Toll> {
        match payment.state {
            State::Unspent if payment.buyer == buyer => {
                passage.entry.open(&self.ledger).await?;
                payment.record = passage.entry.id;
                self.advance(&mut payment, State::Running, None).await?;
                passage.entry.note("payment", payment.id.to_string());
                Ok(Toll {
                    payment: Box::new(payment),
                    challenge,
                    order: None,
                })
            }
            State::Pending if payment.buyer == buyer => Err(pending(&payment)),
            State::Reserved | State::Settling | State::Running if payment.buyer == buyer => {
                Err(in_use())
            }
            _ => Err(challenge.refuse(
                Code::PaymentFailed,
                "this payment has been used: each call takes a new one".to_owned(),
            )),
        }
    }

    /// Moves the money, and leaves the payment in `then`.
    async fn settle(
        &self,
        Toll {
            payment,
            challenge,
            order,
        }: &mut Toll,
        then: State,
    ) -> Result<()> {
        let (facilitator, order) = (self.facilitator()?, order.take().unwrap_or_default());
        self.advance(payment, State::Settling, None).await?;
        match facilitator.settle(&self.egress, &order).await {
            Settlement::Done(transaction) => {
                // The log is all that is left of it, should the next write fail.
                tracing::info!(payment = %payment.id, transaction, "a payment was settled");
                payment.transaction = Some(transaction);
                self.advance(payment, then, None).await
            }
            Settlement::Refused(reason) => {
                let (detail, mut receipt) = (
                    format!("the payment could not be settled: {reason}"),
                    receipt(payment, false),
                );
                receipt["errorReason"] = reason.as_str().into();
                self.advance(payment, State::Failed, Some(reason)).await?;
                Err(challenge
                    .refuse(Code::PaymentFailed, detail)
                    .with(RECEIPT, receipt))
            }
            Settlement::NotSent => {
                self.advance(
                    payment,
                    State::Void,
                    Some("the facilitator was not reached".to_owned()),
                )
                .await?;
                Err(rail::unavailable())
            }
            Settlement::Undecided {
                reason,
                transaction,
            } => {
                tracing::warn!(payment = %payment.id, reason, "a payment is pending, and needs an operator");
                payment.transaction = transaction;
                self.advance(payment, State::Pending, Some(reason)).await?;
                Err(pending(payment))
            }
        }
    }
}

fn seconds_before_settling(passage: &Passage, price: &Price) -> u64 {
    if price.settle == Settle::OnSuccess {
        passage.timeout.as_secs() + 1
    } else {
        0
    }
}

#[async_trait]
impl Tollgate for X402 {
    fn vet(&self, price: &Price) -> Result<()> {
        let recipient = &price.recipient;
        let is_plain = (1..=128).contains(&recipient.len())
            && recipient.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_plain || (self.facilitator.is_some() && !is_hex(recipient, 40)) {
            return Err(Code::InvalidRequest
                .because("`recipient` must be the address to pay: 0x and 40 hex digits"));
        }
        self.units(price).map(drop)
    }

    async fn admit(&self, passage: Passage<'_>) -> Result<Option<Toll>> {
        let Some(price) = &passage.offer.price else {
            return Ok(None);
        };
        if passage.is_nested {
            let name = &passage.offer.name;
            return Err(Code::NotPayable.because(format!(
                "`{name}` has a price, and a nested call cannot pay: call it directly"
            )));
        }
        Box::pin(self.take_payment(passage, price)).await.map(Some)
    }

    async fn conclude(&self, mut toll: Toll, run: Run, ending: Result<Called>) -> Result<Called> {
        let reason = ending
            .as_ref()
            .err()
            .map(|error| format!("the call ended with `{}`", error.code.as_str()));
        let is_success = ending.as_ref().is_ok_and(|called| !called.is_error);
        match (toll.payment.state, run) {
            (State::Reserved, Run::Completed) if is_success => {
                self.settle(&mut toll, State::Settled).await?
            }
            (State::Reserved, _) => {
                self.advance(&mut toll.payment, State::Void, reason).await?;
                return ending;
            }
            (_, Run::Completed) => {
                self.advance(&mut toll.payment, State::Settled, None)
                    .await?
            }
            (_, Run::Never) => {
                self.advance(&mut toll.payment, State::Unspent, reason)
                    .await?
            }
            (_, Run::Broken) => {
                self.advance(&mut toll.payment, State::RefundDue, reason)
                    .await?
            }
        }
        let (id, receipt) = (toll.payment.id, receipt(&toll.payment, true));
        let remedy = if run == Run::Never {
            "is unspent: present it again"
        } else {
            "is marked for a refund"
        };
        match ending {
            Ok(called) => Ok(Called {
                receipt: Some(receipt),
                ..called
            }),
            Err(error) => {
                let detail = format!(
                    "{}; payment {id} {remedy}",
                    error.detail.trim_end_matches('.')
                );
                Err(Error { detail, ..error }
                    .with("payment", id.to_string())
                    .with(RECEIPT, receipt))
            }
        }
    }
}
