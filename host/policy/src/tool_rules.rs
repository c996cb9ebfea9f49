//! The rules that cover one tool in one project, and what they say of a call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_limits::{briefly, keep, off_thread};
use toolbay_model::controls::RuleEffect;
use toolbay_model::{Caller, Code, Error, Install, ListedTool, ProjectId, Result, ToolName, json};
use toolbay_rules::{CallFacts, Judgement, Rulebook, Selection, ToolFacts};

/// For all the conditions of one call. It is far above what any takes that is not a runaway.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// Longer arguments are judged off the async threads.
const INLINE_BYTES: usize = 16 * 1024;
/// Parsed, converted, and copied by a condition.
const COPIES_OF_ARGUMENTS: usize = 4;

pub struct ToolRules {
    book: Arc<Rulebook>,
    covering: Selection,
    may_forbid: bool,
    facts: ToolFacts,
}

impl ToolRules {
    pub(crate) fn new(
        book: Arc<Rulebook>,
        project: &ProjectId,
        tool: &ListedTool,
        install: &Install,
    ) -> Self {
        let covering = book.covering(project, &tool.name);
        Self {
            may_forbid: book.may_forbid(&covering),
            covering,
            facts: ToolFacts::of(tool, install),
            book,
        }
    }

    fn have_nothing_to_say(&self) -> bool {
        self.covering.is_empty() && !self.book.denies_by_default()
    }

    pub fn are_those_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.book, &other.book)
    }

    /// The denial that needs no arguments, if it is quickly known.
    pub fn forbid(&self, caller: &Caller) -> Option<Judgement> {
        if !self.may_forbid {
            return None;
        }
        let rules = self.book.about(caller.identity(), Some(&self.covering));
        // With no time, the rules that have no condition still deny.
        let time = if self.book.forbidding_may_be_slow(&rules) {
            Duration::ZERO
        } else {
            TIME_LIMIT
        };
        self.book.forbids(
            &rules,
            caller,
            &self.facts.name,
            || self.facts.clone(),
            Instant::now() + time,
        )
    }

    /// As [`Self::forbid`], however long it takes to know. For what [`Self::judge`] never gets to see.
    pub async fn forbid_thoroughly(&self, caller: &Caller) -> Result<Option<Judgement>> {
        let rules = self.book.about(caller.identity(), Some(&self.covering));
        if !self.may_forbid || !self.book.forbidding_may_be_slow(&rules) {
            return Ok(self.forbid(caller));
        }
        let book = Arc::clone(&self.book);
        let facts = self.facts.clone();
        let caller = caller.clone();
        off_thread(move || {
            book.forbids(
                &rules,
                &caller,
                &facts.name,
                || facts.clone(),
                Instant::now() + TIME_LIMIT,
            )
        })
        .await
    }

    pub fn surely_allow(&self, caller: &Caller, arguments: &str) -> bool {
        self.have_nothing_to_say()
            || (arguments.len() <= INLINE_BYTES
                && self.book.surely_allow(
                    &self.book.about(caller.identity(), Some(&self.covering)),
                    arguments,
                ))
    }

    pub async fn judge(&self, caller: &Caller, call: CallFacts<'_>) -> Result<Judgement> {
        let rules = self.book.about(caller.identity(), Some(&self.covering));
        if rules.is_empty()
            || (call.arguments.len() <= INLINE_BYTES && !self.book.may_be_slow(&rules))
        {
            return self.book.judge(
                &rules,
                caller,
                &self.facts,
                call,
                Instant::now() + TIME_LIMIT,
            );
        }
        let book = Arc::clone(&self.book);
        let facts = self.facts.clone();
        let caller = caller.clone();
        let arguments = call.arguments.to_owned();
        let via = call.via.cloned();
        Box::pin(briefly(async move {
            keep(COPIES_OF_ARGUMENTS * json::parsed_bytes(arguments.as_bytes())).await?;
            off_thread(move || {
                let call = CallFacts {
                    arguments: &arguments,
                    via: via.as_ref(),
                };
                book.judge(&rules, &caller, &facts, call, Instant::now() + TIME_LIMIT)
            })
            .await?
        }))
        .await
    }
}

/// For a judgement whose effect is [`RuleEffect::Deny`].
pub fn denial(tool: &ToolName, judgement: &Judgement) -> Error {
    debug_assert_eq!(judgement.effect, RuleEffect::Deny);
    let Some(found) = judgement.deciding().next() else {
        return Code::DeniedByRule.because(format!(
            "no rule allows this call of `{tool}`, and the org denies by default"
        ));
    };
    let rule = &found.rule;
    let mut detail = format!("the rule `{}` denies this call of `{tool}`", rule.name);
    if found.failure.is_some() {
        detail +=
            ", as its condition cannot be judged: an argument may be missing, or of another type";
    }
    if let Some(reason) = &rule.reason {
        detail = format!("{detail}. {reason}");
    }
    let mut error = Code::DeniedByRule.because(detail);
    error.extra.rule = Some(rule.name.to_string());
    error.extra.reason.clone_from(&rule.reason);
    error
}
