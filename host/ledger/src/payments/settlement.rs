//! Moves the money, and decides what a payment has bought once its call has ended.

use serde_json::{Value, json};
use toolbay_model::{Code, Effect, Payment, PaymentState as State, RecordId, Result, boxed};

use super::facilitator::{self, Settlement};
use super::{PaymentHold, Payments, pending};

/// All that payment may know of how a call went.
#[derive(Debug, Clone, Copy)]
pub struct RunEnding {
    pub effect: Effect,
    /// There is a result, and the tool did not mark it as an error.
    pub succeeded: bool,
    pub was_cancelled: bool,
    /// Only for the reason that is stored with the payment.
    pub code: Option<Code>,
}

impl RunEnding {
    /// The caller chose to go without the result, so the effect is not theirs for free.
    fn was_cancelled_too_late(self) -> bool {
        self.was_cancelled && self.effect.may_have_run()
    }
}

/// The proof that money moved.
pub struct Receipt {
    pub payment: RecordId,
    pub state: State,
    /// x402's `SettleResponse`.
    pub response: Value,
}

fn settle_response(payment: &Payment, success: bool) -> Value {
    json!({
        "success": success,
        "transaction": payment.transaction.as_deref().unwrap_or_default(),
        "network": payment.authorization.network,
        "payer": payment.authorization.payer,
    })
}

/// What becomes of a payment that was made before the run.
fn state_after_paid_run(ending: RunEnding) -> State {
    match ending.effect {
        Effect::None => State::Unspent,
        Effect::Possible if !ending.was_cancelled_too_late() => State::RefundDue,
        Effect::Possible | Effect::Completed => State::Settled,
    }
}

/// Whether a payment that waits for success is now to be made.
fn is_earned(ending: RunEnding) -> bool {
    (ending.effect == Effect::Completed && ending.succeeded) || ending.was_cancelled_too_late()
}

impl Payments {
    /// Gives a receipt if money has moved. An error means that the caller is not to get the result.
    #[boxed]
    pub async fn finish(
        &self,
        mut hold: PaymentHold,
        ending: RunEnding,
    ) -> Result<Option<Receipt>> {
        let reason = ending
            .code
            .map(|code| format!("the call ended with `{}`", code.as_str()));
        // If an earned payment cannot be settled, the result is withheld although the tool has run.
        hold.payment.may_have_run = ending.effect == Effect::Possible || is_earned(ending);
        hold.payment.was_cancelled = ending.was_cancelled;
        if hold.payment.state != State::Reserved {
            self.advance(&mut hold.payment, state_after_paid_run(ending), reason)
                .await?;
        } else if is_earned(ending) {
            self.settle(&mut hold, State::Settled).await?;
        } else {
            self.advance(&mut hold.payment, State::Void, reason).await?;
            return Ok(None);
        }
        Ok(Some(Receipt {
            payment: hold.payment.id,
            state: hold.payment.state,
            response: settle_response(&hold.payment, true),
        }))
    }

    /// After an error the payment's state is final, or is the operator's to resolve.
    #[boxed]
    pub async fn settle_upfront(&self, mut hold: PaymentHold) -> Result<PaymentHold> {
        self.settle(&mut hold, State::Running).await?;
        Ok(hold)
    }

    /// Moves the money, and leaves the payment in `then`.
    async fn settle(&self, hold: &mut PaymentHold, then: State) -> Result<()> {
        let order = hold.order.take().unwrap_or_default();
        let payment = &mut *hold.payment;
        self.advance(payment, State::Settling, None).await?;
        match self.facilitator()?.settle(&self.egress, &order).await {
            Settlement::Done(transaction) => {
                // The log is all that is left of it, should the next write fail.
                tracing::info!(payment = %payment.id, transaction, "a payment was settled");
                payment.transaction = Some(transaction);
                self.advance(payment, then, None).await
            }
            Settlement::Refused(reason) => {
                let mut response = settle_response(payment, false);
                response["errorReason"] = reason.as_str().into();
                let mut error = hold.challenge.refuse(
                    Code::PaymentFailed,
                    format!("the payment could not be settled: {reason}"),
                );
                error.extra.payment_response = Some(response);
                self.advance(payment, State::Failed, Some(reason)).await?;
                Err(error)
            }
            Settlement::NotSent => {
                self.advance(
                    payment,
                    State::Void,
                    Some("the facilitator was not reached".to_owned()),
                )
                .await?;
                Err(facilitator::unavailable())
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
