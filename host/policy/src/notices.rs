//! Tells a connected client when its project's callable tools have changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use toolbay_auth::Keys;
use toolbay_limits::{Slot, SlotPool};
use toolbay_model::{Caller, Digest, Result, Secret, boxed};
use toolbay_store::EventStore;

use crate::ToolLists;

/// A key's expiry makes no event, so the store is also read this often.
const POLL: Duration = Duration::from_secs(10);
/// A burst of changes makes one notice.
const SETTLE: Duration = Duration::from_millis(50);

pub struct Notices {
    events: EventStore,
    keys: Arc<Keys>,
    lists: Arc<ToolLists>,
    slots: Arc<SlotPool>,
}

pub struct ToolWatch {
    notices: Arc<Notices>,
    caller: Caller,
    credential: Option<Secret>,
    changes: watch::Receiver<()>,
    seen: Digest,
    _slot: Slot,
}

impl Notices {
    pub fn new(
        events: EventStore,
        keys: Arc<Keys>,
        lists: Arc<ToolLists>,
        slots: Arc<SlotPool>,
    ) -> Arc<Self> {
        Arc::new(Self {
            events,
            keys,
            lists,
            slots,
        })
    }

    /// `credential` is what `caller` was authenticated by, unless a gateway named them.
    #[boxed]
    pub async fn watch(
        self: &Arc<Self>,
        caller: Caller,
        credential: Option<Secret>,
    ) -> Result<ToolWatch> {
        let slot = self.slots.take(caller.org()).await?;
        let changes = self.events.changes(caller.org());
        let seen = self.lists.of(&caller).await?.callable_digest();
        Ok(ToolWatch {
            notices: Arc::clone(self),
            caller,
            credential,
            changes,
            seen,
            _slot: slot,
        })
    }
}

impl ToolWatch {
    /// Returns at the next change. Fails once the credential is no longer good.
    #[boxed]
    pub async fn changed(&mut self) -> Result<()> {
        loop {
            drop(timeout(POLL, self.changes.changed()).await);
            sleep(SETTLE).await;
            self.changes.mark_unchanged();
            if let Some(credential) = &self.credential {
                self.notices.keys.authenticate(credential.expose()).await?;
            }
            let current = self.notices.lists.of(&self.caller).await?.callable_digest();
            if current != self.seen {
                self.seen = current;
                return Ok(());
            }
        }
    }
}
