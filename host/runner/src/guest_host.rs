//! The world as one instance sees it. Each request of a guest is checked here against its install.

mod context;
mod lines;
mod request_span;
pub(crate) mod requests;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::{Notify, OnceCell};
use toolbay_auth::{CallSecrets, PreparedInstall, Rejection};
use toolbay_egress::Placeholders;
use toolbay_model::{
    Called, Caller, Error, Failure, OrgId, Origin, excerpt, excerpt_of_whole_words,
};
use toolbay_sandbox::{Condition, Event, Host, Progress, Request, RunUsage, StateEntry};
use toolbay_store::{LogLine, StateSpace};

use self::requests::Exchange;
use crate::{CallLink, ReplyStart, Runner};

const MAX_LOG_LINES: usize = 256;
const MAX_LOG_CHARACTERS: usize = 8192;
const MAX_PROGRESS_CHARACTERS: usize = 1024;

pub(crate) enum Purpose {
    /// Has no grants, and no install yet.
    Describe,
    /// Has no grants either, and is told who calls.
    Guard(Caller),
    List(Arc<PreparedInstall>),
    Call(Arc<PreparedInstall>, Arc<dyn CallLink>),
}

pub(crate) struct GuestHost {
    runner: Arc<Runner>,
    purpose: Purpose,
    secrets: Arc<CallSecrets>,
    placeholders: Placeholders,
    /// The same placeholders for a newer token, which is fetched once the upstream refuses the first.
    renewed: OnceCell<Result<Option<Placeholders>, Error>>,
    rejection: Mutex<Option<Rejection>>,
    /// Kept only for a package, whose admin cannot know them from its code.
    refused_origins: Mutex<BTreeSet<Origin>>,
    log_lines: AtomicUsize,
    last_lines: Mutex<VecDeque<LogLine>>,
    /// Levels and texts that wait for the call's guards.
    unscreened_lines: Mutex<Vec<(String, String)>>,
    used_network: AtomicBool,
    open_requests: AtomicUsize,
    progressed: Notify,
    /// Each open question holds a copy.
    asking: Arc<()>,
    /// Kept only in a listing.
    last_reply: Mutex<Option<ReplyStart>>,
}

impl GuestHost {
    pub fn new(runner: &Arc<Runner>, purpose: Purpose, secrets: Arc<CallSecrets>) -> Arc<Self> {
        let mut placeholders = Placeholders::new(Arc::clone(&secrets.keyring));
        if let Purpose::List(prepared) | Purpose::Call(prepared, _) = &purpose {
            let install = &prepared.install;
            placeholders = placeholders.with_uses(
                install.settings.secret_use.clone(),
                install.capabilities().keeps_secrets_from_queries,
            );
        }
        Arc::new(Self {
            runner: Arc::clone(runner),
            purpose,
            placeholders,
            refused_origins: Mutex::default(),
            secrets,
            renewed: OnceCell::new(),
            rejection: Mutex::default(),
            log_lines: AtomicUsize::new(0),
            last_lines: Mutex::default(),
            unscreened_lines: Mutex::default(),
            used_network: AtomicBool::new(false),
            open_requests: AtomicUsize::new(0),
            progressed: Notify::new(),
            asking: Arc::default(),
            last_reply: Mutex::default(),
        })
    }

    pub fn used_network(&self) -> bool {
        self.used_network.load(Relaxed)
    }

    pub fn is_waiting_on_upstream(&self) -> bool {
        self.open_requests.load(Relaxed) > 0
    }

    /// Returns once the guest has reported no progress for that long, and waits for no answer.
    pub async fn stalled_for(&self, limit: Duration) {
        while tokio::time::timeout(limit, self.progressed.notified())
            .await
            .is_ok()
            || Arc::strong_count(&self.asking) > 1
        {}
    }

    pub fn take_refused_origins(&self) -> BTreeSet<Origin> {
        std::mem::take(&mut self.refused_origins.lock())
    }

    pub fn take_last_reply(&self) -> Option<ReplyStart> {
        self.last_reply.lock().take()
    }

    fn install(&self) -> Option<&Arc<PreparedInstall>> {
        match &self.purpose {
            Purpose::Describe | Purpose::Guard(_) => None,
            Purpose::List(prepared) | Purpose::Call(prepared, _) => Some(prepared),
        }
    }

    fn link(&self) -> Option<&Arc<dyn CallLink>> {
        match &self.purpose {
            Purpose::Call(_, link) => Some(link),
            Purpose::Describe | Purpose::Guard(_) | Purpose::List(_) => None,
        }
    }

    fn require_install(&self) -> Result<&Arc<PreparedInstall>, Failure> {
        self.install().ok_or_else(|| {
            Failure::new(
                "not_granted",
                "`describe` runs with no grants, as `migrate` and a guard do",
            )
        })
    }

    fn require_link(&self) -> Result<&Arc<dyn CallLink>, Failure> {
        self.link().ok_or_else(|| {
            Failure::new(
                "not_granted",
                "other tools can be reached only during a call",
            )
        })
    }

    /// The caller's org or, in a listing, the install's.
    fn org(&self) -> Option<&OrgId> {
        match &self.purpose {
            Purpose::Describe => None,
            Purpose::Guard(caller) => Some(caller.org()),
            Purpose::List(prepared) => Some(&prepared.install.org),
            Purpose::Call(_, link) => Some(link.caller().org()),
        }
    }

