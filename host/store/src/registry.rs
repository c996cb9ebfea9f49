//! What changes together, and so commits together: keys, sources, installs, tools and activation.

mod activations;
mod credentials;
mod guest_state;
mod installs;
mod keys;
mod listings;
mod secrets;
mod sources;
mod terms;

pub use activations::Approval;
pub use credentials::CredentialRow;
pub use guest_state::{StateCondition, StateEntry, StateSpace};
pub use installs::NewVersion;
pub use keys::Key;
pub use listings::{Claim, Listing, ListingUpdate};
pub use secrets::{Sealed, SecretRow};
use tokio::sync::watch;
use toolbay_model::{Digest, Install, OrgId};

use crate::Result;
use crate::database::{Database, Statement, Transaction, sql};
use crate::memo::Memo;
use crate::value::{Row, Rows};

/// The audience of what every org sees.
const EVERYONE: &str = "";

pub struct Registry {
    database: Box<dyn Database>,
    commits: watch::Sender<()>,
    /// What every call reads.
    revisions: Memo<OrgId, Revisions>,
    keys: Memo<Digest, Key>,
    state: Memo<Digest, (StateEntry, i64)>,
}

/// Counters that move with every change that an org can see: its own, then the deployment's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Revisions {
    pub any: [i64; 2],
    /// These move only when the list of tools may differ. Activation leaves them alone.
    pub listing: [i64; 2],
}

impl Registry {
    pub(crate) fn new(database: Box<dyn Database>) -> Self {
        Self {
            database,
            commits: watch::Sender::new(()),
            revisions: Memo::new(4096),
            keys: Memo::new(4096),
            state: Memo::new(512),
        }
    }

    /// Read these before the rows that they are to be the cache key of.
    pub async fn revisions(&self, org: &OrgId) -> Result<Revisions> {
        let read = async { self.read_revisions(org).await.map(Some) };
        Ok(self
            .revisions
            .get_or_read(&*self.database, org.clone(), read)
            .await?
            .unwrap_or_default())
    }

    async fn read_revisions(&self, org: &OrgId) -> Result<Revisions> {
        let statement = sql!(
            "SELECT 0, revision, listing FROM revisions WHERE audience = $1
             UNION ALL SELECT 1, revision, listing FROM revisions WHERE audience = ''",
            org
        );
        let mut revisions = Revisions::default();
        for mut row in self.database.lookup(statement).await? {
            let whose = usize::from(row.take::<bool>()?);
            (revisions.any[whose], revisions.listing[whose]) = (row.take()?, row.take()?);
        }
        Ok(revisions)
    }

    /// Wakes after each change that this process commits. What changed is for `revisions` to say.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    /// Wakes those who wait on `commits` if another host has changed anything since `seen`, and gives the next `seen`.
    pub async fn notice_others(&self, seen: i64) -> Result<i64> {
        let sum = self
            .database
            .lookup(sql!(
                "SELECT CAST(COALESCE(SUM(revision), 0) AS BIGINT) FROM revisions"
            ))
            .await?;
        let sum = sum.read_first(Row::take)?.unwrap_or(0);
        self.commits.send_if_modified(|()| sum != seen);
        Ok(sum)
    }

    async fn commit(
        &self,
        mut transaction: Box<dyn Transaction>,
        statements: Vec<Statement>,
    ) -> Result<()> {
        transaction.run(statements).await?;
        transaction.commit().await?;
        self.commits.send_replace(());
        Ok(())
    }
}

fn audience(install: &Install) -> &str {
    if install.shared {
        EVERYONE
    } else {
        install.org.as_str()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Activation,
    Listing,
}

fn bump(audience: &str, change: Change) -> Statement {
    sql!(
        "INSERT INTO revisions (audience, revision, listing) VALUES ($1, 1, $2)
         ON CONFLICT (audience) DO UPDATE SET revision = revisions.revision + 1, listing = revisions.listing + $2",
        audience,
        change == Change::Listing,
    )
}
