//! A cache that is bounded in bytes. Nothing in it expires: an entry says which revision it is good for.

use std::hash::Hash;
use std::sync::Arc;

use quick_cache::{OptionsBuilder, Weighter};

pub trait Weigh {
    /// Roughly what it holds in memory.
    fn bytes(&self) -> usize;
}

#[derive(Clone)]
struct ByBytes;

impl<K, V: Weigh> Weighter<K, Arc<V>> for ByBytes {
    fn weight(&self, _: &K, value: &Arc<V>) -> u64 {
        (size_of::<(K, V)>() + value.bytes()) as u64
    }
}

pub struct Cache<K, V>(quick_cache::sync::Cache<K, Arc<V>, ByBytes>);

impl<K: Eq + Hash, V: Weigh> Cache<K, V> {
    pub fn new(bytes: usize) -> Self {
        // An entry must fit in its shard, and one org's list can be large.
        let options = OptionsBuilder::new()
            .shards(2)
            .estimated_items_capacity(4096)
            .weight_capacity(bytes as u64)
            .build();
        let options = options.expect("both capacities are given");
        Self(quick_cache::sync::Cache::with_options(
            options,
            ByBytes,
            Default::default(),
            Default::default(),
        ))
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.get(key)
    }

    pub fn insert(&self, key: K, value: V) -> Arc<V> {
        let value = Arc::new(value);
        self.0.insert(key, Arc::clone(&value));
        value
    }

    pub fn retain(&self, keep: impl Fn(&K) -> bool) {
        self.0.retain(|key, _| keep(key));
    }

    pub fn remove(&self, key: &K) {
        self.0.remove(key);
    }
}
