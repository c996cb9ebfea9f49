//! The audit log as admins read it, and the record of each change.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolbay_limits::Tasks;
use toolbay_model::{
    Admin, Caller, Code, Effect, Error, OrgId, Outcome, Page, ProjectId, Record, RecordId, Result,
    boxed, excerpt, time,
};
use toolbay_store::{AuditFilter, RecordStore};

use crate::health::{self, UnwrittenHealth};
use crate::refusals::Refusals;
use crate::{RecordOutcome, Replica, Window};

const PRUNE_INTERVAL: Duration = Duration::from_hours(1);

pub struct RecordSettings {
    /// For each call that reaches its source.
    pub fee_cents: i64,
    /// How long audit records are kept. `None` is for ever.
    pub retention: Option<Duration>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditQuery {
    pub project: Option<ProjectId>,
    pub action: Option<String>,
    #[serde(skip)]
    pub only_changes: bool,
    pub resource: Option<String>,
    pub outcome: Option<Outcome>,
    pub actor: Option<String>,
    pub request_id: Option<String>,
}

/// What a change turned out to be. Never a secret, a config or code.
#[derive(Debug, Default, Clone)]
pub struct ChangeNote {
    pub resource: Option<String>,
    pub details: Map<String, Value>,
}

pub struct RecordInContext {
    pub record: Record,
    /// The calls that it made, and theirs, oldest first.
    pub nested: Vec<Record>,
    /// What else has its request's id and is nested in nothing, oldest first.
    pub others: Vec<Record>,
}

/// The audit log, which is also the meter.
pub struct Records {
    pub(crate) store: RecordStore,
    pub(crate) replica: Arc<Replica>,
    pub(crate) settings: RecordSettings,
    pub(crate) refusals: Refusals,
    pub(crate) health: UnwrittenHealth,
    tasks: Tasks,
}

impl Records {
    #[boxed]
    pub async fn start(
        store: RecordStore,
        replica: Arc<Replica>,
        settings: RecordSettings,
        tasks: &Tasks,
    ) -> Result<Arc<Self>> {
        if let Some(newest) = store.newest().await? {
            replica.ids().continue_after(newest);
        }
        let records = Arc::new(Self {
            store,
            replica,
            settings,
            refusals: Refusals::default(),
            health: UnwrittenHealth::default(),
            tasks: tasks.clone(),
        });
        tasks.repeat(PRUNE_INTERVAL, &records, |records| async move {
            records.prune_health().await?;
            records.prune().await
        });
        tasks.repeat(health::FLUSH_INTERVAL, &records, |records| async move {
            records.flush_health().await
        });
        Ok(records)
    }

    /// Whether the ledger answers, and records can be written.
    #[boxed]
    pub async fn check_ready(&self) -> Result<()> {
        self.store.newest().await?;
        Ok(self.store.check_writable().await?)
    }

    /// The org's records, newest first.
    #[boxed]
    pub async fn search(
        &self,
        admin: &Admin,
        query: AuditQuery,
        window: &Window,
    ) -> Result<Page<Record>> {
        let filter = AuditFilter {
            project: admin.visible_project(query.project)?,
            action: query.action,
            only_changes: query.only_changes,
            only_outermost: false,
            resource: query.resource,
            outcome: query.outcome,
            actor: query.actor,
            request_id: query.request_id,
            period: window.period()?,
        };
        let records = self
            .store
            .search(admin.org(), &filter, window.size() + 1)
            .await?;
        Ok(Page::cut(records.into_iter(), window.size(), |last| {
            last.id.to_string()
        }))
    }

