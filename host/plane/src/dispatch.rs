//! The one door. REST, MCP and nested calls all go through [`Plane::dispatch`].

mod lineage;

use std::sync::Arc;

pub(crate) use lineage::Lineage;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolbay_model::{ByteSize, Caller, Code, Error, Install, Limits, Outcome, Result, Status, ToolName, json};
use toolbay_sandbox::{Budget, Progress, Reply, Usage};

use crate::admission::Slot;
use crate::audit::Entry;
use crate::guest_host::{CallContext, GuestHost, Purpose};
use crate::resolve::Resolved;
use crate::{Plane, internal};

pub struct Call {
    caller: Caller,
    request_id: Arc<str>,
    name: String,
    /// JSON text, which reaches the source as it is.
    arguments: String,
    pub progress: Option<mpsc::Sender<Progress>>,
    /// The JSON that a guest finds as `interaction` in its context.
    pub interaction: Option<String>,
    pub cancel: CancellationToken,
    /// Gets the guest's log in place of the host's, and what the call spent.
    pub observer: Option<mpsc::UnboundedSender<Observation>>,
    /// Set when another call made this one.
    pub(crate) lineage: Option<Lineage>,
}

impl Call {
    pub fn new(caller: Caller, request_id: Arc<str>, name: String, arguments: Option<String>) -> Self {
        let arguments = arguments.unwrap_or_else(|| "{}".to_owned());
        Self {
            caller,
            request_id,
            name,
            arguments,
            progress: None,
            interaction: None,
            cancel: CancellationToken::new(),
            observer: None,
            lineage: None,
        }
    }
}

#[derive(Debug)]
pub enum Observation {
    Log { level: String, text: String },
    Usage(Usage),
}

/// A completed run.
#[derive(Debug)]
pub struct Called {
    /// JSON text, as the source gave it.
    pub value: String,
    /// The tool reports that it did not succeed.
    pub is_error: bool,
    /// The value is a whole MCP tool result.
    pub in_mcp_form: bool,
}

impl Plane {
    /// Runs in a task of its own, so a caller that hangs up cannot cut the bookkeeping short.
    pub async fn call(self: &Arc<Self>, call: Call) -> Result<Called> {
        let plane = Arc::clone(self);
        self.calls.spawn(async move { plane.dispatch_and_record(call).await }).await.map_err(internal)?
    }

    /// Records an attempt that was refused before it could be read as a call, and gives the refusal.
    pub async fn refuse_call(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        name: &str,
        refusal: Error,
    ) -> Error {
        let (plane, entry) = (Arc::clone(self), Entry::new(self, caller, name, request_id, None));
        let record = async move { entry.close(&plane.stores.ledger, Err(&refusal)).await.err().unwrap_or(refusal) };
        self.calls.spawn(record).await.unwrap_or_else(internal)
    }

    async fn dispatch_and_record(self: &Arc<Self>, call: Call) -> Result<Called> {
        let parent = call.lineage.as_ref().map(|lineage| lineage.parent);
        let entry = Arc::new(Entry::new(self, &call.caller, &call.name, Arc::clone(&call.request_id), parent));
        let called = self.dispatch(call, &entry).await;
        let called = entry.failure_to_open().map_or(called, Err);
        let ending = called.as_ref().map(|called| if called.is_error { Outcome::ToolError } else { Outcome::Ok });
        entry.close(&self.stores.ledger, ending).await?;
        called
    }

    async fn dispatch(self: &Arc<Self>, call: Call, entry: &Arc<Entry>) -> Result<Called> {
        let name = ToolName::parse(&call.name)?;
        call.lineage.as_ref().map_or(Ok(()), |lineage| lineage.check(&name, &self.limits))?;
        let resolved = self.resolve(call.caller.scope(), &name).await?.ok_or_else(|| unknown_tool(&name))?;
        entry.resolved_to(&resolved.install.id);
        resolved.check_activation(call.caller.scope())?;
        resolved.check_dispatchable()?;
        self.check_arguments(&resolved, &call).await?;
        let _slot = self.admit(&call).await?;
        let is_another_org_s = resolved.install.org != *call.caller.org();
        let reply = self.run(&resolved, call, entry).await;
        let reply =
            reply.map_err(|error| if is_another_org_s { without_origins(error, &resolved.install) } else { error });
        self.notice_outage(&resolved, &reply).await;
        check_reply(reply?, &self.limits)
    }

