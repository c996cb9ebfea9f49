//! The PostgreSQL driver. The three stores are tables of one database, behind one pool.

mod connection;
mod failover;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use deadpool_postgres::{Object, Pool};
use futures_util::future::try_join_all;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use rustls::pki_types::CertificateDer;
use toolbay_limits::{Claim, KeyedLock};
use toolbay_model::{Digest, OrgId};

use crate::database::{Audience, Database, Script, Statement, Transaction, sql};
use crate::location::Store;
use crate::scans::Scans;
use crate::value::{Row, Value};
use crate::{Result, StoreError};

/// For a server that is up and does not answer.
const MAX_WAIT: Duration = Duration::from_secs(30);
/// "toolbay", which keeps our advisory locks apart from those of other programs.
const LOCK_SPACE: i64 = 0x746f_6f6c_6261_7900;

/// The stores' own locks come before it.
const CODE_LOCK: i64 = LOCK_SPACE + 0x80;

type Answer = Vec<tokio_postgres::Row>;

#[derive(Clone)]
pub struct Postgres {
    pool: Pool,
    scans: Scans,
    /// The store's advisory lock. A transaction of one org shares it, and one for everyone holds it alone.
    lock: i64,
    queues: Arc<Queues>,
}

/// The advisory locks once more, inside this host, so that it spends one connection on waiting for each.
#[derive(Default)]
struct Queues {
    store: Arc<RwLock<()>>,
    orgs: KeyedLock<OrgId>,
}

enum Turn {
    Org {
        _org: Claim,
        _store: OwnedRwLockReadGuard<()>,
    },
    Everyone {
        _store: OwnedRwLockWriteGuard<()>,
    },
}

fn lock_of(org: &OrgId) -> i64 {
    let digest = Digest::of_parts(&["toolbay org lock", org.as_str()]);
    i64::from_be_bytes(digest.as_ref().first_chunk().copied().unwrap_or_default())
}

impl Postgres {
    pub fn connect(
        url: &str,
        authorities: &[CertificateDer<'static>],
        connections: usize,
    ) -> Result<Self> {
        let scans = Scans::new(connections.div_ceil(4));
        Ok(Self {
            pool: connection::pool(url, authorities, connections)?,
            scans,
            lock: LOCK_SPACE,
            queues: Arc::default(),
        })
    }

    /// A handle whose transactions wait only for those of the same store.
    pub fn store(&self, store: Store) -> Self {
        Self {
            lock: LOCK_SPACE + store as i64,
            queues: Arc::default(),
            ..self.clone()
        }
    }

    /// Sees every table as it was at one moment.
    pub async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        let session = self.session().await?;
        session
            .run_batch("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0")
            .await?;
        Ok(Box::new(session))
    }

    async fn session(&self) -> Result<Session> {
        Ok(Session {
            client: Some(self.pool.get().await.map_err(|error| failed(&error))?),
            _turn: None,
        })
    }

    /// In a task of its own, so that a caller which is slow or gone does not keep the connection from the pool.
    async fn run_apart(&self, statements: Vec<Statement>) -> Result<Vec<Answer>> {
        let database = self.clone();
        let work = async move {
            let session = database.session().await?;
            let answers = pipeline(session.client(), &statements).await?;
            session.release();
            Ok(answers)
        };
        tokio::spawn(work).await.map_err(|error| failed(&error))?
    }
}

#[async_trait]
impl Database for Postgres {
    async fn lookup(&self, statement: Statement) -> Result<Vec<Row>> {
        read_rows(self.run_apart(vec![statement]).await?.pop())
    }

    async fn scan(&self, statement: Statement) -> Result<Vec<Row>> {
        self.scans.run(|| self.lookup(statement.clone())).await
    }

    async fn write(&self, statement: Statement) -> Result<Vec<Row>> {
        self.lookup(statement).await
    }

    async fn write_all(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let all = [sql!("BEGIN")]
            .into_iter()
            .chain(statements)
            .chain([sql!("COMMIT")])
            .collect();
        read_rows(self.run_apart(all).await?.into_iter().nth_back(1))
    }

    async fn begin(&self, audience: Audience<'_>) -> Result<Box<dyn Transaction>> {
        let mut statements = vec![sql!("BEGIN")];
        let store = Arc::clone(&self.queues.store);
        let turn = match audience {
            Audience::Org(org) => {
                statements.push(sql!("SELECT pg_advisory_xact_lock_shared($1)", self.lock));
                statements.push(sql!("SELECT pg_advisory_xact_lock($1)", lock_of(org)));
                Turn::Org {
                    _org: self.queues.orgs.lock(org).await,
                    _store: store.read_owned().await,
                }
            }
            Audience::Everyone => {
                statements.push(sql!("SELECT pg_advisory_xact_lock($1)", self.lock));
                Turn::Everyone {
                    _store: store.write_owned().await,
                }
            }
        };
        let mut session = self.session().await?;
        session._turn = Some(turn);
        pipeline(session.client(), &statements).await?;
        Ok(Box::new(session))
    }