    /// The record of that id or, for a request's id, the latest that is not of a nested call.
    #[boxed]
    pub async fn in_context(&self, admin: &Admin, id: &str) -> Result<RecordInContext> {
        let project = admin.visible_project(None)?;
        let mut by_id = None;
        if let Some(id) = RecordId::parse(id) {
            by_id = self.store.record(admin.org(), id).await?;
        }
        let by_id = by_id.filter(|record| {
            project
                .as_ref()
                .is_none_or(|own| *own == record.scope.project)
        });
        let filter = AuditFilter {
            project,
            request_id: Some(
                by_id
                    .as_ref()
                    .map_or(id, |record| &record.request_id)
                    .to_owned(),
            ),
            ..AuditFilter::default()
        };
        let of_request = self
            .store
            .search(admin.org(), &filter, Window::MAX_SIZE)
            .await?;
        let record = match by_id {
            Some(record) => Some(record),
            // It is older than its nested calls, which may be more than a page.
            None => {
                let outermost = AuditFilter {
                    only_outermost: true,
                    ..filter
                };
                self.store.search(admin.org(), &outermost, 1).await?.pop()
            }
        };
        let record = record.ok_or_else(|| {
            Code::NotFound.because(format!(
                "no record and no request has the id {:?} in this org: a call has its record once it has ended",
                excerpt(id, 128)
            ))
        })?;

        let is_another = |other: &&Record| other.parent.is_none() && other.id != record.id;
        let others = of_request
            .iter()
            .rev()
            .filter(is_another)
            .cloned()
            .collect();
        let mut family = BTreeSet::from([record.id]);
        let mut nested: Vec<_> = of_request.into_iter().rev().collect();
        nested.retain(|other| {
            other.parent.is_some_and(|parent| family.contains(&parent)) && family.insert(other.id)
        });
        Ok(RecordInContext {
            record,
            nested,
            others,
        })
    }

    #[boxed]
    pub async fn has_any_of(&self, org: &OrgId) -> Result<bool> {
        Ok(!self
            .store
            .search(org, &AuditFilter::default(), 1)
            .await?
            .is_empty())
    }

    /// For what may come in a loop. One record a minute counts all of that key, action and resource.
    #[boxed]
    pub async fn record_repeatable(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        action: &str,
        resource: &str,
        refusal: Option<&Error>,
    ) -> Result<()> {
        self.begin(caller, action, resource, request_id, None)
            .close_into_counter(refusal)
            .await
    }

    /// For a change that is made already, such as one that a host makes as it starts.
    #[boxed]
    pub async fn record_done(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        action: &str,
        note: ChangeNote,
    ) -> Result<()> {
        let record = self.begin(caller, action, "", request_id, None);
        record.describe_change(note);
        record
            .close(
                RecordOutcome::answered(Outcome::Ok, 200),
                Effect::Completed,
                None,
            )
            .await
    }

    /// Runs `change` between the opening and the closing of its record, in a task that no hang-up cuts short.
    pub async fn record_change<T: Send + 'static>(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        action: &str,
        resource: &str,
        change: BoxFuture<'static, (T, RecordOutcome, ChangeNote)>,
    ) -> Result<T> {
        let record = self.begin(caller, action, resource, request_id, None);
        let recorded = async move {
            if let Err(error) = record.open().await {
                record.abandon();
                return Err(error);
            }
            let (reply, outcome) = match AssertUnwindSafe(change).catch_unwind().await {
                Ok((reply, outcome, note)) => {
                    record.describe_change(note);
                    (Ok(reply), outcome)
                }
                Err(_) => (
                    Err(Error::internal("a change panicked")),
                    RecordOutcome::refused(Code::Internal),
                ),
            };
            // The change is made, and its reply may hold a key that is shown only once. So the reply
            // goes out even if the record cannot be closed, and the record becomes `unknown`.
            drop(record.close(outcome, Effect::Completed, None).await);
            reply
        };
        self.tasks.run_to_end(recorded).await?
    }

    async fn prune(&self) -> Result<()> {
        let Some(kept) = self.settings.retention else {
            return Ok(());
        };
        let oldest = time::since_epoch().saturating_sub(kept);
        let microseconds = i64::try_from(oldest.as_micros()).unwrap_or(0);
        Ok(self.store.prune(RecordId::at(microseconds)).await?)
    }
}
