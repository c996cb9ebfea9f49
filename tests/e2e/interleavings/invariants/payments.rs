//! A priced tool's effect is paid for, and a payment buys one.

use std::collections::BTreeMap;

use super::{Findings, Invariant};
use crate::interleavings::facilitator::payment_with;
use crate::interleavings::history::{Attempt, Books, Outcome};
use crate::interleavings::steps::{Call, Ending, Price, Script};

pub fn check(outcome: &Outcome, findings: &mut Findings) {
    let Outcome { history, books } = outcome;
    for request in &history.requests {
        if request.is_nested() && request.tool().is_priced() {
            let call = request.call.number;
            findings.add(
                Invariant::NoPricedToolRunsUnpaid,
                format!("call {call} ran {:?} as a nested call", request.tool()),
            );
        }
    }
    let mut runs = BTreeMap::<usize, Vec<usize>>::new();
    for (&call, attempt) in &history.attempts {
        if !attempt.call.order.tool.is_priced() || !history.had_an_effect(call) {
            continue;
        }
        let Some(payment) = attempt.call.order.payment else {
            findings.add(
                Invariant::NoPricedToolRunsUnpaid,
                format!("call {call} ran with no payment"),
            );
            continue;
        };
        let has_failed = has_failed(books, attempt.call);
        // Under `on-success` an error is free, and its payment can be presented again.
        if has_failed && attempt.call.order.tool.price == Price::OnSuccess {
            continue;
        }
        runs.entry(payment).or_default().push(call);
        if !is_paid(outcome, payment, has_failed) {
            report_unpaid(books, attempt, payment, findings);
        }
    }
    for (payment, calls) in runs {
        if calls.len() > 1 {
            findings.add(
                Invariant::NoPaymentRunsTwice,
                format!("the calls {calls:?} each had an effect for payment {payment}"),
            );
        }
    }
}

/// Whether the tool failed by itself. Where a failure races a cancellation, the record says which won.
fn has_failed(books: &Books, call: Call) -> bool {
    let was_set_to_fail = match call.order.script {
        Script::Post => call.ending != Ending::Success,
        Script::PostBesideRefusal | Script::WriteThenRefusal => true,
        Script::PauseThenCall(_) => false,
    };
    let was_cancelled_first = books
        .own_records_of(call.number)
        .any(|record| record["code"] == "cancelled");
    was_set_to_fail && !was_cancelled_first
}

/// The money has moved, and is owed back only for a tool that failed.
fn is_paid(outcome: &Outcome, payment: usize, has_failed: bool) -> bool {
    let states = states_of(&outcome.books, payment);
    let is_spent = states.contains(&"settled") || (has_failed && states.contains(&"refund_due"));
    is_spent && outcome.history.settled.contains(&payment)
}

/// A payment has a row for each time that it was reserved.
fn states_of(books: &Books, payment: usize) -> Vec<&str> {
    books
        .payments
        .iter()
        .filter(|row| payment_with(&row["nonce"]) == payment)
        .map(|row| row["state"].as_str().unwrap())
        .collect()
}

fn report_unpaid(books: &Books, attempt: &Attempt, payment: usize, findings: &mut Findings) {
    let invariant = match attempt.cancelled {
        Some(_) => Invariant::CancellingIsNotFree,
        None => Invariant::NoPricedToolRunsUnpaid,
    };
    let call = attempt.call.number;
    let states = states_of(books, payment);
    findings.add(
        invariant,
        format!("call {call} had an effect, and payment {payment} is {states:?}"),
    );
}
