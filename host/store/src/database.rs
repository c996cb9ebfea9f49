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
