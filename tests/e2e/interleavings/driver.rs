//! Plays the steps of one case in a fresh org.
//!
//! The pauses between steps only steer a case towards the interleaving that was drawn. No invariant
//! relies on them, so each gives up after a while rather than fail.

mod admin;
mod callers;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay_harness::{Api, eventually};

use self::admin::Admin;
use self::callers::Callers;
use super::deployment::Deployment;
use super::history::{Attempt, Books, History, Outcome};
use super::scene::Scene;
use super::steps::{Action, Hold, SLOTS, Step};

const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);

pub async fn play(deployment: &Deployment, steps: &[Step]) -> Outcome {
    let scene = deployment.scenes.add();
    let org = format!("org-{}", scene.number);
    let api = deployment.host.key_for(&org, "admin").await;
    let mut admin = Admin::set_up(deployment, Arc::clone(&scene), api.clone()).await;
    let mut callers = Callers::join(deployment, Arc::clone(&scene), &api).await;
    for step in steps {
        match step.action {
            Action::Call(call) => callers.call(call),
            Action::Cancel { call } => callers.cancel(call).await,
            Action::Release { call } => scene.gates(call).release.open(),
            Action::Revoke { member } => admin.revoke(member, callers.key_id(member)).await,
            Action::Deactivate(tool) => admin.deactivate(tool).await,
            Action::Activate(tool) => admin.activate(tool).await,
            Action::Edit { origin } => admin.edit(origin).await,
            Action::Delete => admin.delete().await,
            Action::Rollback => admin.roll_back().await,
            Action::Refresh => admin.refresh().await,
            Action::BeginSlowRefresh => admin.begin_slow_refresh().await,
            Action::EndSlowRefresh => admin.end_slow_refreshes().await,
        }
        if !step.is_hurried {
            let_calls_advance(&scene, &api).await;
        }
    }
    callers.finish().await;
    admin.end_slow_refreshes().await;
    let outcome = close_the_books(&scene, &api).await;
    admin.leave().await;
    outcome
}

async fn wait_a_while_for(mut holds: impl FnMut() -> bool) {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !holds() && tokio::time::Instant::now() < deadline {
        tokio::time::sleep(POLL).await;
    }
}

/// Waits until each call has ended, is held, or has no slot to take.
async fn let_calls_advance(scene: &Scene, api: &Api) {
    wait_a_while_for(|| {
        let traffic = Traffic::of(scene);
        traffic.moving == 0 || traffic.held >= SLOTS
    })
    .await;
    if Traffic::of(scene).moving > 0 {
        // Nothing shows that a call has joined the queue. A later call, refused and recorded, takes longer.
        api.call("no_such_tool", json!({})).await.expect(404);
    }
}

/// The calls that have not ended.
struct Traffic {
    held: usize,
    moving: usize,
}

impl Traffic {
    fn of(scene: &Scene) -> Self {
        let history = scene.history();
        let mut traffic = Self { held: 0, moving: 0 };
        for attempt in history.attempts.values() {
            if attempt.ended.is_some() {
                continue;
            }
            let is_released = scene.gates(attempt.call.number).release.is_open();
            if !is_released && is_at_its_gate(&history, attempt) {
                traffic.held += 1;
            } else {
                traffic.moving += 1;
            }
        }
        traffic
    }
}

fn is_at_its_gate(history: &History, attempt: &Attempt) -> bool {
    match attempt.call.hold {
        Hold::Nowhere => false,
        Hold::Facilitator => attempt.reached_facilitator,
        Hold::Upstream => history
            .requests_of(attempt.call.number)
            .any(|request| request.is_open),
    }
}

/// A cancelled call can outlive its caller, so this waits until the host has finished with each.
async fn close_the_books(scene: &Scene, api: &Api) -> Outcome {
    let mut outcome = None;
    eventually("every record and payment is closed", async || {
        let history = scene.history().clone();
        let books = Books {
            records: rows(api.records().await),
            payments: rows(api.get("payments").await.expect(200)["payments"].take()),
        };
        let is_closed = has_recorded_cancelled_calls(&history, &books)
            && !books.payments.iter().any(is_under_way)
            && scene.history().settled == history.settled;
        outcome = Some(Outcome { history, books });
        is_closed
    })
    .await;
    outcome.unwrap()
}

/// The audit log shows a record only once it is closed. For other calls that comes before the answer.
fn has_recorded_cancelled_calls(history: &History, books: &Books) -> bool {
    history
        .requests
        .iter()
        .filter(|request| history.attempts[&request.call.number].cancelled.is_some())
        .all(|request| !books.records_for(request).is_empty())
}

fn is_under_way(payment: &Value) -> bool {
    matches!(
        payment["state"].as_str(),
        Some("reserved" | "settling" | "running")
    )
}

fn rows(array: Value) -> Vec<Value> {
    serde_json::from_value(array).unwrap()
}
