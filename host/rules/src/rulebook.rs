//! An org's rules, compiled and indexed, so that a call pays only for those that are about it.

use std::collections::{BTreeSet, HashMap};
use std::thread;
use std::time::Instant;

use cel::Deadline;
use fixedbitset::FixedBitSet;
use toolbay_model::controls::{
    AccessRule, DefaultEffect, RuleEffect, RuleSet, Who, check_coverage, check_length,
};
use toolbay_model::{
    ByteSize, Caller, Code, Error, Group, Identity, MIB, ProjectId, Result, Role, ToolName, UserId,
    is_key_id,
};

use crate::condition::Condition;
use crate::facts::{CallFacts, ToolFacts, variables_for};

const MAX_RULES: usize = 2000;
const MAX_CONDITION_BYTES: usize = MIB / 4;
const MAX_REASON_BYTES: usize = 1000;
const MANY_CONDITIONS: usize = 64;
/// Only the pages that it touches are ever in memory.
const PARSER_STACK_BYTES: usize = 256 * MIB;

/// Some of one rulebook's rules.
#[derive(Clone, Default)]
pub struct Selection(FixedBitSet);

impl Selection {
    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }
}

#[derive(Default)]
pub struct Rulebook {
    set: RuleSet,
    /// One for each rule.
    conditions: Vec<Option<Condition>>,
    /// In the order of `Role`. The rules that are about everybody are in each.
    by_role: [FixedBitSet; 3],
    by_user: HashMap<UserId, Vec<usize>>,
    by_group: HashMap<Group, Vec<usize>>,
    by_key: HashMap<String, Vec<usize>>,
}

#[derive(Debug, Clone)]
pub struct Judgement {
    pub effect: RuleEffect,
    /// By name, so that the order of the rules changes nothing.
    pub matches: Vec<Match>,
}

/// A rule that counted, or one whose condition failed.
#[derive(Debug, Clone)]
pub struct Match {
    pub rule: AccessRule,
    /// It may quote an argument.
    pub failure: Option<String>,
}

impl Match {
    /// A condition that fails never lets more through.
    pub fn holds(&self) -> bool {
        self.failure.is_none() || self.rule.effect != RuleEffect::Allow
    }
}

impl Judgement {
    /// None, when the default has decided.
    pub fn deciding(&self) -> impl Iterator<Item = &Match> {
        self.matches.iter().filter(|found| {
            found.holds() && found.rule.is_enforced() && found.rule.effect == self.effect
        })
    }

    fn of(default: DefaultEffect, mut matches: Vec<Match>) -> Self {
        matches.sort_by(|one, other| one.rule.name.cmp(&other.rule.name));
        let counted = matches
            .iter()
            .filter(|found| found.holds() && found.rule.is_enforced());
        let effect = counted
            .map(|found| found.rule.effect)
            .max()
            .unwrap_or(match default {
                DefaultEffect::Allow => RuleEffect::Allow,
                DefaultEffect::Deny => RuleEffect::Deny,
            });
        Self { effect, matches }
    }
}

impl Rulebook {
    /// It blocks. CEL's parser recurses for each term of a chain, so it gets a stack that no condition can fill.
    pub fn compile(set: RuleSet) -> Result<Self> {
        let parser = thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn(|| Self::compile_here(set))
            .map_err(Error::internal)?;
        parser
            .join()
            .map_err(|_| Error::internal("compiling a condition panicked"))?
    }

    fn compile_here(set: RuleSet) -> Result<Self> {
        if set.rules.len() > MAX_RULES {
            return Err(Code::TooLarge.because(format!("an org is limited to {MAX_RULES} rules")));
        }
        if set
            .rules
            .iter()
            .filter_map(|rule| rule.when.as_ref())
            .map(String::len)
            .sum::<usize>()
            > MAX_CONDITION_BYTES
        {
            return Err(Code::TooLarge.because(format!(
                "an org's conditions are together limited to {}",
                ByteSize(MAX_CONDITION_BYTES)
            )));
        }
        let mut book = Self::default();
        let mut names = BTreeSet::new();
        for (index, rule) in set.rules.iter().enumerate() {
            if !names.insert(&rule.name) {
                return Err(invalid(format!("two rules are named `{}`", rule.name)));
            }
            let condition = check(rule)
                .map_err(|error| error.within(format_args!("the rule `{}`", rule.name)))?;
            book.conditions.push(condition);
            book.index(index, rule.who.as_ref());
        }
        Ok(Self { set, ..book })
    }

