//! The one door. REST, MCP and nested calls all go through [`Plane::dispatch`].

mod call;
mod guest_text;
mod lineage;

use std::sync::Arc;

pub(crate) use call::Run;
pub use call::{Call, Called, Observation};
pub(crate) use lineage::Lineage;
use tokio::time::Instant;
use toolbay_model::{
    CALL_ACTION, Caller, Code, Digest, Error, Install, Outcome, Result, Status, ToolName, excerpt,
};
use toolbay_sandbox::{Budget, Reply};
use toolbay_store::RepeatEnding;
use tracing::Instrument;

use self::guest_text::{check_json, check_reply};
use crate::admission::Slot;
use crate::credentials::{Access, For};
use crate::entry::{Entry, Verdict};
use crate::guest_host::{CallContext, GuestHost, Purpose};
use crate::idempotency::Turn;
use crate::payment::Passage;
use crate::resolve::Resolved;
use crate::runnable::Runnable;
use crate::trace::SpanKind;
use crate::{Plane, internal};

impl Plane {
    /// Runs in a task of its own, so a caller that hangs up cannot cut the bookkeeping short.
    pub async fn call(self: &Arc<Self>, call: Call) -> Result<Called> {
        let plane = Arc::clone(self);
        self.calls
            .spawn(async move { plane.dispatch_and_record(call).await }.in_current_span())
            .await
            .map_err(internal)?
    }

    /// Records an attempt that was refused before it could be read as a call, and gives the refusal.
    pub async fn refuse_call(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        name: &str,
        refusal: Error,
    ) -> Error {
        let (plane, entry) = (
            Arc::clone(self),
            Entry::new(self, caller, CALL_ACTION, name, request_id, None),
        );
        let record = async move {
            plane.metrics.count_call(
                entry.kind_of_source(),
                refusal.code.outcome(),
                entry.elapsed(),
            );
            entry
                .close(&plane.stores.ledger, Verdict::refused(refusal.code), None)
                .await
                .err()
                .unwrap_or(refusal)
        };
        self.calls.spawn(record).await.unwrap_or_else(internal)
    }

    async fn dispatch_and_record(self: &Arc<Self>, mut call: Call) -> Result<Called> {
        let (org, parent) = (
            call.caller.org().clone(),
            call.lineage.as_ref().map(|lineage| lineage.parent),
        );
        let entry = Arc::new(Entry::new(
            self,
            &call.caller,
            CALL_ACTION,
            &call.name,
            Arc::clone(&call.request_id),
            parent,
        ));
        let mut span = self.tracer.start(&mut call.trace, SpanKind::Server, || {
            format!("tools/call {}", excerpt(&call.name, 128))
        });
        if let Some(span) = &mut span {
            span.note("toolbay.org", org.as_str());
            span.note("toolbay.request_id", &call.request_id);
        }
        let mut claimed_key = None;
        let ending = self.dispatch(call, &entry, &mut claimed_key).await;
        let repeat = claimed_key.map(|key| match Run::of(entry.is_metered(), &ending) {
            Run::Never => RepeatEnding::Release(key),
            Run::Completed | Run::Broken => self.keep(key, &org, &ending),
        });
        let verdict = match &ending {
            Ok(called) => Verdict {
                outcome: if called.is_error {
                    Outcome::ToolError
                } else {
                    Outcome::Ok
                },
                status: 200,
                code: None,
            },
            Err(error) => Verdict::refused(error.code),
        };
        let ending = entry
            .close(&self.stores.ledger, verdict, repeat)
            .await
            .and(ending);
        let code = ending.as_ref().err().map(|error| error.code);
        if code == Some(Code::StoreUnavailable) && (entry.was_opened() || claimed_key.is_some()) {
            self.replica.abandon(entry.id);
        }
        let outcome = code.map_or(verdict.outcome, Code::outcome);
        self.metrics
            .count_call(entry.kind_of_source(), outcome, entry.elapsed());
        if let Some(mut span) = span {
            span.note("toolbay.outcome", outcome.as_str());
            self.tracer.end(span, code.map(Code::as_str));
        }
        ending
    }

