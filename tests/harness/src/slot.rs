//! Makes a call wait for its org's only slot, so that a test can change things meanwhile.

use futures_util::future::select;
use serde_json::json;
use tokio::task::JoinHandle;

use crate::gate::Gate;
use crate::upstream::{Era, Upstream, tool};
use crate::{Answer, Api, Toolbay};

/// A host on which an org has one slot, for which a call waits as long as a test needs.
pub fn host_with_one_slot() -> Toolbay {
    Toolbay::start_with(&[("MAX_CALLS_PER_ORG", "1"), ("QUEUE_WAIT_MS", "90000")])
}

/// The slot, in the hands of a call whose upstream does not answer yet.
pub struct TakenSlot {
    gate: Gate,
    holder: JoinHandle<Answer>,
    _upstream: Upstream,
}

impl TakenSlot {
    pub async fn take(admin: &Api) -> Self {
        let upstream = Upstream::start(Era::Modern, &[tool("hold")]);
        let gate = upstream.hold_calls();
        admin.add_server("slot", &upstream.url).await;
        admin.activate(&["slot_hold"]).await;
        let admin = admin.clone();
        let holder = tokio::spawn(async move { admin.call("slot_hold", json!({})).await });
        gate.until_reached_by(1).await;
        Self {
            gate,
            holder,
            _upstream: upstream,
        }
    }

    pub async fn release(self) {
        self.gate.open();
        self.holder.await.unwrap().expect(200);
    }
}

/// A call that has passed its first checks, and waits for the slot.
pub struct WaitingCall {
    slot: TakenSlot,
    call: JoinHandle<Answer>,
}

impl WaitingCall {
    /// The call is sent twice under one idempotency key. When one copy is told that the other is in
    /// progress, the other is known to have got as far as the queue.
    pub async fn start(slot: TakenSlot, caller: &Api, tool: &str) -> Self {
        let send = || {
            let request = caller
                .request("POST", "call")
                .header("idempotency-key", "waiting")
                .json(&json!({ "name": tool }));
            tokio::spawn(Answer::to(request))
        };
        let (turned_away, call) = select(send(), send()).await.into_inner();
        turned_away.unwrap().refused(409, "in_progress");
        Self { slot, call }
    }

    /// Frees the slot, and gives the answer to the call that waited.
    pub async fn finish(self) -> Answer {
        self.slot.release().await;
        self.call.await.unwrap()
    }
}
