//! Runs rows of work in alternation, and prints their medians.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_harness::Toolbay;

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

/// Rates are also given as a share of the first row's.
pub async fn compare(host: &Toolbay, connections: usize, rows: &[(&str, Arc<Work>)]) {
    let mut samples = vec![Vec::new(); rows.len()];
    for _ in 0..ROUNDS {
        for ((_, work), samples) in rows.iter().zip(&mut samples) {
            samples.push(measure(host, connections, work).await);
        }
    }
    println!("\n| {connections} connections | calls/s | of the first row | p50 ms | p99 ms | host CPU ms a call |");
    println!("|---|--:|--:|--:|--:|--:|");
    let medians = |samples: &[[f64; 4]]| [0, 1, 2, 3].map(|figure| median(samples.iter().map(|sample| sample[figure])));
    let [first_rate, ..] = medians(&samples[0]);
    for ((name, _), samples) in rows.iter().zip(&samples) {
        let [rate, p50, p99, cpu] = medians(samples);
        println!("| {name} | {rate:.0} | {:.0}% | {p50:.2} | {p99:.2} | {cpu:.3} |", 100.0 * rate / first_rate);
    }
}

async fn measure(host: &Toolbay, connections: usize, work: &Arc<Work>) -> [f64; 4] {
    load::run(work, connections, WARM_UP).await;
    let (started, cpu_before) = (Instant::now(), host.cpu_time());
    let latencies = load::run(work, connections, ROUND).await;
    let calls = latencies.len() as f64;
    let percentile = |percent: usize| milliseconds(latencies[latencies.len() * percent / 100]);
    [
        calls / started.elapsed().as_secs_f64(),
        percentile(50),
        percentile(99),
        milliseconds(host.cpu_time() - cpu_before) / calls,
    ]
}
