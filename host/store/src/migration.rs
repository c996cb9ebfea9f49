//! Numbered migrations. A released one is never edited: a change is the next number.

use crate::database::{Database, sql};
use crate::value::{Row, Rows};
use crate::{Result, StoreError};

pub struct Migrations {
    store: &'static str,
    scripts: &'static [&'static str],
}

pub const REGISTRY: Migrations =
    Migrations { store: "registry", scripts: &[include_str!("../migrations/registry/0001_initial.sql")] };
pub const CATALOG: Migrations =
    Migrations { store: "catalog", scripts: &[include_str!("../migrations/catalog/0001_initial.sql")] };
pub const LEDGER: Migrations =
    Migrations { store: "ledger", scripts: &[include_str!("../migrations/ledger/0001_initial.sql")] };

/// All or nothing. A store from a newer toolbay is left untouched.
pub async fn apply(database: &dyn Database, Migrations { store, scripts }: &Migrations) -> Result<()> {
    let mut transaction = database.begin().await?;
    let rows = transaction.run(vec![
        sql!("CREATE TABLE IF NOT EXISTS formats (store TEXT PRIMARY KEY, version BIGINT NOT NULL)"),
        sql!("SELECT version FROM formats WHERE store = $1", store),
    ]);
    let found: usize = rows.await?.read_first(Row::take)?.unwrap_or(0);
    let Some(pending) = scripts.get(found..) else {
        return Err(StoreError::TooNew { store, found: found as i64, known: scripts.len() as i64 });
    };
    for script in pending {
        transaction.run_script(script).await?;
    }
    let mark = "INSERT INTO formats (store, version) VALUES ($1, $2) ON CONFLICT (store) DO UPDATE SET version = $2";
    transaction.run(vec![sql!(mark, store, scripts.len())]).await?;
    transaction.commit().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sqlite::Sqlite;

    const FIRST: &str = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')";
    const SECOND: &str = "ALTER TABLE notes ADD COLUMN author TEXT";

    #[tokio::test]
    async fn a_store_moves_forward_whole_or_not_at_all_and_never_back() {
        let folder = tempfile::tempdir().unwrap();
        let database = Sqlite::open(folder.path().join("notes.db")).unwrap();
        let migrate = async |scripts| apply(&database, &Migrations { store: "notes", scripts }).await;
        migrate(&[FIRST]).await.unwrap();
        migrate(&[FIRST, SECOND, "not SQL"]).await.unwrap_err();
        migrate(&[FIRST, SECOND]).await.unwrap();
        assert!(matches!(migrate(&[FIRST]).await, Err(StoreError::TooNew { found: 2, known: 1, .. })));
        let rows = database.scan(sql!("SELECT text FROM notes WHERE author IS NULL")).await.unwrap();
        assert_eq!(rows.read_all(Row::take::<String>).unwrap(), ["kept"]);
    }
}
