//! A backup is a folder of SQLite files, as a data folder is, whichever kind of store it came from.

mod tables;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use toolbay_model::boxed;

use crate::database::{Audience, Database, sql};
use crate::folder::{self, FolderLock};
use crate::ledger::{self, RecoveryScope};
use crate::location::Store;
use crate::migration::History;
use crate::postgres::Postgres;
use crate::registry::select_master_key;
use crate::sqlite::{Sqlite, stamp};
use crate::value::{Row, Rows};
use crate::{Result, StoreError, StoreLocation};

fn cannot_write(path: &Path) -> impl Fn(std::io::Error) -> StoreError {
    move |error| StoreError::Unusable(format!("cannot write {}: {error}", path.display()))
}

fn not_empty() -> StoreError {
    StoreError::Unusable(
        "the database is not empty: restore into a new one, before any host starts on it"
            .to_owned(),
    )
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    stamp::check_whole(from)?;
    for store in Store::ALL {
        Sqlite::copy_file(&store.file_in(from), &store.file_in(to))?;
    }
    Ok(())
}

fn sync_folder(folder: &Path) -> std::io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The folder appears only once it is whole.
#[boxed]
pub async fn back_up(location: &StoreLocation, to: &Path) -> Result<()> {
    if to.exists() {
        return Err(StoreError::Unusable(format!(
            "{} exists: name a new folder",
            to.display()
        )));
    }
    let parent = std::path::absolute(to)
        .map_err(cannot_write(to))?
        .with_file_name("");
    let staging = TempDir::new_in(&parent).map_err(cannot_write(&parent))?;
    fs::set_permissions(staging.path(), Permissions::from_mode(0o700)).map_err(cannot_write(to))?;
    match location {
        StoreLocation::Folder(folder) => copy_files(folder, staging.path())?,
        StoreLocation::Postgres {
            url, authorities, ..
        } => {
            let server = Postgres::connect(url.expose(), authorities, 1)?;
            copy_database(&server, staging.path()).await?;
        }
    }
    stamp::renew(staging.path())?;
    folder::make_private(staging.path())?;
    fs::rename(staging.path(), to).map_err(cannot_write(to))?;
    sync_folder(&parent).map_err(cannot_write(to))
}

async fn copy_database(server: &Postgres, folder: &Path) -> Result<()> {
    let mut from = server.snapshot().await?;
    let files = StoreLocation::Folder(folder.to_owned()).open().await?;
    for store in Store::ALL {
        let history = History::of(store);
        if history.stored_format(&mut *from).await? < history.current_format() {
            return Err(StoreError::Unusable(
                "the store is an older toolbay's: back it up with that one".to_owned(),
            ));
        }
        let mut to = files.of(store).begin(Audience::Everyone).await?;
        tables::copy(store, &mut *from, &mut *to).await?;
        to.commit().await?;
    }
    Ok(())
}

/// The id of the key that the secrets of a backup or a data folder need. `None` when no host had started on its stores.
pub fn master_key_in(folder: &Path) -> Result<Option<String>> {
    stamp::check_whole(folder)?;
    Sqlite::read_file(&Store::Registry.file_in(folder), &select_master_key())?.read_first(Row::take)
}

/// All or nothing, into a location that is empty. `workspace` is a folder with room for a copy.
#[boxed]
pub async fn restore(from: &Path, location: &StoreLocation, workspace: &Path) -> Result<()> {
    // A host that served on would make changes that the copy lacks.
    let _source_lock = FolderLock::to_read(from)?;
    let staging = TempDir::new_in(workspace).map_err(cannot_write(workspace))?;
    copy_files(from, staging.path())?;
    folder::make_private(staging.path())?;
    let staged = StoreLocation::Folder(staging.path().to_owned())
        .open()
        .await?;
    // Whoever had calls in flight then will never finish them here.
    ledger::recover(&*staged.ledger, RecoveryScope::Everybody).await?;

    match location {
        StoreLocation::Folder(folder) => {
            drop(staged);
            move_files(staging.path(), folder)
        }
        StoreLocation::Postgres {
            url, authorities, ..
        } => {
            // Opening migrates, which a database that is in use must be spared.
            let deployment = Postgres::connect(url.expose(), authorities, 1)?
                .lookup(sql!("SELECT 1 FROM deployment"))
                .await;
            if deployment.is_ok_and(|rows| !rows.is_empty()) {
                return Err(not_empty());
            }
            let databases = location.open().await?;
            let mut to = databases.registry.begin(Audience::Everyone).await?;
            for store in Store::ALL {
                let mut from = staged.of(store).begin(Audience::Everyone).await?;
                tables::copy(store, &mut *from, &mut *to).await?;
            }
            to.commit().await
        }
    }
}

fn move_files(from: &Path, to: &Path) -> Result<()> {
    let _lock = FolderLock::to_write(to)?;
    // SQLite would play a log that is left from other stores into these.
    if let Some(file) = folder::store_files(to).next() {
        return Err(StoreError::Unusable(format!(
            "{} has stores already, or what is left of them in {}: restore into a new folder",
            to.display(),
            file.display()
        )));
    }
    for store in Store::ALL {
        fs::rename(store.file_in(from), store.file_in(to)).map_err(cannot_write(to))?;
    }
    sync_folder(to).map_err(cannot_write(to))
}
