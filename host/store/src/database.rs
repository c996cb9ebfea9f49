//! The seam between the queries and a driver.

use std::borrow::Cow;

use async_trait::async_trait;

use toolbay_model::{Install, OrgId};

use crate::Result;
use crate::memo::ChangeTimes;
use crate::value::{Row, ToValue, Value};

/// SQL with `$1`, `$2` and so on, and their values.
#[derive(Debug, Clone)]
pub struct Statement {
    pub text: Cow<'static, str>,
    pub parameters: Vec<Value>,
}

impl Statement {
    /// Adds a value, and gives its `$n`.
    pub fn bind(&mut self, value: impl ToValue) -> String {
        self.parameters.push(value.to_value());
        format!("${}", self.parameters.len())
    }

    pub fn append(&mut self, text: &str) {
        self.text.to_mut().push_str(text);
    }

    /// Adds `AND column = value` when there is a value. A planner can use an index for that.
    pub fn and_equals(&mut self, column: &str, value: Option<impl ToValue>) {
        if let Some(value) = value {
            let place = self.bind(value);
            self.append(&format!(" AND {column} = {place}"));
        }
    }
}

macro_rules! sql {
    ($text:expr $(, $parameter:expr)* $(,)?) => {
        $crate::database::Statement { text: $text.into(), parameters: vec![$($crate::value::ToValue::to_value(&$parameter)),*] }
    };
}
pub(crate) use sql;

/// Several statements, in the spelling of each backend.
#[derive(Clone, Copy)]
pub struct Script {
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

impl Script {
    pub const fn for_both(text: &'static str) -> Self {
        Self {
            sqlite: text,
            postgres: text,
        }
    }
}

/// Who can see a row, or a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience<'a> {
    Org(&'a OrgId),
    Everyone,
}

impl<'a> Audience<'a> {
    pub fn of(install: &'a Install) -> Self {
        if install.shared {
            Self::Everyone
        } else {
            Self::Org(&install.org)
        }
    }
}

impl ToValue for Audience<'_> {
    fn to_value(&self) -> Value {
        match self {
            Self::Org(org) => org.to_value(),
            Self::Everyone => "".to_value(),
        }
    }
}

