//! The hosts that share the ledger, their leases, and the closing of what one left in flight.

use std::time::Duration;

use toolbay_model::{boxed, time};

use super::{LedgerDatabase, RecoveryScope, recover};
use crate::database::sql;
use crate::value::Rows;
use crate::{Result, handle};

pub struct Heartbeat {
    pub replica: i64,
    /// Moves for as long as that replica lives.
    pub beat: i64,
}

handle!(
    /// The hosts that share the ledger.
    ReplicaStore,
    LedgerDatabase
);

impl ReplicaStore {
    /// Whether other hosts may be using the ledger too.
    pub fn is_shared(&self) -> bool {
        self.store.database.is_shared()
    }

    /// Gives how many records it made `unknown`.
    #[boxed]
    pub async fn recover(&self, scope: RecoveryScope) -> Result<usize> {
        recover(&*self.store.database, scope).await
    }

    /// Takes the number, or shows that its holder lives. Gives false when it is another's.
    #[boxed]
    pub async fn beat(&self, number: i64, token: &str) -> Result<bool> {
        let text = "INSERT INTO replicas (number, token, beat) VALUES ($1, $2, 0)
                    ON CONFLICT (number) DO UPDATE SET beat = replicas.beat + 1 WHERE replicas.token = $2 RETURNING 1";
        self.store
            .database
            .write_any(sql!(text, number, token))
            .await
    }

    #[boxed]
    pub async fn heartbeats(&self) -> Result<Vec<Heartbeat>> {
        self.store
            .database
            .lookup(sql!("SELECT number, beat FROM replicas"))
            .await?
            .read_all(|row| {
                Ok(Heartbeat {
                    replica: row.take()?,
                    beat: row.take()?,
                })
            })
    }

    /// Frees the number, unless its beat has moved on from that one.
    #[boxed]
    pub async fn forget_replica(&self, number: i64, beat: Option<i64>) -> Result<()> {
        self.store
            .database
            .write(sql!(
                "DELETE FROM replicas WHERE number = $1 AND beat = COALESCE($2, beat)",
                number,
                beat
            ))
            .await
            .map(drop)
    }

    /// Takes, extends or, with no length, ends a lease. Gives false when it is another's.
    #[boxed]
    pub async fn lease(&self, name: &str, holder: &str, length: Duration) -> Result<bool> {
        let until_ms = if length.is_zero() {
            0
        } else {
            time::ms_from_now(length)
        };
        let text = "INSERT INTO leases (name, holder, expires_at) VALUES ($1, $2, $3) ON CONFLICT (name)
                    DO UPDATE SET holder = $2, expires_at = $3 WHERE leases.holder = $2 OR leases.expires_at <= $4 OR leases.expires_at > $5 RETURNING 1";
        self.store
            .database
            .write_any(sql!(
                text,
                name,
                holder,
                until_ms,
                time::now_ms(),
                time::latest_believable_ms(length)
            ))
            .await
    }
}