    /// Dead rows are for the server's own vacuum.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }
}

/// A connection that may be busy, or inside a transaction. Unless it is released it is closed, which rolls that back.
struct Session {
    client: Option<Object>,
    _turn: Option<Turn>,
}

impl Session {
    fn client(&self) -> &Object {
        self.client
            .as_ref()
            .expect("only `release` and `drop` take it")
    }

    async fn run_batch(&self, text: &str) -> Result<()> {
        self.client()
            .batch_execute(text)
            .await
            .map_err(|error| failed(&error))
    }

    fn release(mut self) {
        self.client = None;
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.client.take().map(Object::take));
    }
}

#[async_trait]
impl Transaction for Session {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        run(self.client(), &statements).await
    }

    async fn run_script(&mut self, script: Script) -> Result<()> {
        self.run_batch(script.postgres).await
    }

    async fn lock_code(&mut self) -> Result<()> {
        pipeline(
            self.client(),
            &[sql!("SELECT pg_advisory_xact_lock($1)", CODE_LOCK)],
        )
        .await
        .map(drop)
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        run(self.client(), &[sql!("COMMIT")]).await?;
        self.release();
        Ok(())
    }
}

/// Sends them all before it waits for the first answer.
async fn pipeline(client: &Object, statements: &[Statement]) -> Result<Vec<Answer>> {
    let exchange = async {
        let mut prepared = Vec::with_capacity(statements.len());
        for Statement { text, parameters } in statements {
            let types: Vec<_> = parameters.iter().map(type_of).collect();
            let values: Vec<_> = parameters
                .iter()
                .map(|value| value as &(dyn ToSql + Sync))
                .collect();
            prepared.push((client.prepare_typed_cached(text, &types).await?, values));
        }
        try_join_all(
            prepared
                .iter()
                .map(|(statement, values)| client.query(statement, values)),
        )
        .await
    };
    let answers = tokio::time::timeout(MAX_WAIT, exchange)
        .await
        .map_err(|error| failed(&error))?;
    answers.map_err(|error| statement_failed(&error))
}

fn statement_failed(error: &tokio_postgres::Error) -> StoreError {
    // The classes of SQLSTATE for bad data, a broken constraint, bad SQL, and a limit that a statement passed.
    const BAD_STATEMENT: [&str; 4] = ["22", "23", "42", "54"];
    match error.as_db_error() {
        Some(answer)
            if BAD_STATEMENT
                .iter()
                .any(|class| answer.code().code().starts_with(class)) =>
        {
            StoreError::BadStatement(format!("PostgreSQL: {answer}"))
        }
        _ => failed(error),
    }
}

async fn run(client: &Object, statements: &[Statement]) -> Result<Vec<Row>> {
    read_rows(pipeline(client, statements).await?.pop())
}

fn read_rows(rows: Option<Answer>) -> Result<Vec<Row>> {
    let read = |row: &tokio_postgres::Row| {
        (0..row.len())
            .map(|column| row.try_get(column))
            .collect::<Result<_, _>>()
            .map(Row::new)
    };
    rows.iter()
        .flatten()
        .map(read)
        .collect::<Result<_, _>>()
        .map_err(|error| failed(&error))
}

/// The driver's own message is only "db error", or the like.
fn failed(error: &dyn Error) -> StoreError {
    match error.source() {
        Some(cause) => failed(cause),
        None => StoreError::Failed(format!("PostgreSQL: {error}")),
    }
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Null => Type::UNKNOWN,
        Value::Integer(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
        Value::Bytes(_) => Type::BYTEA,
    }
}

type Conversion<T> = Result<T, Box<dyn Error + Sync + Send>>;

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Conversion<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql(kind, out),
            // Nothing that is stored has a NUL, which the server refuses. What is searched for may.
            Self::Text(text) if text.contains('\0') => {
                text.replace('\0', "\u{fffd}").to_sql(kind, out)
            }
            Self::Text(text) => text.to_sql(kind, out),
            Self::Bytes(bytes) => bytes.to_sql(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Type, raw: &[u8]) -> Conversion<Self> {
        match *kind {
            Type::INT4 => i32::from_sql(kind, raw).map(|number| Self::Integer(number.into())),
            Type::INT8 => i64::from_sql(kind, raw).map(Self::Integer),
            Type::BYTEA => Ok(Self::Bytes(raw.to_owned())),
            _ => String::from_sql(kind, raw).map(Self::Text),
        }
    }

    fn from_sql_null(_: &Type) -> Conversion<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT4 | Type::INT8 | Type::BYTEA | Type::TEXT)
    }
}
