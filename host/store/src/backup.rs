//! A backup is a folder of SQLite files, as a data folder is, whichever kind of store it came from.

use std::path::Path;

use tempfile::TempDir;

use crate::database::{Database, Statement, Transaction, sql};
use crate::ledger::{Ledger, Whose};
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::value::Row;
use crate::{FILES, Place, Result, StoreError, lock, migration};

/// A table's name, its key, which is its first columns, and how many of its rows to hold at once.
type Table = (&'static str, &'static str, usize);

/// For each store, with a table after those that it refers to. What only the running hosts need is left out.
const TABLES: [&[Table]; 3] = [
    &[
        ("deployment", "name", 500),
        ("revisions", "audience", 500),
        ("api_keys", "hash", 500),
        ("blobs", "digest", 2),
        ("sources", "name", 500),
        ("installs", "id", 100),
        ("install_versions", "install, version", 4),
        ("tools", "install, name", 200),
        ("prices", "install, name", 500),
        ("policies", "org", 500),
        ("activations", "org, project, name", 500),
        ("secrets", "install, name", 500),
        ("credentials", "install, holder", 500),
        ("sealed", "reference", 500),
        ("guest_state", "install, org, credential, name", 500),
    ],
    &[
        ("listings", "id", 2000),
        ("entries", "id", 500),
        ("curation", "id", 2000),
        ("syncs", "registry", 500),
    ],
    &[
        ("records", "id", 2000),
        ("usage", "org, dimension, day, project, name", 2000),
        ("payments", "id", 2000),
        ("repeats", "name", 50),
    ],
];

fn on_disk(path: &Path) -> impl Fn(std::io::Error) -> StoreError {
    move |error| StoreError::Failed(format!("cannot write {}: {error}", path.display()))
}

fn not_empty() -> StoreError {
    StoreError::Refused(
        "the database is not empty: restore into a new one, before any host starts on it"
            .to_owned(),
    )
}

fn places(count: usize) -> String {
    (1..=count)
        .map(|number| format!("${number}"))
        .collect::<Vec<_>>()
        .join(", ")
}

async fn copy(
    from: &mut dyn Transaction,
    to: &mut dyn Transaction,
    tables: &[Table],
) -> Result<()> {
    for (table, key, page) in tables {
        if !to
            .run(vec![sql!(format!("SELECT 1 FROM {table} LIMIT 1"))])
            .await?
            .is_empty()
        {
            return Err(not_empty());
        }
        let mut after = Vec::new();
        loop {
            let rest = if after.is_empty() {
                String::new()
            } else {
                format!("WHERE ({key}) > ({})", places(after.len()))
            };
            let text = format!("SELECT * FROM {table} {rest} ORDER BY {key} LIMIT {page}").into();
            let rows: Vec<_> = from
                .run(vec![Statement {
                    text,
                    parameters: after,
                }])
                .await?
                .into_iter()
                .map(Row::into_values)
                .collect();
            let Some(last) = rows.last() else { break };
            after = last[..key.split(',').count()].to_vec();
            let insert = format!("INSERT INTO {table} VALUES ({})", places(last.len()));
            to.run(
                rows.into_iter()
                    .map(|parameters| Statement {
                        text: insert.clone().into(),
                        parameters,
                    })
                    .collect(),
            )
            .await?;
        }
    }
    Ok(())
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    FILES
        .iter()
        .try_for_each(|file| Sqlite::copy_file(&from.join(file), &to.join(file)))
}

