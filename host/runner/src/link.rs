//! The one edge that leads up from a running guest, to the call that it runs for.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use toolbay_model::{Called, Caller, Failure, Result};
use toolbay_sandbox::{Progress, RunUsage};

#[async_trait]
pub trait CallLink: Send + Sync {
    fn caller(&self) -> &Caller;

    fn request_id(&self) -> &Arc<str>;

    fn trace(&self) -> &opentelemetry::Context;

    /// What the client can be asked, and what it has answered.
    fn interaction(&self) -> Option<&RawValue>;

    /// Makes the call's record durable. Nothing outside the sandbox is touched before this has succeeded.
    async fn open_record(&self) -> Result<()>;

    /// Opens the record, and notes that what comes next may take effect. It comes before the deed, so a
    /// run that is cut off at any point is known to have possibly done it.
    async fn mark_effect(&self) -> Result<()>;

    /// Takes back one mark, for a deed that is now known not to have happened.
    fn unmark_effect(&self);

    /// Dropping the future cancels the nested call.
    fn call_tool(
        self: Arc<Self>,
        name: &str,
        arguments: String,
    ) -> Result<BoxFuture<'static, Result<Called>>>;

    /// Gives the answers' JSON text, as `questions` in the WIT does.
    fn ask(
        self: Arc<Self>,
        requests: &str,
        or_reply: bool,
    ) -> Result<BoxFuture<'static, Result<Option<String>, Failure>>, Failure>;

    /// JSON text of the definitions of the tools that the guest may call.
    async fn granted_tools(&self) -> Result<String>;

    /// Of the deployment's model.
    fn used_tokens(&self, count: u32);

    fn wants_progress(&self) -> bool;

    fn progress(&self, progress: Progress);

    /// Whether the guest's lines have to pass `screen_log` before anybody sees them.
    fn screens_logs(&self) -> bool;

    async fn screen_log(&self, text: &str) -> Result<String>;

    /// Gives whether an observer took the line, which then goes to no log.
    fn observe_log(&self, level: &str, text: &str) -> bool;

    fn finished(&self, usage: RunUsage);
}