#[async_trait]
pub trait Database: Send + Sync {
    /// Reads a few rows by key. A driver may do so on the calling thread.
    async fn lookup(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Has every transaction, and every `write_for`. `None` when this process does not see every write.
    fn change_times(&self) -> Option<&ChangeTimes> {
        None
    }

    /// Whether other hosts may be using it too.
    fn is_shared(&self) -> bool {
        self.change_times().is_none()
    }

    /// Reads any number of rows.
    async fn scan(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Runs all of the statements or none, and gives the last one's rows once they are durable. They may share a
    /// commit with others.
    async fn write_all(&self, statements: Vec<Statement>) -> Result<Vec<Row>>;

    async fn write(&self, statement: Statement) -> Result<Vec<Row>> {
        self.write_all(vec![statement]).await
    }

    /// Gives whether the statement, which has `RETURNING`, wrote any row.
    async fn write_any(&self, statement: Statement) -> Result<bool> {
        Ok(!self.write(statement).await?.is_empty())
    }

    /// For a row of which that audience's calls may have a memo.
    async fn write_for(&self, _: Audience<'_>, statement: Statement) -> Result<Vec<Row>> {
        self.write(statement).await
    }

    /// The transactions of one org run one after another. One for everyone runs alone.
    async fn begin(&self, audience: Audience<'_>) -> Result<Box<dyn Transaction>>;

    /// Removes from the disk what is left of deleted rows, as far as the driver can. It waits for no reader:
    /// what a reader still holds is removed once that reader has ended.
    async fn scrub(&self) -> Result<()>;
}

/// Rolls back when dropped.
#[async_trait]
pub trait Transaction: Send {
    /// Runs the statements in order, and gives the last one's rows.
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Row>>;

    async fn query(&mut self, statement: Statement) -> Result<Vec<Row>> {
        self.run(vec![statement]).await
    }

    async fn run_script(&mut self, script: Script) -> Result<()>;

    /// From now on it runs alone among those that call this, whichever orgs they are of.
    async fn lock_code(&mut self) -> Result<()>;

    async fn commit(self: Box<Self>) -> Result<()>;
}

#[cfg(test)]
pub(crate) mod tests {
    use std::any::Any;
    use std::sync::Arc;

    use super::*;
    use crate::postgres::Postgres;
    use crate::sqlite::Sqlite;
    use crate::value::Rows;

    /// A database on the backend under test.
    pub struct TestDatabase {
        pub database: Arc<dyn Database>,
        _location: Box<dyn Any>,
    }

    impl TestDatabase {
        pub fn empty() -> Self {
            if let Some(server) = toolbay_harness::postgres::database_under_test() {
                let database = Arc::new(Postgres::connect(&server.url, &[], 4).unwrap());
                return Self {
                    database,
                    _location: Box::new(server),
                };
            }
            let folder = tempfile::tempdir().unwrap();
            let database = Arc::new(Sqlite::open(folder.path().join("test.db")).unwrap());
            Self {
                database,
                _location: Box::new(folder),
            }
        }

        pub async fn of_numbers() -> Self {
            let test = Self::empty();
            test.database
                .write(sql!("CREATE TABLE numbers (n BIGINT PRIMARY KEY)"))
                .await
                .unwrap();
            test
        }

        pub async fn numbers(&self) -> Vec<i64> {
            let rows = self
                .database
                .scan(sql!("SELECT n FROM numbers ORDER BY n"))
                .await
                .unwrap();
            rows.read_all(Row::take).unwrap()
        }
    }

    pub fn insert(numbers: &[i64]) -> Vec<Statement> {
        numbers
            .iter()
            .map(|number| sql!("INSERT INTO numbers VALUES ($1)", number))
            .collect()
    }

    #[tokio::test]
    async fn a_bad_write_fails_whole_without_its_neighbours() {
        let test = TestDatabase::of_numbers().await;
        let holding_the_writer = test.database.begin(Audience::Everyone).await.unwrap();
        let (first, repeated, last, ()) = tokio::join!(
            biased;
            test.database.write_all(insert(&[1])),
            test.database.write_all(insert(&[3, 3])),
            test.database.write_all(insert(&[2])),
            async { drop(holding_the_writer) },
        );
        assert!(first.is_ok() && last.is_ok());
        assert!(matches!(repeated, Err(crate::StoreError::BadStatement(_))));
        assert_eq!(test.numbers().await, [1, 2]);
    }

    #[tokio::test]
    async fn a_dropped_transaction_leaves_nothing() {
        let test = TestDatabase::of_numbers().await;
        let mut transaction = test.database.begin(Audience::Everyone).await.unwrap();
        transaction.run(insert(&[9])).await.unwrap();
        drop(transaction);
        test.database.write_all(insert(&[1])).await.unwrap();
        assert_eq!(test.numbers().await, [1]);
    }

    #[tokio::test]
    async fn parameters_keep_their_numbers() {
        let test = TestDatabase::of_numbers().await;
        test.database
            .write(sql!("INSERT INTO numbers VALUES ($2 - $1)", 1i64, 5i64))
            .await
            .unwrap();
        assert_eq!(test.numbers().await, [4]);
    }

    #[tokio::test]
    async fn statements_run_in_order_however_many_there_are() {
        let test = TestDatabase::of_numbers().await;
        let mut statements = insert(&[0]);
        statements.extend(
            (0..2000i64).map(|number| sql!("UPDATE numbers SET n = n + 1 WHERE n = $1", number)),
        );
        test.database.write_all(statements).await.unwrap();
        assert_eq!(test.numbers().await, [2000]);
    }

    /// SQLite has one writer, so there the orgs take turns.
    #[tokio::test]
    async fn on_a_shared_database_one_org_commits_while_another_is_in_a_transaction() {
        let test = TestDatabase::of_numbers().await;
        let slow_org = OrgId::parse("slow").unwrap();
        let mut slow = Some(test.database.begin(Audience::Org(&slow_org)).await.unwrap());
        if !test.database.is_shared() {
            slow.take();
        }
        let mut other = test
            .database
            .begin(Audience::Org(&OrgId::default()))
            .await
            .unwrap();
        other.run(insert(&[1])).await.unwrap();
        other.commit().await.unwrap();
        assert_eq!(test.numbers().await, [1]);
    }
}
