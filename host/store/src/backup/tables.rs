//! The tables that a backup holds. What only the running hosts need is left out. So are grants, as a restore would bring ended ones back.

use super::not_empty;
use crate::Result;
use crate::database::{Statement, Transaction, sql};
use crate::location::Store;
use crate::value::{Row, Value};

struct Table {
    name: &'static str,
    /// Its first columns.
    key: &'static str,
    rows_held_at_once: usize,
}

/// Each table comes after those that it refers to.
const REGISTRY: &[Table] = &[
    Table::new("deployment", "name", 500),
    Table::new("revisions", "audience", 500),
    Table::new("api_keys", "hash", 500),
    Table::new("revoked_keys", "hash", 500),
    Table::new("admin_keys", "hash", 500),
    Table::new("blobs", "digest", 2),
    Table::new("sources", "name", 500),
    Table::new("source_versions", "source, version", 100),
    Table::new("source_trials", "source, org", 500),
    Table::new("installs", "id", 100),
    Table::new("migrated_configs", "install, source_version", 4),
    Table::new("install_versions", "install, version", 4),
    Table::new("tools", "install, name", 200),
    Table::new("tool_vectors", "install, digest", 500),
    Table::new("prices", "install, name", 500),
    Table::new("policies", "org", 500),
    Table::new("quotas", "org", 500),
    Table::new("activations", "org, project, name", 500),
    Table::new("secrets", "install, name", 500),
    Table::new("credentials", "install, holder", 500),
    Table::new("sealed", "reference", 500),
    Table::new("guest_state", "install, org, credential, name", 500),
    Table::new("webhooks", "org, name", 500),
    Table::new("trust", "org", 500),
    Table::new("private_origins", "org, origin", 500),
    Table::new("controls", "org", 4),
    Table::new("approvals", "id", 100),
    Table::new("offboarded", "org, user_name", 500),
    Table::new("registry_logins", "org, registry", 500),
    Table::new("alerts", "org, subject", 500),
    Table::new("deliveries", "org, webhook, id", 100),
];
const CATALOG: &[Table] = &[
    Table::new("listings", "id", 2000),
    Table::new("entries", "id", 500),
    Table::new("curation", "id", 2000),
    Table::new("syncs", "registry", 500),
];
const LEDGER: &[Table] = &[
    Table::new("records", "id", 2000),
    Table::new("usage", "org, dimension, day, project, name", 2000),
    Table::new("payments", "id", 2000),
    Table::new("repeats", "name", 50),
    Table::new("sealed_texts", "name", 50),
    Table::new("tasks", "id", 4),
    Table::new("failure_streaks", "org, install", 500),
];

fn tables_of(store: Store) -> &'static [Table] {
    match store {
        Store::Registry => REGISTRY,
        Store::Catalog => CATALOG,
        Store::Ledger => LEDGER,
    }
}

pub async fn copy(
    store: Store,
    from: &mut dyn Transaction,
    to: &mut dyn Transaction,
) -> Result<()> {
    for table in tables_of(store) {
        if !to
            .query(sql!(format!("SELECT 1 FROM {} LIMIT 1", table.name)))
            .await?
            .is_empty()
        {
            return Err(not_empty());
        }
        let mut last_key = Vec::new();
        loop {
            let rows = from.query(table.rows_after(last_key)).await?;
            let rows: Vec<_> = rows.into_iter().map(Row::into_values).collect();
            let Some(last) = rows.last() else { break };
            last_key = last[..table.key.split(',').count()].to_vec();
            to.run(rows.into_iter().map(|row| table.insert(row)).collect())
                .await?;
        }
    }
    Ok(())
}

impl Table {
    const fn new(name: &'static str, key: &'static str, rows_held_at_once: usize) -> Self {
        Self {
            name,
            key,
            rows_held_at_once,
        }
    }

    /// The first rows, when `last_key` is empty.
    fn rows_after(&self, last_key: Vec<Value>) -> Statement {
        let Self {
            name,
            key,
            rows_held_at_once,
        } = self;
        let condition = match last_key.len() {
            0 => String::new(),
            columns => format!("WHERE ({key}) > ({})", placeholders(columns)),
        };
        let text =
            format!("SELECT * FROM {name} {condition} ORDER BY {key} LIMIT {rows_held_at_once}");
        Statement {
            text: text.into(),
            parameters: last_key,
        }
    }

    fn insert(&self, row: Vec<Value>) -> Statement {
        let text = format!(
            "INSERT INTO {} VALUES ({})",
            self.name,
            placeholders(row.len())
        );
        Statement {
            text: text.into(),
            parameters: row,
        }
    }
}

fn placeholders(count: usize) -> String {
    let placeholders: Vec<_> = (1..=count).map(|number| format!("${number}")).collect();
    placeholders.join(", ")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::StoreLocation;

    const KEYS_OF_KEPT_TABLES: &str =
        "
        SELECT t.name, group_concat(c.name, ', ' ORDER BY c.pk) FROM sqlite_schema t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.pk = c.cid + 1
          AND t.name NOT IN ('formats', 'sign_ins', 'grants', 'events', 'replicas', 'leases', 'budget_locks', 'guest_logs', 'call_counts', 'task_answers')
        GROUP BY 1";

    #[tokio::test]
    async fn every_table_is_copied_by_its_own_key_or_is_known_to_be_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let databases = StoreLocation::Folder(folder.path().to_owned())
            .open()
            .await
            .unwrap();
        for store in Store::ALL {
            let mut found = BTreeMap::<String, String>::new();
            for mut row in databases
                .of(store)
                .scan(sql!(KEYS_OF_KEPT_TABLES))
                .await
                .unwrap()
            {
                found.insert(row.take().unwrap(), row.take().unwrap());
            }
            let listed = tables_of(store)
                .iter()
                .map(|table| (table.name.to_owned(), table.key.to_owned()));
            assert_eq!(found, listed.collect());
        }
    }
}
