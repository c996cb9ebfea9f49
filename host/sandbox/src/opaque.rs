//! Hides wasmtime's types from the crates above.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

/// A shared value that is known to be `Send` and `Sync` without a look inside it.
///
/// The compiler proves those for each boxed future that can reach the sandbox. A walk through
/// wasmtime's types took it most of a second each time, in every crate above this one.
pub(crate) struct Opaque<T>(Arc<dyn Borrow<T> + Send + Sync>);

impl<T: Send + Sync + 'static> Opaque<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for Opaque<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        (*self.0).borrow()
    }
}
