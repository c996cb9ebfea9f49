//! Keeps handshakes in the host's state.
//!
//! A server can remember things in a session, such as an open page, so each caller has their own in each
//! project, and listings have another. A handshake that opened no session serves everybody.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::state::{self, Condition, Versioned};
use toolbay_sdk::{Context, Result, time};

use crate::abilities::Abilities;
use crate::handshake::{self, Handshake};
use crate::transport::Endpoint;

const SHARED_KEY: &str = "handshake";
/// How long others wait for an instance that died while it negotiated.
const LEASE: Duration = Duration::from_secs(5);
const LEASE_POLL: Duration = Duration::from_millis(15);
/// A caller's session is ended after so long without a call.
const IDLE_LIMIT: Duration = Duration::from_hours(1);
/// A use is noted this seldom, so that most calls write nothing.
const USE_NOTED_EVERY: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Stored {
    url: String,
    /// `None` while an instance negotiates.
    handshake: Option<Handshake>,
    #[serde(default)]
    written_at: Duration,
}

/// The handshakes that one run may use.
pub struct Sessions {
    /// `None` in a listing.
    caller_key: Option<String>,
}

impl Sessions {
    pub fn of(context: &Context, abilities: &Abilities) -> Self {
        let owner = context.session_owner.as_ref();
        Self {
            caller_key: owner.map(|owner| format!("session/{owner}{}", abilities.session_suffix())),
        }
    }

    fn key(&self) -> &str {
        self.caller_key.as_deref().unwrap_or(SHARED_KEY)
    }

    /// Since its handshake was stored.
    pub fn age(&self) -> Result<Duration> {
        let stored = state::get::<Stored>(self.key())?;
        Ok(stored.map_or(Duration::ZERO, |stored| {
            time::now().saturating_sub(stored.value.written_at)
        }))
    }

    /// Whichever instance first finds it missing or `stale` makes it.
    pub fn obtain(
        &self,
        endpoint: &Endpoint,
        stale: Option<&Versioned<Handshake>>,
    ) -> Result<Versioned<Handshake>> {
        loop {
            if self.caller_key.is_some()
                && let Some(shared) = without_session(endpoint, stale)?
            {
                return Ok(shared);
            }
            let mut condition = Condition::Absent;
            let mut replaced = None;
            if let Some(Versioned { value, version }) = state::get::<Stored>(self.key())? {
                if value.url != endpoint.written_url || is_stale(&value, version, stale) {
                    condition = Condition::Version(version);
                    replaced = value
                        .handshake
                        .filter(|_| value.url == endpoint.written_url);
                } else if let Some(handshake) = value.handshake {
                    let current = Versioned {
                        value: handshake,
                        version,
                    };
                    self.note_use(endpoint, &current, value.written_at)?;
                    return Ok(current);
                } else {
                    time::sleep(LEASE_POLL)?;
                    continue;
                }
            }
            if let Some(lease) =
                state::put(self.key(), &stored(endpoint, None), Some(LEASE), condition)?
            {
                return self.negotiate_under(lease, endpoint, replaced);
            }
        }
    }

    fn note_use(
        &self,
        endpoint: &Endpoint,
        current: &Versioned<Handshake>,
        written_at: Duration,
    ) -> Result<()> {
        if let Some(key) = &self.caller_key
            && time::now() > written_at + USE_NOTED_EVERY
        {
            let entry = stored(endpoint, Some(&current.value));
            state::put(
                key,
                &entry,
                Some(IDLE_LIMIT),
                Condition::Version(current.version),
            )?;
        }
        Ok(())
    }

    /// `lease` is the version of the entry that tells other instances to wait.
    fn negotiate_under(
        &self,
        lease: u64,
        endpoint: &Endpoint,
        replaced: Option<Handshake>,
    ) -> Result<Versioned<Handshake>> {
        let of_listings = match self.caller_key {
            Some(_) => state::get::<Stored>(SHARED_KEY)?.and_then(|shared| shared.value.handshake),
            None => None,
        };
        let mut handshake = match handshake::negotiate(endpoint, of_listings.as_ref()) {
            Ok(handshake) => handshake,
            Err(failure) => {
                // A server that cannot be greeted may only be away, with its sessions whole.
                match replaced.filter(|old| old.session.is_some()) {
                    Some(old) => drop(state::put(
                        self.key(),
                        &stored(endpoint, Some(&old)),
                        Some(IDLE_LIMIT),
                        Condition::Version(lease),
                    )?),
                    None => drop(state::delete(self.key(), Some(lease))?),
                }
                return Err(failure);
            }
        };
        if self.caller_key.is_some() && handshake.session.is_some() {
            handshake.instructions = None;
        }
        let entry = stored(endpoint, Some(&handshake));
        let version = match &self.caller_key {
            Some(key) if handshake.session.is_some() => {
                state::put(key, &entry, Some(IDLE_LIMIT), Condition::Always)?
            }
            Some(key) => {
                let version = state::put(SHARED_KEY, &entry, None, Condition::Always)?;
                state::delete(key, Some(lease))?;
                version
            }
            None => state::put(SHARED_KEY, &entry, None, Condition::Always)?,
        };
        Ok(Versioned {
            value: handshake,
            version: version.unwrap_or(lease),
        })
    }
}

#[derive(Deserialize)]
pub struct Expired {
    /// Not all are handshakes.
    expired: Vec<toolbay_sdk::Value>,
}

pub fn end(endpoint: &Endpoint, entries: Expired) -> Result<()> {
    let at_this_url = entries
        .expired
        .into_iter()
        .filter_map(|entry| Stored::deserialize(entry).ok())
        .filter(|entry| entry.url == endpoint.written_url);
    at_this_url
        .filter_map(|entry| entry.handshake)
        .try_for_each(|handshake| endpoint.end_session(&handshake))
}

fn stored(endpoint: &Endpoint, handshake: Option<&Handshake>) -> Stored {
    Stored {
        url: endpoint.written_url.clone(),
        handshake: handshake.cloned(),
        written_at: time::now(),
    }
}

/// Noting a use gives an entry a new version, so a stale session is known by its id too.
fn is_stale(stored: &Stored, version: u64, stale: Option<&Versioned<Handshake>>) -> bool {
    let session = stored
        .handshake
        .as_ref()
        .and_then(|handshake| handshake.session.as_ref());
    stale.is_some_and(|stale| {
        stale.version == version || (session.is_some() && stale.value.session.as_ref() == session)
    })
}

/// The shared handshake, if a caller may use it.
fn without_session(
    endpoint: &Endpoint,
    stale: Option<&Versioned<Handshake>>,
) -> Result<Option<Versioned<Handshake>>> {
    let Some(Versioned { value, version }) = state::get::<Stored>(SHARED_KEY)? else {
        return Ok(None);
    };
    if is_stale(&value, version, stale) {
        state::delete(SHARED_KEY, Some(version))?;
        return Ok(None);
    }
    let usable = value
        .handshake
        .filter(|handshake| handshake.session.is_none() && value.url == endpoint.written_url);
    Ok(usable.map(|value| Versioned { value, version }))
}
