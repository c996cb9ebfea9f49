//! Uploaded code, by its digest. Orgs that upload the same code share its row.

use toolbay_model::{Digest, boxed};

use super::RegistryDatabase;
use crate::database::{Transaction, sql};
use crate::value::{Row, Rows};
use crate::{Result, handle};

pub struct NewCode<'a> {
    pub digest: Digest,
    pub content: &'a [u8],
}

/// Adds the new code, and deletes what nothing refers to. It comes after the rows that refer to code are written.
pub async fn update(transaction: &mut dyn Transaction, new: Option<NewCode<'_>>) -> Result<()> {
    // Otherwise one org could delete the row that another has just found there.
    transaction.lock_code().await?;
    if let Some(NewCode { digest, content }) = new {
        let add =
            "INSERT INTO blobs (digest, content) VALUES ($1, $2) ON CONFLICT (digest) DO NOTHING";
        transaction.query(sql!(add, digest, content)).await?;
    }
    let drop_unused = sql!("DELETE FROM blobs WHERE digest NOT IN (SELECT component FROM sources UNION SELECT component FROM source_versions)
         AND NOT EXISTS (SELECT 1 FROM install_versions WHERE code = blobs.digest)");
    transaction.query(drop_unused).await.map(drop)
}

handle!(
    /// Reads components and bundles.
    CodeStore,
    RegistryDatabase
);

impl CodeStore {
    /// The code that some install runs now, and the components of the sources.
    #[boxed]
    pub async fn in_use(&self) -> Result<Vec<Digest>> {
        let statement = sql!("SELECT v.code FROM installs i JOIN install_versions v ON v.install = i.id AND v.version = i.version
             WHERE v.code IS NOT NULL UNION SELECT component FROM sources UNION SELECT component FROM source_trials");
        self.store
            .database
            .scan(statement)
            .await?
            .read_all(Row::take)
    }

    #[boxed]
    pub async fn is_in_use(&self, digest: Digest) -> Result<bool> {
        let statement = sql!(
            "SELECT 1 FROM install_versions v JOIN installs i ON v.install = i.id AND v.version = i.version
             WHERE v.code = $1 UNION ALL SELECT 1 FROM sources WHERE component = $1
             UNION ALL SELECT 1 FROM source_trials WHERE component = $1 LIMIT 1",
            digest
        );
        Ok(!self.store.database.lookup(statement).await?.is_empty())
    }

    #[boxed]
    pub async fn content(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        let statement = sql!("SELECT content FROM blobs WHERE digest = $1", digest);
        self.store
            .database
            .scan(statement)
            .await?
            .read_first(Row::take)
    }
}
