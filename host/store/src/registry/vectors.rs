//! The vectors by which tools are found, and which installs still lack some.

use std::collections::BTreeSet;

use toolbay_model::{Digest, InstallId, OrgId, boxed};

use super::InstallStore;
use crate::Result;
use crate::database::sql;
use crate::value::{Row, Rows};

/// `$1` is the model.
macro_rules! from_unembedded {
    ($columns:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM installs WHERE embedded_as <> COALESCE(listing_digest, '') || $1 ",
            $rest
        )
    };
}

pub struct Unembedded {
    pub install: InstallId,
    /// Of the listing that it had when this was read, so that a later one is not taken for done.
    mark: String,
}

impl InstallStore {
    #[boxed]
    pub async fn orgs_with_unembedded(&self, model: Digest) -> Result<BTreeSet<OrgId>> {
        let rows = self
            .store
            .database
            .scan(sql!(from_unembedded!("DISTINCT org", ""), model))
            .await?;
        Ok(rows.read_all(Row::take)?.into_iter().collect())
    }

    /// The org's own, the smallest first.
    #[boxed]
    pub async fn unembedded_of(&self, org: &OrgId, model: Digest) -> Result<Vec<Unembedded>> {
        let text = from_unembedded!(
            "id, COALESCE(listing_digest, '') || $1",
            "AND org = $2 ORDER BY tool_count"
        );
        let rows = self.store.database.scan(sql!(text, model, org)).await?;
        rows.read_all(|row| {
            Ok(Unembedded {
                install: row.take()?,
                mark: row.take()?,
            })
        })
    }

    /// Among the org's own installs and the shared ones.
    #[boxed]
    pub async fn count_unembedded_for(&self, org: &OrgId, model: Digest) -> Result<usize> {
        let text = from_unembedded!("COUNT(*)", "AND audience IN ($2, '')");
        let rows = self.store.database.scan(sql!(text, model, org)).await?;
        Ok(rows.read_first(Row::take)?.unwrap_or(0))
    }

    #[boxed]
    pub async fn mark_embedded(&self, done: &Unembedded) -> Result<()> {
        let statement = sql!(
            "UPDATE installs SET embedded_as = $2 WHERE id = $1",
            done.install,
            done.mark
        );
        self.store.database.write(statement).await.map(drop)
    }

    #[boxed]
    pub async fn vector_keys(&self, install: &InstallId) -> Result<Vec<Digest>> {
        let statement = sql!(
            "SELECT digest FROM tool_vectors WHERE install = $1",
            install
        );
        self.store
            .database
            .scan(statement)
            .await?
            .read_all(Row::take)
    }

    /// Each with its key.
    #[boxed]
    pub async fn vectors_offered_to(&self, org: &OrgId) -> Result<Vec<(Digest, Vec<u8>)>> {
        let text = "SELECT v.digest, v.vector FROM installs i JOIN tool_vectors v ON v.install = i.id WHERE i.audience IN ($1, '')";
        self.store
            .database
            .scan(sql!(text, org))
            .await?
            .read_all(|row| Ok((row.take()?, row.take()?)))
    }

    /// Stores nothing for an install that has been deleted.
    #[boxed]
    pub async fn save_vectors(
        &self,
        install: &InstallId,
        vectors: Vec<(Digest, Vec<u8>)>,
    ) -> Result<()> {
        let text = "INSERT INTO tool_vectors (install, digest, vector) SELECT id, $2, $3 FROM installs WHERE id = $1 ON CONFLICT DO NOTHING";
        let inserts = vectors
            .iter()
            .map(|(key, vector)| sql!(text, install, key, vector));
        self.store
            .database
            .write_all(inserts.collect())
            .await
            .map(drop)
    }

    #[boxed]
    pub async fn delete_vectors(&self, install: &InstallId, keys: &[Digest]) -> Result<()> {
        for keys in keys.chunks(500) {
            let deletes = keys.iter().map(|key| {
                sql!(
                    "DELETE FROM tool_vectors WHERE install = $1 AND digest = $2",
                    install,
                    key
                )
            });
            self.store.database.write_all(deletes.collect()).await?;
        }
        Ok(())
    }
}
