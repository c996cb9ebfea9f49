//! Tells a connected client when the tools, prompts or resources that it can use have changed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};
use toolbay_auth::Keys;
use toolbay_limits::{Jobs, Slot, SlotPool};
use toolbay_model::{Caller, Code, OrgId, Result, Secret, boxed};
use toolbay_store::{EventStore, Revisions};

use crate::ToolLists;
use crate::project_tools::ListDigests;

/// A key's expiry makes no event, so a listener also looks this often.
const POLL: Duration = Duration::from_secs(10);
/// A burst of changes makes one notice.
const SETTLE: Duration = Duration::from_millis(50);

/// An org's listeners look one at a time, and share what they read of its revisions. So however many it has, they
/// cost the store about as much as one.
type Turn = Mutex<Option<Reading>>;

#[derive(Clone, Copy)]
struct Reading {
    begun: Instant,
    revisions: Revisions,
}

pub struct Notices {
    events: EventStore,
    keys: Arc<Keys>,
    lists: Arc<ToolLists>,
    slots: Arc<SlotPool>,
    jobs: Arc<Jobs>,
    turns: parking_lot::Mutex<HashMap<OrgId, Weak<Turn>>>,
}

pub struct ToolWatch {
    listener: Arc<Listener>,
    changes: watch::Receiver<()>,
    seen: Seen,
    _slot: Slot,
}

struct Listener {
    notices: Arc<Notices>,
    turn: Arc<Turn>,
    caller: Caller,
    /// A token, which may stop being good when its issuer's keys change.
    token: Option<Secret>,
}

#[derive(Clone, Copy)]
struct Seen {
    reading: Reading,
    lists: ListDigests,
}

/// Which of the caller's lists have changed.
#[derive(Clone, Copy)]
pub struct ChangedLists {
    pub tools: bool,
    pub prompts: bool,
    pub resources: bool,
}

impl Notices {
    pub fn new(
        events: EventStore,
        keys: Arc<Keys>,
        lists: Arc<ToolLists>,
        slots: Arc<SlotPool>,
        jobs: Arc<Jobs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            events,
            keys,
            lists,
            slots,
            jobs,
            turns: parking_lot::Mutex::default(),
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
        let listener = Arc::new(Listener {
            notices: Arc::clone(self),
            turn: self.turn_of(caller.org()),
            token: credential.filter(|_| caller.identity().issued_at_ms.is_some()),
            caller,
        });
        let seen = listener.look(Instant::now(), None).await?;
        Ok(ToolWatch {
            listener,
            changes,
            seen,
            _slot: slot,
        })
    }

    fn turn_of(&self, org: &OrgId) -> Arc<Turn> {
        let mut turns = self.turns.lock();
        if let Some(turn) = turns.get(org).and_then(Weak::upgrade) {
            return turn;
        }
        if turns.len() == turns.capacity() {
            turns.retain(|_, turn| turn.strong_count() > 0);
        }
        let turn = Arc::default();
        turns.insert(org.clone(), Arc::downgrade(&turn));
        turn
    }
}

impl Listener {
    /// At what has changed up to `since`, at least.
    async fn look(&self, since: Instant, before: Option<Seen>) -> Result<Seen> {
        let Notices {
            events,
            keys,
            lists,
            ..
        } = &*self.notices;
        let mut latest = self.turn.lock().await;
        let reading = match *latest {
            Some(reading) if reading.begun >= since => reading,
            _ => *latest.insert(Reading {
                begun: Instant::now(),
                revisions: events.revisions(self.caller.org()).await?,
            }),
        };
        keys.check_still_valid(self.caller.identity(), reading.revisions)
            .await?;
        if let Some(token) = &self.token {
            keys.authenticate(token.expose()).await?;
        }
        let seen = match before {
            Some(before) if before.reading.revisions == reading.revisions => before.lists,
            _ => lists
                .seen_by(&self.caller, reading.revisions)
                .await?
                .callable_digests(),
        };
        Ok(Seen {
            reading,
            lists: seen,
        })
    }
}

impl ToolWatch {
    /// Returns at the next change. Fails once the credential is no longer good.
    #[boxed]
    pub async fn changed(&mut self) -> Result<ChangedLists> {
        loop {
            let since = self.wait().await;
            let before = self.seen;
            let listener = Arc::clone(&self.listener);
            let job = listener
                .notices
                .jobs
                .background_job(listener.caller.org(), POLL);
            match job
                .run(async move { listener.look(since, Some(before)).await })
                .await
            {
                Ok(seen) => self.seen = seen,
                Err(error) if error.code == Code::TooManyCalls => {}
                Err(error) => return Err(error),
            }
            let now = self.seen.lists;
            if now != before.lists {
                return Ok(ChangedLists {
                    tools: now.tools != before.lists.tools,
                    prompts: now.prompts != before.lists.prompts,
                    resources: now.resources != before.lists.resources,
                });
            }
        }
    }

    /// Gives the time after which a reading of the revisions is new enough.
    async fn wait(&mut self) -> Instant {
        let started = Instant::now();
        if timeout(POLL, self.changes.changed()).await.is_err() {
            return started;
        }
        let woken = Instant::now();
        sleep(SETTLE).await;
        // Listeners that one change woke all share the first one's reading. A later change needs a later one.
        if self.changes.has_changed().unwrap_or(false) {
            self.changes.mark_unchanged();
            return Instant::now();
        }
        woken
    }
}
