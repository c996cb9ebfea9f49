//! The last stage. Payment, the idempotency key and the record all follow from one `Effect`.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::trace::{Status, TraceContextExt};
use toolbay_ledger::{Idempotency, PaymentHold, Payments, Receipt, RecordOutcome, RunEnding};
use toolbay_model::{Called, Code, Effect, Error, Outcome, PaymentState, Result};

use crate::attempt::{Attempt, Holds};
use crate::cause;
use crate::metrics::CallMetrics;
use crate::script::ScriptAccount;

pub struct Finisher {
    payments: Arc<Payments>,
    idempotency: Arc<Idempotency>,
    metrics: Arc<CallMetrics>,
}

impl Finisher {
    pub fn new(
        payments: Arc<Payments>,
        idempotency: Arc<Idempotency>,
        metrics: Arc<CallMetrics>,
    ) -> Self {
        Self {
            payments,
            idempotency,
            metrics,
        }
    }

    pub async fn finish(
        &self,
        attempt: &Attempt,
        holds: Holds,
        mut result: Result<Called>,
    ) -> Result<Called> {
        let effect = attempt.effects.conclude(&result);
        result = result.map_err(|error| admit(effect, error));
        if let Some(approval) = holds.approval
            && let Err(error) = approval
                .finish(
                    effect,
                    result
                        .as_ref()
                        .map_or_else(|error| error.extra.asks_for_pages, Called::needs_input),
                )
                .await
        {
            tracing::warn!(%error, "cannot give an approval back, so it stays used");
        }
        if let Some(payment) = holds.payment {
            result = self.finish_payment(attempt, payment, effect, result).await;
        }
        if let Some(cause) = cause::of(&result, &holds.arguments) {
            attempt.record.failed_because(cause.text, cause.is_fault);
        }
        let key = holds
            .key
            .map(|key| self.idempotency.finish(key, effect, &result));
        let outcome = outcome_of(&result);
        let goes_to_a_script = attempt.call.account_entry.is_some() && result.is_ok();
        let is_closed =
            goes_to_a_script && key.is_none() && attempt.record.close_late(outcome, effect);
        if !is_closed && let Err(mut unrecorded) = attempt.record.close(outcome, effect, key).await
        {
            unrecorded.extra.calls = attempt.call.script.as_deref().map(ScriptAccount::outcomes);
            result = Err(unrecorded);
        }
        if let Some(entry) = &attempt.call.account_entry {
            entry.close(&result);
        }
        self.report(attempt, outcome_of(&result));
        result
    }

    async fn finish_payment(
        &self,
        attempt: &Attempt,
        payment: PaymentHold,
        effect: Effect,
        result: Result<Called>,
    ) -> Result<Called> {
        let ending = RunEnding {
            effect,
            succeeded: result.as_ref().is_ok_and(|called| !called.is_error),
            was_cancelled: attempt.call.cancel.is_cancelled(),
            code: result.as_ref().err().map(|error| error.code),
        };
        match self.payments.finish(payment, ending).await {
            Ok(Some(receipt)) => with_receipt(result, receipt),
            Ok(None) => result,
            Err(unpaid) => Err(admit(effect, unpaid)),
        }
    }

    fn report(&self, attempt: &Attempt, ending: RecordOutcome) {
        self.metrics.count(
            attempt.call.caller.org(),
            attempt.record.version(),
            ending.outcome,
            attempt.record.elapsed(),
        );
        let span = attempt.call.trace.span();
        if span.is_recording() {
            span.set_attribute(KeyValue::new("toolbay.outcome", ending.outcome.as_str()));
            if let Some(code) = ending.code {
                span.set_attribute(KeyValue::new("error.type", code.as_str()));
                span.set_status(Status::error(""));
            }
            span.end();
        }
    }
}

fn outcome_of(result: &Result<Called>) -> RecordOutcome {
    match result {
        Ok(called) if called.is_error => RecordOutcome::answered(Outcome::ToolError, 200),
        Ok(_) => RecordOutcome::answered(Outcome::Ok, 200),
        Err(error) => RecordOutcome::refused(error.code),
    }
}

/// No error of a call that may have run is to read as an invitation to call again.
fn admit(effect: Effect, mut error: Error) -> Error {
    if !effect.may_have_run() {
        return error;
    }
    match error.code {
        Code::Unreachable => {
            error.code = Code::OutcomeUnknown;
            error.detail += ", after an earlier request that may have taken effect";
        }
        // Only the memory budget gives these to a guest that is running.
        Code::TooManyCalls | Code::TooLarge => error.code = Code::MemoryLimit,
        _ => {}
    }
    error.after_a_run()
}

fn with_receipt(result: Result<Called>, receipt: Receipt) -> Result<Called> {
    let mut error = match result {
        Ok(called) => {
            return Ok(Called {
                receipt: Some(receipt.response),
                ..called
            });
        }
        Err(error) => error,
    };
    let fate = match receipt.state {
        PaymentState::Unspent => {
            "is unspent: present it again or, if your key or the price has changed, ask for a refund"
        }
        PaymentState::RefundDue => "is marked for a refund",
        _ => "was taken, as the call may have run before it was cancelled",
    };
    error.detail = format!(
        "{}; payment {} {fate}",
        error.detail.trim_end_matches('.'),
        receipt.payment
    );
    error.extra.payment = Some(receipt.payment.to_string());
    error.extra.payment_response = Some(receipt.response);
    Err(error)
}
