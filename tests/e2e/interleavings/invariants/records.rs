//! Each effect has exactly one record, which is metered and names its tool and its caller.

use serde_json::Value;

use super::{Findings, Invariant};
use crate::interleavings::history::{Outcome, Request};

pub fn check(outcome: &Outcome, findings: &mut Findings) {
    let Outcome { history, books } = outcome;
    for target in &history.strays {
        findings.add(
            Invariant::EachEffectHasOneRecord,
            format!("a request to {target} has the trace of no call"),
        );
    }
    for &call in history.attempts.keys() {
        let count = books.own_records_of(call).count();
        if count > 1 {
            findings.add(
                Invariant::EachEffectHasOneRecord,
                format!("call {call} has {count} records"),
            );
        }
    }
    for request in &history.requests {
        let records = books.records_for(request);
        let is_accounted_for = matches!(records[..], [record] if accounts_for(record, request));
        if request.is_an_effect() && !is_accounted_for {
            let call = request.call.number;
            findings.add(
                Invariant::EachEffectHasOneRecord,
                format!("call {call} ran {:?}, with {records:?}", request.tool()),
            );
        }
    }
}

fn accounts_for(record: &Value, request: &Request) -> bool {
    record["metered"] == true
        && record["resource"] == request.tool().name()
        && record["actor"] == format!("member-{}", request.call.order.member)
}
