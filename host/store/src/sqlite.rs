//! The SQLite driver: one writer thread a file, and readers beside it in WAL mode.

pub mod progress;
pub mod stamp;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql};
use tokio::sync::oneshot;

use self::progress::Progress;
use self::writer::{Job, Step, Write};
use crate::database::{Audience, Database, Script, Statement, Transaction};
use crate::memo::{ChangeTimes, Stripe};
use crate::scans::Scans;
use crate::value::{Row, Value};
use crate::{Result, StoreError};

const MAX_SCANS: usize = 4;

pub struct Sqlite {
    readers: Arc<Readers>,
    scans: Scans,
    changes: Arc<ChangeTimes>,
    jobs: mpsc::Sender<Job>,
    // Last, so that it is joined after `jobs` has closed.
    _writer: Writer,
}

struct Writer(Option<JoinHandle<()>>);

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take()
            && thread.join().is_err()
        {
            tracing::error!("a store's writer panicked");
        }
    }
}

struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => connect(&self.path, "PRAGMA query_only = ON")?,
        };
        let rows = run(&connection, statement);
        self.idle.lock().push(connection);
        rows
    }
}

impl Sqlite {
    pub fn open(path: PathBuf) -> Result<Self> {
        let pragmas =
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
                       PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864";
        let connection = connect(&path, pragmas)?;
        let (jobs, queue) = mpsc::channel();
        let changes = Arc::<ChangeTimes>::default();
        let written = Arc::clone(&changes);
        let progress = Progress::of(&path);
        let thread = std::thread::Builder::new()
            .name("store-writer".to_owned())
            .spawn(move || writer::serve(&connection, &queue, &written, progress));
        let writer = Writer(Some(
            thread.map_err(|error| StoreError::Failed(error.to_string()))?,
        ));
        Ok(Self {
            readers: Arc::new(Readers {
                path,
                idle: Mutex::default(),
            }),
            scans: Scans::new(MAX_SCANS),
            changes,
            jobs,
            _writer: writer,
        })
    }

    /// Writes the file as it is at this moment, while a host may be using it, to a new one.
    pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
        connect(from, "")?
            .execute("VACUUM INTO ?1", [to.to_string_lossy()])
            .map_err(|error| {
                StoreError::Unusable(format!("cannot copy {}: {error}", from.display()))
            })?;
        connect(to, progress::MARK_AS_CLOSED)?;
        std::fs::File::open(to)
            .and_then(|file| file.sync_all())
            .map_err(|error| StoreError::Failed(error.to_string()))
    }

    /// Reads a file that no host need have open, and migrates nothing.
    pub fn read_file(path: &Path, statement: &Statement) -> Result<Vec<Row>> {
        run(&connect(path, "")?, statement)
    }

    async fn send_write(
        &self,
        statements: Vec<Statement>,
        stripe: Option<Stripe>,
    ) -> Result<Vec<Row>> {
        let (reply, answer) = oneshot::channel();
        self.jobs
            .send(Job::Write(Write {
                statements,
                stripe,
                reply,
            }))
            .map_err(stopped)?;
        answer.await.map_err(stopped)?
    }

    fn session(&self, audience: Audience) -> Result<Session> {
        let (steps, queue) = mpsc::channel();
        self.jobs.send(Job::Session(queue)).map_err(stopped)?;
        Ok(Session {
            steps,
            changes: Arc::clone(&self.changes),
            stripe: self.changes.stripe(audience),
        })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn lookup(&self, statement: Statement) -> Result<Vec<Row>> {
        // A read by key takes less time than handing it to another thread would.
        self.readers.read(&statement)
    }

    fn change_times(&self) -> Option<&ChangeTimes> {
        Some(&self.changes)
    }

    async fn scan(&self, statement: Statement) -> Result<Vec<Row>> {
        let statement = Arc::new(statement);
        let read = || {
            let readers = Arc::clone(&self.readers);
            let statement = Arc::clone(&statement);
            let rows = tokio::task::spawn_blocking(move || readers.read(&statement));
            async { rows.await.map_err(stopped)? }
        };
        self.scans.run(read).await
    }

    async fn write_all(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        self.send_write(statements, None).await
    }

    async fn write_for(&self, audience: Audience<'_>, statement: Statement) -> Result<Vec<Row>> {
        self.send_write(vec![statement], Some(self.changes.stripe(audience)))
            .await
    }

    async fn begin(&self, audience: Audience<'_>) -> Result<Box<dyn Transaction>> {
        let mut session = self.session(audience)?;
        session
            .run_script(Script::for_both("BEGIN IMMEDIATE"))
            .await?;
        Ok(Box::new(session))
    }

    async fn scrub(&self) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.jobs.send(Job::Scrub(reply)).map_err(stopped)?;
        answer.await.map_err(stopped)?
    }
}

struct Session {
    steps: mpsc::Sender<Step>,
    changes: Arc<ChangeTimes>,
    stripe: Stripe,
}

impl Session {
    async fn step<T: Send + 'static>(
        &self,
        step: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.steps
            .send(Box::new(move |connection| {
                drop(reply.send(step(connection)))
            }))
            .map_err(stopped)?;
        answer.await.map_err(stopped)?
    }
}

#[async_trait]
impl Transaction for Session {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        self.step(move |connection| run_all(connection, &statements))
            .await
    }

    async fn run_script(&mut self, script: Script) -> Result<()> {
        self.step(move |connection| Ok(connection.execute_batch(script.sqlite)?))
            .await
    }

    /// There is one writer, and this transaction is it.
    async fn lock_code(&mut self) -> Result<()> {
        Ok(())
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        let changes = Arc::clone(&self.changes);
        let stripe = self.stripe;
        self.step(move |connection| {
            let _change = changes.begin_change(stripe);
            Ok(connection.execute_batch("COMMIT")?)
        })
        .await
    }
}

fn run_all(connection: &Connection, statements: &[Statement]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for statement in statements {
        rows = run(connection, statement)?;
    }
    Ok(rows)
}

fn connect(path: &Path, pragmas: &str) -> Result<Connection> {
    let open = || -> rusqlite::Result<Connection> {
        let connection = Connection::open(path)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(pragmas)?;
        Ok(connection)
    };
    open().map_err(|error| StoreError::Failed(format!("cannot open {}: {error}", path.display())))
}

fn run(connection: &Connection, statement: &Statement) -> Result<Vec<Row>> {
    // SQLite would number `$n` by first appearance.
    let mut prepared = connection.prepare_cached(&statement.text.replace('$', "?"))?;
    let columns = prepared.column_count();
    let rows = prepared.query_map(rusqlite::params_from_iter(&statement.parameters), |row| {
        (0..columns)
            .map(|column| read(row.get_ref(column)?))
            .collect::<rusqlite::Result<_>>()
            .map(Row::new)
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

fn read(value: ValueRef) -> rusqlite::Result<Value> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Text(_) => Value::Text(value.as_str()?.to_owned()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.to_owned()),
        ValueRef::Integer(_) | ValueRef::Real(_) => Value::Integer(value.as_i64()?),
    })
}

impl ToSql for Value {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(target)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(
                ErrorCode::ConstraintViolation
                | ErrorCode::TypeMismatch
                | ErrorCode::TooBig
                | ErrorCode::Unknown,
            )
            | None => Self::BadStatement(error.to_string()),
            Some(_) => Self::Failed(error.to_string()),
        }
    }
}

fn stopped<E>(_: E) -> StoreError {
    StoreError::Failed("its thread has stopped".to_owned())
}
