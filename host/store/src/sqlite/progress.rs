//! Shows that a store has lost its newest commits, as it does with its `-wal` file.
//!
//! The writer counts some of its commits in the store, and then notes the count in a small file beside it. That
//! note is never ahead of a whole store, so only the first needs a sync. A store is also marked as open until its
//! writer ends, which shows a crash after which both the log and the note have gone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::stamp::has_content;

/// A count costs a page, so most commits of a busy store have none.
const COUNT_INTERVAL: Duration = Duration::from_millis(100);

pub const MARK_AS_OPEN: &str = "PRAGMA application_id = 1";
pub const MARK_AS_CLOSED: &str = "PRAGMA application_id = 0";

pub fn note_of(store: &Path) -> PathBuf {
    store.with_extension("db-count")
}

fn count_in(connection: &Connection) -> rusqlite::Result<i32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// `table_exists` would go by the schema as this connection last read it.
fn is_stamped(connection: &Connection) -> rusqlite::Result<bool> {
    connection
        .prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'stamp'")?
        .exists([])
}

/// A note from another start, which has another stamp, says nothing of this one.
pub fn has_lost_commits(
    store: &Path,
    connection: &Connection,
    stamp: &str,
) -> rusqlite::Result<bool> {
    // Before the count, as a host may be writing both.
    let note = fs::read_to_string(note_of(store)).unwrap_or_default();
    let noted = note
        .trim_end()
        .split_once(' ')
        .filter(|(noted_stamp, _)| *noted_stamp == stamp);
    match noted.and_then(|(_, count)| count.parse::<i32>().ok()) {
        Some(noted) => Ok(noted.wrapping_sub(count_in(connection)?) > 0),
        None if has_content(&store.with_extension("db-wal")) => Ok(false),
        None => connection.pragma_query_value(None, "application_id", |row| row.get(0)),
    }
}

pub struct Progress {
    note: PathBuf,
    /// `None` when the log may hold no count.
    counted_at: Option<Instant>,
    synced_stamp: String,
}

impl Progress {
    pub fn of(store: &Path) -> Self {
        Self {
            note: note_of(store),
            counted_at: None,
            synced_stamp: String::new(),
        }
    }

    pub fn log_was_emptied(&mut self) {
        self.counted_at = None;
    }

    /// Gives what to note once the count has been committed, if one is due.
    pub fn count(&mut self, connection: &Connection) -> rusqlite::Result<Option<String>> {
        if self
            .counted_at
            .is_some_and(|at| at.elapsed() < COUNT_INTERVAL)
            || !is_stamped(connection)?
        {
            return Ok(None);
        }
        let stamp: String =
            connection.query_row("SELECT current FROM stamp", [], |row| row.get(0))?;
        let count = count_in(connection)?.wrapping_add(1);
        connection.pragma_update(None, "user_version", count)?;
        self.counted_at = Some(Instant::now());
        // Of one length, so that each note covers the last.
        Ok(Some(format!("{stamp} {count:<11}\n")))
    }

    pub fn note(&mut self, text: &str) {
        if let Err(error) = self.write_note(text) {
            tracing::debug!(%error, "cannot note a store's count");
        }
    }

    fn write_note(&mut self, text: &str) -> io::Result<()> {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&self.note)?;
        file.write_all(text.as_bytes())?;
        let stamp = text.split(' ').next().unwrap_or_default();
        if stamp != self.synced_stamp {
            file.sync_all()?;
            stamp.clone_into(&mut self.synced_stamp);
        }
        Ok(())
    }
}
