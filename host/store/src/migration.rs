//! Numbered migrations. A released one is never edited: a change is the next number.

mod ordered_changes;
mod private_sign_ins;
mod reread_pins;

use futures_util::future::BoxFuture;
pub use ordered_changes::complete_pins;
pub use reread_pins::carry_pins;

use crate::database::{Audience, Database, Script, Transaction, sql};
use crate::location::{Databases, Store};
use crate::value::{Row, Rows};
use crate::{Result, StoreError};

struct Migration {
    script: Script,
    /// What SQL cannot do, such as taking a digest. It follows the script, in the same transaction.
    convert: Option<Convert>,
}

type Convert = fn(&mut dyn Transaction) -> BoxFuture<'_, Result<()>>;

macro_rules! script {
    ($name:literal) => {
        Script {
            sqlite: include_str!(concat!("../migrations/", $name, ".sql")),
            postgres: include_str!(concat!("../migrations/", $name, ".postgres.sql")),
        }
    };
}

const REGISTRY: &[Migration] = &[
    Migration {
        script: script!("registry/0001_initial"),
        convert: None,
    },
    Migration {
        script: script!("registry/0002_ordered_changes"),
        convert: Some(ordered_changes::convert),
    },
    Migration {
        script: script!("registry/0003_private_sign_ins"),
        convert: Some(private_sign_ins::convert),
    },
    Migration {
        script: script!("registry/0004_older_readings"),
        convert: None,
    },
    Migration {
        script: script!("registry/0005_quotas"),
        convert: None,
    },
    Migration {
        script: script!("registry/0006_makers_and_webhooks"),
        convert: None,
    },
    Migration {
        script: script!("registry/0007_packages"),
        convert: None,
    },
    Migration {
        script: script!("registry/0008_controls"),
        convert: None,
    },
    Migration {
        script: script!("registry/0009_grants"),
        convert: None,
    },
    Migration {
        script: script!("registry/0010_private_origins"),
        convert: None,
    },
    Migration {
        script: script!("registry/0011_search"),
        convert: None,
    },
    Migration {
        script: script!("registry/0012_items"),
        convert: None,
    },
];
const CATALOG: &[Migration] = &[Migration {
    script: script!("catalog/0001_initial"),
    convert: None,
}];
const LEDGER: &[Migration] = &[
    Migration {
        script: script!("ledger/0001_initial"),
        convert: None,
    },
    Migration {
        script: script!("ledger/0002_payments_that_may_have_run"),
        convert: None,
    },
    Migration {
        script: script!("ledger/0003_model_tokens"),
        convert: None,
    },
    Migration {
        script: script!("ledger/0004_counted_refusals"),
        convert: None,
    },
    Migration {
        script: script!("ledger/0005_causes"),
        convert: None,
    },
    Migration {
        script: script!("ledger/0006_sealed_texts"),
        convert: None,
    },
    Migration {
        script: script!("ledger/0007_tasks"),
        convert: None,
    },
];

const FORMATS: &str =
    "CREATE TABLE IF NOT EXISTS formats (store TEXT PRIMARY KEY, version BIGINT NOT NULL)";

/// Every migration of one store.
pub struct History {
    store: &'static str,
    migrations: &'static [Migration],
}

impl History {
    pub fn of(store: Store) -> Self {
        let migrations = match store {
            Store::Registry => REGISTRY,
            Store::Catalog => CATALOG,
            Store::Ledger => LEDGER,
        };
        Self {
            store: store.name(),
            migrations,
        }
    }

    pub fn current_format(&self) -> usize {
        self.migrations.len()
    }

    /// Fails for a format that this toolbay does not know.
    pub async fn stored_format(&self, transaction: &mut dyn Transaction) -> Result<usize> {
        let rows = transaction
            .query(sql!(
                "SELECT version FROM formats WHERE store = $1",
                self.store
            ))
            .await?;
        let found = rows.read_first(Row::take)?.unwrap_or(0);
        if found > self.current_format() {
            return Err(StoreError::TooNew {
                store: self.store,
                found,
                known: self.current_format(),
            });
        }
        Ok(found)
    }

    /// The store moves whole or not at all, under its lock.
    async fn apply(&self, database: &dyn Database) -> Result<()> {
        let mut transaction = begin(database).await?;
        let stored = self.stored_format(&mut *transaction).await?;
        for migration in &self.migrations[stored..] {
            transaction.run_script(migration.script).await?;
            if let Some(convert) = migration.convert {
                convert(&mut *transaction).await?;
            }
        }
        let mark = sql!(
            "INSERT INTO formats (store, version) VALUES ($1, $2)
             ON CONFLICT (store) DO UPDATE SET version = $2 WHERE formats.version <> $2",
            self.store,
            self.current_format(),
        );
        transaction.query(mark).await?;
        transaction.commit().await
    }
}

async fn begin(database: &dyn Database) -> Result<Box<dyn Transaction>> {
    let mut transaction = database.begin(Audience::Everyone).await?;
    transaction.run_script(Script::for_both(FORMATS)).await?;
    Ok(transaction)
}

/// No store is touched when one of them is from a newer toolbay.
pub async fn bring_up_to_date(databases: &Databases) -> Result<()> {
    for store in Store::ALL {
        let mut transaction = begin(databases.of(store)).await?;
        History::of(store).stored_format(&mut *transaction).await?;
        transaction.commit().await?;
    }
    for store in Store::ALL {
        History::of(store).apply(databases.of(store)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::tests::TestDatabase;

    const fn migration(text: &'static str) -> Migration {
        Migration {
            script: Script::for_both(text),
            convert: None,
        }
    }

    const FIRST: Migration =
        migration("CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')");
    const SECOND: Migration = migration("ALTER TABLE notes ADD COLUMN author TEXT");
    const BROKEN: Migration = migration("not SQL");

    async fn migrate(test: &TestDatabase, migrations: &'static [Migration]) -> Result<()> {
        History {
            store: "notes",
            migrations,
        }
        .apply(&*test.database)
        .await
    }

    #[tokio::test]
    async fn a_store_moves_forward_whole_or_not_at_all() {
        let test = TestDatabase::empty();
        migrate(&test, &[FIRST]).await.unwrap();
        migrate(&test, &[FIRST, SECOND, BROKEN]).await.unwrap_err();
        migrate(&test, &[FIRST, SECOND]).await.unwrap();
        let rows = test
            .database
            .scan(sql!("SELECT text FROM notes WHERE author IS NULL"))
            .await
            .unwrap();
        assert_eq!(rows.read_all(Row::take::<String>).unwrap(), ["kept"]);
    }

    #[tokio::test]
    async fn a_store_never_moves_back() {
        let test = TestDatabase::empty();
        migrate(&test, &[FIRST, SECOND]).await.unwrap();
        let refusal = migrate(&test, &[FIRST]).await.unwrap_err();
        assert!(matches!(
            refusal,
            StoreError::TooNew {
                found: 2,
                known: 1,
                ..
            }
        ));
    }
}
