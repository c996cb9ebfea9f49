//! What the driver of one case shares with the mocks: the history, and the gates that hold requests.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::history::History;

/// Closed at first, and open for good once it is opened.
#[derive(Clone, Default)]
pub struct Gate(CancellationToken);

impl Gate {
    pub fn open(&self) {
        self.0.cancel();
    }

    pub fn is_open(&self) -> bool {
        self.0.is_cancelled()
    }

    pub async fn pass(&self) {
        self.0.cancelled().await;
    }
}

#[derive(Clone, Default)]
pub struct CallGates {
    /// Opened by the step that releases the call.
    pub release: Gate,
    /// Opened when the request that does the call's work has arrived.
    pub work_arrived: Gate,
}

pub struct Scene {
    /// Names the org, and is in every URL, secret and payment of the case.
    pub number: usize,
    history: Mutex<History>,
    gates: Mutex<HashMap<usize, CallGates>>,
    /// The next listing takes this gate, and waits at it.
    pub listing_gate: Mutex<Option<Gate>>,
}

impl Scene {
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    pub fn gates(&self, call: usize) -> CallGates {
        self.gates.lock().entry(call).or_default().clone()
    }

    pub fn secret_prefix(&self) -> String {
        format!("secret-of-scene-{}-version-", self.number)
    }
}

/// The mocks outlive each case, so that a late request never reaches a port that another test has taken.
#[derive(Clone, Default)]
pub struct Scenes(Arc<Mutex<Vec<Arc<Scene>>>>);

impl Scenes {
    pub fn add(&self) -> Arc<Scene> {
        let mut scenes = self.0.lock();
        let scene = Arc::new(Scene {
            number: scenes.len(),
            history: Mutex::default(),
            gates: Mutex::default(),
            listing_gate: Mutex::default(),
        });
        scenes.push(Arc::clone(&scene));
        scene
    }

    pub fn get(&self, number: usize) -> Arc<Scene> {
        Arc::clone(&self.0.lock()[number])
    }
}

/// The host hands a caller's trace on to the upstream, so it tells repeats of one order apart.
pub fn traceparent(call: usize) -> String {
    format!("00-{call:032x}-0000000000000001-01")
}

pub fn call_in(traceparent: &str) -> Option<usize> {
    usize::from_str_radix(traceparent.split('-').nth(1)?, 16).ok()
}
