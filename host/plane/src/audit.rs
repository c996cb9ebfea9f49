//! Exactly one record for each attempt: durable before its first outside effect, and complete before
//! its reply.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::OnceCell;
use toolbay_model::{
    Admin, Caller, Code, Error, InstallId, Outcome, ProjectId, Record, RecordId, Result, excerpt, time,
};
use toolbay_store::{AuditFilter, Ledger};

use crate::page::bad_cursor;
use crate::{Page, Plane};

const CALL_ACTION: &str = "tools.call";
const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

pub(crate) struct RecordIds(Mutex<RecordId>);

impl RecordIds {
    pub async fn recover(ledger: &Ledger) -> Result<Self> {
        let (interrupted, newest) = ledger.recover().await?;
        if interrupted > 0 {
            tracing::warn!(
                calls = interrupted,
                "calls were in flight when toolbay last stopped; their outcome is `unknown`"
            );
        }
        Ok(Self(Mutex::new(newest.unwrap_or(RecordId(0)))))
    }

    fn next(&self, microseconds: i64) -> RecordId {
        let mut last = self.0.lock();
        *last = last.next(microseconds);
        *last
    }
}

/// The record of a call under way.
pub(crate) struct Entry {
    pub id: RecordId,
    record: Mutex<Record>,
    started: Instant,
    opened: OnceCell<Result<()>>,
}

impl Entry {
    pub fn new(plane: &Plane, caller: &Caller, name: &str, request_id: Arc<str>, parent: Option<RecordId>) -> Self {
        let now = time::since_epoch();
        let id = plane.record_ids.next(i64::try_from(now.as_micros()).unwrap_or(i64::MAX));
        let record = Record {
            id,
            time_ms: time::to_ms(now),
            scope: caller.scope().clone(),
            actor: caller.identity().user.clone(),
            auth: Arc::clone(&caller.identity().auth),
            action: CALL_ACTION.into(),
            resource: excerpt(name, 128),
            request_id,
            parent,
            install: None,
            outcome: Outcome::Unknown,
            status: 0,
            code: None,
            duration_ms: 0,
            metered: false,
        };
        Self { id, record: Mutex::new(record), started: Instant::now(), opened: OnceCell::new() }
    }

    pub fn resolved_to(&self, install: &InstallId) {
        self.record.lock().install = Some(install.clone());
    }

    /// The guest is about to start, so the call counts as a unit however it ends.
    pub fn meter(&self) {
        self.record.lock().metered = true;
    }

    /// Comes before each outside effect. A call that has none is written once, by `close`.
    pub async fn open(&self, ledger: &Ledger) -> Result<()> {
        let write = || async {
            // A crash leaves it like this, and such a call is not charged.
            let record = Record { metered: false, ..self.record.lock().clone() };
            Ok(ledger.write(&record, true).await?)
        };
        self.opened.get_or_init(write).await.clone()
    }

    /// Why the call was denied its outside effects, if it was.
    pub fn failure_to_open(&self) -> Option<Error> {
        self.opened.get()?.clone().err()
    }

    pub async fn close(&self, ledger: &Ledger, ending: Result<Outcome, &Error>) -> Result<()> {
        let mut record = self.record.lock().clone();
        record.duration_ms = time::to_ms(self.started.elapsed());
        (record.outcome, record.status, record.code) = match ending {
            Ok(outcome) => (outcome, 200, None),
            Err(error) => (error.code.outcome(), error.code.status(), Some(error.code.as_str().to_owned())),
        };
        ledger.write(&record, false).await.map_err(|cause| {
            let error = Error::from(cause);
            let may_have_run = matches!(self.opened.get(), Some(Ok(())));
            let what = if may_have_run { "it may have run, and its result is withheld" } else { "it had no effect" };
            error.code.because(format!("the call cannot be recorded, as {error}; {what}"))
        })
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct AuditQuery {
    pub project: Option<ProjectId>,
    pub action: Option<String>,
    pub resource: Option<String>,
    pub outcome: Option<Outcome>,
    pub actor: Option<String>,
    /// Unix seconds. Both ends are included.
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl Plane {
    /// The org's records, newest first.
    pub async fn audit(&self, admin: &Admin, query: AuditQuery) -> Result<Page<Record>> {
        let own_project = admin.identity().project.clone();
        if own_project.is_some() && query.project.is_some() && query.project != own_project {
            return Err(Code::Forbidden.because("this key is bound to a project, and sees only that project's records"));
        }
        let at_second = |seconds: i64| RecordId::at(seconds.saturating_mul(1_000_000));
        let cursor = query.cursor.map(|cursor| RecordId::parse(&cursor).ok_or_else(bad_cursor)).transpose()?;
        let filter = AuditFilter {
            project: own_project.or(query.project),
            action: query.action,
            resource: query.resource,
            outcome: query.outcome,
            actor: query.actor,
            from: query.since.map(at_second),
            before: query.until.map(|until| at_second(until.saturating_add(1))).into_iter().chain(cursor).min(),
        };
        let limit = query.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_PAGE).min(MAX_PAGE);
        let records = self.stores.ledger.search(admin.org(), &filter, limit + 1).await?;
        Ok(Page::cut(records.into_iter(), limit, |last| last.id.to_string()))
    }
}
