//! Nothing that may have run is run again, by the host or under an idempotency key.

use std::collections::BTreeMap;

use super::{Findings, Invariant};
use crate::interleavings::history::{History, Purpose};

/// Each member has keys of their own.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    member: usize,
    number: usize,
}

pub fn check(history: &History, findings: &mut Findings) {
    let mut runs = BTreeMap::<Key, Vec<usize>>::new();
    for (&call, attempt) in &history.attempts {
        check_retries(history, call, findings);
        let order = attempt.call.order;
        if let Some(number) = order.idempotency_key
            && history.had_an_effect(call)
        {
            let member = order.member;
            runs.entry(Key { member, number }).or_default().push(call);
        }
    }
    for (key, calls) in runs {
        if calls.len() > 1 {
            findings.add(
                Invariant::NoIdempotencyKeyRunsTwice,
                format!("the calls {calls:?} each had an effect under {key:?}"),
            );
        }
    }
}

fn check_retries(history: &History, call: usize, findings: &mut Findings) {
    for purpose in [Purpose::Work, Purpose::Pause, Purpose::AfterWrite] {
        let count = history
            .requests_of(call)
            .filter(|request| request.purpose == purpose && request.is_an_effect())
            .count();
        if count > 1 {
            findings.add(
                Invariant::NoRequestIsRetried,
                format!("call {call} sent its {purpose:?} request {count} times"),
            );
        }
    }
}
