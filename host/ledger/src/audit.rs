//! The audit log as admins read it, and the record of each change.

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
    Admin, Caller, Code, Effect, Error, Outcome, Page, ProjectId, Record, RecordId, Result, boxed,
    time,
};
use toolbay_store::{AuditFilter, RecordStore};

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
pub struct AuditQuery {
    pub project: Option<ProjectId>,
    pub action: Option<String>,
    #[serde(skip)]
    pub only_changes: bool,
    pub resource: Option<String>,
    pub outcome: Option<Outcome>,
    pub actor: Option<String>,
}

/// What a change turned out to be. Never a secret, a config or code.
#[derive(Debug, Default, Clone)]
pub struct ChangeNote {
    pub resource: Option<String>,
    pub details: Map<String, Value>,
}

/// The audit log, which is also the meter.
pub struct Records {
    pub(crate) store: RecordStore,
    pub(crate) replica: Arc<Replica>,
    pub(crate) settings: RecordSettings,
    pub(crate) refusals: Refusals,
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
            tasks: tasks.clone(),
        });
        tasks.repeat(PRUNE_INTERVAL, &records, |records| async move {
            records.prune().await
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
            resource: query.resource,
            outcome: query.outcome,
            actor: query.actor,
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
