//! Lets concurrent callers share one read, where nothing can be remembered because other hosts write too.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use quick_cache::sync::Cache;
use tokio::sync::Mutex;

/// A caller takes only the answer of a read that began after it came. So it sees every change that its own read would have.
pub struct SharedReads<K, V>(Cache<K, Arc<Rounds<V>>>);

struct Rounds<V> {
    begun: AtomicU64,
    /// The latest answer, with the number of its read. It is locked while the next is under way.
    latest: Mutex<Option<(u64, V)>>,
}

impl<K: Eq + Hash + Clone, V: Clone> SharedReads<K, V> {
    pub fn new(entries: usize) -> Self {
        Self(Cache::new(entries))
    }

    /// A failure is shared too, or each caller in the queue would wait for its own.
    pub async fn read(&self, key: &K, read: impl Future<Output = V>) -> V {
        let rounds = self.0.get(key).unwrap_or_else(|| {
            let rounds = Arc::new(Rounds {
                begun: AtomicU64::new(0),
                latest: Mutex::new(None),
            });
            self.0.insert(key.clone(), Arc::clone(&rounds));
            rounds
        });
        let begun_before = rounds.begun.load(SeqCst);
        let mut latest = rounds.latest.lock().await;
        if let Some((number, answer)) = &*latest
            && *number > begun_before
        {
            return answer.clone();
        }
        let number = rounds.begun.fetch_add(1, SeqCst) + 1;
        let answer = read.await;
        // Only those who wait can use it.
        *latest = (Arc::strong_count(&rounds) > 2).then(|| (number, answer.clone()));
        answer
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn callers_share_reads_but_miss_no_change_that_came_before_them() {
        let shared = SharedReads::new(8);
        let stored = AtomicU64::new(0);
        let reads = AtomicU64::new(0);
        let change_then_read = async |delay: usize| {
            for _ in 0..delay {
                yield_now().await;
            }
            let written = stored.fetch_add(1, SeqCst) + 1;
            let slow_read = async {
                reads.fetch_add(1, SeqCst);
                let seen = stored.load(SeqCst);
                for _ in 0..10 {
                    yield_now().await;
                }
                seen
            };
            assert!(shared.read(&(), slow_read).await >= written);
        };
        join_all((0..100).map(change_then_read)).await;
        assert!(reads.load(SeqCst) < 50);
    }
}
