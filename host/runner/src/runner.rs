//! Runs one export of a guest. Whoever asks holds a slot for it.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use toolbay_auth::{CallSecrets, PreparedInstall, Secrets};
use toolbay_egress::Egress;
use toolbay_limits::{Jobs, SlotPool};
use toolbay_model::{
    BearerChallenge, Code, Error, Limits, OrgId, Origin, RequestKind, Result, Tool, boxed,
};
use toolbay_sandbox::{Program, Reply, RunLimits};

use crate::cpu::Cpu;
use crate::guest_host::{GuestHost, Purpose};
use crate::{CallLink, GuestLogs, GuestState};

/// The text, the tools that are read from it, and the statements that store them.
const COPIES_OF_A_LISTING: usize = 3;

pub struct Runner {
    pub(crate) egress: Arc<Egress>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) state: Arc<GuestState>,
    pub(crate) logs: Arc<GuestLogs>,
    pub(crate) limits: Limits,
    pub(crate) upstream_requests: Arc<SlotPool>,
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) cpu: Cpu,
}

/// All that one call of a guest needs.
pub struct GuestCall {
    pub program: Program,
    pub prepared: Arc<PreparedInstall>,
    pub secrets: Arc<CallSecrets>,
    pub tool: Arc<Tool>,
    pub request: RequestKind,
    pub arguments: String,
    /// How long it may go without progress.
    pub idle_limit: Option<Duration>,
    pub limits: RunLimits,
    /// How many of its org's calls were in flight when it asked for its slot.
    pub calls_ahead: usize,
    pub link: Arc<dyn CallLink>,
}

pub struct CallRun {
    /// When a run failed for its credential, this says so in place of whatever the guest made of it.
    pub reply: Result<Reply>,
    /// What the upstream last asked for, when it turned a request away.
    pub challenge: Option<BearerChallenge>,
    pub refused_origins: BTreeSet<Origin>,
}

pub struct ListingRun {
    pub text: Result<String>,
    pub challenge: Option<BearerChallenge>,
    pub refused_origins: BTreeSet<Origin>,
    pub used_network: bool,
    pub last_reply: Option<ReplyStart>,
}

/// How a reply began, with its secrets taken out.
pub struct ReplyStart {
    pub status: u16,
    pub start: Vec<u8>,
}

