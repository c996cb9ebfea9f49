//! Sends spans to the collector through egress, like every other request of the host's.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use opentelemetry_http::{Bytes, HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use toolbay_egress::{Egress, HeaderText, Keyring, Request};
use toolbay_limits::Tasks;
use toolbay_model::{Code, MIB};

use super::Collector;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Why the last request got no answer. The OTLP exporter would say only "network error".
type NetworkFailure = Arc<Mutex<Option<String>>>;

/// The OTLP exporter, with each batch that it gives up on logged and counted.
pub struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    network_failure: NetworkFailure,
    tasks: Tasks,
}

struct EgressClient {
    egress: Arc<Egress>,
    /// The thread that exports has no runtime of its own.
    runtime: Handle,
    headers: Vec<(String, String)>,
    network_failure: NetworkFailure,
}

impl Exporter {
    pub fn new(collector: Collector, egress: Arc<Egress>, tasks: Tasks) -> Result<Self> {
        let network_failure = NetworkFailure::default();
        let client = EgressClient {
            egress,
            runtime: Handle::current(),
            headers: collector.headers,
            network_failure: Arc::clone(&network_failure),
        };
        let otlp = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_http_client(client)
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(collector.url)
            .with_timeout(TIMEOUT)
            .build()
            .context("the OTLP endpoint is not usable")?;
        Ok(Self {
            otlp,
            network_failure,
            tasks,
        })
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.otlp.export(batch).await;
        if let Err(error) = &outcome {
            let cause = self
                .network_failure
                .lock()
                .take()
                .unwrap_or_else(|| error.to_string());
            let loss = Code::Unreachable.because(format!("spans were lost: {cause}"));
            self.tasks.log_failure(Err(loss));
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

#[async_trait]
impl HttpClient for EgressClient {
    async fn send_bytes(
        &self,
        request: opentelemetry_http::Request<Bytes>,
    ) -> Result<opentelemetry_http::Response<Bytes>, HttpError> {
        // The request's own headers are not used. The OTLP exporter fills them from `OTEL_*`
        // variables, which would then win over our settings.
        let mut headers = self.headers.clone();
        headers.push((
            CONTENT_TYPE.to_string(),
            "application/x-protobuf".to_owned(),
        ));
        let request = Request {
            method: request.method().to_string(),
            url: request.uri().to_string(),
            headers,
            body: request.into_body(),
            follow_redirects: true,
            keep_method: true,
            follow_see_other: false,
            header_text: HeaderText::Utf8,
        };

        let egress = Arc::clone(&self.egress);
        let exchange = async move {
            egress
                .exchange(request, Keyring::default(), MIB, TIMEOUT)
                .await
        };
        let outcome = self.runtime.spawn(exchange).await?;
        *self.network_failure.lock() = outcome.as_ref().err().map(ToString::to_string);
        let answer = outcome?;

        let mut response = opentelemetry_http::Response::builder().status(answer.status);
        if let Some(wait) = answer.retry_after {
            response = response.header(RETRY_AFTER, wait.as_secs());
        }
        Ok(response.body(answer.body.into())?)
    }
}

impl fmt::Debug for Exporter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Exporter").finish_non_exhaustive()
    }
}

/// The headers may hold a key.
impl fmt::Debug for EgressClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("EgressClient")
            .finish_non_exhaustive()
    }
}
