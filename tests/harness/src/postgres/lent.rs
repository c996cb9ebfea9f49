//! Databases that pass from one host to the next. Making, migrating and dropping one costs more than most tests do.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Database, database_under_test};

static SPARE: Mutex<Vec<Database>> = Mutex::new(Vec::new());

/// Leaves the tables, their formats and the built-in sources, which are the same for every host.
const EMPTY: &str = include_str!("empty.sql");

/// A new database, or one that holds no more than a host's first start puts there.
pub struct LentDatabase {
    database: Option<Database>,
    is_reusable: AtomicBool,
}

impl LentDatabase {
    pub fn under_test() -> Option<Self> {
        let spare = SPARE.lock().pop();
        Some(Self {
            database: Some(spare.or_else(database_under_test)?),
            is_reusable: AtomicBool::new(true),
        })
    }

    /// For a restore, which refuses a database that a host has used.
    pub fn without_tables() -> Option<Self> {
        Some(Self {
            database: Some(database_under_test()?),
            is_reusable: AtomicBool::new(false),
        })
    }

    /// The test may damage what emptying leaves, so no other host gets this database.
    pub fn tamper(&self, sql: &str) -> String {
        self.is_reusable.store(false, Ordering::Relaxed);
        self.run(sql)
    }
}

impl Deref for LentDatabase {
    type Target = Database;

    fn deref(&self) -> &Database {
        self.database.as_ref().unwrap()
    }
}

impl Drop for LentDatabase {
    fn drop(&mut self) {
        let database = self.database.take().unwrap();
        if *self.is_reusable.get_mut() && !std::thread::panicking() {
            database.run(EMPTY);
            SPARE.lock().push(database);
        }
    }
}
