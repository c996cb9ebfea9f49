//! What a nested call inherits: its parent's grants to answer to, and the whole tree's limits.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolbay_ledger::CallRecord;
use toolbay_limits::Job;
use toolbay_model::{Called, Code, Error, Limits, Result, ToolName};
use toolbay_policy::Resolved;

use crate::attempt::Attempt;
use crate::effect::EffectMarks;

/// A place in a tree of calls, just below a running parent.
#[derive(Clone)]
pub struct CallTree {
    /// The parent's.
    pub record: Arc<CallRecord>,
    /// The parent's.
    pub effects: Arc<EffectMarks>,
    /// The parent's.
    pub job: Arc<Job>,
    /// 1 for a child of the outermost call.
    pub depth: usize,
    pub deadline: Instant,
    /// The limit that `deadline` came from.
    pub timeout: Duration,
    /// The parent's, as it was when the parent started.
    pub tool: Arc<Resolved>,
    /// The parent's own place, if it is nested too.
    pub above: Option<Arc<Self>>,
    /// Of the whole tree or, below a script, of each call that the script makes.
    nested_calls: Arc<AtomicUsize>,
    whole: Arc<WholeTree>,
}

#[derive(Default)]
struct WholeTree {
    /// How often each tool has run, or may have.
    ran: Mutex<IndexMap<String, usize>>,
    /// The refusal of the first that was held for approval, or was past a script's limit.
    held: OnceLock<Error>,
}

impl CallTree {
    /// For the children of a call that starts now, and has `timeout` unless its own parent has less left.
    pub fn below(parent: &Attempt, job: Arc<Job>, tool: Arc<Resolved>, timeout: Duration) -> Self {
        let above = parent.call.parent.as_ref();
        let mut tree = Self {
            record: Arc::clone(&parent.record),
            effects: Arc::clone(&parent.effects),
            job,
            depth: above.map_or(1, |above| above.depth + 1),
            deadline: Instant::now() + timeout,
            timeout,
            tool,
            above: above.cloned().map(Arc::new),
            nested_calls: above
                .filter(|above| !above.is_below_a_script())
                .map_or_else(Arc::default, |above| Arc::clone(&above.nested_calls)),
            whole: above.map_or_else(Arc::default, |above| Arc::clone(&above.whole)),
        };
        if let Some(above) = above
            && above.deadline < tree.deadline
        {
            tree.deadline = above.deadline;
            tree.timeout = above.timeout;
        }
        tree
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn is_below_a_script(&self) -> bool {
        self.tool.install.runs_scripts()
    }

    pub fn granted_tools(&self) -> BTreeSet<ToolName> {
        self.tool.install.granted_tools()
    }

    /// Comes before the child's record is begun, so that a guest in a loop cannot fill the ledger with refusals.
    pub fn count_child(&self, limits: &Limits) -> Result<Self> {
        if let Some(held) = self.whole.held.get() {
            return Err(held.clone());
        }
        let made = self.nested_calls.fetch_add(1, Ordering::Relaxed);
        if self.is_below_a_script() {
            if made >= limits.script_calls {
                let refusal = Code::NestingLimit.because(format!(
                    "a script may make {} calls, and no more",
                    limits.script_calls
                ));
                return Err(self.whole.held.get_or_init(|| refusal).clone());
            }
        } else if made >= limits.nested_calls {
            return Err(Code::NestingLimit.because(format!(
                "one call may lead to {} nested calls, and no more",
                limits.nested_calls
            )));
        }
        Ok(self.clone())
    }

    pub fn note_child(&self, name: String, ending: &Result<Called>) {
        match ending {
            Err(error) if error.code == Code::ApprovalRequired => {
                drop(self.whole.held.set(error.clone()))
            }
            Err(error) if !error.extra.may_have_run => {}
            _ => *self.whole.ran.lock().entry(name).or_default() += 1,
        }
    }

    /// A call fails once one below it is held, whatever its own code makes of that. Otherwise nobody would see the link.
    pub fn check_nothing_is_held(&self) -> Result<()> {
        let Some(mut held) = self.whole.held.get().cloned() else {
            return Ok(());
        };
        let ran = self.whole.ran.lock();
        let before = if ran.is_empty() {
            "no other call".to_owned()
        } else {
            let named = ran.iter().map(|(name, times)| match times {
                1 => format!("`{name}`"),
                _ => format!("`{name}` ({times} times)"),
            });
            named.collect::<Vec<_>>().join(", ")
        };
        held.detail = format!(
            "`{}` was stopped after it had made {before}, because {held}",
            self.tool.tool.listed.name
        );
        Err(held)
    }

    pub fn check_grant(&self, name: &ToolName, limits: &Limits) -> Result<()> {
        if !self.is_below_a_script() && !self.granted_tools().contains(name) {
            return Err(Code::NotGranted.because(format!(
                "`{}` was not granted the tool `{name}`: an admin can add it to the install's `tools`",
                self.tool.install.name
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
