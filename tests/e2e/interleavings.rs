//! Random interleavings of calls, changes, payments and failures, against a counting upstream.
//!
//! `stories` draws the `steps` of a case. `driver` plays them in a fresh org of one `deployment`, while
//! `upstream` and `facilitator` write what reaches them into a `history`. `invariants` then judges that
//! history, with the proofs in `starts` of how late a call began.
//!
//! `INTERLEAVINGS_SEED` chooses other cases, and `INTERLEAVINGS_CASES` says how many.

mod deployment;
mod driver;
mod facilitator;
mod history;
mod invariants;
mod report;
mod scene;
mod starts;
mod steps;
mod stories;
mod upstream;

use std::num::ParseIntError;
use std::str::FromStr;

use self::deployment::Deployment;
use self::invariants::Violation;
use self::report::Report;
use self::steps::Step;

const DEFAULT_SEED: u64 = 2;
const DEFAULT_CASES: usize = 40;

#[tokio::test]
async fn the_promises_hold_in_random_interleavings() {
    let seed = number_from("INTERLEAVINGS_SEED", DEFAULT_SEED);
    let cases = number_from("INTERLEAVINGS_CASES", DEFAULT_CASES);
    let mut report = Report::new(seed);
    let deployment = Deployment::start().await;
    for steps in stories::cases(seed).take(cases) {
        report.begin_case(&steps);
        report.end_case(violations_in(&deployment, &steps).await);
    }
    assert!(report.is_clean(), "the host broke a promise");
}

fn number_from<T: FromStr<Err = ParseIntError>>(variable: &str, default: T) -> T {
    match std::env::var(variable) {
        Ok(text) => text.parse().expect(variable),
        Err(_) => default,
    }
}

/// No client can see a call join the queue for a slot. One that the machine stalls just after its
/// checks, until a slot is free again, never waits, and rightly runs on those checks. A fault recurs
/// and such a stall does not, so what rests on a wait for a slot counts only if a second run shows it too.
async fn violations_in(deployment: &Deployment, steps: &[Step]) -> Vec<Violation> {
    let mut violations = invariants::check(&driver::play(deployment, steps).await);
    if violations.iter().any(Violation::rests_on_a_slot) {
        let again = invariants::check(&driver::play(deployment, steps).await);
        violations.retain(|violation| {
            !violation.rests_on_a_slot() || again.iter().any(|other| other.is_like(violation))
        });
    }
    violations
}
