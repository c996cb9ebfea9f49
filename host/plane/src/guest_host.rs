//! The world as one instance sees it. Each request of a guest is checked here against its install.

mod requests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use toolbay_egress::Placeholders;
use toolbay_model::{Caller, Failure, OrgId, ToolName, excerpt, json};
use toolbay_sandbox::{Condition, Entry, Event, Host, Progress, Request, Usage};
use toolbay_store::StateSpace;

use self::requests::Exchange;
use crate::credentials::{Access, Refusal};
use crate::dispatch::Lineage;
use crate::runnable::Runnable;
use crate::{Call, Observation, Plane, entry, guest_state, model};

/// The label that names the secret which an install mainly runs with.
pub(crate) const AUTH_LABEL: &str = "auth";
const MAX_LOG_LINES: usize = 256;
const MAX_LOG_CHARACTERS: usize = 8192;

pub(crate) enum Purpose {
    /// Has no grants, and no install yet.
    Describe,
    List(Arc<Runnable>),
    Call(Arc<Runnable>, Box<CallContext>),
}

pub(crate) struct CallContext {
    pub caller: Caller,
    pub entry: Arc<entry::Entry>,
    pub request_id: Arc<str>,
    pub trace: Option<crate::Trace>,
    pub progress: Option<mpsc::Sender<Progress>>,
    pub interaction: Option<String>,
    pub observer: Option<mpsc::UnboundedSender<Observation>>,
    /// What this call's own children inherit.
    pub lineage: Lineage,
}

pub(crate) struct GuestHost {
    plane: Arc<Plane>,
    purpose: Purpose,
    access: Arc<Access>,
    placeholders: Placeholders,
    /// The same placeholders for a newer token, which is fetched once the upstream refuses the first.
    renewed: OnceCell<toolbay_model::Result<Option<Placeholders>>>,
    refusal: Mutex<Option<Refusal>>,
    log_lines: AtomicUsize,
    used_network: AtomicBool,
    /// Whether a request or a nested call may have changed something.
    has_acted: AtomicBool,
    open_requests: AtomicUsize,
}

impl GuestHost {
    pub fn new(plane: &Arc<Plane>, purpose: Purpose, access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self {
            plane: Arc::clone(plane),
            purpose,
            placeholders: Placeholders::new(Arc::clone(&access.keyring)),
            access,
            renewed: OnceCell::new(),
            refusal: Mutex::default(),
            log_lines: AtomicUsize::new(0),
            used_network: AtomicBool::new(false),
            has_acted: AtomicBool::new(false),
            open_requests: AtomicUsize::new(0),
        })
    }

    pub fn used_network(&self) -> bool {
        self.used_network.load(Relaxed)
    }

    pub fn has_acted(&self) -> bool {
        self.has_acted.load(Relaxed)
    }

    pub fn is_waiting_on_upstream(&self) -> bool {
        self.open_requests.load(Relaxed) > 0
    }

    fn runnable(&self) -> Result<&Arc<Runnable>, Failure> {
        match &self.purpose {
            Purpose::Describe => Err(Failure::new(
                "not_granted",
                "`describe` runs with no grants",
            )),
            Purpose::List(runnable) | Purpose::Call(runnable, _) => Ok(runnable),
        }
    }

    fn call(&self) -> Result<&CallContext, Failure> {
        match &self.purpose {
            Purpose::Call(_, call) => Ok(call),
            _ => Err(Failure::new(
                "not_granted",
                "other tools can be reached only during a call",
            )),
        }
    }

    pub fn caller(&self) -> Option<&Caller> {
        self.call().ok().map(|call| &call.caller)
    }

    /// For the install's own log.
    pub fn keep_line(&self, level: &str, message: &str) {
        if let Ok(runnable) = self.runnable() {
            let call = self
                .call()
                .ok()
                .map(|call| (call.caller.scope(), &call.request_id));
            self.plane
                .keep_log_line(&runnable.install, call, level, message);
        }
    }

    fn observer(&self) -> Option<&mpsc::UnboundedSender<Observation>> {
        self.call().ok()?.observer.as_ref()
    }

    fn calling_org(&self) -> Result<&OrgId, Failure> {
        self.call()
            .map(|call| call.caller.org())
            .or_else(|_| Ok(&self.runnable()?.install.org))
    }

    fn state_space(&self) -> Result<StateSpace<'_>, Failure> {
        let runnable = self.runnable()?;
        Ok(StateSpace {
            install: &runnable.install.id,
            org: self.calling_org()?,
            credential: &self.access.state_name,
        })
    }

    /// No effect without a record.
    async fn before_effect(&self) -> Result<(), Failure> {
        match self.call() {
            Ok(call) => Ok(call.entry.open(&self.plane.stores.ledger).await?),
            Err(_) => Ok(()),
        }
    }
}

#[async_trait]
impl Host for GuestHost {
    fn config(&self) -> String {
        self.runnable()
            .map_or_else(|_| "{}".to_owned(), |runnable| runnable.config.clone())
    }

