//! Tasks, calls that wait for an answer, and those answers.

use std::collections::HashMap;

use toolbay_model::{Digest, OrgId, RecordId, boxed, time};

use super::LedgerDatabase;
use crate::database::sql;
use crate::value::{Row, Rows};
use crate::{Result, handle};

const SWEPT_AT_ONCE: usize = 100;

/// `$1` is the owner, and `$2` the time.
macro_rules! select_tasks {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, is_task, running, cancelled, created_at, updated_at, expires_at, state FROM tasks
             WHERE owner = $1 AND (expires_at > $2 OR running = 1) ",
            $rest
        )
    };
}

pub struct TaskRow {
    pub id: String,
    pub name: String,
    pub is_task: bool,
    pub is_running: bool,
    pub is_cancelled: bool,
    pub created_at_ms: i64,
    pub updated_at_ms: i64,
    pub expires_at_ms: i64,
    pub state: Vec<u8>,
}

fn read(row: &mut Row) -> Result<TaskRow> {
    Ok(TaskRow {
        id: row.take()?,
        name: row.take()?,
        is_task: row.take()?,
        is_running: row.take()?,
        is_cancelled: row.take()?,
        created_at_ms: row.take()?,
        updated_at_ms: row.take()?,
        expires_at_ms: row.take()?,
        state: row.take()?,
    })
}

handle!(
    /// Tasks.
    TaskStore,
    LedgerDatabase
);

impl TaskStore {
    #[boxed]
    pub async fn add(
        &self,
        task: &TaskRow,
        org: &OrgId,
        owner: Digest,
        record: RecordId,
        bytes: usize,
    ) -> Result<()> {
        let statement = sql!(
            "INSERT INTO tasks (id, org, owner, record, name, is_task, running, cancelled, created_at, updated_at, expires_at, bytes, state)
             VALUES ($1, $2, $3, $4, $5, $6, 1, 0, $7, $7, $8, $9, $10)",
            task.id,
            org,
            owner,
            record,
            task.name,
            task.is_task,
            task.created_at_ms,
            task.expires_at_ms,
            bytes,
            task.state,
        );
        self.store.database.write(statement).await.map(drop)
    }

    #[boxed]
    pub async fn get(&self, owner: Digest, id: &str) -> Result<Option<TaskRow>> {
        let statement = sql!(select_tasks!("AND id = $3"), owner, time::now_ms(), id);
        self.store
            .database
            .lookup(statement)
            .await?
            .read_first(read)
    }

    /// By id.
    #[boxed]
    pub async fn list(&self, owner: Digest, after: &str, limit: usize) -> Result<Vec<TaskRow>> {
        let statement = sql!(
            select_tasks!("AND is_task = 1 AND id > $3 ORDER BY id LIMIT $4"),
            owner,
            time::now_ms(),
            after,
            limit
        );
        self.store.database.scan(statement).await?.read_all(read)
    }

    #[boxed]
    pub async fn ending(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let rows = self
            .store
            .database
            .scan(sql!("SELECT ending FROM tasks WHERE id = $1", id))
            .await?;
        Ok(rows.read_first(Row::take)?.flatten())
    }

    #[boxed]
    pub async fn set_state(&self, id: &str, state: &[u8]) -> Result<()> {
        let statement = sql!(
            "UPDATE tasks SET state = $2, updated_at = $3 WHERE id = $1 AND running = 1",
            id,
            state,
            time::now_ms()
        );
        self.store.database.write(statement).await.map(drop)
    }

    /// It also takes the place of `unknown`, as a host that was taken for dead may only have stalled.
    #[boxed]
    pub async fn finish(
        &self,
        id: &str,
        state: &[u8],
        ending: &[u8],
        expires_at_ms: i64,
    ) -> Result<()> {
        let text = "UPDATE tasks SET running = 0, state = $2, ending = $3, bytes = bytes + $4, updated_at = $5, expires_at = $6 WHERE id = $1";
        let statements = vec![sql!(
            text,
            id,
            state,
            ending,
            ending.len(),
            time::now_ms(),
            expires_at_ms
        )];
        self.store.database.write_all(statements).await.map(drop)
    }

    #[boxed]
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.store
            .database
            .write(sql!("DELETE FROM tasks WHERE id = $1", id))
            .await
            .map(drop)
    }

    /// Gives whether this cancelled it.
    #[boxed]
    pub async fn cancel(&self, id: &str) -> Result<bool> {
        let text = "UPDATE tasks SET cancelled = 1, updated_at = $2 WHERE id = $1 AND running = 1 AND cancelled = 0 RETURNING 1";
        self.store
            .database
            .write_any(sql!(text, id, time::now_ms()))
            .await
    }

    /// The first answer to a question stands.
    #[boxed]
    pub async fn add_answers(&self, id: &str, answers: &[(String, Vec<u8>)]) -> Result<()> {
        let text = "INSERT INTO task_answers (task, question, answer) SELECT id, $2, $3 FROM tasks WHERE id = $1 AND running = 1 ON CONFLICT DO NOTHING";
        let inserts = answers
            .iter()
            .map(|(question, answer)| sql!(text, id, question, answer));
        self.store
            .database
            .write_all(inserts.collect())
            .await
            .map(drop)
    }

    /// Each with its question's key.
    #[boxed]
    pub async fn answers(&self, id: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let rows = self
            .store
            .database
            .lookup(sql!(
                "SELECT question, answer FROM task_answers WHERE task = $1",
                id
            ))
            .await?;
        rows.read_all(|row| Ok((row.take()?, row.take()?)))
    }

    /// Some of those that have ended, by id, each with its state and its ending.
    #[boxed]
    pub async fn ended_after(&self, id: &str) -> Result<Vec<(String, Vec<u8>, Vec<u8>)>> {
        let text = "SELECT id, state, ending FROM tasks WHERE id > $1 AND ending IS NOT NULL ORDER BY id LIMIT 4";
        self.store
            .database
            .scan(sql!(text, id))
            .await?
            .read_all(|row| Ok((row.take()?, row.take()?, row.take()?)))
    }

    #[boxed]
    pub async fn reseal(&self, id: &str, state: &[u8], ending: &[u8]) -> Result<()> {
        let statement = sql!(
            "UPDATE tasks SET state = $2, ending = $3 WHERE id = $1",
            id,
            state,
            ending
        );
        self.store.database.write(statement).await.map(drop)
    }

    /// Deletes those that have expired, and gives how many bytes each org still holds.
    #[boxed]
    pub async fn sweep(&self) -> Result<HashMap<OrgId, usize>> {
        let database = &self.store.database;
        let any = "SELECT 1 FROM tasks WHERE expires_at <= $1 AND running = 0 LIMIT 1";
        let delete = "DELETE FROM tasks WHERE id IN (SELECT id FROM tasks WHERE expires_at <= $1 AND running = 0 LIMIT $2)";
        let now = time::now_ms();
        while !database.lookup(sql!(any, now)).await?.is_empty() {
            database.write(sql!(delete, now, SWEPT_AT_ONCE)).await?;
        }
        let held = database
            .scan(sql!(
                "SELECT org, CAST(SUM(bytes) AS BIGINT) FROM tasks GROUP BY org"
            ))
            .await?;
        Ok(held
            .read_all(|row| Ok((row.take()?, row.take()?)))?
            .into_iter()
            .collect())
    }
}
