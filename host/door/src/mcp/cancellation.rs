//! A legacy client cancels a call by naming its request in another POST, which may reach another host.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio_util::sync::CancellationToken;
use toolbay_limits::Tasks;
use toolbay_model::{Caller, Digest, Error, Result};
use toolbay_store::EventStore;

use super::headers::{SESSION_HEADER, header};

/// A request's id together with who sent it, so that nobody can cancel another's call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallKey(Digest);

impl CallKey {
    pub fn new(caller: &Caller, headers: &HeaderMap, id: &RawValue) -> Self {
        let identity = caller.identity();
        let scope = caller.scope();
        Self(Digest::of_parts(&[
            &*identity.auth,
            identity.user.as_str(),
            scope.org.as_str(),
            scope.project.as_str(),
            header(headers, SESSION_HEADER),
            id.get(),
        ]))
    }
}

pub struct Cancellations {
    /// An entry lasts only as long as its call.
    in_flight: Mutex<HashMap<CallKey, Vec<CancellationToken>>>,
    events: EventStore,
    tasks: Tasks,
}

/// Removes its call's entry when dropped.
pub struct Registration {
    cancellations: Arc<Cancellations>,
    key: CallKey,
    cancel: CancellationToken,
}

impl Cancellations {
    pub fn start(events: EventStore, tasks: &Tasks) -> Arc<Self> {
        let from_other_hosts = events.cancellations();
        let cancellations = Arc::new(Self {
            in_flight: Mutex::default(),
            events,
            tasks: tasks.clone(),
        });
        tasks.in_background(Arc::clone(&cancellations).follow(from_other_hosts));
        cancellations
    }

    pub fn register(self: &Arc<Self>, key: CallKey, cancel: CancellationToken) -> Registration {
        self.in_flight
            .lock()
            .entry(key)
            .or_default()
            .push(cancel.clone());
        Registration {
            cancellations: Arc::clone(self),
            key,
            cancel,
        }
    }

    /// A notification has no answer, so a failure to pass it on is only logged.
    pub async fn cancel(&self, key: CallKey) {
        let is_here = self.cancel_here(key);
        if !is_here {
            let passed_on = self.events.cancel_elsewhere(key.0.to_string()).await;
            self.tasks.log_failure(passed_on.map_err(Error::from));
        }
    }

    /// Gives whether this host has a call of that key.
    fn cancel_here(&self, key: CallKey) -> bool {
        let in_flight = self.in_flight.lock();
        let Some(calls) = in_flight.get(&key) else {
            return false;
        };
        // Clients that share an API key and send no session can clash. Then nothing is cancelled.
        if let [only] = calls.as_slice() {
            only.cancel();
        }
        true
    }

    async fn follow(self: Arc<Self>, mut keys: Receiver<String>) -> Result<()> {
        loop {
            match keys.recv().await {
                Ok(key) => {
                    if let Some(digest) = Digest::parse(&key) {
                        self.cancel_here(CallKey(digest));
                    }
                }
                // The calls whose cancellations were missed run to their end.
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return Ok(()),
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut in_flight = self.cancellations.in_flight.lock();
        let calls = in_flight.entry(self.key).or_default();
        calls.retain(|cancel| *cancel != self.cancel);
        if calls.is_empty() {
            in_flight.remove(&self.key);
        }
    }
}
