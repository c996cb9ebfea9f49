//! One value for all who need it at the same time, which ends with the last of them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use toolbay_model::Result;

pub struct SharedWhileUsed<T>(Mutex<Weak<T>>);

impl<T> Default for SharedWhileUsed<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> SharedWhileUsed<T> {
    /// Callers that come together each make one, so that none waits behind another's wait. The first is kept.
    pub async fn get_or_make(&self, make: impl AsyncFnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(value) = self.0.lock().upgrade() {
            return Ok(value);
        }
        let made = Arc::new(make().await?);
        let mut current = self.0.lock();
        let value = current.upgrade().unwrap_or(made);
        *current = Arc::downgrade(&value);
        Ok(value)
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
    async fn the_value_ends_with_its_last_user() {
        let shared = SharedWhileUsed::default();
        let first = get(&shared, 1).await;
        assert_eq!(*get(&shared, 2).await, 1);
        drop(first);
        assert_eq!(*get(&shared, 3).await, 3);
    }
}
