use toolbay_model::{Digest, InstallId, OrgId, boxed, time};

use super::RegistryDatabase;
use crate::database::{Audience, sql};
use crate::value::{Row, Rows};
use crate::{Result, handle};

/// The installs whose expired state has to be ended at an upstream.
const KEEPING_SESSIONS: &str = r#"SELECT i.id FROM installs i JOIN sources s ON s.name = i.source WHERE s.capabilities LIKE '%"stateIsSession":true%'"#;

/// Whose state it is. No two of these ever see each other's.
#[derive(Debug, Clone)]
pub struct StateSpace {
    pub install: InstallId,
    pub org: OrgId,
    /// Empty for the space that the whole org shares.
    pub credential: String,
}

#[derive(Debug, Clone)]
pub struct StateEntry {
    pub value: Vec<u8>,
    pub version: i64,
    /// `i64::MAX` for an entry that does not expire.
    pub expires_at_ms: i64,
}

impl StateEntry {
    /// What a row and its indexes take beside the key and the value.
    pub const BYTES_A_ROW: usize = 256;
}

/// What a space holds before one key of it is written.
#[derive(Default)]
pub struct StateBeside {
    /// Those that have not expired.
    pub other_keys: usize,
    /// Of that key's own value, if it has one.
    pub value_bytes: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateCondition {
    Always,
    Absent,
    Version(i64),
}

handle!(
    /// The small durable values that guests keep.
    StateStore,
    RegistryDatabase
);

impl StateStore {
    #[boxed]
    pub async fn state(&self, space: &StateSpace, key: &str) -> Result<Option<StateEntry>> {
        let StateSpace {
            install,
            org,
            credential,
        } = space;
        let read = async {
            let text = "SELECT value, version, expires_at FROM guest_state WHERE install = $1 AND org = $2 AND credential = $3 AND name = $4";
            let rows = self
                .store
                .database
                .lookup(sql!(text, install, org, credential, key))
                .await?;
            rows.read_first(|row| {
                Ok(StateEntry {
                    value: row.take()?,
                    version: row.take()?,
                    expires_at_ms: row.take()?,
                })
            })
        };
        let found = self
            .store
            .state
            .get_or_read(
                &*self.store.database,
                Digest::of_parts(&[install.as_str(), org.as_str(), credential, key]),
                read,
                |_| org.clone(),
            )
            .await?;
        Ok(found.filter(|entry| entry.expires_at_ms > time::now_ms()))
    }

    #[boxed]
    pub async fn state_beside(&self, space: &StateSpace, key: &str) -> Result<StateBeside> {
        let statement = sql!(
            "SELECT COUNT(CASE WHEN name <> $4 AND expires_at > $5 THEN 1 END),
                    MAX(CASE WHEN name = $4 THEN OCTET_LENGTH(value) END)
             FROM guest_state WHERE install = $1 AND org = $2 AND credential = $3",
            space.install,
            space.org,
            space.credential,
            key,
            time::now_ms(),
        );
        let rows = self.store.database.lookup(statement).await?;
        let found = rows.read_first(|row| {
            Ok(StateBeside {
                other_keys: row.take()?,
                value_bytes: row.take()?,
            })
        })?;
        Ok(found.unwrap_or_default())
    }

    /// Gives whether the condition held.
    #[boxed]
    pub async fn put_state(
        &self,
        space: &StateSpace,
        key: &str,
        entry: &StateEntry,

        condition: StateCondition,
    ) -> Result<bool> {
        let (text, guard) = match condition {
            StateCondition::Version(version) => (
                "UPDATE guest_state SET version = $5, written_at = $6, expires_at = $7, value = $8
                 WHERE install = $1 AND org = $2 AND credential = $3 AND name = $4 AND expires_at > $6 AND version = $9
                 RETURNING 1",
                version,
            ),
            StateCondition::Always | StateCondition::Absent => (
                "INSERT INTO guest_state (install, org, credential, name, version, written_at, expires_at, value)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                 ON CONFLICT (install, org, credential, name) DO UPDATE SET version = $5, written_at = $6, expires_at = $7, value = $8
                 WHERE $9 = 1 OR guest_state.expires_at <= $6
                 RETURNING 1",
                i64::from(condition == StateCondition::Always),
            ),
        };

        let StateSpace {
            install,
            org,
            credential,
        } = space;
        let statement = sql!(
            text,
            install,
            org,
            credential,
            key,
            entry.version,
            time::now_ms(),
            entry.expires_at_ms,
            entry.value,
            guard
        );
        Ok(!self
            .store
            .database
            .write_for(Audience::Org(&space.org), statement)
            .await?
            .is_empty())
    }

