//! The promises, as checks on a case that is over. Each holds whatever the scheduling was.

mod changes;
mod payments;
mod records;
mod repeats;

use super::history::Outcome;
use super::starts::Proof;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    NothingStartsAfterItsRevocation,
    NothingStartsAfterItsDeactivation,
    NothingStartsAfterItsDeletion,
    ARequestCarriesTheSecretOfItsOwnVersion,
    ACallRunsAsTheNewestVersion,
    TheNewestListingWins,
    /// Without this, a host that refused everything would pass.
    AnUnhinderedCallRuns,
    EachEffectHasOneRecord,
    NoRequestIsRetried,
    NoIdempotencyKeyRunsTwice,
    NoPaymentRunsTwice,
    NoPricedToolRunsUnpaid,
    CancellingIsNotFree,
}

pub struct Violation {
    pub invariant: Invariant,
    /// Set when it depends on how late a call started.
    pub proof: Option<Proof>,
    pub detail: String,
}

impl Violation {
    pub fn rests_on_a_slot(&self) -> bool {
        self.proof == Some(Proof::SlotFreed)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.invariant == other.invariant && self.proof == other.proof
    }
}

#[derive(Default)]
struct Findings(Vec<Violation>);

impl Findings {
    fn add(&mut self, invariant: Invariant, detail: String) {
        self.0.push(Violation {
            invariant,
            proof: None,
            detail,
        });
    }

    fn add_proven(&mut self, invariant: Invariant, proof: Proof, detail: String) {
        self.0.push(Violation {
            invariant,
            proof: Some(proof),
            detail,
        });
    }
}

pub fn check(outcome: &Outcome) -> Vec<Violation> {
    let mut findings = Findings::default();
    changes::check(outcome, &mut findings);
    records::check(outcome, &mut findings);
    repeats::check(&outcome.history, &mut findings);
    payments::check(outcome, &mut findings);
    findings.0
}
