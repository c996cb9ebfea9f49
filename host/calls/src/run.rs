//! The stage that runs the guest, and what that guest can ask of its call.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolbay_model::{
    BearerChallenge, Called, Caller, Code, Error, Install, Needs, Origin, Result, Status, ToolName,
    boxed, excerpt,
};
use toolbay_policy::{Decision, GuardKind, Resolved};
use toolbay_runner::{CallLink, CallRun, GuestCall, Progress, Reply, RunLimits, RunUsage};

use crate::attempt::Attempt;
use crate::reserve::{Loaded, Reserved};
use crate::screen::COPIES_OF_A_RESULT;
use crate::tree::CallTree;
use crate::{Call, Calls, Observation};

const UNSCREENED_REPORTS: usize = 16;

impl Calls {
    pub(crate) async fn run(
        self: &Arc<Self>,
        attempt: &Arc<Attempt>,
        reserved: Reserved,
        arguments: String,
    ) -> Result<Reply> {
        let Reserved {
            ready,
            memory,
            slot,
            rate,
        } = reserved;
        let Loaded {
            tool,
            program,
            prepared,
            config_memory,
            secrets,
        } = ready;
        let memory = Arc::new(memory);
        let tree = CallTree::below(
            attempt,
            self.job_of(attempt),
            Arc::clone(&tool),
            prepared.timeout(&self.limits),
        );
        let limits = RunLimits {
            deadline: tree.deadline,
            timeout: tree.timeout,
            memory_bytes: prepared.memory_bytes(&self.limits),
            held: Some(Arc::clone(&memory)),
            cancel: attempt.call.cancel.child_token(),
        };
        let max_wait = tree.timeout / 2;
        let (reporter, reports) = (attempt.call.progress.is_some() && !tool.guards.is_empty())
            .then(|| mpsc::channel(UNSCREENED_REPORTS))
            .unzip();
        let link = Arc::new(RunningCall {
            calls: Arc::clone(self),
            attempt: Arc::clone(attempt),
            tree,
            progress: reporter.or_else(|| attempt.call.progress.clone()),
        });
        let guest = GuestCall {
            program,
            prepared,
            secrets,
            tool: Arc::clone(&tool.tool),
            arguments,
            limits,
            calls_ahead: slot.ahead,
            link: Arc::clone(&link) as _,
        };

        // From here the call counts, however it ends.
        attempt.record.meter();
        if let Some(rate) = rate {
            rate.spend();
        }
        let run = match reports {
            None => self.services.runner.call(guest).await,
            Some(reports) => {
                self.run_with_screened_progress(attempt, &tool, guest, reports)
                    .await
            }
        };
        drop((slot, config_memory));

        if !run.refused_origins.is_empty() {
            self.notice_refusals(attempt, &tool.install, run.refused_origins)
                .await;
        }

        if let Some(failure) = attempt.record.failure_to_open() {
            return Err(failure);
        }
        link.tree.check_nothing_is_held()?;
        let error = match run.reply {
            Ok(reply) => {
                // One that is over its limit is refused next, and dropped.
                if reply.value.len() <= self.limits.result_bytes {
                    // No reply is made of a nested call's result.
                    let copies = if attempt.call.parent.is_some() {
                        1
                    } else {
                        COPIES_OF_A_RESULT
                    };
                    memory
                        .hand_over(copies * reply.value.len(), max_wait)
                        .await?;
                }
                return Ok(reply);
            }
            // A guest that is told of the cancellation may fail in its own words first.
            Err(error) if error.code == Code::ToolFailed && attempt.call.cancel.is_cancelled() => {
                return Err(Code::Cancelled.because("the caller cancelled the call"));
            }
            Err(error) => self.add_sign_in_hint(attempt, &tool.install, error, run.challenge),
        };
        self.notice_outage(&tool.install, &error).await;
        Err(without_others_origins(
            error,
            &tool.install,
            &attempt.call.caller,
        ))
    }

    #[boxed]
    async fn run_with_screened_progress(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        guest: GuestCall,
        mut reports: mpsc::Receiver<Progress>,
    ) -> CallRun {
        let has_ended = CancellationToken::new();
        let run = async {
            let _when_dropped = has_ended.drop_guard_ref();
            self.services.runner.call(guest).await
        };
        let relay = async {
            loop {
                let mut report = tokio::select! {
                    biased;
                    Some(report) = reports.recv() => report,
                    () = has_ended.cancelled() => return,
                };
                if let Some(message) = &report.message {
                    // A guard that hangs would do so for each report.
                    let Ok(passed) = self
                        .pass_text(attempt, tool, GuardKind::Progress, message)
                        .await
                    else {
                        return;
                    };
                    report.message = Some(passed);
                }
                if let Some(listener) = &attempt.call.progress {
                    drop(listener.try_send(report));
                }
            }
        };
        tokio::join!(run, relay).0
    }

    /// A nested call's refusal goes to a guest, which must not get to hold a sign-in link unless it is the caller's own script.
    pub(crate) fn add_sign_in_hint(
        &self,
        attempt: &Attempt,
        install: &Install,
        error: Error,
        challenge: Option<BearerChallenge>,
    ) -> Error {
        let call = &attempt.call;
        let link_for = call.made_by().is_none().then_some(&call.caller);
        self.services
            .oauth
            .add_sign_in_hint(error, install, link_for, challenge)
    }

