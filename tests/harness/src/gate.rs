//! A place where a mock holds its requests until the test lets them go.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::stream;
use tokio::sync::watch;

use crate::eventually;
use crate::mock::Mock;
use crate::upstream::{Upstream, answer, reply};

/// It starts closed, and stays open once it is opened.
#[derive(Clone, Default)]
pub struct Gate {
    is_open: watch::Sender<bool>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    pub fn open(&self) {
        self.is_open.send_replace(true);
    }

    pub async fn pass(&self) {
        self.arrivals.fetch_add(1, Ordering::SeqCst);
        let mut is_open = self.is_open.subscribe();
        is_open.wait_for(|is_open| *is_open).await.unwrap();
    }

    pub async fn until_reached_by(&self, requests: usize) {
        eventually("the requests have reached the gate", async || {
            self.arrivals.load(Ordering::SeqCst) >= requests
        })
        .await;
    }

    /// A server that holds every request here.
    pub fn server(&self) -> Mock {
        let gate = self.clone();
        Mock::start(move |_| {
            let gate = gate.clone();
            async move { gate.pass().await }
        })
    }
}

impl Upstream {
    /// Each call gets an empty result once the gate is open.
    pub fn hold_calls(&self) -> Gate {
        let gate = Gate::default();
        let shared = gate.clone();
        self.on_call(move |request| {
            let gate = shared.clone();
            async move {
                gate.pass().await;
                reply(&request, r#"{"content":[]}"#)
            }
        });
        gate
    }

    /// The next listing gets this JSON text once the gate is open. Later ones are answered as usual.
    pub fn hold_next_listing(&self, result: &str) -> Gate {
        let gate = Gate::default();
        let shared = gate.clone();
        let unsent = parking_lot::Mutex::new(Some(result.to_owned()));
        self.guard(move |request| {
            if request.json()["method"] != "tools/list" {
                return None;
            }
            let text = answer(request, &unsent.lock().take()?);
            let gate = shared.clone();
            let body = Body::from_stream(stream::once(async move {
                gate.pass().await;
                Ok::<_, Infallible>(text)
            }));
            Some(([("content-type", "application/json")], body).into_response())
        });
        gate
    }
}
