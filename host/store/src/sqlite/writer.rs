//! The one thread that writes a file.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::progress::{MARK_AS_CLOSED, Progress};
use super::{run, run_all};
use crate::Result;
use crate::database::Statement;
use crate::memo::{ChangeTimes, Stripe};
use crate::value::Row;

const MAX_WRITES_PER_COMMIT: usize = 1024;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// Enough for reads by key to end. Writes wait meanwhile, so a long reader is not waited for.
const FIRST_SCRUB_WAIT: Duration = Duration::from_millis(20);
const SCRUB_INTERVAL: Duration = Duration::from_millis(200);

pub type Step = Box<dyn FnOnce(&Connection) + Send>;

pub struct Write {
    pub statements: Vec<Statement>,
    /// Whose memos it may put out of date.
    pub stripe: Option<Stripe>,
    pub reply: oneshot::Sender<Result<Vec<Row>>>,
}

pub enum Job {
    Write(Write),
    /// The writer runs these steps and nothing else, until their sender is dropped.
    Session(Receiver<Step>),
    Scrub(oneshot::Sender<Result<()>>),
}

struct Writer<'a> {
    connection: &'a Connection,
    changes: &'a ChangeTimes,
    /// What the next commit is to hold.
    writes: Vec<Write>,
    /// Set while the write-ahead log may hold something that has been erased.
    scrub_at: Option<Instant>,
    progress: Progress,
}

/// Takes one write, drains the queue and commits. There is no timer: the writes that arrive during
/// one commit make up the next.
pub fn serve(
    connection: &Connection,
    queue: &Receiver<Job>,
    changes: &ChangeTimes,
    progress: Progress,
) {
    let mut writer = Writer {
        connection,
        changes,
        writes: Vec::new(),
        // The last host may have stopped before it could scrub.
        scrub_at: Some(Instant::now()),
        progress,
    };
    while let Some(first) = writer.next_job(queue) {
        for job in std::iter::once(first)
            .chain(queue.try_iter())
            .take(MAX_WRITES_PER_COMMIT)
        {
            writer.take(job);
        }
        writer.commit();
    }
    if let Err(error) = connection.execute_batch(MARK_AS_CLOSED) {
        tracing::debug!(%error, "cannot mark a store as closed");
    }
}

impl Writer<'_> {
    /// `None` once the queue has closed.
    fn next_job(&mut self, queue: &Receiver<Job>) -> Option<Job> {
        while let Some(due) = self.scrub_at {
            let Some(wait) = due.checked_duration_since(Instant::now()) else {
                if let Err(error) = self.scrub(Duration::ZERO) {
                    tracing::debug!(%error, "cannot empty the write-ahead log yet");
                }
                continue;
            };
            match queue.recv_timeout(wait) {
                Ok(job) => return Some(job),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        queue.recv().ok()
    }

    fn take(&mut self, job: Job) {
        match job {
            Job::Write(write) => self.writes.push(write),
            Job::Session(steps) => {
                self.commit();
                // The session reports for itself a store that cannot be written.
                if let Ok(Some(count)) = self.progress.count(self.connection) {
                    self.progress.note(&count);
                }
                for step in steps {
                    step(self.connection);
                }
                self.roll_back();
            }
            Job::Scrub(reply) => {
                self.commit();
                drop(reply.send(self.scrub(FIRST_SCRUB_WAIT)));
            }
        }
    }

    /// Empties the write-ahead log or, while a reader holds it, plans the next try.
    fn scrub(&mut self, max_wait: Duration) -> Result<()> {
        self.connection.busy_timeout(max_wait)?;
        let is_held = self
            .connection
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| {
                row.get::<_, bool>(0)
            });
        self.scrub_at = match is_held {
            Ok(false) => None,
            Ok(true) | Err(_) => Some(Instant::now() + SCRUB_INTERVAL),
        };
        self.progress.log_was_emptied();
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        is_held?;
        Ok(())
    }

    fn commit(&mut self) {
        if self.writes.is_empty() {
            return;
        }
        let stripes = self.writes.iter().filter_map(|write| write.stripe);
        let changes: Vec<_> = stripes
            .map(|stripe| self.changes.begin_change(stripe))
            .collect();
        let results = match self.run_together() {
            Ok(results) => results,
            Err(error) => self.writes.iter().map(|_| Err(error.clone())).collect(),
        };
        self.roll_back();
        drop(changes);
        for (write, result) in self.writes.drain(..).zip(results) {
            // Nobody is left to tell when the caller has gone.
            drop(write.reply.send(result));
        }
    }

    fn run_together(&mut self) -> Result<Vec<Result<Vec<Row>>>> {
        let connection = self.connection;
        connection
            .prepare_cached("BEGIN IMMEDIATE")?
            .raw_execute()?;
        let mut results = Vec::with_capacity(self.writes.len());
        for Write { statements, .. } in &self.writes {
            let result = match &statements[..] {
                [statement] => run(connection, statement),
                // A savepoint copies each page that it touches, and a write that is alone needs none.
                _ if self.writes.len() == 1 => Ok(run_all(connection, statements)?),
                _ => self.run_all_or_none(statements),
            };
            // A broken constraint undoes one write. A full disk undoes them all.
            match result {
                Err(error) if connection.is_autocommit() => return Err(error),
                result => results.push(result),
            }
        }
        let count = self.progress.count(connection)?;
        connection.prepare_cached("COMMIT")?.raw_execute()?;
        if let Some(count) = count {
            self.progress.note(&count);
        }
        Ok(results)
    }

    fn run_all_or_none(&self, statements: &[Statement]) -> Result<Vec<Row>> {
        self.connection
            .prepare_cached("SAVEPOINT one")?
            .raw_execute()?;
        let rows = run_all(self.connection, statements);
        if !self.connection.is_autocommit() {
            let ending = if rows.is_ok() {
                "RELEASE one"
            } else {
                "ROLLBACK TO one; RELEASE one"
            };
            self.connection.execute_batch(ending)?;
        }
        rows
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit()
            && let Err(error) = self.connection.execute_batch("ROLLBACK")
        {
            tracing::error!(%error, "cannot roll back");
        }
    }
}
