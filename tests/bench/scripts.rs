//! A script of 30 lines, beside the calls that it makes.

use std::time::Instant;

use serde_json::json;
use toolbay_harness::Toolbay;
use toolbay_harness::upstream::{Era, Upstream, tool};

use crate::table::{median, milliseconds};

const SCRIPT: &str = include_str!("script.txt");
const ROUNDS: usize = 9;
/// Short turns, so that a change in the machine's speed meets both sides alike.
const TURNS_A_ROUND: usize = 20;
const RUNS_A_TURN: usize = 20;

/// Of one run, in ms, as the mean of a round.
#[derive(Default)]
struct Cost {
    cpu: f64,
    wall: f64,
}

impl Cost {
    async fn add_turn(&mut self, host: &Toolbay, run: impl AsyncFn()) {
        const RUNS_A_ROUND: f64 = (TURNS_A_ROUND * RUNS_A_TURN) as f64;
        let before = host.process().cpu_time();
        let started = Instant::now();
        for _ in 0..RUNS_A_TURN {
            run().await;
        }
        self.cpu += milliseconds(host.process().cpu_time() - before) / RUNS_A_ROUND;
        self.wall += milliseconds(started.elapsed()) / RUNS_A_ROUND;
    }
}

fn spread(values: impl Iterator<Item = f64> + Clone) -> String {
    let least = values.clone().fold(f64::MAX, f64::min);
    let most = values.clone().fold(f64::MIN, f64::max);
    format!("{:.2} ({least:.2} to {most:.2})", median(values))
}

pub async fn run() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    println!(
        "| Calls | Those calls alone, CPU ms | What the script adds, CPU ms | What it adds, wall ms |\n|--:|--:|--:|--:|"
    );
    for calls in [0, 1, 3, 10] {
        let code = SCRIPT.replace("CALLS", &calls.to_string());
        let as_a_script = async || assert_eq!(host.run(&code).await.result()["noted"], calls);
        let one_by_one = async || {
            for call in 0..calls {
                host.call("up_work", json!({ "call": call })).await.result();
            }
        };
        as_a_script().await;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let mut alone = Cost::default();
            let mut script = Cost::default();
            for _ in 0..TURNS_A_ROUND {
                alone.add_turn(&host, one_by_one).await;
                script.add_turn(&host, as_a_script).await;
            }
            rounds.push((alone, script));
        }
        println!(
            "| {calls} | {:.2} | {} | {} |",
            median(rounds.iter().map(|(alone, _)| alone.cpu)),
            spread(rounds.iter().map(|(alone, script)| script.cpu - alone.cpu)),
            spread(
                rounds
                    .iter()
                    .map(|(alone, script)| script.wall - alone.wall)
            ),
        );
    }
}
