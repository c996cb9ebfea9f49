//! One value for all who need it at the same time, which ends with the last of them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;
use toolbay_model::Result;

pub struct SharedWhileUsed<T> {
    current: Mutex<Weak<T>>,
    stored: Notify,
}

impl<T> Default for SharedWhileUsed<T> {
    fn default() -> Self {
        Self {
            current: Mutex::default(),
            stored: Notify::new(),
        }
    }
}

impl<T> SharedWhileUsed<T> {
    /// Callers that come together each start to make one, so that none waits behind another's wait.
    /// All get the first that is made.
    pub async fn get_or_make(&self, make: impl AsyncFnOnce() -> Result<T>) -> Result<Arc<T>> {
        tokio::select! {
            biased;
            value = self.made_by_another() => Ok(value),
            made = make() => Ok(self.keep_first(made?)),
        }
    }

    async fn made_by_another(&self) -> Arc<T> {
        loop {
            let stored = self.stored.notified();
            if let Some(value) = self.current.lock().upgrade() {
                return value;
            }
            stored.await;
        }
    }

    fn keep_first(&self, made: T) -> Arc<T> {
        let mut current = self.current.lock();
        let value = current.upgrade().unwrap_or_else(|| Arc::new(made));
        *current = Arc::downgrade(&value);
        self.stored.notify_waiters();
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn get(shared: &SharedWhileUsed<u8>, value: u8) -> Arc<u8> {
        let make = async || {
            tokio::task::yield_now().await;
            Ok(value)
        };
        shared.get_or_make(make).await.unwrap()
    }

    #[tokio::test]
    async fn callers_that_come_together_get_one_value() {
        let shared = SharedWhileUsed::default();
        let (first, second) = tokio::join!(get(&shared, 1), get(&shared, 2));
        assert!(Arc::ptr_eq(&first, &second));
    }

    #[tokio::test]
    async fn a_caller_that_cannot_make_one_takes_that_of_another() {
        let shared = SharedWhileUsed::default();
        let stuck = shared.get_or_make(std::future::pending);
        let (stuck, other) = tokio::join!(stuck, get(&shared, 2));
        assert!(Arc::ptr_eq(&stuck.unwrap(), &other));
    }

    #[tokio::test]
    async fn the_value_ends_with_its_last_user() {
        let shared = SharedWhileUsed::default();
        let first = get(&shared, 1).await;
        assert_eq!(*get(&shared, 2).await, 1);
        drop(first);
        assert_eq!(*get(&shared, 3).await, 3);
    }
}