    fn context(&self) -> String {
        json::object(|context| {
            context.string(
                "install",
                self.runnable()
                    .map_or("", |runnable| runnable.install.name.as_str()),
            );
            let mut secrets = json::ObjectWriter::new(context.key("secrets"));
            for (name, placeholder) in self.placeholders.by_name() {
                secrets.string(name.as_str(), placeholder);
            }
            drop(secrets);
            if !self.access.own_names.is_empty() {
                context.raw(
                    "ownSecrets",
                    &serde_json::json!(self.access.own_names).to_string(),
                );
            }
            if let Some(name) = self
                .runnable()
                .ok()
                .and_then(|runnable| runnable.install.settings.labels.get(AUTH_LABEL))
            {
                context.string("auth", name);
            }
            if let Some(model) = self
                .runnable()
                .ok()
                .and_then(|runnable| self.plane.model_lent_to(&runnable.install))
            {
                let key = self
                    .placeholders
                    .by_name()
                    .filter(|(name, _)| name.as_str() == model::KEY_NAME)
                    .last()
                    .map(|(_, key)| key);
                context.raw(
                    "model",
                    &serde_json::json!({ "url": model.url, "name": model.name, "key": key })
                        .to_string(),
                );
            }
            let call = self.call().ok();
            context.flag(
                "wantsProgress",
                call.is_some_and(|call| call.progress.is_some()),
            );
            if let Some(interaction) = call.and_then(|call| call.interaction.as_ref()) {
                context.raw("interaction", interaction);
            }
        })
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
        let parent = self.call()?;
        let mut call = Call::new(
            parent.caller.clone(),
            Arc::clone(&parent.request_id),
            excerpt(name, 256),
            Some(arguments),
        );
        call.trace = parent.trace.clone();
        call.lineage = Some(parent.lineage.claim_child(&self.plane.limits)?);
        let run = async move {
            self.before_effect().await?;
            self.has_acted.store(true, Relaxed);
            let _cancel_when_dropped = call.cancel.clone().drop_guard();
            let called = self.plane.call(call).await?;
            Ok(json::object(|reply| {
                _ = reply
                    .raw("result", &called.value)
                    .flag("isError", called.is_error)
            }))
        };
        Ok(run
            .map(|outcome| outcome.map_or_else(Event::Failed, |reply| Event::Done(Some(reply))))
            .boxed())
    }

    async fn granted_tools(&self) -> Result<String, Failure> {
        let (granted, toolbox) = (
            self.runnable()?.install.granted_tools(),
            self.plane.toolbox(&self.call()?.caller).await?,
        );
        let listed = granted
            .iter()
            .map(ToolName::as_str)
            .filter_map(|name| toolbox.get(name));
        let mut text = String::new();
        json::write_array(
            &mut text,
            listed.filter(|tool| tool.activated && tool.offer.dispatchable),
            |text, tool| {
                let definition = &tool.offer.definition;
                json::ObjectWriter::new(text)
                    .string("name", tool.offer.name.as_str())
                    .members_of(&definition.members)
                    .raw(
                        "inputSchema",
                        definition
                            .input_schema
                            .as_deref()
                            .unwrap_or(r#"{"type":"object"}"#),
                    );
            },
        );
        Ok(text)
    }

    async fn get_state(&self, key: &str) -> Result<Option<Entry>, Failure> {
        guest_state::get(self.plane.registry(), self.state_space()?, key).await
    }

    async fn put_state(
        &self,
        key: &str,
        value: Vec<u8>,
        ttl_ms: Option<u64>,
        only_if: Condition,
    ) -> Result<Option<u64>, Failure> {
        self.before_effect().await?;
        guest_state::put(
            self.plane.registry(),
            self.state_space()?,
            key,
            value,
            ttl_ms,
            only_if,
        )
        .await
    }

    async fn delete_state(&self, key: &str, only_version: Option<u64>) -> Result<bool, Failure> {
        self.before_effect().await?;
        guest_state::delete(
            self.plane.registry(),
            self.state_space()?,
            key,
            only_version,
        )
        .await
    }

    fn progress(&self, progress: Progress) {
        let is_finite = progress.progress.is_finite() && progress.total.is_none_or(f64::is_finite);
        if let Some(listener) = self
            .call()
            .ok()
            .and_then(|call| call.progress.as_ref())
            .filter(|_| is_finite)
        {
            // A listener that has fallen behind misses a report, and the call goes on.
            drop(listener.try_send(Progress {
                message: progress.message.map(|message| excerpt(&message, 1024)),
                ..progress
            }));
        }
    }

    fn finished(&self, usage: Usage) {
        if let Some(observer) = self.observer() {
            drop(observer.send(Observation::Usage(usage)));
        }
    }

    fn log(&self, level: &str, message: &str) {
        if self.log_lines.fetch_add(1, Relaxed) >= MAX_LOG_LINES {
            return;
        }
        let install = self
            .runnable()
            .ok()
            .map(|runnable| runnable.install.name.as_str());
        let org = self.calling_org().ok().map(OrgId::as_str);
        let request_id = self.call().ok().map(|call| &*call.request_id);
        // As a field it is quoted and escaped, so a guest cannot forge a line of the log.
        let text = excerpt(message, MAX_LOG_CHARACTERS);
        if let Some(observer) = self.observer() {
            return drop(observer.send(Observation::Log {
                level: excerpt(level, 8),
                text,
            }));
        }
        if level != "debug" {
            self.keep_line(level, message);
        }
        match level {
            "debug" => tracing::debug!(target: "guest", org, install, request_id, ?text),
            "warn" | "error" => tracing::warn!(target: "guest", org, install, request_id, ?text),
            _ => tracing::info!(target: "guest", org, install, request_id, ?text),
        }
    }
}
