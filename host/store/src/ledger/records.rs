use toolbay_model::policy::Budget;
use toolbay_model::{
    CALL_ACTION, InstallId, NamedVersion, OrgId, Outcome, ProjectId, Record, RecordId, Scope, boxed,
};

use super::usage::{self, Unit};
use super::{IdempotencyEnding, LedgerDatabase, Period, WriteOptions};
use crate::database::{Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

/// Few enough that calls do not wait long behind their deletion.
const PRUNED_AT_ONCE: usize = 2000;

macro_rules! columns {
    () => {
        "id, time, org, project, actor, auth, action, resource, request_id, parent, install, outcome, status, code,
         duration_ms, kind, cents, details, source, install_name, version, cause"
    };
}

macro_rules! insert {
    ($rest:literal) => {
        concat!(
            "INSERT INTO records (",
            columns!(),
            ", in_flight) SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, ",
            "$19, $20, $21, $22, ",
            $rest
        )
    };
}

/// An empty field matches everything.
#[derive(Debug, Default)]
pub struct AuditFilter {
    pub project: Option<ProjectId>,
    pub action: Option<String>,
    pub only_changes: bool,
    /// Leaves out nested calls.
    pub only_outermost: bool,
    pub resource: Option<String>,
    pub outcome: Option<Outcome>,
    pub actor: Option<String>,
    pub request_id: Option<String>,
    pub period: Period,
}

fn with_values(text: &'static str, record: &Record) -> Statement {
    let version = record.version.as_ref();
    sql!(
        text,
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
        record.cents,
        (!record.details.is_empty()).then_some(Json(&record.details)),
        version.map(|version| &version.source),
        version.map(|version| &version.install),
        version.map(|version| version.number),
        record.cause,
    )
}

fn read(row: &mut Row) -> Result<Record> {
    Ok(Record {
        id: row.take()?,
        time_ms: row.take()?,
        scope: Scope {
            org: row.take()?,
            project: row.take()?,
        },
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
        cents: row.take()?,
        details: row
            .take::<Option<Json<_>>>()?
            .map(|Json(details)| details)
            .unwrap_or_default(),
        version: read_version(row)?,
        cause: row.take()?,
        count: row.take()?,
    })
}

fn read_version(row: &mut Row) -> Result<Option<NamedVersion>> {
    Ok(match (row.take()?, row.take()?, row.take()?) {
        (Some(source), Some(install), Some(number)) => Some(NamedVersion {
            source,
            install,
            number,
        }),
        _ => None,
    })
}

handle!(
    /// The audit records, and their sums.
    RecordStore,
    LedgerDatabase
);

impl RecordStore {
    #[boxed]
    pub async fn newest(&self) -> Result<Option<RecordId>> {
        self.store
            .database
            .lookup(sql!("SELECT id FROM records ORDER BY id DESC LIMIT 1"))
            .await?
            .read_first(Row::take)
    }

    /// Fails while the latest records could not be written, and nothing can be.
    #[boxed]
    pub async fn check_writable(&self) -> Result<()> {
        if self.store.batcher.has_failed() {
            let probe = sql!(
                "INSERT INTO leases (name, holder, expires_at) VALUES ('probe', '', 0)
             ON CONFLICT (name) DO UPDATE SET expires_at = leases.expires_at + 1"
            );
            self.store.batcher.write(vec![probe], None).await?;
        }
        Ok(())
    }

    /// Queues the writing of a record as in flight, ahead of any later write.
    pub fn open(&self, record: &Record) -> impl Future<Output = Result<()>> + use<> {
        let text = insert!("1 WHERE 1 = 1 ON CONFLICT (id) DO NOTHING");
        self.store
            .batcher
            .write(vec![with_values(text, record)], None)
    }

    /// Opens a call's record if every budget has room for it beside the calls in flight, and gives whether it did.
    /// So the record is the hold, and ends with it.
    #[boxed]
    pub async fn open_within(
        &self,
        record: &Record,
        budgets: &[Budget],
        fee_cents: i64,
    ) -> Result<bool> {
        let mut statement = with_values(insert!("1 WHERE 1 = 1"), record);
        for budget in budgets {
            usage::and_has_room(&mut statement, record, budget, fee_cents);
        }
        statement.append(" RETURNING id");
        let lock = "INSERT INTO budget_locks (org, record) VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET record = $2";
        Ok(!self
            .store
            .database
            .write_all(vec![sql!(lock, record.scope.org, record.id), statement])
            .await?
            .is_empty())
    }

    /// Queues a record's end, its unit and its idempotency key's result, for one commit. Once for each record.
    pub fn close(
        &self,
        record: &Record,
        key: Option<IdempotencyEnding>,
        options: WriteOptions,
    ) -> impl Future<Output = Result<()>> + use<> {
        let text = insert!("0 WHERE 1 = 1 ON CONFLICT (id) DO UPDATE SET resource = $8, outcome = $12, status = $13, code = $14,
             duration_ms = $15, kind = $16, cents = $17, details = $18,
             install = $11, source = $19, install_name = $20, version = $21, cause = $22, in_flight = 0");
        let mut statements = vec![with_values(text, record)];
        statements.extend(key.map(|key| key.statement(record.id)));
        self.store
            .batcher
            .write_with(statements, Unit::of(record), options)
    }

    /// Ends a refusal by adding one to the count of `counter`, which it starts if it is the first.
    #[boxed]
    pub async fn count_refusal(
        &self,
        counter: &Record,
        opened: Option<RecordId>,
        key: Option<(IdempotencyEnding, RecordId)>,
    ) -> Result<()> {
        let mut statements = Vec::new();
        statements.extend(opened.map(|id| sql!("DELETE FROM records WHERE id = $1", id)));
        statements.extend(key.map(|(key, record)| key.statement(record)));
        statements.push(with_values(
            insert!("0 WHERE 1 = 1 ON CONFLICT (id) DO NOTHING"),
            counter,
        ));
        statements.push(sql!(
            "UPDATE records SET count = COALESCE(count, 0) + 1 WHERE id = $1",
            counter.id
        ));
        self.store.batcher.write(statements, None).await
    }

    /// Finished records, newest first.
    #[boxed]
    pub async fn search(
        &self,
        org: &OrgId,
        filter: &AuditFilter,
        limit: usize,
    ) -> Result<Vec<Record>> {
        // `|| ''` keeps a planner from reading all of the org's records in place of the few of one request.
        let of_org = if filter.request_id.is_some() {
            "org || ''"
        } else {
            "org"
        };
        let text = format!(
            "SELECT {}, count FROM records WHERE {of_org} = $1 AND in_flight = 0",
            columns!()
        );
        let mut statement = sql!(text, org, limit);
        statement.and_equals("request_id", filter.request_id.as_ref());
        self.ending_by_id(org, filter.period)
            .await?
            .narrow(&mut statement, "time");
        statement.and_equals("project", filter.project.as_ref());
        statement.and_equals("action", filter.action.as_ref());
        statement.and_equals("resource", filter.resource.as_ref());
        statement.and_equals("outcome", filter.outcome);
        statement.and_equals("actor", filter.actor.as_ref());
        if filter.only_outermost {
            statement.append(" AND parent IS NULL");
        }
        // Spelled as the index is, which finds the few changes among the many calls.
        if filter.only_changes
            || filter
                .action
                .as_ref()
                .is_some_and(|action| action != CALL_ACTION)
        {
            statement.append(" AND action <> 'tools.call'");
        }
        statement.append(" ORDER BY id DESC LIMIT $2");
        self.store.database.scan(statement).await?.read_all(read)
    }

    #[boxed]
    pub async fn record(&self, org: &OrgId, id: RecordId) -> Result<Option<Record>> {
        let text = concat!(
            "SELECT ",
            columns!(),
            ", count FROM records WHERE id = $1 AND org = $2 AND in_flight = 0"
        );
        self.store
            .database
            .lookup(sql!(text, id, org))
            .await?
            .read_first(read)
    }

    /// The latest call of that install that ran and failed.
    #[boxed]
    pub async fn last_failure(
        &self,
        org: &OrgId,
        install: &InstallId,
        project: Option<&ProjectId>,
    ) -> Result<Option<Record>> {
        // Spelled as the index is.
        let text = concat!(
            "SELECT ",
            columns!(),
            ", count FROM records WHERE org = $1 AND install = $2 AND cause IS NOT NULL AND kind = 'call'"
        );
        let mut statement = sql!(text, org, install);
        statement.and_equals("project", project);
        statement.append(" ORDER BY id DESC LIMIT 1");
        self.store.database.scan(statement).await?.read_first(read)
    }

    /// The same period with a last id, so that a search need not go through every later record.
    async fn ending_by_id(&self, org: &OrgId, period: Period) -> Result<Period> {
        let Some(before_ms) = period.before_ms else {
            return Ok(period);
        };
        // Spelled as the index is.
        let text = "SELECT MAX(id) + 1 FROM records WHERE org = $1 AND time < $2 AND id / 4096000 + 1735689600000 > time";
        let ahead: Option<RecordId> = self
            .store
            .database
            .scan(sql!(text, org, before_ms))
            .await?
            .read_first(Row::take)?
            .flatten();
        let on_time = Period::first_id_at(before_ms);
        let end = ahead.map_or(on_time, |ahead| ahead.max(on_time));
        Ok(Period {
            before_id: Some(period.before_id.map_or(end, |cursor| cursor.min(end))),
            ..period
        })
    }

    /// Deletes the finished records from before then. Their sums stay.
    #[boxed]
    pub async fn prune(&self, before: RecordId) -> Result<()> {
        let text = "DELETE FROM records WHERE id IN (SELECT id FROM records WHERE id < $1 AND in_flight = 0 ORDER BY id LIMIT $2)
                    RETURNING 1";
        while self
            .store
            .database
            .write(sql!(text, before, PRUNED_AT_ONCE))
            .await?
            .len()
            == PRUNED_AT_ONCE
        {}
        Ok(())
    }
}
