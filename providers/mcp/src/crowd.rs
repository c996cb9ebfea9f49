//! The calls of one session that cannot hear its stream, as another call is listening to it.
//!
//! A question on that stream does not say which call it is for. It is the listener's only while there is no other.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use toolbay_sdk::state::{self, Condition};
use toolbay_sdk::{Result, time};

use crate::handshake::Handshake;

/// How long a call that has died still counts.
const LEASE: Duration = Duration::from_secs(30);

/// Each call's number, and until when it counts.
type Calls = Vec<(u64, Duration)>;

fn key_of(handshake: &Handshake) -> String {
    format!(
        "crowd/{:x}",
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&handshake.session)
    )
}

pub fn has_anybody(handshake: &Handshake) -> Result<bool> {
    let calls = state::get::<Calls>(&key_of(handshake))?;
    Ok(calls.is_some_and(|calls| calls.value.iter().any(|(_, until)| *until > time::now())))
}

/// One call is in the crowd until this is dropped.
pub struct Place {
    key: String,
    number: u64,
    until: Duration,
}

impl Place {
    pub fn take(handshake: &Handshake) -> Result<Self> {
        let mut place = Self {
            key: key_of(handshake),
            number: toolbay_sdk::random_u64(),
            until: Duration::ZERO,
        };
        place.keep()?;
        Ok(place)
    }

    pub fn keep(&mut self) -> Result<()> {
        if self.until < time::now() + LEASE / 2 {
            self.until = time::now() + LEASE;
            self.write(Some((self.number, self.until)))?;
        }
        Ok(())
    }

    fn write(&self, own: Option<(u64, Duration)>) -> Result<()> {
        loop {
            let stored = state::get::<Calls>(&self.key)?;
            let version = stored.as_ref().map(|stored| stored.version);
            let mut calls = stored.map(|stored| stored.value).unwrap_or_default();
            calls.retain(|(number, until)| *number != self.number && *until > time::now());
            calls.extend(own);
            let is_written = if calls.is_empty() {
                version.is_none() || state::delete(&self.key, version)?
            } else {
                state::put(
                    &self.key,
                    &calls,
                    Some(LEASE),
                    version.map_or(Condition::Absent, Condition::Version),
                )?
                .is_some()
            };
            if is_written {
                return Ok(());
            }
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        drop(self.write(None));
    }
}
