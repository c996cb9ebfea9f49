use toolbay_model::{Digest, Slug, Source};

use super::{Change, EVERYONE, Registry, bump};
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Row, Rows};

pub(super) fn read(row: &mut Row) -> Result<Source> {
    Ok(Source {
        name: row.take()?,
        rank: row.take()?,
        component: row.take()?,
        built_in: row.take()?,
    })
}

pub(super) fn add_blob(digest: Digest, content: &[u8]) -> Statement {
    sql!(
        "INSERT INTO blobs (digest, content) VALUES ($1, $2) ON CONFLICT (digest) DO NOTHING",
        digest,
        content
    )
}

pub(super) fn drop_unused_blobs() -> Statement {
    sql!(
        "DELETE FROM blobs WHERE digest NOT IN (SELECT component FROM sources)
           AND NOT EXISTS (SELECT 1 FROM install_versions WHERE code = blobs.digest)"
    )
}

impl Registry {
    /// In order of precedence.
    pub async fn sources(&self) -> Result<Vec<Source>> {
        self.database
            .scan(sql!(
                "SELECT name, rank, component, built_in FROM sources ORDER BY rank, name"
            ))
            .await?
            .read_all(read)
    }

    pub async fn source(&self, name: &Slug) -> Result<Option<Source>> {
        let statement = sql!(
            "SELECT name, rank, component, built_in FROM sources WHERE name = $1",
            name
        );
        self.database.lookup(statement).await?.read_first(read)
    }

    /// Mounts or replaces a source, and has its installs listed again.
    pub async fn save_source(&self, source: &Source, content: Option<&[u8]>) -> Result<()> {
        let mut statements =
            Vec::from_iter(content.map(|content| add_blob(source.component, content)));
        statements.extend([
            sql!(
                "INSERT INTO sources (name, rank, component, built_in) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (name) DO UPDATE SET rank = $2, component = $3",
                source.name,
                source.rank,
                source.component,
                source.built_in,
            ),
            sql!(
                "UPDATE installs SET refresh_at = 0 WHERE source = $1",
                source.name
            ),
            drop_unused_blobs(),
            bump(EVERYONE, Change::Listing),
        ]);
        self.commit(self.database.begin().await?, statements).await
    }

    /// Removes the source unless it has installs, and gives how many it has.
    pub async fn delete_unused_source(&self, name: &Slug) -> Result<usize> {
        let mut transaction = self.database.begin().await?;
        let counted = transaction
            .run(vec![sql!(
                "SELECT COUNT(*) FROM installs WHERE source = $1",
                name
            )])
            .await?;
        let installs = counted.read_first(Row::take)?.unwrap_or(0);
        if installs == 0 {
            self.commit(
                transaction,
                vec![
                    sql!("DELETE FROM sources WHERE name = $1", name),
                    drop_unused_blobs(),
                ],
            )
            .await?;
        }
        Ok(installs)
    }

    pub async fn blob(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        self.database
            .scan(sql!("SELECT content FROM blobs WHERE digest = $1", digest))
            .await?
            .read_first(Row::take)
    }
}
