//! What is counted of connections and replies.

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use toolbay_model::Code;

/// A clone shares the counts.
#[derive(Clone)]
pub struct HttpMetrics {
    pub(crate) connections: Gauge,
    errors: Family<ErrorLabels, Counter>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ErrorLabels {
    code: &'static str,
}

impl HttpMetrics {
    pub fn new(connections: Gauge) -> Self {
        Self {
            connections,
            errors: Family::default(),
        }
    }

    pub(crate) fn count_error(&self, code: Code) {
        self.errors
            .get_or_create(&ErrorLabels {
                code: code.as_str(),
            })
            .inc();
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        registry.register(
            "http_errors",
            "Replies that were a problem body, by its code",
            self.errors.clone(),
        );
        registry.register(
            "connections",
            "Clients' open connections",
            self.connections.clone(),
        );
    }
}
