//! Logs, metrics and traces.

use anyhow::{Context, Result, ensure};
use clap::Args;
use globset::{Glob, GlobSet};
use percent_encoding::percent_decode_str;
use toolbay_model::{Secret, parse_url};

use super::values::{comma_separated, either, given, given_secret};
use crate::telemetry::Collector;
use crate::telemetry::logging::LogFormat;

#[derive(Args)]
#[command(next_help_heading = "Logs, metrics and traces")]
pub struct TelemetrySettings {
    /// What to log: a level, or a filter such as `warn,guest=debug`
    #[arg(
        long,
        env = "TOOLBAY_LOG",
        default_value = "info",
        value_name = "FILTER"
    )]
    pub log: String,
    /// How to write it
    #[arg(
        long,
        env = "TOOLBAY_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: LogFormat,
    /// A bearer token that reads /metrics and nothing else
    #[arg(
        long,
        env = "TOOLBAY_METRICS_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    metrics_key: Option<String>,
    /// Comma-separated installs that get metrics of their own, as ORG/SOURCE/NAME, in which * stands for any text
    #[arg(long, env = "TOOLBAY_METRICS_INSTALLS", value_name = "PATTERNS")]
    metrics_installs: Option<String>,
    /// An OpenTelemetry collector, for traces over OTLP/HTTP. OTEL_EXPORTER_OTLP_ENDPOINT sets it too
    #[arg(
        long,
        env = either("TOOLBAY_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        value_name = "URL"
    )]
    otlp_endpoint: Option<String>,
    /// Comma-separated name=value headers for it. OTEL_EXPORTER_OTLP_HEADERS sets them too
    #[arg(
        long,
        env = either("TOOLBAY_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"),
        hide_env_values = true,
        value_name = "PAIRS"
    )]
    otlp_headers: Option<String>,
    /// The share that is traced of the calls that bring no traceparent
    #[arg(
        long,
        env = "TOOLBAY_TRACE_RATIO",
        default_value = "1",
        value_name = "0..1"
    )]
    trace_ratio: f64,
}

impl TelemetrySettings {
    pub fn metrics_key(&self) -> Option<Secret> {
        given_secret(&self.metrics_key)
    }

    pub fn installs_with_metrics(&self) -> Result<GlobSet> {
        let mut patterns = GlobSet::builder();
        for pattern in comma_separated(self.metrics_installs.as_deref()) {
            let expected = || {
                format!(
                    "{pattern:?} in TOOLBAY_METRICS_INSTALLS is not like acme/mcp/crm or */connector/*"
                )
            };
            ensure!(
                pattern == "*" || pattern.split('/').count() == 3,
                expected()
            );
            patterns.add(Glob::new(&pattern).with_context(expected)?);
        }
        Ok(patterns.build()?)
    }

    pub fn collector(&self) -> Result<Option<Collector>> {
        let Some(endpoint) = given(&self.otlp_endpoint) else {
            return Ok(None);
        };
        let mut url = parse_url(endpoint).context("the OTLP endpoint is not usable")?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v1", "traces"]);
        }
        ensure!(
            (0.0..=1.0).contains(&self.trace_ratio),
            "--trace-ratio must be from 0 to 1"
        );
        let mut headers = Vec::new();
        for pair in comma_separated(self.otlp_headers.as_deref()) {
            let (name, value) = pair
                .split_once('=')
                .context("each OTLP header must be name=value")?;
            let value = percent_decode_str(value.trim()).decode_utf8_lossy();
            headers.push((name.trim().to_owned(), value.into_owned()));
        }
        Ok(Some(Collector {
            url: url.into(),
            headers,
            sample_ratio: self.trace_ratio,
        }))
    }
}
