//! Numbered migrations. A released one is never edited: a change is the next number.

use crate::database::{Database, Transaction, sql};
use crate::value::{Row, Rows};
use crate::{Result, StoreError};

pub struct Migrations {
    store: &'static str,
    scripts: &'static [&'static str],
}

const REGISTRY: Migrations = Migrations {
    store: "registry",
    scripts: &[include_str!("../migrations/registry/0001_initial.sql")],
};
const CATALOG: Migrations = Migrations {
    store: "catalog",
    scripts: &[include_str!("../migrations/catalog/0001_initial.sql")],
};
pub const ALL: [Migrations; 3] = [REGISTRY, CATALOG, LEDGER];
const LEDGER: Migrations = Migrations {
    store: "ledger",
    scripts: &[include_str!("../migrations/ledger/0001_initial.sql")],
};

impl Migrations {
    /// Those that the store has not had.
    pub async fn pending(
        &self,
        transaction: &mut dyn Transaction,
    ) -> Result<&'static [&'static str]> {
        let rows = transaction
            .run(vec![sql!(
                "SELECT version FROM formats WHERE store = $1",
                self.store
            )])
            .await?;
        let found: usize = rows.read_first(Row::take)?.unwrap_or(0);
        self.scripts.get(found..).ok_or(StoreError::TooNew {
            store: self.store,
            found,
            known: self.scripts.len(),
        })
    }
}

async fn begin(database: &dyn Database) -> Result<Box<dyn Transaction>> {
    let mut transaction = database.begin().await?;
    transaction
        .run_script(
            "CREATE TABLE IF NOT EXISTS formats (store TEXT PRIMARY KEY, version BIGINT NOT NULL)",
        )
        .await?;
    Ok(transaction)
}

/// Each store moves whole or not at all, under its lock. None is touched when one is from a newer toolbay.
pub async fn apply(stores: &[(&dyn Database, &Migrations)]) -> Result<()> {
    for (database, migrations) in stores {
        let mut transaction = begin(*database).await?;
        migrations.pending(&mut *transaction).await?;
        transaction.commit().await?;
    }
    for (database, migrations) in stores {
        let mut transaction = begin(*database).await?;
        for script in migrations.pending(&mut *transaction).await? {
            transaction.run_script(script).await?;
        }
        let mark = "INSERT INTO formats (store, version) VALUES ($1, $2) ON CONFLICT (store) DO UPDATE SET version = $2 WHERE formats.version <> $2";
        transaction
            .run(vec![sql!(mark, migrations.store, migrations.scripts.len())])
            .await?;
        transaction.commit().await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')";
    const SECOND: &str = "ALTER TABLE notes ADD COLUMN author TEXT";

    #[tokio::test]
    async fn a_store_moves_forward_whole_or_not_at_all_and_never_back() {
        let (_place, database) = crate::database::tests::empty();
        let migrate = async |scripts| {
            apply(&[(
                &*database,
                &Migrations {
                    store: "notes",
                    scripts,
                },
            )])
            .await
        };
        migrate(&[FIRST]).await.unwrap();
        migrate(&[FIRST, SECOND, "not SQL"]).await.unwrap_err();
        migrate(&[FIRST, SECOND]).await.unwrap();
        assert!(matches!(
            migrate(&[FIRST]).await,
            Err(StoreError::TooNew {
                found: 2,
                known: 1,
                ..
            })
        ));
        let rows = database
            .scan(sql!("SELECT text FROM notes WHERE author IS NULL"))
            .await
            .unwrap();
        assert_eq!(rows.read_all(Row::take::<String>).unwrap(), ["kept"]);
    }
}
