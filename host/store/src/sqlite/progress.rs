//! Shows that a store has lost its newest commits, as it does with its `-wal` file.
//!
//! The writer counts some of its commits in the store, and then notes the count in a small file beside it. That
//! note is never ahead of a whole store, so it needs no sync, and one that is missing or damaged refuses nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

/// A count costs a page, so most commits of a busy store have none.
const COUNT_INTERVAL: Duration = Duration::from_millis(100);

fn note_of(store: &Path) -> PathBuf {
    store.with_extension("db-count")
}

fn count_in(connection: &Connection) -> rusqlite::Result<i32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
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
        None => Ok(false),
    }
}

pub struct Progress {
    note: PathBuf,
    /// `None` when the log may hold no count.
    counted_at: Option<Instant>,
}

impl Progress {
    pub fn of(store: &Path) -> Self {
        Self {
            note: note_of(store),
            counted_at: None,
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
            || !connection.table_exists(None::<&str>, "stamp")?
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

    pub fn note(&self, text: &str) {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&self.note);
        if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            tracing::debug!(%error, "cannot note a store's count");
        }
    }
}
