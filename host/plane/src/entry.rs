//! Exactly one record for each attempt: durable before its first outside effect, and complete before its reply.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;
use toolbay_model::policy::{Budget, Period};
use toolbay_model::{
    Caller, Code, Error, Install, Outcome, Record, RecordId, Result, excerpt, time,
};
use toolbay_store::{Ledger, RepeatEnding};

use crate::{Plane, built_in};

const MAX_RESOURCE_CHARACTERS: usize = 160;

/// How an attempt ended.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub outcome: Outcome,
    pub status: u16,
    pub code: Option<Code>,
}

impl Verdict {
    pub fn refused(code: Code) -> Self {
        Self {
            outcome: code.outcome(),
            status: code.status(),
            code: Some(code),
        }
    }
}

/// The record of a call or a change under way.
pub(crate) struct Entry {
    pub id: RecordId,
    record: Mutex<Record>,
    started: Instant,
    opened: OnceCell<Result<()>>,
    source: OnceLock<&'static str>,
}

impl Entry {
    pub fn new(
        plane: &Plane,
        caller: &Caller,
        action: &str,
        resource: &str,
        request_id: Arc<str>,
        parent: Option<RecordId>,
    ) -> Self {
        let now = time::since_epoch();
        let id = plane.replica.next_id(now);
        let record = Record {
            id,
            time_ms: time::to_ms(now),
            scope: caller.scope().clone(),
            actor: caller.identity().user.clone(),
            auth: Arc::clone(&caller.identity().auth),
            action: action.into(),
            resource: excerpt(resource, MAX_RESOURCE_CHARACTERS),
            request_id,
            parent,
            install: None,
            outcome: Outcome::Unknown,
            status: 0,
            code: None,
            duration_ms: 0,
            metered: false,
            cents: 0,
            details: Map::new(),
        };
        Self {
            id,
            record: Mutex::new(record),
            started: Instant::now(),
            opened: OnceCell::new(),
            source: OnceLock::new(),
        }
    }

    pub fn resolved_to(&self, install: &Install) {
        self.record.lock().install = Some(install.id.clone());
        self.source.get_or_init(|| {
            built_in::named(&install.source.name)
                .map_or("other", |built_in| built_in.source.name.as_str())
        });
    }

    /// One of a few words, as teams can mount any number of sources.
    pub fn kind_of_source(&self) -> &'static str {
        self.source.get().unwrap_or(&"none")
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Whether the store may hold something in its name.
    pub fn was_opened(&self) -> bool {
        self.opened.initialized()
    }

    pub fn rename(&self, resource: &str) {
        self.record.lock().resource = excerpt(resource, MAX_RESOURCE_CHARACTERS);
    }

    pub fn note(&self, name: &str, value: impl Into<Value>) {
        self.record
            .lock()
            .details
            .insert(name.to_owned(), value.into());
    }

    /// The guest is about to start, so the call counts as a unit however it ends.
    pub fn meter(&self, cents: i64) {
        let mut record = self.record.lock();
        (record.metered, record.cents) = (true, cents);
    }

    pub fn is_metered(&self) -> bool {
        self.record.lock().metered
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
    pub async fn open(&self, ledger: &Ledger) -> Result<()> {
        self.opened
            .get_or_init(async || Ok(ledger.open(&self.in_flight()).await?))
            .await
            .clone()
    }

    /// Takes this call's place in each budget, or refuses it. Comes before any `open`.
    pub async fn hold(&self, ledger: &Ledger, budgets: &[&Budget], fee_cents: i64) -> Result<()> {
        let record = self.in_flight();
        let held = ledger.open_within(&record, budgets, fee_cents).await;
        if !matches!(held, Ok(false)) {
            return self
                .opened
                .get_or_init(async || Ok(held.map(drop)?))
                .await
                .clone();
        }
        for budget in budgets {
            if budgets.len() == 1 || !ledger.has_room(&record, budget, fee_cents).await? {
                return Err(exceeded(budget));
            }
        }
        Err(Code::BudgetExceeded
            .because("calls in flight held the rest of a budget: nothing ran, so try again"))
    }

    /// Why the call was denied its outside effects, if it was.
    pub fn failure_to_open(&self) -> Option<Error> {
        self.opened.get()?.clone().err()
    }

    pub async fn close(
        &self,
        ledger: &Ledger,
        verdict: Verdict,
        repeat: Option<RepeatEnding>,
    ) -> Result<()> {
        let record = Record {
            duration_ms: time::to_ms(self.started.elapsed()),
            outcome: verdict.outcome,
            status: verdict.status,
            code: verdict.code.map(|code| code.as_str().to_owned()),
            ..self.record.lock().clone()
        };
        ledger.close(&record, repeat).await.map_err(|cause| {
            let error = Error::from(cause);
            let may_have_run = matches!(self.opened.get(), Some(Ok(())));
            let what = if may_have_run {
                "it may have run, and its result is withheld"
            } else {
                "it had no effect"
            };
            error
                .code
                .because(format!("the call cannot be recorded, as {error}; {what}"))
        })
    }
}

fn exceeded(
    Budget {
        project,
        period,
        calls,
        cents,
    }: &Budget,
) -> Error {
    let whose = project.as_ref().map_or_else(
        || "your org".to_owned(),
        |project| format!("project `{project}`"),
    );
    let limits = [
        calls.map(|calls| format!("{calls} calls")),
        cents.map(|cents| format!("{cents} cents")),
    ];
    let limits = limits
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" or ");
    let period = match period {
        Period::Day => "a day (UTC)",
        Period::Month => "a month (UTC)",
        Period::Total => "in all",
    };
    Code::BudgetExceeded.because(format!(
        "{whose} has used its budget of {limits} {period}: an admin can see it at GET /v1/tools/policy"
    ))
}