    async fn dispatch(
        self: &Arc<Self>,
        call: Call,
        entry: &Arc<Entry>,
        claimed_key: &mut Option<Digest>,
    ) -> Result<Called> {
        let (caller, name) = (&call.caller, ToolName::parse(&call.name)?);
        call.lineage
            .as_ref()
            .map_or(Ok(()), |lineage| lineage.check(&name, &self.limits))?;
        let resolved = self
            .resolve(caller.scope(), &name)
            .await?
            .ok_or_else(|| unknown_tool(&name))?;
        entry.resolved_to(&resolved.install);
        resolved.check_activation(caller.scope())?;
        resolved.check_dispatchable()?;
        self.check_arguments(&resolved, &call).await?;

        if let Some(key) = &call.idempotency_key {
            match Box::pin(self.take_turn(key, caller, &call.name, &call.arguments, entry)).await? {
                Turn::First(key) => *claimed_key = Some(key),
                Turn::Repeat(ending) => return ending,
            }
        }

        let policy = &self
            .policy_at(caller.org(), resolved.revisions)
            .await?
            .policy;
        self.rates
            .spend(policy, caller.identity(), &name, std::time::Instant::now())?;
        let slot = self.admit(&call).await?;
        let budgets: Vec<_> = policy.budgets_of(&caller.scope().project).collect();
        if !budgets.is_empty() {
            entry
                .hold(&self.stores.ledger, &budgets, self.accounting.fee_cents)
                .await?;
        }
        let runnable = self.runnable(&resolved.install, resolved.revisions).await?;
        let linked = call.lineage.is_none().then_some(caller);
        let access = self
            .access(&runnable, For::Caller(caller))
            .await
            .map_err(|error| self.with_way_in(error, &resolved.install, linked, None))?;
        let passage = Passage {
            caller,
            offer: &resolved.tool.offer,
            arguments: &call.arguments,
            tender: call.tender.as_deref(),
            is_nested: call.lineage.is_some(),
            timeout: runnable.timeout(&self.limits),
            entry,
        };
        let toll = self.tollgate.admit(passage).await.inspect_err(|error| {
            if error.code == Code::PaymentRequired {
                self.rates.give_back(policy, caller.identity(), &name);
            }
        })?;

        let is_another_org_s = resolved.install.org != *caller.org();
        let reply = self
            .run(&resolved, runnable, access, call, entry, &slot)
            .await;
        let reply = reply.map_err(|error| {
            if is_another_org_s {
                without_origins(error, &resolved.install)
            } else {
                error
            }
        });
        self.notice_outage(&resolved, &reply).await;
        let ending = entry
            .failure_to_open()
            .map_or(reply, Err)
            .and_then(|reply| check_reply(reply, &self.limits));
        match toll {
            Some(toll) => {
                self.tollgate
                    .conclude(toll, Run::of(entry.is_metered(), &ending), ending)
                    .await
            }
            None => ending,
        }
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
        let Some((digest, schema)) = resolved
            .schema_digest
            .zip(resolved.tool.offer.definition.input_schema.as_ref())
        else {
            return Ok(());
        };
        self.schema(digest, schema)
            .await?
            .map_err(internal)?
            .check(text, "the arguments", Code::InvalidArguments)
            .await
    }

    async fn admit(&self, call: &Call) -> Result<Slot> {
        let (depth, patience) = match &call.lineage {
            None => (0, self.limits.queue_wait),
            Some(lineage) => (
                lineage.depth,
                lineage.deadline.saturating_duration_since(Instant::now()),
            ),
        };
        let slot = call
            .cancel
            .run_until_cancelled(self.admission.calls[depth].enter(call.caller.org(), patience))
            .await;
        slot.unwrap_or_else(|| {
            Err(Code::Cancelled.because("the caller cancelled the call before it started"))
        })
    }

    async fn run(
        self: &Arc<Self>,
        resolved: &Arc<Resolved>,
        runnable: Arc<Runnable>,
        access: Arc<Access>,
        call: Call,
        entry: &Arc<Entry>,
        slot: &Slot,
    ) -> Result<Reply> {
        let program = self.program(&resolved.install).await?;
        let (org, is_nested) = (call.caller.org().clone(), call.lineage.is_some());
        let lineage = Lineage::below(
            call.lineage,
            entry.id,
            Arc::clone(&runnable),
            runnable.timeout(&self.limits),
        );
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
            trace: call.trace,
            lineage,
        };
        let host = GuestHost::new(self, Purpose::Call(runnable, Box::new(context)), access);
        entry.meter(self.accounting.fee_cents);
        let (guest, tool) = (Arc::clone(&host), Arc::clone(resolved));
        let work = async move {
            program
                .call(
                    guest,
                    &budget,
                    &tool.tool.original,
                    tool.tool.binding.clone(),
                    call.arguments,
                )
                .await
        };
        let reply = self.cpu.run(&org, slot.ahead, work).await;
        if let Err(error) = &reply {
            host.keep_line(
                "error",
                &format!("{} failed: {error}", resolved.tool.offer.name),
            );
        }
        let reply = match host
            .credential_fault()
            .filter(|_| reply.as_ref().map_or(true, |reply| reply.is_error))
        {
            Some(fault) => Err(self.with_way_in(
                fault,
                &resolved.install,
                host.caller().filter(|_| !is_nested),
                host.challenge(),
            )),
            None => reply,
        };
        reply.map_err(|error| match error.code {
            Code::Unreachable if host.has_acted() => Code::OutcomeUnknown.because(format!(
                "{error}, after an earlier request that may have taken effect"
            )),
            Code::NeedsCredential if host.has_acted() => error.with(call::MAY_HAVE_RUN, true),
            _ => error,
        })
    }

    /// Has the status catch up with an upstream that a call found to be down.
    async fn notice_outage(&self, resolved: &Resolved, reply: &Result<Reply>) {
        let is_down = reply
            .as_ref()
            .is_err_and(|error| matches!(error.code, Code::Unreachable | Code::UpstreamRefused));
        if is_down
            && resolved.install.health.status == Status::Ok
            && let Err(error) = self.registry().hasten_refresh(&resolved.install.id).await
        {
            tracing::warn!(%error, "cannot schedule a refresh");
        }
    }
}

fn unknown_tool(name: &ToolName) -> Error {
    Code::UnknownTool.because(format!(
        "no tool is named `{name}`: list the tools to see their names"
    ))
}

/// Where a shared install points is the operator's business.
fn without_origins(error: Error, install: &Install) -> Error {
    let detail = install
        .granted_origins()
        .iter()
        .rev()
        .fold(error.detail, |detail, origin| {
            detail.replace(origin.as_str(), "its upstream")
        });
    Error { detail, ..error }
}
