//! Caches that are bounded in bytes. No entry goes stale with time: each says which revision it is good for.

use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quick_cache::{OptionsBuilder, Weighter};
use toolbay_model::{Digest, InstallId, OrgId, Scope, ToolName};

/// The cache's own records of an entry, and the headers of its allocations.
const BYTES_AN_ENTRY: usize = 192;

pub trait Weigh {
    /// Roughly what it holds in memory, beside its own fields.
    fn heap_bytes(&self) -> usize;
}

struct Entry<V> {
    value: Arc<V>,
    /// Since the latest trim.
    was_used: Arc<AtomicBool>,
}

impl<V> Clone for Entry<V> {
    fn clone(&self) -> Self {
        Self {
            value: Arc::clone(&self.value),
            was_used: Arc::clone(&self.was_used),
        }
    }
}

#[derive(Clone)]
struct ByBytes;

impl<K: Weigh, V: Weigh> Weighter<K, Entry<V>> for ByBytes {
    fn weight(&self, key: &K, entry: &Entry<V>) -> u64 {
        (BYTES_AN_ENTRY + size_of::<(K, V)>() + key.heap_bytes() + entry.value.heap_bytes()) as u64
    }
}

pub struct Cache<K, V>(Arc<Entries<K, V>>);

struct Entries<K, V> {
    name: &'static str,
    by_key: quick_cache::sync::Cache<K, Entry<V>, ByBytes>,
}

impl<K: Eq + Hash + Weigh, V: Weigh> Cache<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        let entry = self.0.by_key.get(key)?;
        entry.was_used.store(true, Relaxed);
        Some(entry.value)
    }

    /// A value that is larger than the whole cache is not kept.
    pub fn insert(&self, key: K, value: V) -> Arc<V> {
        let value = Arc::new(value);
        let entry = Entry {
            value: Arc::clone(&value),
            was_used: Arc::new(true.into()),
        };
        self.0.by_key.insert(key, entry);
        value
    }

    pub fn retain(&self, keep: impl Fn(&K) -> bool) {
        self.0.by_key.retain(|key, _| keep(key));
    }

    pub fn remove(&self, key: &K) {
        self.0.by_key.remove(key);
    }
}

/// A cache at one moment, for the metrics.
pub struct CacheGauge {
    pub name: &'static str,
    pub bytes: usize,
    pub max_bytes: usize,
}

trait AnyCache: Send + Sync {
    fn gauge(&self) -> CacheGauge;
    fn trim(&self, drops_unused: bool);
}

impl<K: Eq + Hash + Weigh + Send + Sync, V: Weigh + Send + Sync> AnyCache for Entries<K, V> {
    fn gauge(&self) -> CacheGauge {
        CacheGauge {
            name: self.name,
            bytes: self.by_key.weight() as usize,
            max_bytes: self.by_key.capacity() as usize,
        }
    }

    fn trim(&self, drops_unused: bool) {
        let dropped = Mutex::new(Vec::new());
        self.by_key.retain(|_, entry| {
            let is_kept = entry.was_used.swap(false, Relaxed) || !drops_unused;
            if !is_kept {
                // Freeing a large entry takes long, and must not hold the cache's lock.
                dropped.lock().push(Arc::clone(&entry.value));
            }
            is_kept
        });
    }
}

/// Makes the host's caches, each with its part of the memory budget.
pub struct Caches {
    budget_bytes: usize,
    all: Mutex<Vec<Weak<dyn AnyCache>>>,
}

impl Caches {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            budget_bytes,
            all: Mutex::default(),
        }
    }

    /// The cache holds at most the budget divided by `divisor`.
    pub fn make<K, V>(&self, name: &'static str, divisor: usize) -> Cache<K, V>
    where
        K: Eq + Hash + Weigh + Send + Sync + 'static,
        V: Weigh + Send + Sync + 'static,
    {
        self.make_of_size(name, self.budget_bytes / divisor)
    }

    pub fn make_of_size<K, V>(&self, name: &'static str, bytes: usize) -> Cache<K, V>
    where
        K: Eq + Hash + Weigh + Send + Sync + 'static,
        V: Weigh + Send + Sync + 'static,
    {
        // An entry must fit in its shard, and one org's list can be most of a cache.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(4096)
            .weight_capacity(bytes as u64)
            .build();
        let options = options.expect("both capacities are given");
        let by_key = quick_cache::sync::Cache::with_options(
            options,
            ByBytes,
            Default::default(),
            Default::default(),
        );
        let entries = Arc::new(Entries { name, by_key });
        self.all.lock().push(Arc::downgrade(&entries) as _);
        Cache(entries)
    }

    pub fn gauges(&self) -> Vec<CacheGauge> {
        self.alive().iter().map(|cache| cache.gauge()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.gauges().iter().map(|gauge| gauge.bytes).sum()
    }

    /// Drops what nobody has used since the last trim, from the fullest cache on, until they hold a thirty-second
    /// of the budget.
    pub fn trim(&self) {
        let mut caches = self.alive();
        caches.sort_by_key(|cache| std::cmp::Reverse(cache.gauge().bytes));
        for cache in caches {
            cache.trim(self.bytes() > self.budget_bytes / 32);
        }
    }

    fn alive(&self) -> Vec<Arc<dyn AnyCache>> {
        self.all.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

macro_rules! weigh_as_text {
    ($($name:ty),*) => {$(
        impl Weigh for $name {
            fn heap_bytes(&self) -> usize {
                32 + self.as_str().len()
            }
        }
    )*};
}

weigh_as_text!(InstallId, OrgId, String, ToolName);

impl Weigh for Digest {
    fn heap_bytes(&self) -> usize {
        0
    }
}

impl Weigh for Scope {
    fn heap_bytes(&self) -> usize {
        self.org.heap_bytes() + 32 + self.project.as_str().len()
    }
}

impl<A: Weigh, B: Weigh> Weigh for (A, B) {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes() + self.1.heap_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_count_toward_the_cap() {
        let caches = Caches::new(100_000);
        let cache = caches.make::<String, Digest>("test", 1);
        let key = |number: usize| format!("{number:01000}");
        for number in 0..1000 {
            cache.insert(key(number), Digest::of(""));
        }
        let kept = (0..1000).filter(|number| cache.get(&key(*number)).is_some());
        assert!((50..100).contains(&kept.count()));
    }

    #[test]
    fn a_trim_drops_only_what_was_not_used_since_the_one_before() {
        let caches = Caches::new(100_000);
        let cache = caches.make::<String, String>("test", 1);
        let [used, unused] = ["used", "unused"].map(str::to_owned);
        cache.insert(used.clone(), "x".repeat(10_000));
        cache.insert(unused.clone(), "x".repeat(10_000));
        caches.trim();
        assert!(cache.get(&used).is_some());
        caches.trim();
        assert!(cache.get(&used).is_some());
        assert!(cache.get(&unused).is_none());
    }
}
