//! What a running guest can ask of its call.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use toolbay_ledger::Questions;
use toolbay_model::{Called, Caller, Error, Failure, ItemKind, Result, ToolName, excerpt};
use toolbay_policy::{Decision, GuardKind};
use toolbay_runner::{CallLink, Pauses, Progress, RunUsage};

use crate::attempt::Attempt;
use crate::keeper::Asking;
use crate::tree::CallTree;
use crate::{Call, Calls, Observation, questions};

pub struct RunningCall {
    pub calls: Arc<Calls>,
    pub attempt: Arc<Attempt>,
    /// What this call's own children inherit.
    pub tree: CallTree,
    /// The caller, or the guards or the keeper on the way there.
    pub progress: Option<mpsc::Sender<Progress>>,
    /// To the keeper, if the call has one.
    pub askings: Option<mpsc::Sender<Asking>>,
    pub pauses: Option<Arc<Pauses>>,
    /// The call's, if a guard has changed its answers.
    pub screened_interaction: Option<Box<RawValue>>,
}

impl RunningCall {
    async fn put_to_caller(
        &self,
        own: Questions,
        or_reply: bool,
        askings: &mpsc::Sender<Asking>,
    ) -> Result<Option<String>, Failure> {
        let tool = &self.tree.tool;
        let mut asked = own.clone();
        let text = serde_json::to_string(&asked).map_err(Error::internal)?;
        if let Some(changed) = self
            .calls
            .pass_round(
                &self.attempt,
                tool,
                GuardKind::Result,
                "inputRequests",
                &text,
            )
            .await?
        {
            asked = questions::parse(changed.get())?;
        }
        let (sender, answers) = oneshot::channel();
        let ended = || Failure::new("cancelled", "the call has ended");
        askings
            .send(Asking {
                questions: asked,
                or_reply,
                answers: sender,
            })
            .await
            .map_err(|_| ended())?;
        let Some(answers) = answers.await.map_err(|_| ended())?? else {
            return Ok(None);
        };

        let text = serde_json::to_string(&answers).map_err(Error::internal)?;
        let changed = self
            .calls
            .pass_round(
                &self.attempt,
                tool,
                GuardKind::Arguments,
                "inputResponses",
                &text,
            )
            .await?;
        let text = changed.map_or(text, |changed| changed.get().to_owned());
        // The guards may have changed the form or the answer.
        self.calls
            .check_forms(
                tool,
                &own,
                &serde_json::from_str(&text).map_err(Error::internal)?,
            )
            .await?;
        Ok(Some(text))
    }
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
        self.screened_interaction
            .as_deref()
            .or(self.attempt.call.interaction.as_deref())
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
        let mut tree = self.tree.count_child(&self.calls.limits)?;
        if let Some(pauses) = &self.pauses {
            tree.deadline += pauses.so_far();
        }
        call.parent = Some(tree);
        Ok(Box::pin(async move {
            if let Some(failure) = self.attempt.record.failure_to_open() {
                return Err(failure);
            }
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

    fn ask(
        self: Arc<Self>,
        requests: &str,
        or_reply: bool,
    ) -> Result<BoxFuture<'static, Result<Option<String>, Failure>>, Failure> {
        let Some(askings) = self.askings.clone() else {
            return if or_reply {
                Ok(Box::pin(async { Ok(None) }))
            } else {
                Err(questions::cannot_ask("questions"))
            };
        };
        let asked = questions::parse(requests)?;
        Ok(Box::pin(async move {
            self.put_to_caller(asked, or_reply, &askings).await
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
                && row.tool.kind == ItemKind::Tool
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
        self.progress.is_some()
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
