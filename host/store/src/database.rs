//! The seam between the queries and a driver.

use std::borrow::Cow;

use async_trait::async_trait;

use crate::Result;
use crate::value::{Row, ToValue, Value};

/// SQL with `$1`, `$2` and so on, and their values.
#[derive(Debug)]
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

#[async_trait]
pub trait Database: Send + Sync {
    /// Reads a few rows by key. A driver may do so on the calling thread.
    async fn lookup(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Moves after each write, before its writer is told. `None` when this process does not see every write.
    fn generation(&self) -> Option<u64> {
        None
    }

    /// Reads any number of rows.
    async fn scan(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Runs all of the statements or none, and gives the last one's rows once they are durable. They may share a
    /// commit with others.
    async fn write_all(&self, statements: Vec<Statement>) -> Result<Vec<Row>>;

    async fn write(&self, statement: Statement) -> Result<Vec<Row>> {
        self.write_all(vec![statement]).await
    }

    /// Write transactions run one after another.
    async fn begin(&self) -> Result<Box<dyn Transaction>>;

    /// Removes from the disk what is left of deleted rows, as far as the driver can.
    async fn scrub(&self) -> Result<()>;
}

/// Rolls back when dropped.
#[async_trait]
pub trait Transaction: Send {
    /// Runs the statements in order, and gives the last one's rows.
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Row>>;

    /// Runs a migration's text.
    async fn run_script(&mut self, script: &'static str) -> Result<()>;

    async fn commit(self: Box<Self>) -> Result<()>;
}

#[cfg(test)]
pub(crate) mod tests {
    use std::any::Any;

    use super::*;
    use crate::postgres::Postgres;
    use crate::sqlite::Sqlite;
    use crate::value::Rows;

    /// An empty one, on the backend under test, which lasts as long as the first of the pair.
    pub fn empty() -> (Box<dyn Any>, Box<dyn Database>) {
        if let Some(database) = toolbay_harness::postgres::database_under_test() {
            let driver = Postgres::connect(&database.url, 4).unwrap();
            return (Box::new(database), Box::new(driver));
        }
        let folder = tempfile::tempdir().unwrap();
        let driver = Sqlite::open(folder.path().join("test.db")).unwrap();
        (Box::new(folder), Box::new(driver))
    }

    async fn numbers() -> (Box<dyn Any>, Box<dyn Database>) {
        let (place, database) = empty();
        database
            .write(sql!("CREATE TABLE numbers (n BIGINT PRIMARY KEY)"))
            .await
            .unwrap();
        (place, database)
    }

    async fn stored(database: &dyn Database) -> Vec<i64> {
        database
            .scan(sql!("SELECT n FROM numbers ORDER BY n"))
            .await
            .unwrap()
            .read_all(Row::take)
            .unwrap()
    }

    #[tokio::test]
    async fn a_bad_write_fails_whole_and_alone() {
        let (_place, database) = numbers().await;
        let holding_the_writer = database.begin().await.unwrap();
        let insert = |numbers: &[i64]| {
            database.write_all(
                numbers
                    .iter()
                    .map(|number| sql!("INSERT INTO numbers VALUES ($1)", number))
                    .collect(),
            )
        };
        let (first, repeated, last, ()) = tokio::join!(biased; insert(&[1]), insert(&[3, 3]), insert(&[2]), async { drop(holding_the_writer) });
        assert_eq!(
            (first.is_ok(), repeated.is_ok(), last.is_ok()),
            (true, false, true)
        );
        assert_eq!(stored(&*database).await, [1, 2]);
    }

    #[tokio::test]
    async fn a_dropped_transaction_leaves_nothing_and_parameters_keep_their_numbers() {
        let (_place, database) = numbers().await;
        database
            .begin()
            .await
            .unwrap()
            .run(vec![sql!("INSERT INTO numbers VALUES (9)")])
            .await
            .unwrap();
        database
            .write(sql!("INSERT INTO numbers VALUES ($2 - $1)", 1i64, 5i64))
            .await
            .unwrap();
        assert_eq!(stored(&*database).await, [4]);
    }

    #[tokio::test]
    async fn statements_run_in_order_however_many_there_are() {
        let (_place, database) = numbers().await;
        let steps =
            (0..2000i64).map(|number| sql!("UPDATE numbers SET n = n + 1 WHERE n = $1", number));
        database
            .write_all(
                [sql!("INSERT INTO numbers VALUES (0)")]
                    .into_iter()
                    .chain(steps)
                    .collect(),
            )
            .await
            .unwrap();
        assert_eq!(stored(&*database).await, [2000]);
    }
}
