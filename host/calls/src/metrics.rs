//! The metrics of calls. Teams name their sources and tenants their installs, so only so many of each get a label.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use globset::GlobSet;
use parking_lot::RwLock;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use toolbay_model::{NamedVersion, OrgId, Outcome, Slug};

use crate::Calls;

const MAX_SOURCES: usize = 100;
const MAX_INSTALLS: usize = 500;
/// No source or install can have this name.
const THE_REST: &str = "(other)";

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct CallMetrics {
    by_source: Series<Option<Slug>>,
    by_install: Series<(OrgId, Slug, Slug)>,
    /// Each matches `org/source/name`.
    wanted_installs: GlobSet,
}

/// A count and a histogram for each key.
struct Series<K> {
    calls: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    /// So that a call need not build its labels.
    known: RwLock<HashMap<K, Known>>,
}

struct Known {
    duration: Histogram,
    calls: Vec<(Outcome, Counter)>,
}

impl<K> Default for Series<K> {
    fn default() -> Self {
        let histogram: fn() -> Histogram =
            || Histogram::new(exponential_buckets(0.000_25, 4.0, 11));
        Self {
            calls: Family::default(),
            durations: Family::new_with_constructor(histogram),
            known: RwLock::default(),
        }
    }
}

impl<K: Eq + Hash + Clone> Series<K> {
    /// Past `most_keys`, a new key is counted with the rest.
    fn count(
        &self,
        key: &K,
        labels: impl FnOnce() -> Labels,
        most_keys: usize,
        outcome: Outcome,
        duration: Duration,
    ) {
        if let Some(known) = self.known.read().get(key)
            && let Some((_, calls)) = known.calls.iter().find(|(counted, _)| *counted == outcome)
        {
            calls.inc();
            return known.duration.observe(duration.as_secs_f64());
        }

        let mut known = self.known.write();
        let mut labels = labels();
        let has_room = known.len() < most_keys || known.contains_key(key);
        if !has_room {
            labels
                .iter_mut()
                .for_each(|(_, value)| THE_REST.clone_into(value));
        }
        let histogram = self.durations.get_or_create(&labels).clone();
        labels.push(("outcome", outcome.as_str().to_owned()));
        let calls = self.calls.get_or_create(&labels).clone();
        histogram.observe(duration.as_secs_f64());
        calls.inc();
        if has_room {
            let first = || Known {
                duration: histogram,
                calls: Vec::new(),
            };
            known
                .entry(key.clone())
                .or_insert_with(first)
                .calls
                .push((outcome, calls));
        }
    }
}

impl CallMetrics {
    pub fn new(wanted_installs: GlobSet) -> Self {
        Self {
            wanted_installs,
            ..Self::default()
        }
    }

    /// `version` is `None` when the name did not resolve.
    pub(crate) fn count(
        &self,
        org: &OrgId,
        version: Option<NamedVersion>,
        outcome: Outcome,
        duration: Duration,
    ) {
        let source = version.as_ref().map(|version| version.source.clone());
        let labels = || {
            vec![(
                "source",
                source.as_ref().map_or("none", Slug::as_str).to_owned(),
            )]
        };
        self.by_source
            .count(&source, labels, MAX_SOURCES, outcome, duration);

        if let Some(NamedVersion {
            source, install, ..
        }) = version
            && !self.wanted_installs.is_empty()
            && self
                .wanted_installs
                .is_match(format!("{org}/{source}/{install}"))
        {
            let key = (org.clone(), source.clone(), install.clone());
            let labels = || {
                vec![
                    ("org", org.to_string()),
                    ("source", source.to_string()),
                    ("install", install.to_string()),
                ]
            };
            self.by_install
                .count(&key, labels, MAX_INSTALLS, outcome, duration);
        }
    }
}

impl Calls {
    /// Adds the metrics of calls, as they are at this moment, to the registry of one scrape.
    pub fn register_metrics(&self, registry: &mut Registry) {
        let metrics = &self.services.metrics;
        let outermost = self.services.slots[0].gauge();
        registry.register(
            "calls",
            "Calls, by their source and their outcome",
            metrics.by_source.calls.clone(),
        );
        registry.register(
            "call_duration_seconds",
            "From the start of a call until its record is durable",
            metrics.by_source.durations.clone(),
        );
        registry.register(
            "install_calls",
            "The calls of each install that --metrics-installs names",
            metrics.by_install.calls.clone(),
        );
        registry.register(
            "install_call_duration_seconds",
            "Of those calls",
            metrics.by_install.durations.clone(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_past_the_limit_are_counted_together() {
        let series = Series::default();
        for number in (0..10).chain(0..10) {
            let labels = || vec![("source", format!("s{number}"))];
            series.count(&number, labels, 3, Outcome::Ok, Duration::ZERO);
        }
        let count = |source: &str| {
            let labels = vec![("source", source.to_owned()), ("outcome", "ok".to_owned())];
            series.calls.get(&labels).map(|calls| calls.get())
        };
        assert_eq!(
            [count("s2"), count("s3"), count(THE_REST)],
            [Some(2), None, Some(14)]
        );
    }
}
