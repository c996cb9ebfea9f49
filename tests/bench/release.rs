//! The CPU time of a call, beside that of another build: `BENCH=release BASELINE=/path/to/toolbay`.
//!
//! A second host of the binary under test runs too. Its ratio would be 1 on a quiet machine, so it
//! shows how much of the other ratio is noise. `ROUND_MS` shortens the rounds, for a trial.

pub mod controls;
mod host;
pub mod rates;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use toolbay_harness::{binary, target_folder};

use self::host::Host;
use crate::load::{self, Work};
use crate::table::{median, median_with_range, milliseconds};
use crate::{plugins, upstream};

const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(2400);
/// A shared machine changes speed from one second to the next, so within a round the hosts take this many turns each.
const TURNS: u32 = 12;
const WARM_UP: Duration = Duration::from_millis(30);
const CONNECTIONS: usize = 64;

struct Workload {
    name: &'static str,
    tool: &'static str,
    in_workerd: &'static str,
    arguments: &'static str,
    expected: &'static str,
}

const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "The Rust example plugin",
        tool: "rust_greet",
        in_workerd: "greet",
        arguments: plugins::ARGUMENTS,
        expected: plugins::EXPECTED,
    },
    Workload {
        name: "A TypeScript plugin",
        tool: "plain_greet",
        in_workerd: "greet",
        arguments: plugins::ARGUMENTS,
        expected: plugins::EXPECTED,
    },
    Workload {
        name: "Forwarding",
        tool: "up_echo",
        in_workerd: "forward",
        arguments: upstream::ARGUMENTS,
        expected: upstream::EXPECTED,
    },
];

/// One round of one workload, in milliseconds of CPU a call.
#[derive(Default)]
struct Sample {
    baseline: f64,
    tested: f64,
    copy: f64,
}

struct Hosts {
    baseline: Host,
    tested: Host,
    copy: Host,
}

pub async fn run(baseline: &Path) {
    let round = match std::env::var("ROUND_MS") {
        Ok(text) => Duration::from_millis(text.parse().expect("ROUND_MS")),
        Err(_) => ROUND,
    };
    let upstream = upstream::start(1);
    // Neither build may run code that the other has compiled.
    let cache = target_folder().join("tmp/compile-cache");
    let baseline_cache = target_folder().join("tmp/baseline-compile-cache");
    let hosts = Hosts {
        baseline: Host::ready(baseline, &baseline_cache, &upstream).await,
        tested: Host::ready(&binary(), &cache, &upstream).await,
        copy: Host::ready(&binary(), &cache, &upstream).await,
    };
    println!(
        "\n{} against {}: the median and the range of {ROUNDS} rounds of {round:?}.",
        binary().display(),
        baseline.display()
    );
    println!(
        "\n| CPU a call, {CONNECTIONS} at a time | baseline, ms | tested, ms | tested / baseline | tested / its copy |"
    );
    println!("|---|--:|--:|--:|--:|");
    for workload in &WORKLOADS {
        let mut samples = Vec::new();
        for number in 0..ROUNDS {
            samples.push(take_sample(&hosts, workload, number, round).await);
        }
        print_row(workload, &samples);
    }
}

/// The hosts take turns to go first, so that a machine that drifts favours none.
async fn take_sample(hosts: &Hosts, workload: &Workload, number: usize, round: Duration) -> Sample {
    let mut sample = Sample::default();
    let mut turns = [
        (&hosts.baseline, &mut sample.baseline),
        (&hosts.tested, &mut sample.tested),
        (&hosts.copy, &mut sample.copy),
    ];
    let first = number % turns.len();
    turns.rotate_left(first);
    for _ in 0..TURNS {
        for (host, figure) in &mut turns {
            **figure += milliseconds_a_call(host, workload, round / TURNS).await / f64::from(TURNS);
        }
    }
    sample
}

async fn milliseconds_a_call(host: &Host, workload: &Workload, round: Duration) -> f64 {
    let work = Arc::new(Work::over_rest(
        &host.member,
        workload.tool,
        workload.arguments,
        workload.expected,
    ));
    load::run(&work, CONNECTIONS, WARM_UP).await;
    let before = host.process().cpu_time();
    let calls = load::run(&work, CONNECTIONS, round).await.len();
    milliseconds(host.process().cpu_time() - before) / calls as f64
}

fn print_row(workload: &Workload, samples: &[Sample]) {
    println!(
        "| {} | {:.3} | {:.3} | {} | {} |",
        workload.name,
        median(samples.iter().map(|sample| sample.baseline)),
        median(samples.iter().map(|sample| sample.tested)),
        median_with_range(samples.iter().map(|sample| sample.tested / sample.baseline)),
        median_with_range(samples.iter().map(|sample| sample.tested / sample.copy)),
    );
}
