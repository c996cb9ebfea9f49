//! Exactly one record for each attempt: durable before its first outside effect, and complete before its reply.

mod late_ends;
mod opening;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use toolbay_model::policy::{Budget, Period};
use toolbay_model::{
    Caller, Class, Code, Digest, Effect, Error, Identity, Install, NamedVersion, Outcome, Record,
    RecordId, Result, boxed, excerpt, time,
};
use toolbay_store::IdempotencyEnding;

use self::late_ends::LateEnds;
use self::opening::{Opened, Opening};
use crate::{ChangeNote, Records};

const MAX_RESOURCE_CHARACTERS: usize = 160;

/// How an attempt ended.
#[derive(Clone, Copy)]
pub struct RecordOutcome {
    pub outcome: Outcome,
    pub status: u16,
    pub code: Option<Code>,
}

impl RecordOutcome {
    pub fn answered(outcome: Outcome, status: u16) -> Self {
        Self {
            outcome,
            status,
            code: None,
        }
    }

    pub fn refused(code: Code) -> Self {
        Self {
            outcome: code.outcome(),
            status: code.status(),
            code: Some(code),
        }
    }

    fn write_in(self, record: &mut Record) {
        record.outcome = self.outcome;
        record.status = self.status;
        record.code = self.code.map(|code| code.as_str().to_owned());
    }
}

/// The record of a call or a change that is under way.
pub struct CallRecord {
    pub id: RecordId,
    records: Arc<Records>,
    identity: Identity,
    record: Mutex<Record>,
    parent: Option<Arc<Self>>,
    started: Instant,
    opening: Opening,
    late_ends: LateEnds,
    holds_budgets: AtomicBool,
    is_fault: AtomicBool,
}

impl Records {
    /// Nothing is written yet.
    pub fn begin(
        self: &Arc<Self>,
        caller: &Caller,
        action: &str,
        resource: &str,
        request_id: Arc<str>,
        parent: Option<Arc<CallRecord>>,
    ) -> CallRecord {
        let now = time::since_epoch();
        let id = self.replica.ids().next(now);
        let record = Record {
            id,
            time_ms: time::to_ms(now),
            scope: caller.scope().clone(),
            actor: caller.identity().user.clone(),
            auth: Arc::clone(&caller.identity().auth),
            action: action.into(),
            resource: excerpt(resource, MAX_RESOURCE_CHARACTERS),
            request_id,
            parent: parent.as_ref().map(|parent| parent.id),
            install: None,
            version: None,
            cause: None,
            outcome: Outcome::Unknown,
            status: 0,
            code: None,
            duration_ms: 0,
            metered: false,
            cents: 0,
            count: None,
            details: Map::new(),
        };

        CallRecord {
            id,
            records: Arc::clone(self),
            identity: caller.identity().clone(),
            record: Mutex::new(record),
            parent,
            started: Instant::now(),
            opening: Opening::default(),
            late_ends: LateEnds::default(),
            holds_budgets: AtomicBool::new(false),
            is_fault: AtomicBool::new(false),
        }
    }
}

impl CallRecord {
    /// For a call that was made under another name than the listed one.
    pub fn rename(&self, resource: &str) {
        self.record.lock().resource = excerpt(resource, MAX_RESOURCE_CHARACTERS);
    }

    pub fn resolved_to(&self, install: &Install) {
        let mut record = self.record.lock();
        record.install = Some(install.id.clone());
        record.version = Some(NamedVersion {
            source: install.source.name.clone(),
            install: install.name.clone(),
            number: install.version,
        });
    }

    pub fn version(&self) -> Option<NamedVersion> {
        self.record.lock().version.clone()
    }

    /// `cause` holds no value of the call's arguments. `is_fault` says that the install is to blame, and not the caller.
    pub fn failed_because(&self, cause: String, is_fault: bool) {
        self.record.lock().cause = Some(cause);
        self.is_fault.store(is_fault, Relaxed);
    }

