//! A script's top level runs with no world at all, so a snapshot cannot hold a secret or a tenant's data.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use toolbay_model::Failure;

use crate::{Condition, Event, Host, Progress, Request, RunUsage, StateEntry};

pub struct NoHost;

fn refusal() -> Failure {
    Failure::new(
        "not_granted",
        "top-level code runs once, at build time, and can reach nothing: do this in a handler",
    )
}

#[async_trait]
impl Host for NoHost {
    fn config(&self) -> String {
        "{}".to_owned()
    }

    fn context(&self) -> String {
        "{}".to_owned()
    }

    fn send(self: Arc<Self>, _: Request) -> BoxStream<'static, Event> {
        stream::iter([Event::Failed(refusal())]).boxed()
    }

    fn call_tool(
        self: Arc<Self>,
        _: &str,
        _: String,
    ) -> Result<BoxFuture<'static, Event>, Failure> {
        Err(refusal())
    }

    async fn granted_tools(&self) -> Result<String, Failure> {
        Err(refusal())
    }

    async fn get_state(&self, _: &str) -> Result<Option<StateEntry>, Failure> {
        Err(refusal())
    }

    async fn put_state(
        &self,
        _: &str,
        _: Vec<u8>,
        _: Option<u64>,
        _: Condition,
    ) -> Result<Option<u64>, Failure> {
        Err(refusal())
    }

    async fn delete_state(&self, _: &str, _: Option<u64>) -> Result<bool, Failure> {
        Err(refusal())
    }

    fn progress(&self, _: Progress) {}

    fn log(&self, _: &str, _: &str) {}

    fn finished(&self, _: RunUsage) {}
}
