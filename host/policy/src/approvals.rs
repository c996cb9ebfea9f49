//! Calls that a rule holds for a person's decision. Nothing waits in memory, so a restart loses nothing.

mod deciding;

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toolbay_ledger::{CallRecord, Part, SealedTexts};
use toolbay_limits::Tasks;
use toolbay_model::approval::{Approval, ApprovalLink, ApprovalState, HeldCall};
use toolbay_model::controls::Who;
use toolbay_model::webhook::WebhookEvent;
use toolbay_model::{Caller, Code, Digest, Effect, Error, RecordId, Result, boxed, time};
use toolbay_rules::{CallFacts, Judgement};
use toolbay_store::{ApprovalStore, NewEvent};

pub use self::deciding::ApprovalReport;
use crate::Resolved;
use crate::webhooks::body_of;

const LIFETIME: Duration = Duration::from_hours(24);
/// After it has expired. Its arguments go then too.
const KEPT_FOR: Duration = Duration::from_hours(24 * 7);
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);
const MAX_WAITING_A_USER: usize = 100;
const MAX_WAITING: usize = 5000;

/// What a call must have been approved as.
pub struct ApprovalNeed {
    /// Of the caller, the project, the tool with its install, the arguments and the approvers.
    pub binding: Digest,
    call: HeldCall,
}

impl ApprovalNeed {
    /// `None` when no rule holds the call. `call` has the canonical arguments.
    pub fn of(
        caller: &Caller,
        tool: &Resolved,
        call: CallFacts,
        judgement: &Judgement,
    ) -> Option<Self> {
        let first = &judgement.deciding().next()?.rule;
        let listed = &tool.tool.listed;
        let mut approvers = Vec::new();
        for found in judgement.deciding() {
            let who = found.rule.approvers.clone().unwrap_or_else(Who::admins);
            if !approvers.contains(&who) {
                approvers.push(who);
            }
        }
        let project = &caller.scope().project;
        let binding = Digest::of_parts(&[
            caller.identity().holder().as_ref(),
            project.as_str().as_bytes(),
            listed.pin(&tool.install).as_ref(),
            call.arguments.as_bytes(),
            json!(approvers).to_string().as_bytes(),
        ]);
        let call = HeldCall {
            auth: Arc::clone(&caller.identity().auth),
            project: project.clone(),
            tool: listed.name.clone(),
            via: call.via.cloned(),
            rule: first.name.clone(),
            reason: first.reason.clone(),
            approvers,
        };
        Some(Self { binding, call })
    }
}

/// An approval that one call has taken. It is stored as used from then on, so a crash cannot make it good again.
pub struct ApprovalHold {
    store: ApprovalStore,
    id: RecordId,
    taken_from: ApprovalState,
}

impl ApprovalHold {
    /// A call that had no effect leaves it good.
    #[boxed]
    pub async fn finish(self, effect: Effect, needs_input: bool) -> Result<()> {
        let state = match effect {
            _ if needs_input => ApprovalState::Asking,
            Effect::None => self.taken_from,
            Effect::Possible | Effect::Completed => return Ok(()),
        };
        self.store
            .advance(self.id, ApprovalState::Used, state, None)
            .await?;
        Ok(())
    }
}

pub struct Approvals {
    store: ApprovalStore,
    texts: Arc<SealedTexts>,
    public_url: Arc<str>,
}

impl Approvals {
    pub fn start(
        store: ApprovalStore,
        texts: Arc<SealedTexts>,
        public_url: Arc<str>,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let approvals = Arc::new(Self {
            store,
            texts,
            public_url,
        });
        tasks.repeat(SWEEP_INTERVAL, &approvals, |approvals| async move {
            Ok(approvals
                .store
                .delete_expired(time::now_ms() - time::to_ms(KEPT_FOR))
                .await?)
        });
        approvals
    }

    /// The approval that this call can take. Without one, the call is held or rejected.
    #[boxed]
    pub async fn find(
        &self,
        caller: &Caller,
        record: &CallRecord,
        need: &ApprovalNeed,
        arguments: &str,
        is_an_answer: bool,
    ) -> Result<Approval> {
        let open = self.store.open_for(need.binding).await?;
        let in_state = |state| open.iter().find(|approval| approval.state == state);
        let asking = in_state(ApprovalState::Asking).filter(|_| is_an_answer);
        if let Some(rejected) = in_state(ApprovalState::Rejected) {
            return Err(self.refusal(record, rejected));
        }
        if let Some(good) = asking.or(in_state(ApprovalState::Approved)) {
            return Ok(good.clone());
        }
        Err(match in_state(ApprovalState::Pending) {
            Some(pending) => self.refusal(record, pending),
            None => self.refusal(record, &self.hold(caller, record, need, arguments).await?),
        })
    }

