//! Gathers the violations of a whole run, and prints them when the test fails, for whatever reason.

use std::collections::{BTreeMap, BTreeSet};

use super::invariants::{Invariant, Violation};
use super::starts::Proof;
use super::steps::Step;

pub struct Report {
    seed: u64,
    /// The steps of each case that has begun.
    cases: Vec<Vec<Step>>,
    is_playing: bool,
    findings: BTreeMap<Kind, Finding>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    invariant: Invariant,
    proof: Option<Proof>,
}

struct Finding {
    cases: BTreeSet<usize>,
    /// From the first of them.
    detail: String,
}

impl Report {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            cases: Vec::new(),
            is_playing: false,
            findings: BTreeMap::new(),
        }
    }

    pub fn begin_case(&mut self, steps: &[Step]) {
        self.cases.push(steps.to_vec());
        self.is_playing = true;
    }

    pub fn end_case(&mut self, violations: Vec<Violation>) {
        self.is_playing = false;
        for violation in violations {
            let kind = Kind {
                invariant: violation.invariant,
                proof: violation.proof,
            };
            let finding = self.findings.entry(kind).or_insert(Finding {
                cases: BTreeSet::new(),
                detail: violation.detail,
            });
            finding.cases.insert(self.cases.len() - 1);
        }
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    fn print_steps(&self, case: usize) {
        eprintln!("\nThe steps of case {case}:");
        for step in &self.cases[case] {
            eprintln!("  {step}");
        }
    }

    fn print(&self) {
        let first_cases: BTreeSet<_> = self
            .findings
            .values()
            .filter_map(|finding| finding.cases.first())
            .collect();
        for &case in first_cases {
            self.print_steps(case);
        }
        if self.is_playing {
            self.print_steps(self.cases.len() - 1);
            eprintln!("That case did not finish.");
        }
        eprintln!("\nViolated with INTERLEAVINGS_SEED={}:", self.seed);
        for (kind, finding) in &self.findings {
            let when = match kind.proof {
                Some(proof) => format!(", by a start after {proof:?}"),
                None => String::new(),
            };
            eprintln!("  {:?}{when}, in cases {:?}", kind.invariant, finding.cases);
            eprintln!("    In the first, {}", finding.detail);
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print();
        }
    }
}