    /// Another org's callers have no say in what its admins are asked to grant.
    #[boxed]
    async fn notice_refusals(
        &self,
        attempt: &Attempt,
        install: &Install,
        origins: BTreeSet<Origin>,
    ) {
        if install.org == *attempt.call.caller.org()
            && install.needs.refused_origins.len() < Needs::MAX_REFUSED_ORIGINS
            && !origins.is_subset(&install.needs.refused_origins)
            && let Err(error) = self
                .services
                .listings
                .note_refused_origins(install, origins)
                .await
        {
            tracing::warn!(%error, "cannot note a refused origin");
        }
    }

    /// Has the status catch up with an upstream that a call found to be down.
    async fn notice_outage(&self, install: &Install, error: &Error) {
        if matches!(error.code, Code::Unreachable | Code::UpstreamRefused)
            && install.health.status == Status::Ok
            && let Err(error) = self.services.listings.refresh_now(&install.id).await
        {
            tracing::warn!(%error, "cannot schedule a refresh");
        }
    }
}

/// Where a shared install points is its owner's business.
fn without_others_origins(mut error: Error, install: &Install, caller: &Caller) -> Error {
    if install.org != *caller.org() {
        // In reverse, so that an origin is replaced before any that it starts with.
        for origin in install.granted_origins().iter().rev() {
            error.detail = error.detail.replace(origin.as_str(), "its upstream");
        }
    }
    error
}

struct RunningCall {
    calls: Arc<Calls>,
    attempt: Arc<Attempt>,
    /// What this call's own children inherit.
    tree: CallTree,
    /// The caller, or the guards on the way there.
    progress: Option<mpsc::Sender<Progress>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GrantedTool<'a> {
    name: &'a ToolName,
    #[serde(flatten)]
    members: IndexMap<String, &'a RawValue>,
    input_schema: &'a RawValue,
}

#[async_trait]
impl CallLink for RunningCall {
    fn caller(&self) -> &Caller {
        &self.attempt.call.caller
    }

    fn request_id(&self) -> &Arc<str> {
        &self.attempt.call.request_id
    }

    fn trace(&self) -> &opentelemetry::Context {
        &self.attempt.call.trace
    }

    fn interaction(&self) -> Option<&RawValue> {
        self.attempt.call.interaction.as_deref()
    }

    async fn open_record(&self) -> Result<()> {
        self.attempt.record.open().await
    }

    async fn mark_effect(&self) -> Result<()> {
        self.attempt.record.open().await?;
        self.attempt.effects.mark()
    }

    fn unmark_effect(&self) {
        self.attempt.effects.unmark();
    }

    fn call_tool(
        self: Arc<Self>,
        name: &str,
        arguments: String,
    ) -> Result<BoxFuture<'static, Result<Called>>> {
        let mut call = Call::of_text(
            self.caller().clone(),
            Arc::clone(self.request_id()),
            excerpt(name, 256),
            arguments,
        );
        call.trace = self.trace().clone();
        call.parent = Some(self.tree.count_child(&self.calls.limits)?);
        Ok(Box::pin(async move {
            self.open_record().await?;
            if let Some(account) = &self.attempt.call.script {
                call.account_entry = Some(account.open_entry(&call.name, &call.arguments));
            }
            let _cancel_when_dropped = call.cancel.clone().drop_guard();
            let name = call.name.clone();
            let ending = self.calls.call(call).await;
            self.tree.note_child(name, &ending);
            ending
        }))
    }

    async fn granted_tools(&self) -> Result<String> {
        let any_object: &RawValue =
            serde_json::from_str(r#"{"type":"object"}"#).map_err(Error::internal)?;
        let tools = self.calls.services.lists.of(self.caller()).await?;
        let mut granted = Vec::new();
        for name in self.tree.granted_tools() {
            if let Some(row) = tools.get(name.as_str())
                && row.decision == Decision::Callable
            {
                let definition = &row.tool.definition;
                granted.push(GrantedTool {
                    name: &row.tool.name,
                    members: definition.members(),
                    input_schema: definition.input_schema.as_deref().unwrap_or(any_object),
                });
            }
        }
        serde_json::to_string(&granted).map_err(Error::internal)
    }

    fn used_tokens(&self, count: u32) {
        self.attempt.record.add_tokens(count);
    }

    fn wants_progress(&self) -> bool {
        self.attempt.call.progress.is_some()
    }

    fn progress(&self, progress: Progress) {
        if let Some(listener) = &self.progress {
            // A listener that has fallen behind misses a report, and the call goes on.
            drop(listener.try_send(progress));
        }
    }

    fn screens_logs(&self) -> bool {
        !self.tree.tool.guards.is_empty()
    }

    async fn screen_log(&self, text: &str) -> Result<String> {
        self.calls
            .pass_text(&self.attempt, &self.tree.tool, GuardKind::Log, text)
            .await
    }

    fn observe_log(&self, level: &str, text: &str) -> bool {
        if let Some(account) = &self.attempt.call.script {
            account.log(text);
            return true;
        }
        let Some(observer) = &self.attempt.call.observer else {
            return false;
        };
        drop(observer.send(Observation::Log {
            level: level.to_owned(),
            text: text.to_owned(),
        }));
        true
    }

    fn finished(&self, usage: RunUsage) {
        if let Some(observer) = &self.attempt.call.observer {
            drop(observer.send(Observation::Usage(usage)));
        }
    }
}
