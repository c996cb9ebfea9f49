//! Runs rows of work in alternation, and prints their medians.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_harness::Process;

use crate::load::{self, Work};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(2);
const WARM_UP: Duration = Duration::from_millis(200);

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn median_with_range(ratios: impl Iterator<Item = f64> + Clone) -> String {
    let least = ratios.clone().fold(f64::INFINITY, f64::min);
    let most = ratios.clone().fold(0.0, f64::max);
    format!("{:.3} ({least:.3} to {most:.3})", median(ratios))
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// The median time of that many runs, in milliseconds.
pub async fn time(runs: usize, mut work: impl AsyncFnMut()) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        work().await;
        samples.push(milliseconds(started.elapsed()));
    }
    median(samples.into_iter())
}

pub struct Row {
    name: String,
    /// Whose CPU and memory to report.
    server: Process,
    work: Arc<Work>,
}

pub fn row(name: &str, server: Process, work: Work) -> Row {
    Row {
        name: name.to_owned(),
        server,
        work: Arc::new(work),
    }
}

#[derive(Clone)]
struct Figures {
    calls_a_second: f64,
    p50_ms: f64,
    p99_ms: f64,
    cpu_ms_a_call: f64,
    mebibytes: f64,
}

impl Figures {
    fn median_of(samples: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(samples.iter().map(figure));
        Self {
            calls_a_second: of(|sample| sample.calls_a_second),
            p50_ms: of(|sample| sample.p50_ms),
            p99_ms: of(|sample| sample.p99_ms),
            cpu_ms_a_call: of(|sample| sample.cpu_ms_a_call),
            mebibytes: of(|sample| sample.mebibytes),
        }
    }
}

/// Rates are also given as a multiple of the first row's in the same round.
pub async fn compare(title: &str, connections: usize, rows: &[Row]) {
    let mut samples = vec![Vec::new(); rows.len()];
    for _ in 0..ROUNDS {
        for (row, samples) in rows.iter().zip(&mut samples) {
            samples.push(measure(row, connections).await);
        }
    }
    println!(
        "\n| {title}, {connections} at a time | calls/s | ratio | p50 ms | p99 ms | CPU ms a call | MiB |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let first = &samples[0];
    for (row, samples) in rows.iter().zip(&samples) {
        let figures = Figures::median_of(samples);
        println!(
            "| {} | {:.0} | {} | {:.2} | {:.2} | {:.3} | {:.0} |",
            row.name,
            figures.calls_a_second,
            median_with_range(
                samples
                    .iter()
                    .zip(first)
                    .map(|(own, first)| own.calls_a_second / first.calls_a_second)
            ),
            figures.p50_ms,
            figures.p99_ms,
            figures.cpu_ms_a_call,
            figures.mebibytes
        );
    }
}

async fn measure(Row { server, work, .. }: &Row, connections: usize) -> Figures {
    load::run(work, connections, WARM_UP).await;
    let started = Instant::now();
    let cpu_before = server.cpu_time();
    let latencies = load::run(work, connections, ROUND).await;
    let calls = latencies.len() as f64;
    let percentile = |percent: usize| milliseconds(latencies[latencies.len() * percent / 100]);
    Figures {
        calls_a_second: calls / started.elapsed().as_secs_f64(),
        cpu_ms_a_call: milliseconds(server.cpu_time() - cpu_before) / calls,
        p50_ms: percentile(50),
        p99_ms: percentile(99),
        mebibytes: server.memory_bytes() as f64 / 1_048_576.0,
    }
}
