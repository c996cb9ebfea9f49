//! What guests have lately written.

use std::collections::BTreeSet;
use std::sync::Arc;

use toolbay_model::{InstallId, OrgId, ProjectId, RecordId, boxed};

use super::LedgerDatabase;
use crate::database::sql;
use crate::value::Rows;
use crate::{Result, handle};

#[derive(Debug, Clone)]
pub struct LogLine {
    pub install: InstallId,
    pub org: OrgId,
    pub id: RecordId,
    pub time_ms: i64,
    /// A listing has neither this nor a request.
    pub project: Option<ProjectId>,
    pub request_id: Option<Arc<str>>,
    pub level: String,
    pub message: String,
    /// Its call failed.
    pub is_of_failure: bool,
}

handle!(
    /// The latest lines of each install's log.
    LogStore,
    LedgerDatabase
);

impl LogStore {
    /// Of each install and org it leaves the newest `kept`, and the newest `kept_of_failures`.
    /// A line that is there already becomes one of a failure.
    #[boxed]
    pub async fn add_log_lines(
        &self,
        lines: &[LogLine],
        kept: usize,
        kept_of_failures: usize,
    ) -> Result<()> {
        let add = lines.iter().map(|line| {
            sql!(
                "INSERT INTO guest_logs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
                 ON CONFLICT (install, org, id) DO UPDATE SET of_failure = 1",
                line.install,
                line.org,
                line.id,
                line.time_ms,
                line.project,
                line.request_id,
                line.level,
                line.message,
                line.is_of_failure,
            )
        });
        let logs: BTreeSet<_> = lines
            .iter()
            .map(|line| (&line.install, &line.org, line.is_of_failure))
            .collect();
        let trim = logs.into_iter().map(|(install, org, is_of_failure)| {
            sql!(
                "DELETE FROM guest_logs WHERE install = $1 AND org = $2 AND of_failure = $3 AND id <=
                 (SELECT id FROM guest_logs WHERE install = $1 AND org = $2 AND of_failure = $3 ORDER BY id DESC LIMIT 1 OFFSET $4)",
                install,
                org,
                is_of_failure,
                if is_of_failure {
                    kept_of_failures
                } else {
                    kept
                },
            )
        });
        self.store
            .database
            .write_all(add.chain(trim).collect())
            .await
            .map(drop)
    }

    /// Newest first.
    #[boxed]
    pub async fn log_lines(
        &self,
        install: &InstallId,
        org: &OrgId,
        project: Option<&ProjectId>,
        request_id: Option<&str>,
    ) -> Result<Vec<LogLine>> {
        let mut statement = sql!(
            "SELECT * FROM guest_logs WHERE install = $1 AND org = $2",
            install,
            org
        );
        statement.and_equals("project", project);
        statement.and_equals("request_id", request_id);
        statement.append(" ORDER BY id DESC");
        self.store.database.scan(statement).await?.read_all(|row| {
            Ok(LogLine {
                install: row.take()?,
                org: row.take()?,
                id: row.take()?,
                time_ms: row.take()?,
                project: row.take()?,
                request_id: row.take()?,
                level: row.take()?,
                message: row.take()?,
                is_of_failure: row.take()?,
            })
        })
    }

    #[boxed]
    pub async fn prune_log_lines(&self, before_ms: i64, of_failures_before_ms: i64) -> Result<()> {
        let text = "DELETE FROM guest_logs WHERE time < $2 OR (time < $1 AND of_failure = 0)";
        self.store
            .database
            .write(sql!(text, before_ms, of_failures_before_ms))
            .await
            .map(drop)
    }
}
