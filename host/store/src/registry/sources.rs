//! The mounted providers.

use toolbay_model::{Slug, Source, boxed};

use super::code::{self, NewCode};
use super::{Change, InstallStore};
use crate::Result;
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};

pub(super) fn read(row: &mut Row) -> Result<Source> {
    Ok(Source {
        name: row.take()?,
        rank: row.take()?,
        component: row.take()?,
        built_in: row.take()?,
        capabilities: row.take_json()?,
    })
}

pub(super) fn select(name: &Slug) -> Statement {
    sql!(
        "SELECT name, rank, component, built_in, capabilities FROM sources WHERE name = $1",
        name
    )
}

impl InstallStore {
    /// In order of precedence.
    #[boxed]
    pub async fn sources(&self) -> Result<Vec<Source>> {
        let statement = sql!(
            "SELECT name, rank, component, built_in, capabilities FROM sources ORDER BY rank, name"
        );
        self.store.database.scan(statement).await?.read_all(read)
    }

    #[boxed]
    pub async fn source(&self, name: &Slug) -> Result<Option<Source>> {
        self.store
            .database
            .lookup(select(name))
            .await?
            .read_first(read)
    }

    /// Mounts or replaces a source, and has its installs listed again.
    #[boxed]
    pub async fn save_source(&self, source: &Source, component: &[u8]) -> Result<()> {
        let mut transaction = self.store.database.begin(Audience::Everyone).await?;
        let write = sql!(
            "INSERT INTO sources (name, rank, component, built_in, capabilities) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (name) DO UPDATE SET rank = $2, component = $3, capabilities = $5",
            source.name,
            source.rank,
            source.component,
            source.built_in,
            Json(&source.capabilities),
        );
        transaction.query(write).await?;
        // A built-in provider is in the binary. It is stored only for hosts of another version to find.
        let is_stored = !source.built_in || self.store.database.is_shared();
        let new = is_stored.then_some(NewCode {
            digest: source.component,
            content: component,
        });
        code::update(&mut *transaction, new).await?;
        let list_again = sql!(
            "UPDATE installs SET refresh_at = 0 WHERE source = $1",
            source.name
        );
        self.store
            .commit(
                transaction,
                vec![list_again],
                Audience::Everyone,
                Change::Listing,
            )
            .await
    }

    /// Removes the source unless it has installs, and gives how many it has.
    #[boxed]
    pub async fn delete_unused_source(&self, name: &Slug) -> Result<usize> {
        let mut transaction = self.store.database.begin(Audience::Everyone).await?;
        let counted = transaction
            .query(sql!(
                "SELECT COUNT(*) FROM installs WHERE source = $1",
                name
            ))
            .await?;
        let installs = counted.read_first(Row::take)?.unwrap_or(0);
        if installs == 0 {
            transaction
                .query(sql!("DELETE FROM sources WHERE name = $1", name))
                .await?;
            code::update(&mut *transaction, None).await?;
            transaction.commit().await?;
        }
        Ok(installs)
    }
}
