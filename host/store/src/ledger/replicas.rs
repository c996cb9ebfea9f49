//! The hosts that share the ledger, their leases, and the closing of what one left in flight.

use toolbay_model::{RecordId, time};

use super::{Ledger, payments, repeats};
use crate::Result;
use crate::database::{Database, sql};
use crate::value::Rows;

/// Calls that nobody will finish.
#[derive(Debug, Clone, Copy)]
pub enum Whose {
    Everybody,
    Replica(i64),
    Call(RecordId),
}

impl Whose {
    /// Theirs are the ids that leave the second as a remainder when divided by the first.
    pub(super) fn divisor_and_remainder(self) -> (i64, i64) {
        match self {
            Self::Everybody => (1, 0),
            Self::Replica(number) => (RecordId::REPLICAS, number),
            Self::Call(id) => (i64::MAX, id.0),
        }
    }
}

impl Ledger {
    /// Gives how many records it made `unknown`.
    pub async fn recover(&self, whose: Whose) -> Result<usize> {
        Self::recover_in(&*self.database, whose).await
    }

    pub(crate) async fn recover_in(database: &dyn Database, whose: Whose) -> Result<usize> {
        let (divisor, remainder) = whose.divisor_and_remainder();
        let records = sql!(
            "UPDATE records SET in_flight = 0 WHERE in_flight = 1 AND id % $1 = $2 RETURNING id",
            divisor,
            remainder
        );
        let statements = payments::recover(whose)
            .into_iter()
            .chain(repeats::recover(whose))
            .chain([records]);
        Ok(database.write_all(statements.collect()).await?.len())
    }

    /// Takes the number, or shows that its holder lives. Gives false when it is another's.
    pub async fn beat(&self, number: i64, token: &str) -> Result<bool> {
        let text = "INSERT INTO replicas (number, token, beat) VALUES ($1, $2, 0)
                    ON CONFLICT (number) DO UPDATE SET beat = replicas.beat + 1 WHERE replicas.token = $2 RETURNING 1";
        Ok(!self
            .database
            .write(sql!(text, number, token))
            .await?
            .is_empty())
    }

    /// Each one's number and beat.
    pub async fn replicas(&self) -> Result<Vec<(i64, i64)>> {
        self.database
            .lookup(sql!("SELECT number, beat FROM replicas"))
            .await?
            .read_all(|row| Ok((row.take()?, row.take()?)))
    }

    /// Frees the number, unless its beat has moved on from that one.
    pub async fn forget_replica(&self, number: i64, beat: Option<i64>) -> Result<()> {
        self.database
            .write(sql!(
                "DELETE FROM replicas WHERE number = $1 AND beat = COALESCE($2, beat)",
                number,
                beat
            ))
            .await
            .map(drop)
    }

    /// Takes, extends or, with a time that has passed, ends a lease. Gives false when it is another's.
    pub async fn lease(&self, name: &str, holder: &str, until_ms: i64) -> Result<bool> {
        let text = "INSERT INTO leases (name, holder, expires_at) VALUES ($1, $2, $3) ON CONFLICT (name)
                    DO UPDATE SET holder = $2, expires_at = $3 WHERE leases.holder = $2 OR leases.expires_at <= $4 RETURNING 1";
        Ok(!self
            .database
            .write(sql!(text, name, holder, until_ms, time::now_ms()))
            .await?
            .is_empty())
    }
}
