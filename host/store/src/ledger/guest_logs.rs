//! What guests have lately written.

use std::collections::BTreeSet;
use std::sync::Arc;

use toolbay_model::{InstallId, OrgId, ProjectId, RecordId, boxed};

use super::LedgerDatabase;
use crate::database::sql;
use crate::value::Rows;
use crate::{Result, handle};

#[derive(Debug)]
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
}

handle!(
    /// The latest lines of each install's log.
    LogStore,
    LedgerDatabase
);

impl LogStore {
    /// Leaves the newest `kept` of each install and org.
    #[boxed]
    pub async fn add_log_lines(&self, lines: &[LogLine], kept: usize) -> Result<()> {
        let add = lines.iter().map(
            |LogLine {
                 install,
                 org,
                 id,
                 time_ms,
                 project,
                 request_id,
                 level,
                 message,
             }| {
                sql!(
                    "INSERT INTO guest_logs VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                    install,
                    org,
                    id,
                    time_ms,
                    project,
                    request_id,
                    level,
                    message
                )
            },
        );
        let trim = "DELETE FROM guest_logs WHERE install = $1 AND org = $2
                    AND id <= (SELECT id FROM guest_logs WHERE install = $1 AND org = $2 ORDER BY id DESC LIMIT 1 OFFSET $3)";
        let logs: BTreeSet<_> = lines
            .iter()
            .map(|line| (&line.install, &line.org))
            .collect();
        let statements = add
            .chain(
                logs.into_iter()
                    .map(|(install, org)| sql!(trim, install, org, kept)),
            )
            .collect();
        self.store.database.write_all(statements).await.map(drop)
    }

    /// Newest first.
    #[boxed]
    pub async fn log_lines(
        &self,
        install: &InstallId,
        org: &OrgId,
        project: Option<&ProjectId>,
    ) -> Result<Vec<LogLine>> {
        let mut statement = sql!(
            "SELECT * FROM guest_logs WHERE install = $1 AND org = $2",
            install,
            org
        );
        statement.and_equals("project", project);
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
            })
        })
    }

    #[boxed]
    pub async fn prune_log_lines(&self, before_ms: i64) -> Result<()> {
        self.store
            .database
            .write(sql!("DELETE FROM guest_logs WHERE time < $1", before_ms))
            .await
            .map(drop)
    }
}