    async fn check_arguments(&self, resolved: &Resolved, call: &Call) -> Result<()> {
        let text = &call.arguments;
        // The edge has measured and parsed a caller's text. Nobody has seen a guest's.
        if call.lineage.is_some() {
            check_json(text, "the arguments", self.limits.body_bytes, &self.limits)
                .map_err(|error| Code::InvalidArguments.because(error.detail))?;
        }
        if !text.trim_start().starts_with('{') {
            return Err(Code::InvalidArguments.because("`arguments` must be a JSON object"));
        }
        let Some((digest, schema)) = resolved.schema_digest.zip(resolved.tool.offer.definition.input_schema.as_ref())
        else {
            return Ok(());
        };
        self.schema(digest, schema).await?.map_err(internal)?.check(text, "the arguments", Code::InvalidArguments).await
    }

    async fn admit(&self, call: &Call) -> Result<Slot> {
        let (depth, patience) = match &call.lineage {
            None => (0, self.limits.queue_wait),
            Some(lineage) => (lineage.depth, lineage.deadline.saturating_duration_since(Instant::now())),
        };
        let slot =
            call.cancel.run_until_cancelled(self.admission.calls[depth].enter(call.caller.org(), patience)).await;
        slot.unwrap_or_else(|| Err(Code::Cancelled.because("the caller cancelled the call before it started")))
    }

    async fn run(self: &Arc<Self>, resolved: &Resolved, call: Call, entry: &Arc<Entry>) -> Result<Reply> {
        let runnable = self.runnable(&resolved.install, resolved.revisions).await?;
        let program = self.program(&resolved.install).await?;
        let lineage = Lineage::below(call.lineage, entry.id, Arc::clone(&runnable), runnable.timeout(&self.limits));
        let budget = Budget {
            deadline: lineage.deadline,
            timeout: lineage.timeout,
            memory_bytes: runnable.memory_bytes(&self.limits),
            cancel: call.cancel.child_token(),
        };
        let context = CallContext {
            caller: call.caller,
            entry: Arc::clone(entry),
            request_id: call.request_id,
            progress: call.progress,
            interaction: call.interaction,
            observer: call.observer,
            lineage,
        };
        let host = GuestHost::new(self, Purpose::Call(runnable, Box::new(context)));
        entry.meter();
        program.call(host, &budget, &resolved.tool.original, resolved.tool.binding.clone(), call.arguments).await
    }

    /// Has the status catch up with an upstream that a call found to be down.
    async fn notice_outage(&self, resolved: &Resolved, reply: &Result<Reply>) {
        let is_down =
            reply.as_ref().is_err_and(|error| matches!(error.code, Code::Unreachable | Code::UpstreamRefused));
        if is_down
            && resolved.install.health.status == Status::Ok
            && let Err(error) = self.registry().hasten_refresh(&resolved.install.id).await
        {
            tracing::warn!(%error, "cannot schedule a refresh");
        }
    }
}

fn unknown_tool(name: &ToolName) -> Error {
    Code::UnknownTool.because(format!("no tool is named `{name}`: list the tools to see their names"))
}

/// Where a shared install points is the operator's business.
fn without_origins(error: Error, install: &Install) -> Error {
    let detail = install
        .granted_origins()
        .iter()
        .rev()
        .fold(error.detail, |detail, origin| detail.replace(origin.as_str(), "its upstream"));
    Error { detail, ..error }
}

fn check_reply(reply: Reply, limits: &Limits) -> Result<Called> {
    #[derive(Deserialize)]
    struct Hints {
        format: Option<String>,
    }
    check_json(&reply.value, "the result", limits.result_bytes, limits)?;
    let hints = reply.hints.and_then(|hints| serde_json::from_str::<Hints>(&hints).ok());
    let in_mcp_form = hints.and_then(|hints| hints.format).is_some_and(|format| format == "mcp");
    if in_mcp_form && !reply.value.trim_start().starts_with('{') {
        return Err(Code::InvalidResult.because("the result is said to be in MCP's form, and is not an object"));
    }
    Ok(Called { value: reply.value, is_error: reply.is_error, in_mcp_form })
}

/// A guest's text is spliced into other JSON, so it has to be exactly one value.
fn check_json(text: &str, what: &str, max_bytes: usize, limits: &Limits) -> Result<()> {
    if text.len() > max_bytes {
        return Err(Code::ResultTooLarge.because(format!(
            "at {} bytes, {what} went over the limit of {}",
            text.len(),
            ByteSize(max_bytes)
        )));
    }
    if json::shape(text.as_bytes()).depth > limits.json_depth {
        return Err(
            Code::ResultTooLarge.because(format!("{what} nested past the limit of {} levels", limits.json_depth))
        );
    }
    let parsed = serde_json::from_str::<&RawValue>(text);
    parsed.map(drop).map_err(|error| Code::InvalidResult.because(format!("{what} must be JSON: {error}")))
}