    pub fn add_tokens(&self, count: u32) {
        let total = self.record.lock().tokens() + i64::from(count);
        self.note(Record::TOKENS, total);
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn note(&self, name: &str, value: impl Into<Value>) {
        self.record
            .lock()
            .details
            .insert(name.to_owned(), value.into());
    }

    pub(crate) fn describe_change(&self, note: ChangeNote) {
        let mut record = self.record.lock();
        if let Some(resource) = note.resource {
            record.resource = excerpt(&resource, MAX_RESOURCE_CHARACTERS);
        }
        record.details.extend(note.details);
    }

    /// The guest is about to start, so the call counts as a unit however it ends.
    pub fn meter(&self) {
        let mut record = self.record.lock();
        record.metered = true;
        record.cents = self.records.settings.fee_cents;
    }

    /// A crash leaves it like this, and such a call is not charged.
    fn in_flight(&self) -> Record {
        Record {
            metered: false,
            cents: 0,
            ..self.record.lock().clone()
        }
    }

    /// Comes before each outside effect. A call that has none is written once, by `close`.
    pub async fn open(&self) -> Result<()> {
        self.queue_opening()?.await
    }

    fn queue_opening(&self) -> Result<Opened> {
        self.opening.begin(|| {
            let earlier = self.queue_what_comes_first()?;
            let own = self.records.store.open(&self.in_flight());
            Ok(Box::pin(async {
                earlier.await?;
                Ok(own.await?)
            }))
        })
    }

    /// The parent's record, and the ends of its earlier calls. A write that is queued next can share their flush.
    fn queue_what_comes_first(&self) -> Result<impl Future<Output = Result<()>> + use<>> {
        let of_parent = match &self.parent {
            Some(parent) => Some((parent.queue_opening()?, parent.late_ends.stored())),
            None => None,
        };
        Ok(async {
            if let Some((opened, late_ends)) = of_parent {
                opened.await?;
                late_ends.await?;
            }
            Ok(())
        })
    }

    /// Takes this call's place in each budget, or refuses it. Comes before any `open`.
    #[boxed]
    pub async fn hold_budgets(&self, budgets: &[Budget]) -> Result<()> {
        // The write below passes the queue, and must not get ahead of these.
        self.queue_what_comes_first()?.await?;
        self.holds_budgets.store(true, Relaxed);
        let store = &self.records.store;
        let fee_cents = self.records.settings.fee_cents;
        let record = self.in_flight();
        let opened = match store.open_within(&record, budgets, fee_cents).await {
            Ok(true) => Ok(()),
            Err(error) => Err(error.into()),
            Ok(false) => {
                for budget in budgets {
                    if budgets.len() == 1 || !store.has_room(&record, budget, fee_cents).await? {
                        return Err(exceeded(budget));
                    }
                }
                return Err(Code::BudgetExceeded.because(
                    "calls in flight held the rest of a budget: nothing ran, so try again",
                ));
            }
        };
        self.opening.begin(|| Ok(Box::pin(async { opened })))?.await
    }

    /// Why the call was denied its outside effects, if it was.
    pub fn failure_to_open(&self) -> Option<Error> {
        self.opening.outcome()?.err()
    }

    /// Comes once, as it counts the call for its install's health.
    fn as_ended(&self, ending: RecordOutcome, effect: Effect) -> Record {
        let mut record = self.record.lock().clone();
        record.duration_ms = time::to_ms(self.started.elapsed());
        ending.write_in(&mut record);
        if ending.code.is_some() && effect.may_have_run() {
            record.details.insert("mayHaveRun".to_owned(), true.into());
        }

        self.records
            .health
            .count(&record, self.is_fault.load(Relaxed));
        record
    }

    /// For a call that has a result for a script. Its end is left to share a flush with the script's next write, if its
    /// record is stored already. Gives false if it has to be closed as any other.
    pub fn close_late(&self, ending: RecordOutcome, effect: Effect) -> bool {
        // Under a budget, the next call's first write passes the queue, and so cannot share the flush.
        let may_be_late =
            matches!(self.opening.outcome(), Some(Ok(()))) && !self.holds_budgets.load(Relaxed);
        let Some(script) = self.parent.as_ref().filter(|_| may_be_late) else {
            return false;
        };
        script.late_ends.add(|options| {
            let record = self.as_ended(ending, effect);
            let written = self.records.store.close(&record, None, options);
            let replica = Arc::clone(&self.records.replica);
            let id = self.id;
            Box::pin(async move { Ok(written.await.inspect_err(|_| replica.abandon(id))?) })
        })
    }

    /// Writes the record's end and its idempotency key's in one commit.
    #[boxed]
    pub async fn close(
        &self,
        ending: RecordOutcome,
        effect: Effect,
        key: Option<IdempotencyEnding>,
    ) -> Result<()> {
        let record = self.as_ended(ending, effect);
        let options = self.late_ends.close();
        let was_opened = self.opening.end();
        let holds_rows = was_opened || key.is_some();
        let parent = self.parent.as_deref().map(Self::queue_opening);
        let store = &self.records.store;
        let written = match self.counter_for(&record, ending) {
            Some(counter) => {
                let opened = was_opened.then_some(self.id);
                store
                    .count_refusal(&counter, opened, key.map(|key| (key, self.id)))
                    .await
            }
            None => store.close(&record, key, options).await,
        };
        if let Some(Ok(parent)) = parent {
            // The parent reads this outcome itself, and fails on it.
            drop(parent.await);
        }
        // A step that broke off may have left a payment or a key in its name.
        let broke_off = matches!(ending.code, Some(Code::StoreUnavailable | Code::Internal));
        if holds_rows && (broke_off || written.is_err()) {
            self.abandon();
        }
        let late_ends = self.late_ends.stored().await;
        late_ends
            .and(written.map_err(Error::from))
            .map_err(|error| {
                let reached_outside =
                    effect.may_have_run() && matches!(self.opening.outcome(), Some(Ok(())));
                let what = if reached_outside {
                    "it may have run, and its result is withheld"
                } else {
                    "it had no effect"
                };
                let mut unrecorded = error
                    .code
                    .because(format!("the call cannot be recorded, as {error}; {what}"));
                unrecorded.extra.may_have_run = reached_outside;
                unrecorded
            })
    }

    pub(crate) async fn close_into_counter(self, refusal: Option<&Error>) -> Result<()> {
        let mut record = self.record.into_inner();
        let ending = refusal.map_or(RecordOutcome::answered(Outcome::Ok, 200), |error| {
            RecordOutcome::refused(error.code)
        });
        ending.write_in(&mut record);
        record.cause = refusal.map(|error| error.detail.clone());

        let subject =
            Digest::of_parts(&[&record.auth, record.scope.org.as_str(), &record.resource]);
        let records = &self.records;
        let counter =
            records
                .refusals
                .counter_of(subject, &record, records.replica.ids(), Instant::now());
        Ok(records.store.count_refusal(&counter, None, None).await?)
    }

    /// A record that a charge, a payment, a recording or another record rests on always has its own row.
    fn counter_for(&self, record: &Record, ending: RecordOutcome) -> Option<Arc<Record>> {
        let is_refusal = ending
            .code
            .is_some_and(|code| !matches!(code.class(), Class::Source));
        let is_replay = record.details.contains_key("repeatOf");
        let has_ties = record.metered
            || record.details.contains_key("payment")
            || record.details.contains_key("recorded");
        if !(is_refusal || is_replay)
            || has_ties
            || matches!(ending.code, Some(Code::StoreUnavailable | Code::Internal))
        {
            return None;
        }
        self.records.refusals.counter_for(
            self.identity.holder(),
            record,
            self.records.replica.ids(),
            Instant::now(),
        )
    }

    /// Has whatever the store holds in its name closed later, once the store answers.
    pub(crate) fn abandon(&self) {
        self.records.replica.abandon(self.id);
    }
}

fn exceeded(budget: &Budget) -> Error {
    let whose = match &budget.project {
        Some(project) => format!("project `{project}`"),
        None => "your org".to_owned(),
    };
    let mut limits = Vec::new();
    limits.extend(budget.calls.map(|calls| format!("{calls} calls")));
    limits.extend(budget.cents.map(|cents| format!("{cents} cents")));
    let limits = limits.join(" or ");
    let period = match budget.period {
        Period::Day => "a day (UTC)",
        Period::Month => "a month (UTC)",
        Period::Total => "in all",
    };
    Code::BudgetExceeded.because(format!(
        "{whose} has used its budget of {limits} {period}: an admin can see it at GET /v1/tools/policy"
    ))
}
