//! Counters that move with every change that an org can see. Caches are keyed by them.

use toolbay_model::{Install, OrgId};

use super::EventStore;
use crate::database::{Audience, Statement, sql};
use crate::location::Store;
use crate::migration::History;
use crate::{Result, StoreError};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revisions {
    /// Of what only this org sees.
    pub own: Revision,
    /// Of what every org sees.
    pub shared: Revision,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revision {
    pub any: i64,
    /// Moves only when the list of tools may differ.
    pub listing: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ListingRevision {
    own: i64,
    shared: i64,
}

impl Revisions {
    pub fn listing(self) -> ListingRevision {
        ListingRevision {
            own: self.own.listing,
            shared: self.shared.listing,
        }
    }

    /// The revision that a write or a listing of that install moves. A change to its source moves only `shared`.
    pub fn of(self, install: &Install) -> Revision {
        if install.shared {
            self.shared
        } else {
            self.own
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// To who may call what: keys, activation or policy.
    Access,
    Listing,
}

pub fn bump(audience: Audience, change: Change) -> Statement {
    sql!(
        "INSERT INTO revisions (audience, revision, listing) VALUES ($1, 1, $2)
         ON CONFLICT (audience) DO UPDATE SET revision = revisions.revision + 1, listing = revisions.listing + $2",
        audience,
        change == Change::Listing,
    )
}

impl EventStore {
    /// Read these before the rows that they are to be the cache key of.
    ///
    /// It fails once a newer toolbay has migrated the store, as this host would ignore that one's rules.
    pub async fn revisions(&self, org: &OrgId) -> Result<Revisions> {
        let read = async { self.read_revisions(org).await.map(Some) };
        let found = self
            .store
            .revisions
            .get_or_read(&*self.store.database, org.clone(), read, |_| org.clone())
            .await?;
        Ok(found.unwrap_or_default())
    }

    async fn read_revisions(&self, org: &OrgId) -> Result<Revisions> {
        let statement = sql!(
            "SELECT 'own', revision, listing FROM revisions WHERE audience = $1
             UNION ALL SELECT 'shared', revision, listing FROM revisions WHERE audience = ''
             UNION ALL SELECT 'newer format', 0, 0 FROM formats
             WHERE version > CASE store WHEN 'registry' THEN $2 WHEN 'catalog' THEN $3 WHEN 'ledger' THEN $4 ELSE 0 END",
            org,
            History::of(Store::Registry).current_format(),
            History::of(Store::Catalog).current_format(),
            History::of(Store::Ledger).current_format(),
        );
        let mut revisions = Revisions::default();
        for mut row in self.store.database.lookup(statement).await? {
            let kind: String = row.take()?;
            let revision = Revision {
                any: row.take()?,
                listing: row.take()?,
            };
            match kind.as_str() {
                "own" => revisions.own = revision,
                "shared" => revisions.shared = revision,
                _ => {
                    self.store.listeners.tell_outdated();
                    return Err(StoreError::Outdated);
                }
            }
        }
        Ok(revisions)
    }
}
