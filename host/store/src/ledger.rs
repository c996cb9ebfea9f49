//! The audit log, which is also the meter.

use toolbay_model::{OrgId, Outcome, ProjectId, Record, RecordId, Scope};

use crate::Result;
use crate::database::{Database, sql};
use crate::value::{Row, Rows};

pub struct Ledger {
    database: Box<dyn Database>,
}

/// An empty field matches everything.
#[derive(Debug, Default)]
pub struct AuditFilter {
    pub project: Option<ProjectId>,
    pub action: Option<String>,
    pub resource: Option<String>,
    pub outcome: Option<Outcome>,
    pub actor: Option<String>,
    pub from: Option<RecordId>,
    pub before: Option<RecordId>,
}

impl Ledger {
    pub(crate) fn new(database: Box<dyn Database>) -> Self {
        Self { database }
    }

    /// Closes what a crash left in flight, as `unknown`. Gives how many, and the newest id.
    pub async fn recover(&self) -> Result<(usize, Option<RecordId>)> {
        let closed =
            self.database.write(sql!("UPDATE records SET in_flight = 0 WHERE in_flight = 1 RETURNING id")).await?;
        Ok((closed.len(), self.newest().await?))
    }

    pub async fn newest(&self) -> Result<Option<RecordId>> {
        self.database.lookup(sql!("SELECT id FROM records ORDER BY id DESC LIMIT 1")).await?.read_first(Row::take)
    }

    /// Writes a record, or completes one that was written in flight.
    pub async fn write(&self, record: &Record, in_flight: bool) -> Result<()> {
        let statement = sql!(
            "INSERT INTO records (id, time, org, project, actor, auth, action, resource, request_id, parent, install,
                                  outcome, status, code, duration_ms, kind, in_flight)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
             ON CONFLICT (id) DO UPDATE SET outcome = $12, status = $13, code = $14, duration_ms = $15, kind = $16, in_flight = $17
             WHERE records.in_flight = 1",
            record.id,
            record.time_ms,
            record.scope.org,
            record.scope.project,
            record.actor,
            record.auth,
            record.action,
            record.resource,
            record.request_id,
            record.parent,
            record.install,
            record.outcome,
            record.status,
            record.code,
            record.duration_ms,
            record.metered.then_some("call"),
            in_flight,
        );
        self.database.write(statement).await.map(drop)
    }

    /// Finished records, newest first.
    pub async fn search(&self, org: &OrgId, filter: &AuditFilter, limit: usize) -> Result<Vec<Record>> {
        let statement = sql!(
            "SELECT id, time, org, project, actor, auth, action, resource, request_id, parent, install, outcome, status,
                    code, duration_ms, kind
             FROM records
             WHERE org = $1 AND id >= $2 AND id < $3 AND in_flight = 0
               AND project = COALESCE($4, project) AND action = COALESCE($5, action) AND resource = COALESCE($6, resource)
               AND outcome = COALESCE($7, outcome) AND actor = COALESCE($8, actor)
             ORDER BY id DESC LIMIT $9",
            org,
            filter.from.unwrap_or(RecordId(i64::MIN)),
            filter.before.unwrap_or(RecordId(i64::MAX)),
            filter.project,
            filter.action,
            filter.resource,
            filter.outcome,
            filter.actor,
            limit,
        );
        self.database.scan(statement).await?.read_all(|row| {
            Ok(Record {
                id: row.take()?,
                time_ms: row.take()?,
                scope: Scope { org: row.take()?, project: row.take()? },
                actor: row.take()?,
                auth: row.take()?,
                action: row.take()?,
                resource: row.take()?,
                request_id: row.take()?,
                parent: row.take()?,
                install: row.take()?,
                outcome: row.take()?,
                status: row.take()?,
                code: row.take()?,
                duration_ms: row.take()?,
                metered: row.take::<Option<String>>()?.is_some(),
            })
        })
    }
}
