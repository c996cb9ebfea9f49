//! Small durable values as JSON, kept apart by install, calling org and credential.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::toolbay::provider::state::Condition;
use crate::{Result, host, time};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Versioned<T> {
    pub value: T,
    /// Different after every write.
    pub version: u64,
}

pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<Versioned<T>>> {
    let Some(entry) = host::get(key)? else {
        return Ok(None);
    };
    Ok(Some(Versioned {
        value: serde_json::from_slice(&entry.value)?,
        version: entry.version,
    }))
}

pub fn set(key: &str, value: &impl Serialize) -> Result<()> {
    put(key, value, None, Condition::Always)?;
    Ok(())
}

/// Gives the new version, or `None` when the condition did not hold.
pub fn put(
    key: &str,
    value: &impl Serialize,
    ttl: Option<Duration>,
    only_if: Condition,
) -> Result<Option<u64>> {
    host::put(
        key,
        &serde_json::to_vec(value)?,
        ttl.map(time::milliseconds),
        only_if,
    )
}

/// Gives whether a value was removed.
pub fn delete(key: &str, only_version: Option<u64>) -> Result<bool> {
    host::delete(key, only_version)
}