impl Runner {
    pub fn new(
        egress: Arc<Egress>,
        secrets: Arc<Secrets>,
        state: Arc<GuestState>,
        logs: Arc<GuestLogs>,
        limits: Limits,
        upstream_requests: Arc<SlotPool>,
        jobs: Arc<Jobs>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            egress,
            secrets,
            state,
            logs,
            limits,
            upstream_requests,
            jobs,
            cpu: Cpu::new()?,
        }))
    }

    pub async fn call(self: &Arc<Self>, call: GuestCall) -> CallRun {
        let GuestCall {
            program,
            tool,
            request,
            arguments,
            idle_limit,
            limits,
            link,
            ..
        } = call;
        let org = link.caller().org().clone();

        let cancel = limits.cancel.clone();
        let host = GuestHost::new(self, Purpose::Call(call.prepared, link), call.secrets);
        let name = tool.listed.name.clone();
        let guest_host = Arc::clone(&host);
        let work = async move {
            if request != RequestKind::Call {
                let input = if request == RequestKind::Read {
                    uri_in(&arguments)?
                } else {
                    arguments
                };
                let serving = program.serve(
                    guest_host,
                    &limits,
                    request,
                    (&tool.original, &tool.binding, &input),
                );
                return Ok(Box::pin(serving).await?);
            }
            Ok(program
                .call(
                    guest_host,
                    &limits,
                    &tool.original,
                    tool.binding.clone(),
                    arguments,
                )
                .await?)
        };

        let mut run = pin!(self.cpu.run(&org, call.calls_ahead, Box::pin(work)));
        let mut reply = tokio::select! {
            biased;
            reply = &mut run => reply,
            () = host.stalled_for(idle_limit.unwrap_or_default()), if idle_limit.is_some() => {
                // The guest gets a moment to tell its upstream.
                cancel.cancel();
                let limit_ms = idle_limit.unwrap_or_default().as_millis();
                run.await.map_err(|_| Code::Timeout.because(format!("it was stopped at the time limit of {limit_ms} ms, as its upstream reported no progress")))
            }
        };
        if host.screens_logs() {
            Box::pin(host.release_lines()).await;
        }
        if let Err(error) = &reply {
            // No guard has seen its message yet. The call's record gets that as they leave it.
            let cause = if host.screens_logs() {
                error.code.as_str()
            } else {
                &error.detail
            };
            host.keep_line("error", &format!("{name} failed: {cause}"));
        }
        let succeeded = reply.as_ref().is_ok_and(|reply| !reply.is_error);
        if !succeeded {
            host.keep_lines_of_failure();
        }
        if !succeeded && let Some(fault) = host.credential_fault() {
            reply = Err(fault);
        }
        CallRun {
            reply,
            challenge: host.challenge(),
            refused_origins: host.take_refused_origins(),
        }
    }

    /// Gives the guest's JSON text. It runs with no grants.
    #[boxed]
    pub async fn describe(
        self: &Arc<Self>,
        org: &OrgId,
        program: &Program,
        config: Option<&str>,
    ) -> Result<String> {
        let host = GuestHost::new(self, Purpose::Describe, Arc::default());
        let program = program.clone();
        let config = config.map(str::to_owned);
        let limits = self.listing_limits(org, &program).await?;
        let work = async move { Ok(program.describe(host, &limits, config.as_deref()).await?) };
        self.cpu.run(org, 0, Box::pin(work)).await
    }

    /// Gives the config as that program wants it. It runs with no grants.
    #[boxed]
    pub async fn migrate(
        self: &Arc<Self>,
        org: &OrgId,
        program: &Program,
        config: &str,
    ) -> Result<String> {
        let host = GuestHost::new(self, Purpose::Describe, Arc::default());
        let program = program.clone();
        let config = config.to_owned();
        let limits = self.listing_limits(org, &program).await?;
        let work = async move { Ok(program.migrate(host, &limits, &config).await?) };
        self.cpu.run(org, 0, Box::pin(work)).await
    }

    /// After `max_wait` it gives up on an upstream, but not on a guest that is still computing.
    #[boxed]
    pub async fn list_tools(
        self: &Arc<Self>,
        program: &Program,
        prepared: &Arc<PreparedInstall>,
        secrets: Arc<CallSecrets>,
        max_wait: Option<Duration>,
    ) -> ListingRun {
        let host = GuestHost::new(self, Purpose::List(Arc::clone(prepared)), secrets);
        let work = {
            let program = program.clone();
            let host = Arc::clone(&host);
            let prepared = Arc::clone(prepared);
            let limits = self.listing_limits(&prepared.install.org, &program).await;
            let max_bytes = self.limits.listing_bytes();
            async move {
                let limits = limits?;
                let text = program.list_tools(host, &limits, &prepared.config).await?;
                // One that is over its limit is refused next, and dropped.
                if let Some(held) = limits.held.filter(|_| text.len() <= max_bytes) {
                    held.hand_over(COPIES_OF_A_LISTING * text.len(), limits.timeout / 2)
                        .await?;
                }
                Ok(text)
            }
        };
        let upstream_is_slow = async {
            sleep(max_wait.unwrap_or_default()).await;
            while !host.is_waiting_on_upstream() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let text: Result<String, Error> = tokio::select! {
            text = self.cpu.run(&prepared.install.org, 0, Box::pin(work)) => text,
            () = upstream_is_slow, if max_wait.is_some() => {
                Err(Code::Timeout.because("the upstream has not answered yet: toolbay keeps trying"))
            }
        };
        ListingRun {
            text: text.map_err(|error| host.credential_fault().unwrap_or(error)),
            challenge: host.challenge(),
            refused_origins: host.take_refused_origins(),
            used_network: host.used_network(),
            last_reply: host.take_last_reply(),
        }
    }

    /// A source that keeps sessions takes a call with no name, whose arguments are the entries of its state that have expired.
    #[boxed]
    pub async fn end_sessions(
        self: &Arc<Self>,
        program: &Program,
        prepared: &Arc<PreparedInstall>,
        secrets: Arc<CallSecrets>,
        entries: &[Vec<u8>],
    ) -> Result<()> {
        let host = GuestHost::new(self, Purpose::List(Arc::clone(prepared)), secrets);
        let program = program.clone();
        let limits = self.listing_limits(&prepared.install.org, &program).await?;
        let entries: Vec<serde_json::Value> = entries
            .iter()
            .filter_map(|entry| serde_json::from_slice(entry).ok())
            .collect();
        let arguments = serde_json::json!({ "expired": entries }).to_string();
        let work = async move {
            Ok(program
                .call(host, &limits, "", "null".to_owned(), arguments)
                .await?)
        };
        self.cpu
            .run(&prepared.install.org, 0, Box::pin(work))
            .await
            .map(drop)
    }

    async fn listing_limits(&self, org: &OrgId, program: &Program) -> Result<RunLimits> {
        let memory_bytes = self.limits.listing_memory_bytes;
        let held = self
            .jobs
            .job_for(org)
            .hold(program.bytes_at_start(memory_bytes))
            .await?;
        let timeout = self.limits.listing_timeout;
        Ok(RunLimits {
            deadline: Instant::now() + timeout,
            timeout,
            memory_bytes,
            held: Some(Arc::new(held)),
            cancel: CancellationToken::new(),
            pauses: None,
        })
    }
}

fn uri_in(arguments: &str) -> Result<String> {
    #[derive(serde::Deserialize)]
    struct Read {
        uri: String,
    }
    let read: Read = serde_json::from_str(arguments)
        .map_err(|_| Code::InvalidArguments.because("a read needs a `uri`"))?;
    Ok(read.uri)
}
