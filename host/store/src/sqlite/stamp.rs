//! Shows that the three files of a folder belong together. Each start and each backup gives them a new stamp.
//!
//! Three files cannot change at once, so each first learns the next stamp, and only then takes it. Wherever a
//! crash comes, some stamp is known to all three.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use toolbay_model::random_hex;

use super::{connect, progress};
use crate::location::Store;
use crate::{Result, StoreError};

/// That of a new file, and of one of format 1.
const UNSTAMPED: &str = "";

struct StoreFile {
    name: String,
    /// It is missing or empty, when this is false.
    has_tables: bool,
    /// Something was once written to it, or to its log.
    was_used: bool,
    stamp: String,
    next_stamp: Option<String>,
    has_lost_commits: bool,
}

impl StoreFile {
    fn read(path: &Path) -> Result<Self> {
        let mut file = Self {
            name: path.display().to_string(),
            has_tables: false,
            was_used: false,
            stamp: UNSTAMPED.to_owned(),
            next_stamp: None,
            has_lost_commits: false,
        };
        let log = path.with_extension("db-wal");
        // SQLite would delete the log of an empty file.
        if has_content(path) {
            let connection = connect(path, "")?;
            // A log that turns out to be another file's must not be merged into this one.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, log.exists())?;
            file.fill(path, &connection).map_err(|error| {
                StoreError::Unusable(format!("cannot read {}: {error}", file.name))
            })?;
        } else {
            file.was_used = has_content(&log) || progress::note_of(path).exists();
        }
        Ok(file)
    }

    fn fill(&mut self, path: &Path, connection: &Connection) -> rusqlite::Result<()> {
        self.has_tables = connection.table_exists(None::<&str>, "formats")?;
        self.was_used =
            self.has_tables && connection.prepare("SELECT 1 FROM formats")?.exists([])?;
        if connection.table_exists(None::<&str>, "stamp")? {
            (self.stamp, self.next_stamp) =
                connection.query_row("SELECT current, next FROM stamp", [], |row| {
                    Ok((row.get(0)?, row.get(1)?))
                })?;
            self.has_lost_commits = progress::has_lost_commits(path, connection, &self.stamp)?;
        }
        Ok(())
    }

    fn stamps(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.stamp.as_str()).chain(self.next_stamp.as_deref())
    }

    fn knows(&self, stamp: &str) -> bool {
        self.stamps().any(|own| own == stamp)
    }
}

pub(super) fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

fn read_all(folder: &Path) -> Result<Vec<StoreFile>> {
    Store::ALL
        .iter()
        .map(|store| StoreFile::read(&store.file_in(folder)))
        .collect()
}

fn refusal(files: &[&StoreFile], fault: &str) -> StoreError {
    let names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
    StoreError::Mismatched(format!("{} {fault}", names.join(" or ")))
}

fn check_none_is_missing(files: &[StoreFile]) -> Result<()> {
    match files.iter().find(|file| !file.has_tables) {
        Some(missing) => Err(refusal(&[missing], "is missing or empty")),
        None => Ok(()),
    }
}

fn shared_stamp(files: &[StoreFile]) -> Result<&str> {
    if let Some(file) = files.iter().find(|file| file.has_lost_commits) {
        let fault = format!(
            "lacks its newest commits: it is an earlier copy, or {0}-wal or {0}-count is missing, empty or old",
            file.name
        );
        return Err(refusal(&[file], &fault));
    }
    let count_knowing = |stamp: &str| files.iter().filter(|file| file.knows(stamp)).count();
    let stamps = files.iter().flat_map(StoreFile::stamps);
    let commonest = stamps
        .max_by_key(|stamp| count_knowing(stamp))
        .unwrap_or(UNSTAMPED);
    let has_majority = count_knowing(commonest) > 1;
    let odd: Vec<_> = files
        .iter()
        .filter(|file| !has_majority || !file.knows(commonest))
        .collect();
    if odd.is_empty() {
        return Ok(commonest);
    }
    Err(refusal(
        &odd,
        "is from another time, folder or backup than the other stores",
    ))
}

/// Passes a folder with no stores too, or whose first start was cut short.
pub fn check_whole_or_new(folder: &Path) -> Result<()> {
    let files = read_all(folder)?;
    if files.iter().any(|file| file.was_used) {
        check_none_is_missing(&files)?;
    }
    shared_stamp(&files).map(drop)
}

pub fn check_whole(folder: &Path) -> Result<()> {
    if !folder.is_dir() {
        return Err(StoreError::Unusable(format!(
            "there is no store at {}: it is not a folder",
            folder.display()
        )));
    }
    let files = read_all(folder)?;
    check_none_is_missing(&files)?;
    shared_stamp(&files).map(drop)
}

/// From here on, no earlier copy of a file is taken for that file.
pub fn renew(folder: &Path) -> Result<()> {
    let files = read_all(folder)?;
    let next = random_hex(16);
    write_all(folder, shared_stamp(&files)?, Some(&next))?;
    write_all(folder, &next, None)
}

/// Declares that the files belong together, whatever they are.
pub fn impose(folder: &Path) -> Result<()> {
    write_all(folder, &random_hex(16), None)
}

fn write_all(folder: &Path, stamp: &str, next_stamp: Option<&str>) -> Result<()> {
    for store in Store::ALL {
        let mut connection = connect(&store.file_in(folder), "PRAGMA synchronous = FULL")?;
        let transaction = connection.transaction()?;
        transaction
            .execute_batch("CREATE TABLE IF NOT EXISTS stamp (current TEXT NOT NULL, next TEXT); DELETE FROM stamp")?;
        transaction.execute("INSERT INTO stamp VALUES (?1, ?2)", (stamp, next_stamp))?;
        transaction.execute_batch(progress::MARK_AS_CLOSED)?;
        transaction.commit()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(stamp: &str, next_stamp: Option<&str>) -> StoreFile {
        StoreFile {
            name: stamp.to_owned(),
            has_tables: true,
            was_used: true,
            stamp: stamp.to_owned(),
            next_stamp: next_stamp.map(str::to_owned),
            has_lost_commits: false,
        }
    }

    #[test]
    fn a_crash_at_any_step_of_a_renewal_leaves_the_files_together() {
        let mut files = [(); 3].map(|()| file("old", None));
        for (stamp, next_stamp) in [("old", Some("new")), ("new", None)] {
            for index in 0..files.len() {
                files[index] = file(stamp, next_stamp);
                shared_stamp(&files).unwrap();
            }
        }
        assert_eq!(shared_stamp(&files).unwrap(), "new");
    }

    #[test]
    fn the_odd_file_is_named_alone() {
        let files = [file("new", None), file("old", None), file("new", None)];
        let refusal = shared_stamp(&files).unwrap_err().to_string();
        assert!(refusal.starts_with("old is from another time"), "{refusal}");
    }
}
