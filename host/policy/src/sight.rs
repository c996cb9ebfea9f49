//! What a caller is not shown, because their key or the rules forbid it whatever the arguments.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_index::IndexedTool;
use toolbay_model::{Caller, Install, InstallId, ListedTool, Result};
use toolbay_registry::no_such_install;
use toolbay_rules::{Rulebook, Selection, ToolFacts};

/// For all the conditions of one list.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const MANY_COMPARISONS: usize = 20_000;

pub(crate) struct Sight {
    caller: Caller,
    book: Arc<Rulebook>,
    rules: Selection,
    deadline: Instant,
}

impl Sight {
    /// `None` for a caller who sees everything.
    pub fn of(caller: &Caller, book: &Arc<Rulebook>) -> Option<Self> {
        let has_tools = caller.identity().tools.is_some();
        if caller.is_admin() && !has_tools {
            return None;
        }
        let rules = book.about(caller.identity(), None);
        (has_tools || book.denies_by_default() || !rules.is_empty()).then(|| Self {
            caller: caller.clone(),
            book: Arc::clone(book),
            rules,
            deadline: Instant::now() + TIME_LIMIT,
        })
    }

    pub fn may_be_slow(&self, tools: usize) -> bool {
        self.book.may_be_slow(&self.rules) || self.rules.len() * tools > MANY_COMPARISONS
    }

    pub fn hides(&self, tool: &ListedTool, install: &Install) -> bool {
        !self.caller.identity().has_tool(tool.name.as_str())
            || self
                .book
                .forbids(
                    &self.rules,
                    &self.caller,
                    &tool.name,
                    || ToolFacts::of(tool, install),
                    self.deadline,
                )
                .is_some()
    }

    /// For a name that nothing offers.
    pub fn hides_name(&self, name: &str) -> bool {
        !self.caller.identity().has_tool(name) || self.book.denies_by_default()
    }

    pub fn hidden_installs<'a>(
        &self,
        tools: impl Iterator<Item = &'a IndexedTool>,
    ) -> HiddenInstalls {
        let mut all_hidden = HashMap::new();
        for IndexedTool {
            tool,
            install,
            shadows,
            ..
        } in tools
        {
            for install in shadows.iter().chain([install]) {
                let so_far = all_hidden.entry(install.id.clone()).or_insert(true);
                *so_far = *so_far && self.hides(tool, install);
            }
        }
        let is_closed = self.book.denies_by_default() || self.caller.identity().tools.is_some();
        HiddenInstalls {
            all_hidden,
            hides_those_without_tools: is_closed,
        }
    }
}

/// The installs whose tools are all forbidden to one caller.
#[derive(Default)]
pub struct HiddenInstalls {
    all_hidden: HashMap<InstallId, bool>,
    hides_those_without_tools: bool,
}

impl HiddenInstalls {
    /// The refusal is that for an install which is not there.
    pub fn check(&self, install: &Install) -> Result<()> {
        if self.contains(install) {
            return Err(no_such_install(&install.source.name, &install.name));
        }
        Ok(())
    }

    pub fn contains(&self, install: &Install) -> bool {
        self.all_hidden
            .get(&install.id)
            .copied()
            .unwrap_or(self.hides_those_without_tools)
    }
}
