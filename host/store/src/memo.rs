//! Spares a call the reads whose answer cannot have changed.

use std::hash::Hash;

use quick_cache::sync::Cache;

use crate::Result;
use crate::database::Database;

/// Each entry is good until the database's next write. On one that other hosts share, nothing is kept.
pub struct Memo<K, V>(Cache<K, Remembered<V>>);

#[derive(Clone)]
struct Remembered<V> {
    generation: u64,
    value: V,
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new(entries: usize) -> Self {
        Self(Cache::new(entries))
    }

    /// `None` is not kept, as anybody can ask for what is not there.
    pub async fn get_or_read(
        &self,
        database: &dyn Database,
        key: K,
        read: impl Future<Output = Result<Option<V>>>,
    ) -> Result<Option<V>> {
        let Some(generation) = database.generation() else {
            return read.await;
        };
        if let Some(remembered) = self.0.get(&key)
            && remembered.generation == generation
        {
            return Ok(Some(remembered.value));
        }
        let value = read.await?;
        if let Some(value) = value.clone() {
            self.0.insert(key, Remembered { generation, value });
        }
        Ok(value)
    }
}