    /// `None` when another call has taken it meanwhile.
    #[boxed]
    pub async fn take(
        &self,
        record: &CallRecord,
        approval: &Approval,
    ) -> Result<Option<ApprovalHold>> {
        if !self
            .store
            .advance(approval.id, approval.state, ApprovalState::Used, None)
            .await?
        {
            return Ok(None);
        }
        record.note("approval", approval.id.to_string());
        record.note(
            "approvedBy",
            json!(approval.decision.as_ref().map(|decision| &decision.by)),
        );
        Ok(Some(ApprovalHold {
            store: self.store.clone(),
            id: approval.id,
            taken_from: approval.state,
        }))
    }

    async fn hold(
        &self,
        caller: &Caller,
        record: &CallRecord,
        need: &ApprovalNeed,
        arguments: &str,
    ) -> Result<Approval> {
        let org = caller.org();
        let user = &caller.identity().user;
        let (of_org, of_user) = self.store.waiting(org, user).await?;
        if of_user >= MAX_WAITING_A_USER || of_org >= MAX_WAITING {
            let detail = format!(
                "this call needs approval, and a user can have {MAX_WAITING_A_USER} waiting, and an org {MAX_WAITING}: have some decided first"
            );
            return Err(Code::RateLimited.because(detail).retry_after(60));
        }
        let new = Approval {
            id: record.id,
            state: ApprovalState::Pending,
            user: user.clone(),
            call: need.call.clone(),
            created_at_ms: time::now_ms(),
            expires_at_ms: time::ms_from_now(LIFETIME),
            decision: None,
        };
        self.texts
            .keep(
                org,
                new.id,
                Part::HeldArguments,
                arguments,
                time::ms_from_now(LIFETIME + KEPT_FOR),
            )
            .await?;
        // The arguments stay here. A receiver is often a channel with more readers than approvers.
        let HeldCall {
            project,
            tool,
            rule,
            reason,
            approvers,
            ..
        } = &new.call;
        let data = json!({ "approval": self.link_to(&new), "user": user, "project": project, "tool": tool, "rule": rule, "reason": reason, "approvers": approvers });
        let kind = WebhookEvent::ApprovalRequested;
        let event = NewEvent {
            id: new.id,
            kind,
            body: body_of(kind, org, data),
        };
        let Some(earlier) = self.store.add(org, need.binding, &new, event).await? else {
            return Ok(new);
        };
        self.texts.delete(new.id, Part::HeldArguments).await?;
        Ok(earlier)
    }

    fn link_to(&self, approval: &Approval) -> ApprovalLink {
        let id = approval.id.to_string();
        ApprovalLink {
            url: format!("{}/#approvals/{id}", self.public_url),
            id,
            expires_at: time::to_seconds(approval.expires_at_ms),
        }
    }

    fn refusal(&self, record: &CallRecord, approval: &Approval) -> Error {
        let HeldCall {
            tool, rule, reason, ..
        } = &approval.call;
        let link = self.link_to(approval);
        let mut error = match &approval.decision {
            Some(decision) => {
                let note = decision
                    .note
                    .as_ref()
                    .map(|note| format!(": {note}"))
                    .unwrap_or_default();
                Code::ApprovalRejected.because(format!(
                    "{} has rejected this call of `{tool}`{note}",
                    decision.by
                ))
            }
            None => {
                let reason = reason
                    .as_ref()
                    .map(|reason| format!(" ({reason})"))
                    .unwrap_or_default();
                Code::ApprovalRequired.because(format!(
                    "the rule `{rule}` holds this call of `{tool}`{reason}, and it has not run. An approver decides at {}",
                    link.url
                ))
            }
        };
        record.note("approval", link.id.clone());
        error.extra.rule = Some(rule.to_string());
        error.extra.reason.clone_from(reason);
        error.extra.approval = Some(link);
        error
    }
}
