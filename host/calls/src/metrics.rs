//! The metrics of calls. No label comes from a tenant, so their number is fixed.

use std::fmt::Write;
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use toolbay_model::{Outcome, Slug, Source};

use crate::Calls;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum SourceLabel {
    /// The name did not resolve.
    #[default]
    None,
    BuiltIn(Slug),
    /// Teams can mount any number of sources.
    Other,
}

impl SourceLabel {
    pub fn of(source: &Source) -> Self {
        if source.built_in {
            Self::BuiltIn(source.name.clone())
        } else {
            Self::Other
        }
    }
}

impl EncodeLabelValue for SourceLabel {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        encoder.write_str(match self {
            Self::None => "none",
            Self::BuiltIn(name) => name.as_str(),
            Self::Other => "other",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct CountLabels {
    source: SourceLabel,
    outcome: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct DurationLabels {
    source: SourceLabel,
}

pub struct CallMetrics {
    calls: Family<CountLabels, Counter>,
    durations: Family<DurationLabels, Histogram>,
}

impl Default for CallMetrics {
    fn default() -> Self {
        let histogram: fn() -> Histogram =
            || Histogram::new(exponential_buckets(0.000_25, 4.0, 11));
        Self {
            calls: Family::default(),
            durations: Family::new_with_constructor(histogram),
        }
    }
}

impl CallMetrics {
    pub fn count(&self, source: SourceLabel, outcome: Outcome, duration: Duration) {
        self.calls
            .get_or_create(&CountLabels {
                source: source.clone(),
                outcome: outcome.as_str(),
            })
            .inc();
        self.durations
            .get_or_create(&DurationLabels { source })
            .observe(duration.as_secs_f64());
    }
}

impl Calls {
    /// Adds the metrics of calls, as they are at this moment, to the registry of one scrape.
    pub fn register_metrics(&self, registry: &mut Registry) {
        let metrics = &self.finisher.metrics;
        let outermost = self.services.slots[0].gauge();
        registry.register(
            "calls",
            "Calls, by their kind of source and their outcome",
            metrics.calls.clone(),
        );
        registry.register(
            "call_duration_seconds",
            "From the start of a call until its record is durable",
            metrics.durations.clone(),
        );
        registry.register(
            "calls_in_flight",
            "Calls that hold a slot, nested ones apart",
            ConstGauge::new(outermost.in_use as i64),
        );
        registry.register(
            "call_slots",
            "The most that can",
            ConstGauge::new(outermost.total as i64),
        );
    }
}
