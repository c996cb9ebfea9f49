//! Logs and traces. The services use only the `tracing` and `opentelemetry` APIs, and this module
//! installs what stands behind them.

mod exporter;
pub mod logging;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use opentelemetry::{KeyValue, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, Sampler, SdkTracerProvider,
};
use toolbay_egress::Egress;
use toolbay_limits::{Tasks, off_thread};
use toolbay_model::Code;

use self::exporter::Exporter;

/// With more waiting, a span is lost, so that no call is slowed.
const MAX_WAITING_SPANS: usize = 16_384;
const SPANS_IN_A_BATCH: usize = 1024;
const EXPORT_INTERVAL: Duration = Duration::from_secs(1);

/// Where spans are sent, over OTLP/HTTP.
pub struct Collector {
    /// The whole URL that spans are posted to.
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// The share that is traced of the calls that bring no trace.
    pub sample_ratio: f64,
}

pub struct Traces {
    provider: Option<SdkTracerProvider>,
}

impl Traces {
    /// With no collector there are no spans, and a caller's trace goes on to the upstream as it came.
    pub fn install(
        collector: Option<Collector>,
        egress: &Arc<Egress>,
        tasks: &Tasks,
    ) -> Result<Self> {
        global::set_text_map_propagator(TraceContextPropagator::new());
        let Some(collector) = collector else {
            return Ok(Self { provider: None });
        };

        let ratio = Sampler::TraceIdRatioBased(collector.sample_ratio);
        let batches = BatchConfigBuilder::default()
            .with_max_queue_size(MAX_WAITING_SPANS)
            .with_max_export_batch_size(SPANS_IN_A_BATCH)
            .with_scheduled_delay(EXPORT_INTERVAL)
            .build();
        let exporter = Exporter::new(collector, Arc::clone(egress), tasks.clone())?;
        let resource = Resource::builder_empty()
            .with_service_name("toolbay")
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .build();
        let provider = SdkTracerProvider::builder()
            .with_sampler(Sampler::ParentBased(Box::new(ratio)))
            .with_span_processor(BatchSpanProcessor::new(exporter, batches))
            .with_resource(resource)
            .build();
        global::set_tracer_provider(provider.clone());
        Ok(Self {
            provider: Some(provider),
        })
    }

    /// Sends the spans that still wait.
    pub async fn stop(&self) -> toolbay_model::Result<()> {
        let Some(provider) = self.provider.clone() else {
            return Ok(());
        };
        off_thread(move || provider.shutdown())
            .await?
            .map_err(|error| Code::Unreachable.because(format!("spans were lost: {error}")))
    }
}
