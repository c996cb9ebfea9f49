//! A change holds for every call that starts after it was answered.

use super::{Findings, Invariant};
use crate::interleavings::history::{
    Address, Attempt, History, Outcome, Request, Settings, description,
};
use crate::interleavings::starts;
use crate::interleavings::steps::{Order, Source};

pub fn check(outcome: &Outcome, findings: &mut Findings) {
    let history = &outcome.history;
    check_secrets(history, findings);
    check_listings(history, findings);
    for request in &history.requests {
        check_start(history, request, findings);
    }
    for attempt in history.attempts.values() {
        check_that_it_ran(outcome, attempt, findings);
    }
}

fn check_secrets(history: &History, findings: &mut Findings) {
    for &address in &history.addresses {
        if !was_ever_set(history, address) {
            findings.add(
                Invariant::ARequestCarriesTheSecretOfItsOwnVersion,
                format!("the server got a request at {address:?}"),
            );
        }
    }
}

fn was_ever_set(history: &History, address: Address) -> bool {
    history
        .changes
        .iter()
        .any(|change| allows(&change.settings, address))
}

fn allows(settings: &Settings, address: Address) -> bool {
    settings
        .server
        .is_some_and(|server| server.may_send(address))
}

fn check_listings(history: &History, findings: &mut Findings) {
    for listing in &history.listings {
        let settings = history.settings_between(listing.read, listing.read)[0];
        let expected = match settings.server {
            Some(server) if server.is_listed => Some(description(server.url)),
            // A listing that failed leaves the last good one.
            Some(_) => continue,
            None => None,
        };
        if listing.description != expected {
            findings.add(
                Invariant::TheNewestListingWins,
                format!("the tool says {:?}, not {expected:?}", listing.description),
            );
        }
    }
}

fn check_start(history: &History, request: &Request, findings: &mut Findings) {
    for start in starts::of_request(history, request) {
        let possible = history.settings_between(start.not_before, request.arrived);
        if let Some(invariant) = broken_by(history, request, &possible) {
            let call = request.call.number;
            let detail = format!("call {call} ran {:?}", request.tool());
            findings.add_proven(invariant, start.proof, detail);
            return;
        }
    }
}

/// The host may have read each of these at another moment, so each needs only one setting that allows it.
fn broken_by(history: &History, request: &Request, possible: &[&Settings]) -> Option<Invariant> {
    let member = request.call.order.member;
    let tool = request.tool();
    let never = |holds: &dyn Fn(&Settings) -> bool| !possible.iter().copied().any(holds);
    if never(&|settings| !settings.revoked_members.contains(&member)) {
        return Some(Invariant::NothingStartsAfterItsRevocation);
    }
    if never(&|settings| settings.has_install_of(tool)) {
        return Some(Invariant::NothingStartsAfterItsDeletion);
    }
    if never(&|settings| settings.active_tools.contains(&tool)) {
        return Some(Invariant::NothingStartsAfterItsDeactivation);
    }
    let address = request.address?;
    let is_stale = was_ever_set(history, address) && never(&|settings| allows(settings, address));
    is_stale.then_some(Invariant::ACallRunsAsTheNewestVersion)
}

fn check_that_it_ran(outcome: &Outcome, attempt: &Attempt, findings: &mut Findings) {
    let history = &outcome.history;
    let call = attempt.call.number;
    let ended = attempt.ended.unwrap();
    if history.requests_of(call).next().is_some() || may_be_refused(history, attempt) {
        return;
    }
    // A change that lands just as a call starts may send it back to its caller.
    let undisturbed = starts::of_attempt(history, attempt)
        .into_iter()
        .filter(|start| start.not_before < ended)
        .find(|start| history.settings_between(start.not_before, ended).len() == 1);
    if let Some(start) = undisturbed {
        let codes: Vec<_> = outcome
            .books
            .records_of(call)
            .filter_map(|record| record["code"].as_str())
            .collect();
        let detail = format!("call {call} sent nothing, and has the codes {codes:?}");
        findings.add_proven(Invariant::AnUnhinderedCallRuns, start.proof, detail);
    }
}

fn may_be_refused(history: &History, attempt: &Attempt) -> bool {
    let order = attempt.call.order;
    let ended = attempt.ended.unwrap();
    let is_unpaid = order.tool.is_priced() && order.payment.is_none();
    let has_a_rival = history.attempts.values().any(|other| {
        other.call.number != attempt.call.number
            && other.sent < ended
            && share_a_key_or_a_payment(order, other.call.order)
    });
    let was_always_callable = history
        .settings_between(attempt.sent, ended)
        .into_iter()
        .all(|settings| is_callable(settings, order));
    attempt.cancelled.is_some() || is_unpaid || has_a_rival || !was_always_callable
}

fn share_a_key_or_a_payment(one: Order, other: Order) -> bool {
    let share_a_key = one.idempotency_key.is_some() && one.idempotency_key == other.idempotency_key;
    let share_a_payment = one.payment.is_some() && one.payment == other.payment;
    share_a_key || share_a_payment
}

fn is_callable(settings: &Settings, order: Order) -> bool {
    let is_reachable = match order.tool.source {
        Source::Plugin => true,
        Source::Server => settings
            .server
            .is_some_and(|server| server.is_listed && server.secret.origin == server.url.origin),
    };
    is_reachable
        && settings.active_tools.contains(&order.tool)
        && !settings.revoked_members.contains(&order.member)
}
