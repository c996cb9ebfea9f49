//! What guests have lately written, for their org's admins. Lines reach the store within a second.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolbay_model::{Admin, Install, InstallId, OrgId, Result, Scope, Slug, excerpt, time};
use toolbay_store::LogLine;

use crate::Plane;

const LINES_KEPT: usize = 200;
const CHARACTERS_KEPT: usize = 2000;
const KEPT_FOR: Duration = Duration::from_hours(24);
/// So that a store that is away costs no more memory than this many logs.
const MAX_WAITING_LOGS: usize = 256;

#[derive(Default)]
pub(crate) struct WaitingLogs(Mutex<HashMap<(InstallId, OrgId), VecDeque<LogLine>>>);

impl Plane {
    /// `call` is `None` for a listing.
    pub(crate) fn keep_log_line(
        &self,
        install: &Install,
        call: Option<(&Scope, &Arc<str>)>,
        level: &str,
        message: &str,
    ) {
        let (org, now) = (
            call.map_or(&install.org, |(scope, _)| &scope.org).clone(),
            time::since_epoch(),
        );
        let (key, mut logs) = ((install.id.clone(), org.clone()), self.logs.0.lock());
        if logs.len() >= MAX_WAITING_LOGS && !logs.contains_key(&key) {
            return;
        }
        let lines = logs.entry(key).or_default();
        if lines.len() == LINES_KEPT {
            lines.pop_front();
        }
        lines.push_back(LogLine {
            install: install.id.clone(),
            org,
            id: self.replica.next_id(now),
            time_ms: time::to_ms(now),
            project: call.map(|(scope, _)| scope.project.clone()),
            request_id: call.map(|(_, id)| Arc::clone(id)),
            level: excerpt(level, 8),
            message: excerpt(message, CHARACTERS_KEPT),
        });
    }

    pub(crate) async fn store_log_lines(&self) -> Result<()> {
        let lines: Vec<_> = std::mem::take(&mut *self.logs.0.lock())
            .into_values()
            .flatten()
            .collect();
        if lines.is_empty() {
            Ok(())
        } else {
            Ok(self.stores.ledger.add_log_lines(&lines, LINES_KEPT).await?)
        }
    }

    pub(crate) async fn prune_log_lines(&self) -> Result<()> {
        Ok(self
            .stores
            .ledger
            .prune_log_lines(time::now_ms() - time::to_ms(KEPT_FOR))
            .await?)
    }

    /// Newest first. A shared install's lines from one org's calls are for its owner to ask for, by that org's name.
    pub async fn log_lines(
        &self,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
        org: Option<&OrgId>,
    ) -> Result<Vec<LogLine>> {
        let install = self
            .registry()
            .install(admin.org(), source, name, false)
            .await?
            .ok_or_else(|| crate::installs::not_found(source, name))?;
        self.store_log_lines().await?;
        Ok(self
            .stores
            .ledger
            .log_lines(
                &install.id,
                admin.whose(org)?,
                admin.identity().project.as_ref(),
            )
            .await?)
    }
}
