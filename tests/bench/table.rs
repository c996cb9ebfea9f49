//! Runs rows of work in alternation, and prints their medians.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_harness::Process;

use crate::load::{self, Work};

const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(3);
const WARM_UP: Duration = Duration::from_millis(500);

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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

/// Rates are also given as a multiple of the first row's.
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
    let medians = |samples: &[[f64; 5]]| {
        [0, 1, 2, 3, 4].map(|figure| median(samples.iter().map(|sample| sample[figure])))
    };
    let [first_rate, ..] = medians(&samples[0]);
    for (Row { name, .. }, samples) in rows.iter().zip(&samples) {
        let [rate, p50, p99, cpu, memory] = medians(samples);
        println!(
            "| {name} | {rate:.0} | {:.2} | {p50:.2} | {p99:.2} | {cpu:.3} | {memory:.0} |",
            rate / first_rate
        );
    }
}

async fn measure(Row { server, work, .. }: &Row, connections: usize) -> [f64; 5] {
    load::run(work, connections, WARM_UP).await;
    let started = Instant::now();
    let cpu_before = server.cpu_time();
    let latencies = load::run(work, connections, ROUND).await;
    let calls = latencies.len() as f64;
    let percentile = |percent: usize| milliseconds(latencies[latencies.len() * percent / 100]);
    let rate = calls / started.elapsed().as_secs_f64();
    let cpu = milliseconds(server.cpu_time() - cpu_before) / calls;
    [
        rate,
        percentile(50),
        percentile(99),
        cpu,
        server.memory_bytes() as f64 / 1_048_576.0,
    ]
}
