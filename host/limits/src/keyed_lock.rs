//! A lock for each key. A key that nobody holds or awaits takes no lasting room.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct KeyedLock<K> {
    holders_per_key: usize,
    semaphores: Mutex<HashMap<K, Weak<Semaphore>>>,
}

/// A hold on a lock, which ends when this is dropped.
pub struct Claim {
    _permit: OwnedSemaphorePermit,
}

impl Claim {
    async fn on(semaphore: Arc<Semaphore>) -> Self {
        let permit = semaphore.acquire_owned().await;
        Self {
            _permit: permit.expect("nothing closes these semaphores"),
        }
    }
}

impl<K: Clone + Eq + Hash> Default for KeyedLock<K> {
    fn default() -> Self {
        Self::shared_by(1)
    }
}

impl<K: Clone + Eq + Hash> KeyedLock<K> {
    pub fn shared_by(holders_per_key: usize) -> Self {
        Self {
            holders_per_key,
            semaphores: Mutex::default(),
        }
    }

    pub async fn lock(&self, key: &K) -> Claim {
        Claim::on(self.semaphore(key)).await
    }

    /// How many hold or await that key's lock.
    pub fn demand(&self, key: &K) -> usize {
        self.semaphores
            .lock()
            .get(key)
            .map_or(0, Weak::strong_count)
    }

    fn semaphore(&self, key: &K) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        if let Some(semaphore) = semaphores.get(key).and_then(Weak::upgrade) {
            return semaphore;
        }
        if semaphores.len() == semaphores.capacity() {
            semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        }
        let semaphore = Arc::new(Semaphore::new(self.holders_per_key));
        semaphores.insert(key.clone(), Arc::downgrade(&semaphore));
        semaphore
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn idle_keys_are_forgotten() {
        let locks = KeyedLock::default();
        for key in 0..10_000 {
            drop(locks.lock(&key).await);
        }
        assert!(locks.semaphores.lock().len() < 16);
    }
}
