//! The stage that runs the guest.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolbay_auth::PreparedInstall;
use toolbay_ledger::Answers;
use toolbay_model::{
    BearerChallenge, Caller, Code, Error, Install, Needs, Origin, Result, Status, boxed,
};
use toolbay_policy::{GuardKind, Resolved};
use toolbay_runner::{CallRun, GuestCall, Progress, Reply, RunLimits};

use crate::attempt::Attempt;
use crate::keeper::Keeper;
use crate::link::RunningCall;
use crate::reserve::{Loaded, Reserved};
use crate::screen::COPIES_OF_A_RESULT;
use crate::tree::CallTree;
use crate::{Calls, TaskWish};

const WAITING_REPORTS: usize = 16;

struct TimeLimits {
    whole: Duration,
    /// Without progress.
    idle: Option<Duration>,
    /// Waiting for the caller's answers is not counted.
    may_pause: bool,
}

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
            calls_ahead,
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
        let call = &attempt.call;
        let screened_interaction = match &call.interaction {
            Some(interaction) if !tool.guards.is_empty() => {
                self.screen_interaction(attempt, &tool, interaction).await?
            }
            _ => None,
        };
        let time = self.time_limits(attempt, &tool, &prepared);
        let tree = CallTree::below(attempt, self.job_of(attempt), Arc::clone(&tool), time.whole);
        let limits = RunLimits {
            deadline: tree.deadline,
            timeout: tree.timeout,
            memory_bytes: prepared.memory_bytes(&self.limits),
            held: Some(Arc::clone(&memory)),
            cancel: call.cancel.child_token(),
            pauses: time.may_pause.then(Arc::default),
        };
        let max_wait = tree.timeout / 2;

        // Progress goes through the guards, and then through the keeper, where there are any.
        let mut listener = call.progress.clone();
        let mut askings = None;
        let mut kept = None;
        if let Some(contact) = call.contact {
            let name = call.voucher().unwrap_or(&tool.tool.listed.name).as_str();
            let (asker, asked) = mpsc::channel(1);
            let (reporter, reports) = mpsc::channel(WAITING_REPORTS);
            askings = Some(asker);
            if contact.task != TaskWish::Never {
                listener = Some(reporter);
            }
            kept = Some(Box::new((
                Box::pin(Keeper::new(self, attempt, contact, name)).await?,
                asked,
                reports,
            )));
        }
        let (reporter, unscreened) = (listener.is_some() && !tool.guards.is_empty())
            .then(|| mpsc::channel(WAITING_REPORTS))
            .unzip();
        let link = Arc::new(RunningCall {
            calls: Arc::clone(self),
            attempt: Arc::clone(attempt),
            tree,
            progress: reporter.or_else(|| listener.clone()),
            askings,
            pauses: limits.pauses.clone(),
            screened_interaction,
        });
        let guest = GuestCall {
            request: call.request,
            idle_limit: time.idle,
            program,
            prepared,
            secrets,
            tool: Arc::clone(&tool.tool),
            arguments,
            limits,
            calls_ahead,
            link: Arc::clone(&link) as _,
        };

        // From here the call counts, however it ends.
        if !call.request.is_completion() {
            attempt.record.meter();
        }
        if let Some(rate) = rate {
            rate.spend();
        }
        let running = async {
            match unscreened.zip(listener) {
                None => self.services.runner.call(guest).await,
                Some((reports, listener)) => {
                    self.run_with_screened_progress(attempt, &tool, guest, reports, listener)
                        .await
                }
            }
        };
        let run = match kept {
            None => running.await,
            Some(kept) => {
                let (keeper, asked, reports) = *kept;
                let has_ended = CancellationToken::new();
                let running = async {
                    let _when_dropped = has_ended.drop_guard_ref();
                    running.await
                };
                Box::pin(async { tokio::join!(running, keeper.keep(asked, reports, &has_ended)).0 })
                    .await
            }
        };
        drop(config_memory);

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

    /// A payment is good only for the tool's own time, so a priced call gets no more than that.
    fn time_limits(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        prepared: &PreparedInstall,
    ) -> TimeLimits {
        let contact = attempt
            .call
            .contact
            .filter(|_| tool.tool.listed.price.is_none());
        let mut time = TimeLimits {
            whole: prepared.timeout(&self.limits),
            idle: prepared.idle_limit(&self.limits),
            may_pause: contact.is_some(),
        };
        let install = &tool.install;
        let waits_on_another = time.idle.is_some()
            || (install.source.capabilities.is_agent
                && install.settings.limits.timeout_ms.is_none());
        if waits_on_another && contact.is_some_and(|contact| contact.task != TaskWish::Never) {
            time.whole = time.whole.max(self.limits.task_timeout);
            time.idle = None;
        }
        time
    }

    /// Answers that come with a repeated request pass the guards, as its arguments do.
    #[boxed]
    async fn screen_interaction(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        interaction: &RawValue,
    ) -> Result<Option<Box<RawValue>>> {
        const ANSWERS: &str = "inputResponses";
        let mut members: Answers =
            serde_json::from_str(interaction.get()).map_err(Error::internal)?;
        let Some(answers) = members.get_mut(ANSWERS) else {
            return Ok(None);
        };
        let Some(changed) = self
            .pass_round(attempt, tool, GuardKind::Arguments, ANSWERS, answers.get())
            .await?
        else {
            return Ok(None);
        };
        *answers = changed;
        to_raw_value(&members).map(Some).map_err(Error::internal)
    }

    #[boxed]
    async fn run_with_screened_progress(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        guest: GuestCall,
        mut reports: mpsc::Receiver<Progress>,
        listener: mpsc::Sender<Progress>,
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
                drop(listener.try_send(report));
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
