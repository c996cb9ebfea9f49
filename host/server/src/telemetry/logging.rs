//! The host's log, on standard error.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use clap::ValueEnum;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// `EnvFilter` takes any word that is no level for a target, and then logs nothing else.
fn parse_filter(text: &str) -> Result<EnvFilter> {
    let mut directives = Vec::new();
    for directive in text
        .split(',')
        .map(str::trim)
        .filter(|directive| !directive.is_empty())
    {
        let (target, level) = directive.split_at(directive.rfind('=').map_or(0, |sign| sign + 1));
        let level = match level.to_ascii_lowercase().as_str() {
            "warning" => LevelFilter::WARN,
            other => other.parse().ok().with_context(|| {
                format!("{level:?} is none of the levels off, error, warn, info, debug and trace")
            })?,
        };
        directives.push(format!("{target}{level}"));
    }
    if directives.is_empty() {
        directives.push(LevelFilter::INFO.to_string());
    }
    Ok(EnvFilter::try_new(directives.join(","))?)
}

pub fn start(filter: &str, format: LogFormat) -> Result<()> {
    let filter = parse_filter(filter).with_context(|| format!("{filter:?} is not a log filter"))?;
    // Reporting that the log cannot be written would panic.
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .init(),
    }
    Ok(())
}
