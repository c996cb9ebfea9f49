//! The stage that judges the arguments: rules, guards and approval. It holds no slot of a call.

use std::sync::Arc;

use serde_json::json;
use toolbay_ledger::Part;
use toolbay_model::approval::Approval;
use toolbay_model::controls::RuleEffect;
use toolbay_model::{Called, Caller, Code, Error, Result, ToolName, boxed};
use toolbay_policy::{
    ApprovalHold, ApprovalNeed, CallFacts, GuardKind, Judgement, Resolved, denial,
};

use crate::Calls;
use crate::arguments::Arguments;
use crate::attempt::Attempt;
use crate::reserve::changed_meanwhile;

/// A call that may run, as far as its arguments go.
pub struct Reviewed {
    /// As the guards have left them.
    pub arguments: Arguments,
    /// The caller's own, if a guard has changed them.
    as_given: Option<String>,
    /// What they were judged against.
    pub tool: Arc<Resolved>,
    pub approved: Option<Box<Approved>>,
}

pub struct Approved {
    need: ApprovalNeed,
    approval: Approval,
}

impl Calls {
    pub(crate) async fn review(
        &self,
        attempt: &Attempt,
        tool: &Arc<Resolved>,
        arguments: Arguments,
    ) -> Result<Reviewed> {
        self.check_payable(attempt, tool)?;
        let reviewed = Reviewed {
            arguments,
            as_given: None,
            tool: Arc::clone(tool),
            approved: None,
        };
        if tool.guards.is_empty()
            && tool.recording.is_none()
            && tool
                .rules
                .surely_allow(&attempt.call.caller, &reviewed.arguments.canonical)
        {
            return Ok(reviewed);
        }
        self.apply_controls(attempt, tool, reviewed).await
    }

    #[boxed]
    async fn apply_controls(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        mut reviewed: Reviewed,
    ) -> Result<Reviewed> {
        let services = &self.services;
        let call = &attempt.call;
        // A guard is not shown a call that the rules deny.
        let mut need = self.judge(attempt, tool, &reviewed).await?;
        let name = &tool.tool.listed.name;
        if !tool.guards.is_empty()
            && let Some(changed) = services
                .guards
                .screen(
                    &tool.guards,
                    &call.caller,
                    name,
                    GuardKind::Arguments,
                    &reviewed.arguments.text,
                )
                .await?
        {
            let changed = self
                .parse_arguments(attempt, tool, changed)
                .await
                .map_err(after_a_guard)?;
            reviewed.as_given = Some(std::mem::replace(&mut reviewed.arguments, changed).text);
            need = self.judge(attempt, tool, &reviewed).await?;
        }
        if let Some(need) = need {
            let approval = services
                .approvals
                .find(
                    &call.caller,
                    &attempt.record,
                    &need,
                    &reviewed.arguments.canonical,
                    call.is_an_answer,
                )
                .await?;
            reviewed.approved = Some(Box::new(Approved { need, approval }));
        }
        if let Some(recording) = tool
            .recording
            .as_ref()
            .filter(|recording| recording.arguments)
        {
            services
                .recordings
                .record(
                    call.caller.org(),
                    &attempt.record,
                    Part::Arguments,
                    &reviewed.arguments.text,
                    recording.days,
                )
                .await?;
        }
        Ok(reviewed)
    }

    /// Refuses what the rules deny, as it was given or as it is now, and gives what approval it needs.
    async fn judge(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        reviewed: &Reviewed,
    ) -> Result<Option<ApprovalNeed>> {
        if attempt.call.request.is_completion()
            && let Some(judgement) = tool.rules.forbid_thoroughly(&attempt.call.caller).await?
        {
            return Err(deny(attempt, &tool.tool.listed.name, &judgement));
        }
        if attempt.call.is_incidental_to(tool) {
            return Ok(None);
        }
        let arguments = &reviewed.arguments.canonical;
        let mut judgement = self.judge_text(attempt, tool, arguments).await?;
        if let Some(as_given) = &reviewed.as_given {
            let earlier = self.judge_text(attempt, tool, as_given).await?;
            judgement.effect = judgement.effect.max(earlier.effect);
            judgement.matches.extend(earlier.matches);
        }
        note(attempt, &judgement);
        if judgement.effect == RuleEffect::Allow {
            return Ok(None);
        }
        Ok(ApprovalNeed::of(
            &attempt.call.caller,
            tool,
            facts_of(attempt, arguments),
            &judgement,
        ))
    }

    async fn judge_text(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        arguments: &str,
    ) -> Result<Judgement> {
        let mut judgement = tool
            .rules
            .judge(&attempt.call.caller, facts_of(attempt, arguments))
            .await?;
        if attempt.call.voucher().is_some() && judgement.deciding().next().is_none() {
            judgement.effect = RuleEffect::Allow;
        }
        match judgement.effect {
            RuleEffect::Deny => Err(deny(attempt, &tool.tool.listed.name, &judgement)),
            RuleEffect::Allow | RuleEffect::Approve => Ok(judgement),
        }
    }

