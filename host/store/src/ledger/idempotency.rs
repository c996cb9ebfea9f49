//! Idempotency keys, and the results that they stand for.

use std::collections::HashMap;

use toolbay_model::{Digest, OrgId, RecordId, boxed, time};

use super::LedgerDatabase;
use crate::database::{Statement, sql};
use crate::value::Rows;
use crate::{Result, handle};

const SWEPT_AT_ONCE: usize = 500;

/// A call's claim to a key.
pub struct IdempotencyClaim {
    /// Of the key and its holder.
    pub name: Digest,
    pub org: OrgId,
    pub request: Digest,
    pub record: RecordId,
    pub expires_at_ms: i64,
    /// What it counts for before it has a result.
    pub bytes: usize,
}

/// The call that has a key.
pub struct ClaimedKey {
    pub request: Digest,
    pub record: RecordId,
    pub is_running: bool,
    /// `None` while it runs, and after a crash.
    pub result: Option<Vec<u8>>,
}

pub enum IdempotencyEnding {
    Keep(Digest, Vec<u8>),
    /// Nothing ran, so the key is free again.
    Release(Digest),
}

impl IdempotencyEnding {
    pub(super) fn statement(self, record: RecordId) -> Statement {
        match self {
            Self::Keep(name, result) => sql!(
                "UPDATE repeats SET running = 0, result = $3, bytes = bytes + $4 WHERE name = $1 AND record = $2",
                name,
                record,
                result,
                result.len(),
            ),
            Self::Release(name) => sql!(
                "DELETE FROM repeats WHERE name = $1 AND record = $2",
                name,
                record
            ),
        }
    }
}

handle!(
    /// Idempotency keys.
    IdempotencyStore,
    LedgerDatabase
);

impl IdempotencyStore {
    #[boxed]
    pub async fn claimed(&self, name: Digest) -> Result<Option<ClaimedKey>> {
        let text = "SELECT request, record, running, result FROM repeats WHERE name = $1 AND (expires_at > $2 OR running = 1)";
        self.store
            .database
            .lookup(sql!(text, name, time::now_ms()))
            .await?
            .read_first(|row| {
                Ok(ClaimedKey {
                    request: row.take()?,
                    record: row.take()?,
                    is_running: row.take()?,
                    result: row.take()?,
                })
            })
    }

    /// Gives whether the key was free.
    #[boxed]
    pub async fn claim(&self, claim: &IdempotencyClaim) -> Result<bool> {
        let statement = sql!(
            "INSERT INTO repeats (name, org, request, record, running, expires_at, bytes) VALUES ($1, $2, $3, $4, 1, $5, $6)
             ON CONFLICT (name) DO UPDATE SET request = $3, record = $4, running = 1, expires_at = $5, bytes = $6, result = NULL
             WHERE repeats.expires_at <= $7 AND repeats.running = 0 RETURNING 1",
            claim.name,
            claim.org,
            claim.request,
            claim.record,
            claim.expires_at_ms,
            claim.bytes,
            time::now_ms(),
        );
        self.store.database.write_any(statement).await
    }

    /// Some of the results that are kept, in the order of their keys' names.
    #[boxed]
    pub async fn results_after(&self, name: Option<Digest>) -> Result<Vec<(Digest, Vec<u8>)>> {
        let text = "SELECT name, result FROM repeats WHERE name > COALESCE($1, '') AND result IS NOT NULL ORDER BY name LIMIT 50";
        let rows = self.store.database.scan(sql!(text, name)).await?;
        rows.read_all(|row| Ok((row.take()?, row.take()?)))
    }

    /// Each is a key's name, its result as it was read, and what takes the place of that.
    #[boxed]
    pub async fn replace_results(&self, results: &[(Digest, Vec<u8>, Vec<u8>)]) -> Result<()> {
        let text = "UPDATE repeats SET result = $3 WHERE name = $1 AND result = $2";
        let statements = results
            .iter()
            .map(|(name, old, new)| sql!(text, name, old, new));
        self.store
            .database
            .write_all(statements.collect())
            .await
            .map(drop)
    }

    /// Deletes the keys that have expired, and gives how many bytes each org still holds.
    #[boxed]
    pub async fn sweep(&self) -> Result<HashMap<OrgId, usize>> {
        let text = "DELETE FROM repeats WHERE name IN (SELECT name FROM repeats WHERE expires_at <= $1 AND running = 0 LIMIT $2)
                    AND expires_at <= $1 RETURNING 1";
        while self
            .store
            .database
            .write(sql!(text, time::now_ms(), SWEPT_AT_ONCE))
            .await?
            .len()
            == SWEPT_AT_ONCE
        {}
        let held = self
            .store
            .database
            .scan(sql!(
                "SELECT org, CAST(SUM(bytes) AS BIGINT) FROM repeats GROUP BY org"
            ))
            .await?;
        Ok(held
            .read_all(|row| Ok((row.take()?, row.take()?)))?
            .into_iter()
            .collect())
    }
}