    fn index(&mut self, index: usize, who: Option<&Who>) {
        for role in [Role::Member, Role::Admin, Role::SuperAdmin] {
            if who.is_none_or(|who| who.includes_role(role)) {
                self.by_role[role as usize].grow_and_insert(index);
            }
        }
        let Some(who) = who else { return };
        for user in &who.users {
            self.by_user.entry(user.clone()).or_default().push(index);
        }
        for group in &who.groups {
            self.by_group.entry(group.clone()).or_default().push(index);
        }
        for key in &who.keys {
            self.by_key.entry(key.clone()).or_default().push(index);
        }
    }

    pub fn set(&self) -> &RuleSet {
        &self.set
    }

    pub fn denies_by_default(&self) -> bool {
        self.set.default == DefaultEffect::Deny
    }

    pub fn covering(&self, project: &ProjectId, tool: &ToolName) -> Selection {
        let rules = self.set.rules.iter().enumerate();
        Selection(
            rules
                .filter(|(_, rule)| rule.covers(project, tool))
                .map(|(index, _)| index)
                .collect(),
        )
    }

    /// Those whose `who` includes this identity and, if `among` is given, that are in it.
    pub fn about(&self, identity: &Identity, among: Option<&Selection>) -> Selection {
        if among.is_some_and(Selection::is_empty) {
            return Selection::default();
        }
        let mut rules = self.by_role[identity.role as usize].clone();
        let of_groups = identity
            .groups
            .iter()
            .filter_map(|group| self.by_group.get(group));
        let of_key = identity.key_id().and_then(|key| self.by_key.get(key));
        rules.extend(
            of_groups
                .chain(of_key)
                .chain(self.by_user.get(&identity.user))
                .flatten()
                .copied(),
        );
        if let Some(among) = among {
            rules.intersect_with(&among.0);
        }
        Selection(rules)
    }

    /// Whether [`Self::forbids`] could find a denial by these, for anybody.
    pub fn may_forbid(&self, rules: &Selection) -> bool {
        let needs_no_call = |index: usize| {
            self.conditions[index]
                .as_ref()
                .is_none_or(|condition| !condition.needs_a_call())
        };
        self.denies_by_default()
            || rules.0.ones().any(|index| {
                self.set.rules[index].effect == RuleEffect::Deny && needs_no_call(index)
            })
    }

    /// Whether judging by these could hold a thread up.
    pub fn may_be_slow(&self, rules: &Selection) -> bool {
        are_slow(self.conditions_of(rules))
    }

    /// As [`Self::may_be_slow`], for [`Self::forbids`].
    pub fn forbidding_may_be_slow(&self, rules: &Selection) -> bool {
        are_slow(
            self.conditions_of(rules)
                .filter(|condition| !condition.needs_a_call()),
        )
    }

    fn conditions_of(&self, rules: &Selection) -> impl Iterator<Item = &Condition> {
        rules
            .0
            .ones()
            .filter_map(|index| self.conditions[index].as_ref())
    }

    /// Whether it is quickly seen that these let the call pass, with nothing to note.
    pub fn surely_allow(&self, rules: &Selection, arguments: &str) -> bool {
        let shortcut_of = |index: usize| self.conditions[index].as_ref()?.shortcut.as_ref();
        if self.denies_by_default() || !rules.0.ones().all(|index| shortcut_of(index).is_some()) {
            return false;
        }
        rules.is_empty()
            || serde_json::from_str(arguments).is_ok_and(|members| {
                rules
                    .0
                    .ones()
                    .filter_map(shortcut_of)
                    .all(|shortcut| shortcut.is_surely_false(&members))
            })
    }

    /// `rules` cover the tool, and are about the caller. A condition that is not done by `deadline` fails.
    pub fn judge(
        &self,
        rules: &Selection,
        caller: &Caller,
        tool: &ToolFacts,
        call: CallFacts,
        deadline: Instant,
    ) -> Result<Judgement> {
        let matches_among = |is_enforced| {
            let indexes = rules
                .0
                .ones()
                .filter(|index| self.set.rules[*index].is_enforced() == is_enforced);
            self.matches_among(&indexes.collect::<Vec<_>>(), caller, tool, call, deadline)
        };
        let mut matches = matches_among(true)?;
        // Those that are only tried come last and apart, so that they change nothing for the others.
        matches.extend(matches_among(false).unwrap_or_default());
        Ok(Judgement::of(self.set.default, matches))
    }