    /// For a call whose tool, rules, guards or recording have changed while it waited.
    #[boxed]
    pub(crate) async fn review_again(
        &self,
        attempt: &Attempt,
        current: &Resolved,
        reviewed: &Reviewed,
    ) -> Result<()> {
        self.check_payable(attempt, current)?;
        let need = self.judge(attempt, current, reviewed).await?;
        let approved = reviewed
            .approved
            .as_ref()
            .map(|approved| approved.need.binding);
        if need.is_some_and(|need| Some(need.binding) != approved)
            || !reviewed.has_controls_of(current)
        {
            return Err(changed_meanwhile(attempt));
        }
        Ok(())
    }

    /// A replay meets today's denials and guards, and needs no new approval.
    #[boxed]
    pub(crate) async fn review_replay(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        arguments: &Arguments,
        replay: Result<Called>,
    ) -> Result<Called> {
        self.judge_text(attempt, tool, &arguments.canonical)
            .await
            .map_err(Error::after_a_run)?;
        if attempt.call.script.is_some() {
            self.check_replayed_calls(attempt, &replay).await?;
        }
        self.pass_guards_again(&attempt.call.caller, tool, replay)
            .await
    }

    /// For the ending of an earlier run, which a refusal of today does not undo.
    pub(crate) async fn pass_guards_again(
        &self,
        caller: &Caller,
        tool: &Resolved,
        ending: Result<Called>,
    ) -> Result<Called> {
        let has_run = ending
            .as_ref()
            .err()
            .is_none_or(|error| error.extra.may_have_run);
        match self.pass_guards(caller, tool, ending).await {
            Err(refusal) if has_run => Err(refusal.after_a_run()),
            passed => passed,
        }
    }

    /// A repeat that loses the approval to another is held anew.
    #[boxed]
    pub(crate) async fn take_approval(
        &self,
        attempt: &Attempt,
        approved: &Approved,
        arguments: &Arguments,
    ) -> Result<ApprovalHold> {
        let approvals = &self.services.approvals;
        let call = &attempt.call;
        let mut approval = approved.approval.clone();
        loop {
            if let Some(hold) = approvals.take(&attempt.record, &approval).await? {
                return Ok(hold);
            }
            approval = approvals
                .find(
                    &call.caller,
                    &attempt.record,
                    &approved.need,
                    &arguments.canonical,
                    call.is_an_answer,
                )
                .await?;
        }
    }

    /// Refuses what no slot should be waited for: a price that this call has no way to pay.
    fn check_payable(&self, attempt: &Attempt, tool: &Resolved) -> Result<()> {
        let listed = &tool.tool.listed;
        let Some(price) = &listed.price else {
            return Ok(());
        };
        if attempt.call.parent.is_some() {
            return Err(Code::NotPayable.because(format!(
                "`{}` has a price, and neither a nested call nor a script can pay: call it directly",
                listed.name
            )));
        }
        self.services.payments.check_payable(price)
    }
}

impl Reviewed {
    pub fn has_controls_of(&self, current: &Resolved) -> bool {
        let guards = &self.tool.guards;
        self.tool.recording == current.recording
            && guards.len() == current.guards.len()
            && guards
                .iter()
                .zip(&current.guards)
                .all(|(one, other)| one.identity() == other.identity())
    }
}

fn facts_of<'a>(attempt: &'a Attempt, arguments: &'a str) -> CallFacts<'a> {
    CallFacts {
        arguments,
        via: attempt.call.made_by().map(|install| &install.name),
    }
}

pub fn deny(attempt: &Attempt, tool: &ToolName, judgement: &Judgement) -> Error {
    note(attempt, judgement);
    denial(tool, judgement)
}

/// The record names the rule that decided, and says what each that is only tried would have done.
fn note(attempt: &Attempt, judgement: &Judgement) {
    if let Some(found) = judgement.deciding().next() {
        attempt.record.note("rule", found.rule.name.as_str());
    }
    let tried = judgement
        .matches
        .iter()
        .filter(|found| found.holds() && !found.rule.is_enforced());
    let effects: serde_json::Map<_, _> = tried
        .map(|found| (found.rule.name.to_string(), json!(found.rule.effect)))
        .collect();
    if !effects.is_empty() {
        attempt.record.note("wouldHave", effects);
    }
}

fn after_a_guard(mut error: Error) -> Error {
    if error.code == Code::InvalidArguments {
        error.detail = format!("a guard has changed the arguments, and now {error}");
    }
    error
}
