//! What goes into the call path.

use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolbay_model::script::RUN_CODE;
use toolbay_model::{Caller, Install, RequestKind, ToolName};
use toolbay_policy::{Resolved, Route};
use toolbay_runner::{Progress, RunUsage};

use crate::script::{AccountEntry, ScriptAccount};
use crate::tree::CallTree;
use crate::{Contact, Step};

pub struct Call {
    pub(crate) caller: Caller,
    pub(crate) request_id: Arc<str>,
    pub(crate) name: String,
    /// JSON text, which reaches the source as it is.
    pub(crate) arguments: String,
    /// The x402 payload that the caller pays with, as JSON text. A free tool ignores it.
    pub payment: Option<Vec<u8>>,
    pub idempotency_key: Option<String>,
    pub trace: opentelemetry::Context,
    pub progress: Option<mpsc::Sender<Progress>>,
    /// What a guest finds as `interaction` in its context.
    pub interaction: Option<Box<RawValue>>,
    /// It answers what an earlier run of the same call has asked, as the host's own seal has shown.
    pub is_an_answer: bool,
    pub cancel: CancellationToken,
    /// Gets the guest's log in place of the host's, and what the call spent.
    pub observer: Option<mpsc::UnboundedSender<Observation>>,
    /// Without one, it can ask nothing and is no task.
    pub contact: Option<Contact>,
    /// A name that nothing is listed under may be a view's own name for a tool.
    pub may_be_from_an_app: bool,
    pub(crate) request: RequestKind,
    /// Set for a read.
    pub(crate) route: Option<Box<Route>>,
    /// Where its caller hears that it has asked something, or has become a task.
    pub(crate) steps: Option<mpsc::UnboundedSender<Step>>,
    /// Set when another call made this one.
    pub(crate) parent: Option<CallTree>,
    /// Set when it runs a script.
    pub(crate) script: Option<Arc<ScriptAccount>>,
    /// Set when a script made it.
    pub(crate) account_entry: Option<AccountEntry>,
}

impl Call {
    pub fn new(
        caller: Caller,
        request_id: Arc<str>,
        name: String,
        arguments: Option<Box<RawValue>>,
    ) -> Self {
        let arguments = match arguments {
            Some(arguments) => Box::<str>::from(arguments).into(),
            None => "{}".to_owned(),
        };
        Self::of_text(caller, request_id, name, arguments)
    }

    /// For a guest's arguments, which may not be JSON at all.
    pub(crate) fn of_text(
        caller: Caller,
        request_id: Arc<str>,
        name: String,
        arguments: String,
    ) -> Self {
        Self {
            caller,
            request_id,
            name,
            arguments,
            payment: None,
            idempotency_key: None,
            trace: opentelemetry::Context::new(),
            progress: None,
            interaction: None,
            is_an_answer: false,
            cancel: CancellationToken::new(),
            observer: None,
            contact: None,
            may_be_from_an_app: false,
            request: RequestKind::Call,
            route: None,
            steps: None,
            parent: None,
            script: None,
            account_entry: None,
        }
    }

    /// Makes it the run of the script in its arguments' `code`, whichever tool may have that name.
    #[must_use]
    pub fn into_script(self) -> Self {
        Self {
            name: RUN_CODE.to_owned(),
            script: Some(Arc::default()),
            ..self
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn request_id(&self) -> &Arc<str> {
        &self.request_id
    }

    /// Makes it a request of a prompt or of a template, which has that name.
    #[must_use]
    pub fn asking_for(self, request: RequestKind) -> Self {
        Self { request, ..self }
    }

    pub fn read(caller: Caller, request_id: Arc<str>, route: Route, uri: &str) -> Self {
        let call = Self::of_text(
            caller,
            request_id,
            route.name.to_string(),
            json!({ "uri": uri }).to_string(),
        );
        Self {
            request: RequestKind::Read,
            route: Some(Box::new(route)),
            ..call
        }
    }

    /// A completion, or a read of a view or a link that is not listed. It runs under the name of something else, whose
    /// schema, price and rules about arguments are not about it.
    pub(crate) fn is_incidental_to(&self, tool: &Resolved) -> bool {
        self.request.is_completion() || self.voucher() == Some(&tool.tool.listed.name)
    }

    pub(crate) fn voucher(&self) -> Option<&ToolName> {
        self.route.as_ref()?.voucher.as_ref()
    }

    /// The plugin or the agent that made it. A script is its caller's own, and so is none.
    pub(crate) fn made_by(&self) -> Option<&Install> {
        let parent = &self.parent.as_ref()?.tool.install;
        (!parent.runs_scripts()).then_some(parent)
    }
}

#[derive(Debug)]
pub enum Observation {
    Log { level: String, text: String },
    Usage(RunUsage),
}
