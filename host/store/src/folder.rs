//! A data folder: who may use it, and who may read its stores.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::location::Store;
use crate::{Result, StoreError};

const LOCK_FILE: &str = "lock";
const OWNER_ONLY: u32 = 0o600;

/// Holds until it is dropped.
///
/// The folder itself is locked, as a file in it can be deleted. The file is locked too, because a host
/// of format 1 locks nothing else, and its stores must not be migrated or copied while it serves.
pub struct FolderLock {
    _folder: File,
    _file: Option<File>,
}

impl FolderLock {
    /// Keeps everybody else from the folder.
    pub(crate) fn to_write(folder: &Path) -> Result<Self> {
        Ok(Self {
            _folder: lock(folder, File::open(folder), File::try_lock)?,
            _file: Some(lock(
                folder,
                File::create(folder.join(LOCK_FILE)),
                File::try_lock,
            )?),
        })
    }

    /// Keeps hosts from the folder, and writes nothing there.
    pub(crate) fn to_read(folder: &Path) -> Result<Self> {
        let file = folder.join(LOCK_FILE);
        let lock_shared = |path: &Path| lock(folder, File::open(path), File::try_lock_shared);
        Ok(Self {
            _folder: lock_shared(folder)?,
            _file: file.exists().then(|| lock_shared(&file)).transpose()?,
        })
    }
}

fn lock(
    folder: &Path,
    opened: io::Result<File>,
    try_lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<File> {
    let failed = |error| StoreError::Unusable(format!("cannot lock {}: {error}", folder.display()));
    let file = opened.map_err(failed)?;
    match try_lock(&file) {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse(folder.to_owned())),
        Err(TryLockError::Error(error)) => Err(failed(error)),
    }
}

/// Those that exist of the stores' files, and of the logs that SQLite keeps beside them.
pub(crate) fn store_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = Store::ALL.into_iter().flat_map(|store| {
        ["db", "db-wal", "db-shm", "db-journal"]
            .map(|ending| store.file_in(folder).with_extension(ending))
    });
    files.filter(|file| file.exists())
}

/// Makes any file that is missing, as SQLite would make it for anybody to read. Its logs take that file's mode.
pub(crate) fn make_private(folder: &Path) -> Result<()> {
    for file in Store::ALL.map(|store| store.file_in(folder)) {
        if !file.exists() {
            let made = File::options()
                .write(true)
                .create_new(true)
                .mode(OWNER_ONLY)
                .open(&file);
            made.map_err(|error| {
                StoreError::Failed(format!("cannot make {}: {error}", file.display()))
            })?;
        }
    }
    for file in store_files(folder) {
        // Only its owner can, and an owner who lets another user serve it has chosen who reads it.
        if let Err(error) = fs::set_permissions(&file, Permissions::from_mode(OWNER_ONLY)) {
            tracing::warn!(%error, file = %file.display(), "cannot keep other users from reading a store");
        }
    }
    Ok(())
}
