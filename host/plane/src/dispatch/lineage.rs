//! What a nested call inherits: its parent's grants to answer to, and the whole tree's limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::Instant;
use toolbay_model::{Code, Limits, RecordId, Result, ToolName};

use crate::runnable::Runnable;

#[derive(Clone)]
pub(crate) struct Lineage {
    pub parent: RecordId,
    /// 1 for a child of the outermost call.
    pub depth: usize,
    pub deadline: Instant,
    /// The limit that `deadline` came from.
    pub timeout: Duration,
    parent_install: Arc<Runnable>,
    calls_in_tree: Arc<AtomicUsize>,
}

impl Lineage {
    /// For the children of a call that starts now. `own` is that call's lineage, if it is nested itself.
    pub fn below(
        own: Option<Self>,
        parent: RecordId,
        parent_install: Arc<Runnable>,
        timeout: Duration,
    ) -> Self {
        let limit = (Instant::now() + timeout, timeout);
        let (deadline, timeout) = own
            .as_ref()
            .map_or(limit, |own| limit.min((own.deadline, own.timeout)));
        let (depth, calls_in_tree) = own.map_or_else(
            || (1, Arc::default()),
            |own| (own.depth + 1, own.calls_in_tree),
        );
        Self {
            parent,
            depth,
            deadline,
            timeout,
            parent_install,
            calls_in_tree,
        }
    }

    /// Comes before dispatch, so that a guest in a loop cannot fill the ledger with refusals.
    pub fn claim_child(&self, limits: &Limits) -> Result<Self> {
        if self.calls_in_tree.fetch_add(1, Ordering::Relaxed) >= limits.nested_calls {
            return Err(Code::NestingLimit.because(format!(
                "one call may lead to {} nested calls, and no more",
                limits.nested_calls
            )));
        }
        Ok(self.clone())
    }

    pub fn check(&self, name: &ToolName, limits: &Limits) -> Result<()> {
        let install = &self.parent_install.install;
        if !install.granted_tools().contains(name) {
            return Err(Code::NotGranted.because(format!(
                "`{}` was not granted the tool `{name}`: an admin can add it to the install's `tools`",
                install.name
            )));
        }
        if self.depth > limits.nested_depth {
            return Err(Code::NestingLimit.because(format!(
                "calls may nest {} deep, and no deeper",
                limits.nested_depth
            )));
        }
        Ok(())
    }
}