    fn state_space(&self) -> Result<StateSpace, Failure> {
        let install = &self.require_install()?.install;
        if install.runs_scripts() {
            return Err(Failure::new("not_granted", "a script has no state"));
        }
        Ok(StateSpace {
            install: install.id.clone(),
            org: self.org().unwrap_or(&install.org).clone(),
            credential: self.secrets.state_space.clone(),
        })
    }

    /// `write` is an effect of the call unless `wrote` says that it changed nothing.
    async fn write_state<T>(
        &self,
        write: impl Future<Output = Result<T, Failure>>,
        wrote: fn(&T) -> bool,
    ) -> Result<T, Failure> {
        let Purpose::Call(prepared, link) = &self.purpose else {
            return write.await;
        };
        if prepared.install.capabilities().state_is_session {
            link.open_record().await?;
            return write.await;
        }
        link.mark_effect().await?;
        let outcome = write.await?;
        if !wrote(&outcome) {
            link.unmark_effect();
        }
        Ok(outcome)
    }
}

fn nested_reply(called: &Called) -> Event {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct NestedReply<'a> {
        result: &'a RawValue,
        is_error: bool,
    }

    let reply = NestedReply {
        result: &called.value,
        is_error: called.is_error,
    };
    Event::Done(serde_json::to_string(&reply).ok())
}

#[async_trait]
impl Host for GuestHost {
    fn config(&self) -> String {
        self.install()
            .map_or("{}", |prepared| &prepared.config)
            .to_owned()
    }

    fn context(&self) -> String {
        self.context_text()
    }

    fn send(self: Arc<Self>, request: Request) -> BoxStream<'static, Event> {
        stream::unfold(Exchange::new(self, request), |mut exchange| async {
            Some((
                exchange.next().await.unwrap_or_else(Event::Failed),
                exchange,
            ))
        })
        .boxed()
    }

    fn call_tool(
        self: Arc<Self>,
        name: &str,
        arguments: String,
    ) -> Result<BoxFuture<'static, Event>, Failure> {
        let call = Arc::clone(self.require_link()?).call_tool(name, arguments)?;
        let event = call.map(|ending| match ending {
            Ok(called) => nested_reply(&called),
            Err(error) => Event::Failed(error.into()),
        });
        Ok(event.boxed())
    }

    fn ask(
        self: Arc<Self>,
        requests: &str,
        or_reply: bool,
    ) -> Result<BoxFuture<'static, Event>, Failure> {
        let link = self.link().ok_or_else(|| {
            Failure::new("cannot_ask", "a question can be asked only during a call")
        })?;
        let answers = Arc::clone(link).ask(requests, or_reply)?;
        let asking = Arc::clone(&self.asking);
        Ok(Box::pin(async move {
            let event = answers.await.map_or_else(Event::Failed, Event::Done);
            self.progressed.notify_one();
            drop(asking);
            event
        }))
    }

    async fn granted_tools(&self) -> Result<String, Failure> {
        self.require_install()?;
        Ok(self.require_link()?.granted_tools().await?)
    }

    async fn get_state(&self, key: &str) -> Result<Option<StateEntry>, Failure> {
        self.runner.state.get(&self.state_space()?, key).await
    }

    async fn put_state(
        &self,
        key: &str,
        value: Vec<u8>,
        ttl_ms: Option<u64>,
        only_if: Condition,
    ) -> Result<Option<u64>, Failure> {
        let space = self.state_space()?;
        let state = &self.runner.state;
        let is_session = self
            .require_install()?
            .install
            .capabilities()
            .state_is_session;
        let _room = state.check_room(&space, key, &value, is_session).await?;
        self.write_state(
            state.put(&space, key, value, ttl_ms, only_if),
            Option::is_some,
        )
        .await
    }

    async fn delete_state(&self, key: &str, only_version: Option<u64>) -> Result<bool, Failure> {
        let space = self.state_space()?;
        // Before the effect is marked.
        crate::check_state_key(key)?;
        self.write_state(
            self.runner.state.delete(&space, key, only_version),
            |deleted| *deleted,
        )
        .await
    }

    fn progress(&self, mut progress: Progress) {
        let is_finite = progress.progress.is_finite() && progress.total.is_none_or(f64::is_finite);
        if is_finite && let Some(link) = self.link() {
            progress.message = progress
                .message
                .map(|message| excerpt_of_whole_words(&message, MAX_PROGRESS_CHARACTERS));
            self.progressed.notify_one();
            link.progress(progress);
        }
    }

    fn finished(&self, usage: RunUsage) {
        if let Some(link) = self.link() {
            link.finished(usage);
        }
    }

    fn log(&self, level: &str, message: &str) {
        if level == "tokens"
            && let Purpose::Call(prepared, link) = &self.purpose
            && self.runner.secrets.llm_lent_to(&prepared.install).is_some()
        {
            return link.used_tokens(message.parse().unwrap_or_default());
        }
        if self.log_lines.fetch_add(1, Relaxed) >= MAX_LOG_LINES {
            return;
        }
        let text = excerpt_of_whole_words(message, MAX_LOG_CHARACTERS);
        if self.screens_logs() {
            self.unscreened_lines.lock().push((excerpt(level, 8), text));
        } else {
            self.write_line(level, text);
        }
    }
}