/// The folder appears only once it is whole.
pub async fn back_up(place: &Place, to: &Path) -> Result<()> {
    if to.exists() {
        return Err(StoreError::Refused(format!(
            "{} exists: name a new folder",
            to.display()
        )));
    }
    let parent = std::path::absolute(to)
        .map_err(on_disk(to))?
        .with_file_name("");
    let staging = TempDir::new_in(&parent).map_err(on_disk(to))?;
    std::fs::set_permissions(
        staging.path(),
        std::os::unix::fs::PermissionsExt::from_mode(0o700),
    )
    .map_err(on_disk(to))?;
    match place {
        Place::Folder(folder) => copy_files(folder, staging.path())?,
        Place::Postgres { url, .. } => {
            let mut from = Postgres::connect(url.expose(), 1)?.snapshot().await?;
            let files = Place::Folder(staging.path().to_owned()).open().await?;
            for ((file, tables), migrations) in files.iter().zip(TABLES).zip(&migration::ALL) {
                if !migrations.pending(&mut *from).await?.is_empty() {
                    return Err(StoreError::Refused(
                        "the store is an older toolbay's: back it up with that one".to_owned(),
                    ));
                }
                let mut to = file.begin().await?;
                copy(&mut *from, &mut *to, tables).await?;
                to.commit().await?;
            }
        }
    }
    std::fs::rename(staging.path(), to)
        .and_then(|()| std::fs::File::open(parent)?.sync_all())
        .map_err(on_disk(to))
}

/// All or nothing, into a place that is empty. `workspace` is a folder with room for a copy.
pub async fn restore(from: &Path, place: &Place, workspace: &Path) -> Result<()> {
    let staging = TempDir::new_in(workspace).map_err(on_disk(workspace))?;
    copy_files(from, staging.path())?;
    let staged = Place::Folder(staging.path().to_owned());
    let [.., ledger] = staged.open().await?;
    // Whoever had calls in flight then will never finish them here.
    Ledger::recover_in(&*ledger, Whose::Everybody).await?;
    drop(ledger);
    match place {
        Place::Folder(folder) => {
            let _lock = lock(folder)?;
            if FILES.iter().any(|file| folder.join(file).exists()) {
                return Err(StoreError::Refused(format!(
                    "{} has stores already: restore into a new folder",
                    folder.display()
                )));
            }
            // The registry comes last: a crash must not leave its keys and tools beside an empty ledger.
            let moved = FILES
                .iter()
                .rev()
                .try_for_each(|file| std::fs::rename(staging.path().join(file), folder.join(file)));
            moved
                .and_then(|()| std::fs::File::open(folder)?.sync_all())
                .map_err(on_disk(folder))
        }
        Place::Postgres { url, .. } => {
            // Opening migrates, which one that is in use must be spared.
            if Postgres::connect(url.expose(), 1)?
                .lookup(sql!("SELECT 1 FROM deployment"))
                .await
                .is_ok_and(|rows| !rows.is_empty())
            {
                return Err(not_empty());
            }
            let [database, ..] = place.open().await?;
            let mut to = database.begin().await?;
            for (file, tables) in staged.open().await?.iter().zip(TABLES) {
                copy(&mut *file.begin().await?, &mut *to, tables).await?;
            }
            to.commit().await
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Rows;

    #[tokio::test]
    async fn every_table_is_copied_by_its_own_key_or_is_known_to_be_left_out() {
        let folder = tempfile::tempdir().unwrap();
        for (database, tables) in Place::Folder(folder.path().to_owned())
            .open()
            .await
            .unwrap()
            .iter()
            .zip(TABLES)
        {
            let text = "SELECT t.name, group_concat(c.name, ', ' ORDER BY c.pk) FROM sqlite_schema t, pragma_table_info(t.name) c
                        WHERE t.type = 'table' AND c.pk = c.cid + 1
                        AND t.name NOT IN ('formats', 'sign_ins', 'replicas', 'leases', 'budget_locks', 'guest_logs') GROUP BY 1 ORDER BY 1";
            let found = database
                .scan(sql!(text))
                .await
                .unwrap()
                .read_all(|row| Ok((row.take::<String>()?, row.take::<String>()?)))
                .unwrap();
            let mut listed: Vec<_> = tables
                .iter()
                .map(|(table, key, _)| ((*table).to_owned(), (*key).to_owned()))
                .collect();
            listed.sort();
            assert_eq!(found, listed);
        }
    }
}
