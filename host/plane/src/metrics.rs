//! Prometheus metrics. No label comes from a tenant, so their number is fixed.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use toolbay_model::{Code, Outcome, Result};

use crate::{Plane, internal};

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    calls: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    errors: Family<Labels<1>, Counter>,
    pub background_failures: Counter,
    pub connections: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations = Family::new_with_constructor(
            (|| Histogram::new(exponential_buckets(0.000_25, 4.0, 11))) as fn() -> _,
        );
        Self {
            calls: Family::default(),
            durations,
            errors: Family::default(),
            background_failures: Counter::default(),
            connections: Gauge::default(),
        }
    }
}

impl Metrics {
    pub fn count_call(&self, source: &'static str, outcome: Outcome, duration: Duration) {
        self.calls
            .get_or_create(&[("source", source), ("outcome", outcome.as_str())])
            .inc();
        self.durations
            .get_or_create(&[("source", source)])
            .observe(duration.as_secs_f64());
    }
}

fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm")
        .ok()?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()?;
    Some(pages * rustix::param::page_size())
}

impl Plane {
    pub fn count_error(&self, code: Code) {
        self.metrics
            .errors
            .get_or_create(&[("code", code.as_str())])
            .inc();
    }

    pub fn count_connections(&self, change: i64) {
        self.metrics.connections.inc_by(change);
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> Result<String> {
        let (mut registry, metrics) = (Registry::with_prefix("toolbay"), &self.metrics);
        registry.register(
            "calls",
            "Calls, by their kind of source and their outcome",
            metrics.calls.clone(),
        );
        registry.register(
            "call_duration_seconds",
            "From the start of dispatch until the record is durable",
            metrics.durations.clone(),
        );
        registry.register(
            "http_errors",
            "Replies that were a problem body, by its code",
            metrics.errors.clone(),
        );
        registry.register(
            "background_failures",
            "Rounds of background work that failed",
            metrics.background_failures.clone(),
        );
        registry.register(
            "connections",
            "Clients' open connections",
            metrics.connections.clone(),
        );
        let descriptors = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
        for (name, help, value) in [
            (
                "calls_in_flight",
                "Calls that hold a slot, nested ones apart",
                self.admission.calls[0].in_use(),
            ),
            ("call_slots", "The most that can", self.limits.calls),
            (
                "resident_memory_bytes",
                "Of this process",
                resident_bytes().unwrap_or(0),
            ),
            ("open_descriptors", "Of this process", descriptors),
        ] {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(internal)?;
        Ok(text)
    }
}
