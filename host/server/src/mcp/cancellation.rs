//! A legacy client cancels by naming its request in another POST. An entry lasts only as long as its call.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use toolbay_model::{Caller, Digest};

use super::{SESSION_HEADER, header};

#[derive(Default, Clone)]
pub struct InFlight(Arc<Mutex<HashMap<Digest, Vec<CancellationToken>>>>);

/// Removes the entry when dropped.
pub struct Registration {
    calls: InFlight,
    key: Digest,
    cancel: CancellationToken,
}

fn key(caller: &Caller, headers: &HeaderMap, id: &str) -> Digest {
    let identity = caller.identity();
    Digest::of_parts(&[
        &*identity.auth,
        identity.user.as_str(),
        caller.scope().project.as_str(),
        header(headers, SESSION_HEADER),
        id,
    ])
}

impl InFlight {
    pub fn register(
        &self,
        caller: &Caller,
        headers: &HeaderMap,
        id: &str,
        cancel: CancellationToken,
    ) -> Registration {
        let key = key(caller, headers, id);
        self.0.lock().entry(key).or_default().push(cancel.clone());
        Registration {
            calls: self.clone(),
            key,
            cancel,
        }
    }

    /// Clients that share a key and send no session can clash. Then nothing is cancelled.
    pub fn cancel(&self, caller: &Caller, headers: &HeaderMap, id: &str) {
        if let Some([only]) = self
            .0
            .lock()
            .get(&key(caller, headers, id))
            .map(Vec::as_slice)
        {
            only.cancel();
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut calls = self.calls.0.lock();
        let tokens = calls.entry(self.key).or_default();
        tokens.retain(|token| *token != self.cancel);
        if tokens.is_empty() {
            calls.remove(&self.key);
        }
    }
}
