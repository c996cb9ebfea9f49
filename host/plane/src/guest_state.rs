//! The small durable values that guests keep, and their limits.

use std::time::Duration;

use toolbay_model::{ByteSize, Error, Failure, time};
use toolbay_sandbox::{Condition, Entry};
use toolbay_store::{Registry, StateCondition, StateEntry, StateSpace};

const MAX_KEY_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 64 * 1024;
const MAX_KEYS: usize = 1024;

pub(crate) async fn get(
    registry: &Registry,
    space: StateSpace<'_>,
    key: &str,
) -> Result<Option<Entry>, Failure> {
    check_key(key)?;
    let entry = registry.state(space, key).await.map_err(Error::from)?;
    Ok(entry.map(|entry| Entry {
        value: entry.value,
        version: entry.version.cast_unsigned(),
    }))
}

pub(crate) async fn put(
    registry: &Registry,
    space: StateSpace<'_>,
    key: &str,
    value: Vec<u8>,
    ttl_ms: Option<u64>,
    only_if: Condition,
) -> Result<Option<u64>, Failure> {
    check_key(key)?;
    if value.len() > MAX_VALUE_BYTES {
        return Err(Failure::new(
            "state_limit",
            format!("a state value is limited to {}", ByteSize(MAX_VALUE_BYTES)),
        ));
    }
    if registry
        .other_state_keys(space, key)
        .await
        .map_err(Error::from)?
        >= MAX_KEYS
    {
        return Err(Failure::new(
            "state_limit",
            format!("state is limited to {MAX_KEYS} keys: delete one, or let them expire"),
        ));
    }
    let condition = match only_if {
        Condition::Always => StateCondition::Always,
        Condition::Absent => StateCondition::Absent,
        Condition::Version(version) => StateCondition::Version(version.cast_signed()),
    };
    // Random, so that a deleted key does not repeat a version, and short enough for a JavaScript number.
    let version = rand::random::<u64>() >> 11;
    let entry = StateEntry {
        value,
        version: version.cast_signed(),
    };
    let expires_at_ms = ttl_ms.map(|ttl| time::ms_from_now(Duration::from_millis(ttl)));
    let written = registry
        .put_state(space, key, &entry, expires_at_ms, condition)
        .await
        .map_err(Error::from)?;
    Ok(written.then_some(version))
}

pub(crate) async fn delete(
    registry: &Registry,
    space: StateSpace<'_>,
    key: &str,
    only_version: Option<u64>,
) -> Result<bool, Failure> {
    check_key(key)?;
    Ok(registry
        .delete_state(space, key, only_version.map(u64::cast_signed))
        .await
        .map_err(Error::from)?)
}

fn check_key(key: &str) -> Result<(), Failure> {
    if key.len() > MAX_KEY_BYTES || key.contains('\0') {
        return Err(Failure::new(
            "state_limit",
            format!("a state key is limited to {MAX_KEY_BYTES} bytes, with no NUL"),
        ));
    }
    Ok(())
}
