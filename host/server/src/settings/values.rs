//! Reading the value of one setting.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use ipnet::IpNet;
use toolbay_model::Secret;

/// Our name for a variable, unless only the inherited name, of Hanzo's tool plane or of
/// OpenTelemetry, is set.
pub fn either(ours: &'static str, inherited: &'static str) -> &'static str {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set(inherited) && !is_set(ours) {
        inherited
    } else {
        ours
    }
}

/// An empty setting is an absent one.
pub fn given(setting: &Option<String>) -> Option<&str> {
    setting
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

pub fn given_secret(setting: &Option<String>) -> Option<Secret> {
    given(setting).map(|text| text.to_owned().into())
}

/// No shell expands a `~` in a settings file, or after `--flag=`.
pub fn path(text: &str) -> Result<PathBuf> {
    ensure!(!text.is_empty(), "it is empty");
    match Path::new(text).strip_prefix("~") {
        Ok(rest) => Ok(std::env::home_dir()
            .context("this user has no home folder")?
            .join(rest)),
        Err(_) => Ok(text.into()),
    }
}

pub fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

pub fn milliseconds(count: usize) -> Duration {
    Duration::from_millis(count as u64)
}

pub fn comma_separated(list: Option<&str>) -> Vec<String> {
    list.unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

pub fn address_ranges(list: &Option<String>, variable: &str) -> Result<Vec<IpNet>> {
    let mut ranges = Vec::new();
    for item in comma_separated(list.as_deref()) {
        if let Ok(range) = item.parse() {
            ranges.push(range);
        } else if let Ok(address) = item.parse::<IpAddr>() {
            ranges.push(address.into());
        } else {
            bail!("{item:?} in {variable} is not a range such as 10.0.0.0/8, or an address");
        }
    }
    Ok(ranges)
}
