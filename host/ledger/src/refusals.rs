//! Keeps refusals and replays in a loop from filling the ledger. Past a limit they are counted in one record a minute.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_model::{Digest, OrgId, ProjectId, Record, RecordIds, time};

const MINUTE: Duration = Duration::from_mins(1);
const RECORDED_A_KEY: usize = 100;
/// So that more keys do not buy more records.
const RECORDED_AN_ORG: usize = 2000;
/// A caller can make up projects, so later ones share a counter.
const COUNTERS_BY_PROJECT: usize = 16;

#[derive(Default)]
pub(crate) struct Refusals(Mutex<Minutes>);

#[derive(Default)]
struct Minutes {
    of_keys: HashMap<Digest, Minute>,
    of_orgs: HashMap<OrgId, Minute>,
}

/// It starts with its first refusal.
struct Minute {
    started: Instant,
    recorded: usize,
    /// So that refused changes are not hidden among refused calls, nor one project's among another's.
    counters: HashMap<Kind, Arc<Record>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Kind {
    action: Arc<str>,
    outcome: &'static str,
    project: Option<ProjectId>,
}

impl Refusals {
    /// Gives the record that is to count this refusal, or `None` when it gets its own.
    pub fn counter_for(
        &self,
        holder: Digest,
        refusal: &Record,
        ids: &RecordIds,
        now: Instant,
    ) -> Option<Arc<Record>> {
        let Minutes { of_keys, of_orgs } = &mut *self.0.lock();
        let of_key = current(of_keys, holder, now);
        let of_org = current(of_orgs, refusal.scope.org.clone(), now);
        if of_key.recorded < RECORDED_A_KEY && of_org.recorded < RECORDED_AN_ORG {
            of_key.recorded += 1;
            of_org.recorded += 1;
            return None;
        }
        Some(of_key.counter(refusal, ids))
    }

    /// For what never gets a record of its own.
    pub fn counter_of(
        &self,
        subject: Digest,
        record: &Record,
        ids: &RecordIds,
        now: Instant,
    ) -> Arc<Record> {
        current(&mut self.0.lock().of_keys, subject, now).counter(record, ids)
    }
}

impl Minute {
    fn counter(&mut self, record: &Record, ids: &RecordIds) -> Arc<Record> {
        let mut kind = Kind {
            action: Arc::clone(&record.action),
            outcome: record.outcome.as_str(),
            project: Some(record.scope.project.clone()),
        };
        if self.counters.len() >= COUNTERS_BY_PROJECT && !self.counters.contains_key(&kind) {
            kind.project = None;
        }
        // An id of its own, as the record's may have a row that is still to be deleted.
        let start = || {
            Arc::new(Record {
                id: ids.next(time::since_epoch()),
                ..record.clone()
            })
        };
        Arc::clone(self.counters.entry(kind).or_insert_with(start))
    }
}

fn current<K: Eq + std::hash::Hash>(
    minutes: &mut HashMap<K, Minute>,
    key: K,
    now: Instant,
) -> &mut Minute {
    let is_over = |minute: &Minute| now.duration_since(minute.started) >= MINUTE;
    if minutes.len() == minutes.capacity() {
        minutes.retain(|_, minute| !is_over(minute));
    }
    let fresh = || Minute {
        started: now,
        recorded: 0,
        counters: HashMap::new(),
    };
    let minute = minutes.entry(key).or_insert_with(fresh);
    if is_over(minute) {
        *minute = fresh();
    }
    minute
}