    #[boxed]
    pub async fn delete_state(
        &self,
        space: &StateSpace,
        key: &str,
        only_version: Option<i64>,
    ) -> Result<bool> {
        let statement = sql!(
            "DELETE FROM guest_state
             WHERE install = $1 AND org = $2 AND credential = $3 AND name = $4 AND expires_at > $5 AND version = COALESCE($6, version)
             RETURNING 1",
            space.install,
            space.org,
            space.credential,
            key,
            time::now_ms(),
            only_version,
        );
        Ok(!self
            .store
            .database
            .write_for(Audience::Org(&space.org), statement)
            .await?
            .is_empty())
    }

    #[boxed]
    pub async fn spaces_with_expired_sessions(&self) -> Result<Vec<StateSpace>> {
        let text = format!(
            "SELECT DISTINCT install, org, credential FROM guest_state WHERE expires_at <= $1 AND install IN ({KEEPING_SESSIONS})"
        );
        self.store
            .database
            .scan(sql!(text, time::now_ms()))
            .await?
            .read_all(|row| {
                Ok(StateSpace {
                    install: row.take()?,
                    org: row.take()?,
                    credential: row.take()?,
                })
            })
    }

    /// Each value with the credential of its space.
    #[boxed]
    pub async fn state_of_install(&self, install: &InstallId) -> Result<Vec<(String, Vec<u8>)>> {
        let statement = sql!(
            "SELECT credential, value FROM guest_state WHERE install = $1",
            install
        );
        self.store
            .database
            .scan(statement)
            .await?
            .read_all(|row| Ok((row.take()?, row.take()?)))
    }

    /// Each value is given once.
    #[boxed]
    pub async fn take_expired_state(&self, space: &StateSpace) -> Result<Vec<Vec<u8>>> {
        let statement = sql!(
            "DELETE FROM guest_state WHERE install = $1 AND org = $2 AND credential = $3 AND expires_at <= $4 RETURNING value",
            space.install,
            space.org,
            space.credential,
            time::now_ms(),
        );
        self.store
            .database
            .write_for(Audience::Org(&space.org), statement)
            .await?
            .read_all(Row::take)
    }

    /// Gives whether there was any. It looks first, so that an org at its quota does not keep the writer busy.
    pub(super) async fn delete_expired_state(&self, org: &OrgId) -> Result<bool> {
        let database = &self.store.database;
        let expired = format!(
            "FROM guest_state WHERE org = $1 AND expires_at <= $2 AND install NOT IN ({KEEPING_SESSIONS})"
        );
        let now_ms = time::now_ms();
        if database
            .scan(sql!(format!("SELECT 1 {expired} LIMIT 1"), org, now_ms))
            .await?
            .is_empty()
        {
            return Ok(false);
        }
        database
            .write_for(
                Audience::Org(org),
                sql!(format!("DELETE {expired}"), org, now_ms),
            )
            .await?;
        Ok(true)
    }

    /// Removes what has expired, but for sessions, and what was written before then by an install that does not exist.
    #[boxed]
    pub async fn sweep_state(&self, orphaned_before_ms: i64) -> Result<()> {
        let text = format!("DELETE FROM guest_state WHERE (expires_at <= $1 AND install NOT IN ({KEEPING_SESSIONS}))
             OR (written_at < $2 AND install NOT IN (SELECT id FROM installs))");
        self.store
            .database
            .write_for(
                Audience::Everyone,
                sql!(text, time::now_ms(), orphaned_before_ms),
            )
            .await
            .map(drop)
    }
}
