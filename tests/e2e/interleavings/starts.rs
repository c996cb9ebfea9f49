//! Proofs that a call had not started before some moment.
//!
//! A request that arrives after a revocation proves nothing by itself, as its call may have passed
//! its last check just before. It is a fault only if the call was still held back by something
//! that the test let go of after the revocation was answered.

use super::history::{Attempt, History, Moment, Purpose, Request};
use super::steps::{SLOTS, Script};

/// What the call could not start without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    BeingSent,
    PaymentVerified,
    ParentResumed,
    SlotFreed,
}

#[derive(Clone, Copy)]
pub struct Start {
    pub not_before: Moment,
    pub proof: Proof,
}

/// The plainest proof comes first.
pub fn of_attempt(history: &History, attempt: &Attempt) -> Vec<Start> {
    let mut starts = vec![Start {
        not_before: attempt.sent,
        proof: Proof::BeingSent,
    }];
    if let Some(verified) = attempt.verified {
        starts.push(Start {
            not_before: verified,
            proof: Proof::PaymentVerified,
        });
    }
    starts.push(Start {
        not_before: first_free_slot(history, attempt.sent),
        proof: Proof::SlotFreed,
    });
    starts
}

/// Of the call that sent the request, which may be a nested one.
pub fn of_request(history: &History, request: &Request) -> Vec<Start> {
    let call = request.call.number;
    let resumed = history
        .requests_of(call)
        .find(|earlier| earlier.purpose == Purpose::Pause)
        .and_then(|pause| pause.answered);
    match resumed {
        Some(resumed) if request.is_nested() => vec![Start {
            not_before: resumed,
            proof: Proof::ParentResumed,
        }],
        _ => of_attempt(history, &history.attempts[&call]),
    }
}

/// The first moment, from `from` on, at which the org's slots were not all known to be taken.
fn first_free_slot(history: &History, from: Moment) -> Moment {
    let mut moment = from;
    loop {
        let releases: Vec<_> = history
            .requests
            .iter()
            .filter(|request| request.arrived <= moment)
            .filter_map(|request| slot_kept_until(history, request))
            .filter(|until| moment < *until)
            .collect();
        match releases.iter().min() {
            Some(first) if releases.len() >= SLOTS => moment = *first,
            _ => return moment,
        }
    }
}

/// A call keeps its slot while it awaits a request, unless it is cancelled or has another to fail on.
fn slot_kept_until(history: &History, request: &Request) -> Option<Moment> {
    if request.call.order.script == Script::PostBesideRefusal {
        return None;
    }
    let attempt = &history.attempts[&request.call.number];
    [request.answered, attempt.cancelled, attempt.ended]
        .into_iter()
        .flatten()
        .min()
}
