//! What a running guest can ask of the world.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use toolbay_model::Failure;

use crate::Clock;
pub use crate::imports::toolbay::provider::events::Head;
pub use crate::imports::toolbay::provider::http::Request;
pub use crate::imports::toolbay::provider::state::{Condition, Entry as StateEntry};

/// What an operation reports. `Done` and `Failed` are its last.
#[derive(Debug)]
pub enum Event {
    Head(Head),
    Chunk(Vec<u8>),
    Done(Option<String>),
    Failed(Failure),
}

#[derive(Debug, Clone)]
pub struct Progress {
    pub progress: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// What a call spent, from before its instance was made until after it was dropped, beside what it might have.
#[derive(Debug, Clone, Copy)]
pub struct RunUsage {
    pub time: Duration,
    pub time_limit: Duration,
    pub memory_bytes: usize,
    pub memory_limit_bytes: usize,
}

/// One for each instance. The WIT says what each function means.
#[async_trait]
pub trait Host: Send + Sync {
    fn config(&self) -> String;

    fn context(&self) -> String;

    /// Nothing is sent until the stream is polled, and dropping it gives the request up.
    fn send(self: Arc<Self>, request: Request) -> BoxStream<'static, Event>;

    /// Dropping the future cancels the call.
    fn call_tool(
        self: Arc<Self>,
        name: &str,
        arguments: String,
    ) -> Result<BoxFuture<'static, Event>, Failure>;

    /// Dropping the future withdraws the questions.
    fn ask(
        self: Arc<Self>,
        _requests: &str,
        _or_reply: bool,
    ) -> Result<BoxFuture<'static, Event>, Failure> {
        Err(Failure::new("cannot_ask", "there is nobody to ask here"))
    }

    async fn granted_tools(&self) -> Result<String, Failure>;

    async fn get_state(&self, key: &str) -> Result<Option<StateEntry>, Failure>;

    async fn put_state(
        &self,
        key: &str,
        value: Vec<u8>,
        ttl_ms: Option<u64>,
        only_if: Condition,
    ) -> Result<Option<u64>, Failure>;

    async fn delete_state(&self, key: &str, only_version: Option<u64>) -> Result<bool, Failure>;

    fn progress(&self, progress: Progress);

    fn log(&self, level: &str, message: &str);

    /// A call is over, and its instance is gone.
    fn finished(&self, usage: RunUsage);

    /// In place of the system's.
    fn clock(&self) -> Option<Arc<dyn Clock>> {
        None
    }
}
