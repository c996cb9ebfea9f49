//! Where the stores are, and how the host is watched.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use toolbay_model::parse_url;
use toolbay_plane::{Collector, Place};

use super::{comma_separated, either, given};
use crate::key_files;

#[derive(Args)]
pub struct StoreSettings {
    /// A TOML file of settings, each under its flag's name
    #[arg(long, env = "TOOLBAY_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for the stores and the key files
    #[arg(long, env = "TOOLBAY_DATA", default_value = "data", value_name = "DIR")]
    pub data: PathBuf,
    /// PostgreSQL in place of SQLite, for any number of replicas
    #[arg(
        long,
        env = "TOOLBAY_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    database_url: Option<String>,
    /// The most connections that this host opens to it
    #[arg(long, env = "TOOLBAY_DATABASE_CONNECTIONS", default_value = "16", value_parser = clap::value_parser!(u16).range(8..), value_name = "N")]
    database_connections: u16,
}

impl StoreSettings {
    pub fn place(&self) -> Place {
        match key_files::given(self.database_url.as_deref()) {
            Some(url) => Place::Postgres {
                url,
                connections: self.database_connections.into(),
            },
            None => Place::Folder(self.data.clone()),
        }
    }

    pub fn make_folder(&self) -> Result<()> {
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.data);
        made.with_context(|| format!("cannot make the data folder {}", self.data.display()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Logs, metrics and traces")]
pub struct WatchSettings {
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
    pub metrics_key: Option<String>,
    /// An OpenTelemetry collector, for traces over OTLP/HTTP. OTEL_EXPORTER_OTLP_ENDPOINT sets it too
    #[arg(long, env = either("TOOLBAY_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"), value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// Comma-separated name=value headers for it. OTEL_EXPORTER_OTLP_HEADERS sets them too
    #[arg(long, env = either("TOOLBAY_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"), hide_env_values = true, value_name = "PAIRS")]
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

impl WatchSettings {
    pub fn collector(&self) -> Result<Option<Collector>> {
        let Some(endpoint) = given(&self.otlp_endpoint) else {
            return Ok(None);
        };
        parse_url(endpoint).context("the OTLP endpoint is not usable")?;
        ensure!(
            (0.0..=1.0).contains(&self.trace_ratio),
            "--trace-ratio must be from 0 to 1"
        );
        let header = |pair: &str| {
            let (name, value) = pair
                .split_once('=')
                .context("each OTLP header must be name=value")?;
            Ok((
                name.trim().to_owned(),
                percent_encoding::percent_decode_str(value.trim())
                    .decode_utf8_lossy()
                    .into_owned(),
            ))
        };
        let headers = comma_separated(self.otlp_headers.as_deref())
            .map(header)
            .collect::<Result<_>>()?;
        Ok(Some(Collector {
            url: format!("{}/v1/traces", endpoint.trim_end_matches('/')),
            headers,
            sample_ratio: self.trace_ratio,
        }))
    }
}
