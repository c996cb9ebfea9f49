//! The audit log as admins read it, and the record of each change.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolbay_model::{Admin, Caller, Outcome, ProjectId, Record, Result, time};
use toolbay_store::AuditFilter;
use tracing::Instrument;

use crate::entry::{Entry, Verdict};
use crate::page::Window;
use crate::{Page, Plane, internal};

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
pub struct Note {
    pub resource: Option<String>,
    pub details: Map<String, Value>,
}

impl Plane {
    /// The org's records, newest first.
    pub async fn audit(
        &self,
        admin: &Admin,
        query: AuditQuery,
        window: &Window,
    ) -> Result<Page<Record>> {
        let AuditQuery {
            project,
            action,
            only_changes,
            resource,
            outcome,
            actor,
        } = query;
        let (project, (from, before)) = (admin.visible_project(project)?, window.bounds()?);
        let filter = AuditFilter {
            project,
            action,
            only_changes,
            resource,
            outcome,
            actor,
            from,
            before,
        };
        let records = self
            .stores
            .ledger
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
        change: impl Future<Output = (T, Verdict, Note)> + Send + 'static,
    ) -> Result<T> {
        let (plane, entry) = (
            Arc::clone(self),
            Entry::new(self, caller, action, resource, request_id, None),
        );
        let recorded = async move {
            let ledger = &plane.stores.ledger;
            entry
                .open(ledger)
                .await
                .inspect_err(|_| plane.replica.abandon(entry.id))?;
            let (reply, verdict, note) = change.await;
            note.resource.inspect(|resource| entry.rename(resource));
            note.details
                .into_iter()
                .for_each(|(name, value)| entry.note(&name, value));
            // The change is made, and its reply may hold a key that is shown only once. The record becomes `unknown`.
            if entry.close(ledger, verdict, None).await.is_err() {
                plane.replica.abandon(entry.id);
            }
            Ok(reply)
        };
        self.calls
            .spawn(recorded.in_current_span())
            .await
            .map_err(internal)?
    }

    pub(crate) async fn prune_audit(&self) -> Result<()> {
        let Some(kept) = self.accounting.retention else {
            return Ok(());
        };
        let oldest =
            i64::try_from(time::since_epoch().saturating_sub(kept).as_micros()).unwrap_or(0);
        Ok(self
            .stores
            .ledger
            .prune(toolbay_model::RecordId::at(oldest))
            .await?)
    }
}
