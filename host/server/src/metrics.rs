//! What `/metrics` shows. The number of its series is bounded.

use std::sync::Arc;

use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use toolbay_calls::Calls;
use toolbay_door::metrics::HttpMetrics;
use toolbay_limits::Tasks;
use toolbay_model::{Digest, Error, Result, Secret};

use crate::tls::Certificates;
use crate::upkeep::Upkeep;

pub struct Metrics {
    pub http: HttpMetrics,
    calls: Arc<Calls>,
    tasks: Tasks,
    upkeep: Arc<Upkeep>,
    certificates: Option<Arc<Certificates>>,
    /// Of the key that reads the metrics and nothing else.
    key_digest: Option<Digest>,
}

impl Metrics {
    pub fn new(
        calls: Arc<Calls>,
        tasks: Tasks,
        upkeep: Arc<Upkeep>,
        certificates: Option<Arc<Certificates>>,
        key: Option<Secret>,
    ) -> Self {
        Self {
            http: HttpMetrics::new(upkeep.connections.clone()),
            calls,
            tasks,
            upkeep,
            certificates,
            key_digest: key.map(|key| Digest::of(key.expose())),
        }
    }

    pub fn accepts_key(&self, key: &str) -> bool {
        self.key_digest == Some(Digest::of(key))
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String> {
        let mut registry = Registry::with_prefix("toolbay");
        self.calls.register_metrics(&mut registry);
        self.http.register_metrics(&mut registry);
        self.upkeep.register_metrics(&mut registry);
        if let Some(certificates) = &self.certificates {
            certificates.register_metrics(&mut registry);
        }
        registry.register(
            "background_failures",
            "Rounds of background work that failed",
            ConstCounter::new(self.tasks.failures()),
        );
        registry.register(
            "resident_memory_bytes",
            "Of this process",
            ConstGauge::new(Resident::now().map_or(0, |resident| resident.bytes) as i64),
        );
        registry.register(
            "open_descriptors",
            "Of this process",
            ConstGauge::new(open_descriptors() as i64),
        );
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Error::internal)?;
        Ok(text)
    }
}

/// The memory of this process.
pub struct Resident {
    bytes: usize,
    /// What no file stands behind.
    pub allocated_bytes: usize,
}

impl Resident {
    pub fn now() -> Option<Self> {
        let sizes = std::fs::read_to_string("/proc/self/statm").ok()?;
        let column = |number| {
            Some(sizes.split(' ').nth(number)?.parse::<usize>().ok()? * rustix::param::page_size())
        };
        let bytes = column(1)?;
        Some(Self {
            bytes,
            allocated_bytes: bytes.saturating_sub(column(2)?),
        })
    }
}

fn open_descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count)
}