    fn matches_among(
        &self,
        indexes: &[usize],
        caller: &Caller,
        tool: &ToolFacts,
        call: CallFacts,
        deadline: Instant,
    ) -> Result<Vec<Match>> {
        if indexes.is_empty() {
            return Ok(Vec::new());
        }
        let conditions: Vec<_> = indexes
            .iter()
            .filter_map(|index| self.conditions[*index].as_ref())
            .collect();
        let interrupt = Deadline::at(deadline);
        let mut variables = variables_for(&conditions, caller, tool, Some(call))?;
        variables.context.set_interrupt(&interrupt);
        let mut matches = Vec::new();
        for &index in indexes {
            let outcome = match &self.conditions[index] {
                None => Ok(true),
                Some(_) if Instant::now() > deadline => {
                    Err("the conditions took too long".to_owned())
                }
                Some(condition) => variables.satisfy(condition),
            };
            if outcome != Ok(false) {
                matches.push(Match {
                    rule: self.set.rules[index].clone(),
                    failure: outcome.err(),
                });
            }
        }
        Ok(matches)
    }

    /// The judgement, if it is a denial whatever the call. `rules` are about the caller. What cannot be known yet,
    /// or by `deadline`, is taken in the caller's favour.
    pub fn forbids(
        &self,
        rules: &Selection,
        caller: &Caller,
        name: &ToolName,
        tool: impl Fn() -> ToolFacts,
        deadline: Instant,
    ) -> Option<Judgement> {
        let interrupt = Deadline::at(deadline);
        let outcome_of = |condition: &Condition| {
            if condition.needs_a_call() || Instant::now() > deadline {
                return None;
            }
            let mut variables = variables_for(&[condition], caller, &tool(), None).ok()?;
            variables.context.set_interrupt(&interrupt);
            Some(variables.satisfy(condition)).filter(|_| Instant::now() <= deadline)
        };
        let mut is_let_in = !self.denies_by_default();
        let mut denials = Vec::new();
        for index in rules.0.ones() {
            let rule = &self.set.rules[index];
            let denies = rule.effect == RuleEffect::Deny;
            if !rule.is_enforced()
                || (is_let_in && !denies)
                || !rule.covers(&caller.scope().project, name)
            {
                continue;
            }
            match self.conditions[index]
                .as_ref()
                .map_or(Some(Ok(true)), outcome_of)
            {
                Some(Ok(false)) => {}
                Some(outcome) if denies => denials.push(Match {
                    rule: rule.clone(),
                    failure: outcome.err(),
                }),
                Some(Err(_)) if rule.effect == RuleEffect::Allow => {}
                _ => is_let_in |= !denies,
            }
        }
        (!is_let_in || !denials.is_empty()).then(|| Judgement::of(DefaultEffect::Deny, denials))
    }
}

fn are_slow<'a>(conditions: impl Iterator<Item = &'a Condition>) -> bool {
    conditions
        .enumerate()
        .any(|(count, condition)| condition.reads.may_be_slow || count >= MANY_CONDITIONS)
}

fn invalid(cause: impl Into<String>) -> Error {
    Code::InvalidRequest.because(cause)
}

fn check(rule: &AccessRule) -> Result<Option<Condition>> {
    check_coverage(rule.tools.as_deref(), rule.projects.as_deref())?;
    for (field, who) in [("who", &rule.who), ("approvers", &rule.approvers)] {
        let Some(who) = who else { continue };
        if *who == Who::default() {
            return Err(invalid(format!(
                "`{field}` names nobody: fill it in, or leave it out"
            )));
        }
        check_length(
            field,
            who.users.len() + who.groups.len() + who.keys.len() + who.roles.len(),
        )?;
        if !who.keys.iter().all(|id| is_key_id(id)) {
            return Err(invalid(format!(
                "`{field}.keys` takes the ids that `toolbay keys list` shows"
            )));
        }
    }
    if rule.approvers.is_some() && rule.effect != RuleEffect::Approve {
        return Err(invalid("`approvers` goes with the effect `approve`"));
    }
    if rule
        .reason
        .as_ref()
        .is_some_and(|reason| reason.len() > MAX_REASON_BYTES || reason.contains('\0'))
    {
        return Err(invalid(format!(
            "`reason` must be text of up to {MAX_REASON_BYTES} bytes"
        )));
    }
    let compiled = rule.when.as_deref().map(Condition::compile).transpose();
    compiled.map_err(|cause| invalid(format!("`when` is broken at {cause}")))
}
