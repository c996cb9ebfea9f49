//! What one host has to tell its own listeners, and the other hosts that share the store.
//!
//! An event only makes somebody look sooner. No check on a call waits for one: those read the revisions.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, watch};
use toolbay_limits::Tasks;
use toolbay_model::{OrgId, boxed, time};

use super::RegistryDatabase;
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

const POLL: Duration = Duration::from_millis(250);
const KEPT_FOR: Duration = Duration::from_secs(300);
/// Longer than any transaction can stay open.
const GAP_FILLS_WITHIN: Duration = Duration::from_secs(60);
const MAX_GAP: i64 = 1024;
const BACKLOG: usize = 1024;

/// Stored as JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// Something that this org sees has changed or, with no org, something that all see.
    Changed { org: Option<OrgId> },
    /// A client has cancelled the call that it knows by this key.
    Cancelled { key: String },
    /// A task has got a question, an answer, a cancellation or its ending.
    TaskChanged { id: String },
}

impl Event {
    pub(super) fn changed(audience: Audience) -> Self {
        match audience {
            Audience::Org(org) => Self::Changed {
                org: Some(org.clone()),
            },
            Audience::Everyone => Self::Changed { org: None },
        }
    }

    pub(super) fn insert(&self) -> Statement {
        sql!(
            "INSERT INTO events (time, event) VALUES ($1, $2)",
            time::now_ms(),
            Json(self)
        )
    }
}

pub struct Listeners {
    changes: Mutex<HashMap<OrgId, watch::Sender<()>>>,
    cancellations: broadcast::Sender<String>,
    tasks: broadcast::Sender<String>,
    is_outdated: watch::Sender<bool>,
}

impl Default for Listeners {
    fn default() -> Self {
        Self {
            changes: Mutex::default(),
            cancellations: broadcast::Sender::new(BACKLOG),
            tasks: broadcast::Sender::new(BACKLOG),
            is_outdated: watch::Sender::new(false),
        }
    }
}

impl Listeners {
    pub fn tell(&self, event: Event) {
        match event {
            Event::Changed { org: Some(org) } => {
                if let Some(listeners) = self.changes.lock().get(&org) {
                    listeners.send_replace(());
                }
            }
            Event::Changed { org: None } => {
                for listeners in self.changes.lock().values() {
                    listeners.send_replace(());
                }
            }
            Event::Cancelled { key } => drop(self.cancellations.send(key)),
            Event::TaskChanged { id } => drop(self.tasks.send(id)),
        }
    }

    pub fn tell_outdated(&self) {
        self.is_outdated.send_replace(true);
    }
}

/// How far this host has read. An id is taken before its commit, so a lower one can still appear later.
#[derive(Default)]
struct Cursor {
    highest: Option<i64>,
    /// The lower ids that have not appeared, and since when.
    gaps: BTreeMap<i64, Instant>,
}

impl Cursor {
    /// The id after which there may be something new.
    fn read_after(&mut self) -> Option<i64> {
        self.gaps
            .retain(|_, since| since.elapsed() < GAP_FILLS_WITHIN);
        self.gaps
            .first_key_value()
            .map(|(id, _)| id - 1)
            .or(self.highest)
    }

    /// Gives whether the id is new.
    fn see(&mut self, id: i64) -> bool {
        let highest = self.highest.unwrap_or(0);
        if id <= highest {
            return self.gaps.remove(&id).is_some();
        }
        let first_missing = (highest + 1).max(id - MAX_GAP);
        self.gaps
            .extend((first_missing..id).map(|missing| (missing, Instant::now())));
        self.highest = Some(id);
        true
    }
}

handle!(
    /// Revisions and events: how a host learns that something has changed.
    EventStore,
    RegistryDatabase
);

impl EventStore {
    /// Wakes after each change that the org can see. What changed is for the revisions to say.
    pub fn changes(&self, org: &OrgId) -> watch::Receiver<()> {
        let mut changes = self.store.listeners.changes.lock();
        if changes.len() == changes.capacity() {
            changes.retain(|_, listeners| !listeners.is_closed());
        }
        changes.entry(org.clone()).or_default().subscribe()
    }

    /// The keys of the calls that were cancelled at some host which did not have them.
    pub fn cancellations(&self) -> broadcast::Receiver<String> {
        self.store.listeners.cancellations.subscribe()
    }

    /// Passes on a cancellation to the other hosts, if there can be any.
    #[boxed]
    pub async fn cancel_elsewhere(&self, key: String) -> Result<()> {
        if self.store.database.is_shared() {
            self.store
                .database
                .write(Event::Cancelled { key }.insert())
                .await?;
        }
        Ok(())
    }

    /// The ids of the tasks that have changed, at any host.
    pub fn task_changes(&self) -> broadcast::Receiver<String> {
        self.store.listeners.tasks.subscribe()
    }

    #[boxed]
    pub async fn tell_of_task(&self, id: &str) -> Result<()> {
        let event = Event::TaskChanged { id: id.to_owned() };
        let insert = event.insert();
        self.store.listeners.tell(event);
        if self.store.database.is_shared() {
            self.store.database.write(insert).await?;
        }
        Ok(())
    }

    /// Returns once this host has seen that a newer toolbay migrated the store. It must then stop serving.
    #[boxed]
    pub async fn outdated(&self) {
        let mut is_outdated = self.store.listeners.is_outdated.subscribe();
        drop(is_outdated.wait_for(|is_outdated| *is_outdated).await);
    }

    /// Starts to read what the other hosts write, if there can be any.
    pub fn follow_other_hosts(&self, tasks: &Tasks) {
        if !self.store.database.is_shared() {
            return;
        }
        let events = self.clone();
        tasks.in_background(async move {
            let mut cursor = Cursor::default();
            loop {
                if let Err(error) = events.read_new(&mut cursor).await {
                    tracing::debug!(%error, "cannot read the other hosts' events");
                }
                tokio::time::sleep(POLL).await;
            }
        });
        tasks.repeat(KEPT_FOR, &self.store, |store| async move {
            let long_ago_ms = time::now_ms() - time::to_ms(KEPT_FOR);
            store
                .database
                .write(sql!("DELETE FROM events WHERE time < $1", long_ago_ms))
                .await?;
            Ok(())
        });
    }

    async fn read_new(&self, cursor: &mut Cursor) -> Result<()> {
        // A host that gets no calls has to notice a newer format too.
        self.revisions(&OrgId::default()).await?;
        let database = &self.store.database;
        let Some(after) = cursor.read_after() else {
            let newest = database
                .lookup(sql!("SELECT COALESCE(MAX(id), 0) FROM events"))
                .await?;
            cursor.highest = newest.read_first(Row::take)?;
            // What changed before this first reading has no event left to be read.
            self.store.listeners.tell(Event::Changed { org: None });
            return Ok(());
        };
        for mut row in database
            .scan(sql!(
                "SELECT id, event FROM events WHERE id > $1 ORDER BY id",
                after
            ))
            .await?
        {
            if cursor.see(row.take()?) {
                self.store.listeners.tell(row.take_json()?);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_commits_late_is_seen_once() {
        let mut cursor = Cursor {
            highest: Some(10),
            ..Cursor::default()
        };
        assert!(cursor.see(12));
        assert_eq!(cursor.read_after(), Some(10));

        assert!(cursor.see(11));
        assert!(!cursor.see(11));
        assert!(!cursor.see(12));
        assert_eq!(cursor.read_after(), Some(12));
    }
}
