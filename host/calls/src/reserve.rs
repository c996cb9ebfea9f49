//! The stage that takes what a run needs: a slot, its rate limits, its budgets, its approval, its memory, its secrets and its payment.
//!
//! Any of that may wait, and meanwhile the key may be revoked or the install changed. So after a wait
//! the call is checked again, and it runs as the version that it was last checked against.

use std::sync::Arc;
use std::time::Instant;

use toolbay_auth::{CallSecrets, PreparedInstall};
use toolbay_ledger::{PaymentHold, PaymentRequest};
use toolbay_limits::{Held, Slot};
use toolbay_model::{Code, Error, Price, Result, boxed};
use toolbay_policy::{RateHold, Resolved};
use toolbay_runner::Program;

use crate::Calls;
use crate::attempt::{Attempt, Holds};
use crate::review::Reviewed;

/// How often a call starts over with a newer version before it gives up.
const MAX_VERSIONS_TRIED: usize = 32;

/// All that a run needs.
pub struct Reserved {
    pub ready: Loaded,
    pub memory: Held,
    /// How many slots its org held when it asked for one.
    pub calls_ahead: usize,
    pub rate: Option<RateHold>,
}

/// One version of a tool, whole.
pub struct Loaded {
    pub tool: Arc<Resolved>,
    pub program: Program,
    pub prepared: Arc<PreparedInstall>,
    /// Counts a large config while any call uses it.
    pub config_memory: Option<Arc<Held>>,
    pub secrets: Arc<CallSecrets>,
}

impl Calls {
    pub(crate) async fn reserve(
        &self,
        attempt: &Attempt,
        mut tool: Arc<Resolved>,
        reviewed: &Reviewed,
        holds: &mut Holds,
    ) -> Result<Reserved> {
        let calls_ahead = holds.slot.insert(self.take_slot(attempt).await?).ahead;
        if attempt.has_waited() {
            tool = self.check_again(attempt, &tool, reviewed).await?;
        }
        let rate = self.take_rate_and_budgets(attempt, &tool).await?;

        if let Some(approved) = &reviewed.approved {
            holds.approval = Some(
                self.take_approval(attempt, approved, &reviewed.arguments)
                    .await?,
            );
        }

        let memory = self.job_of(attempt).hold_nothing();
        let mut ready = self.load_newest(attempt, tool, reviewed, &memory).await?;
        if let Some(price) = &ready.tool.tool.listed.price
            && !attempt.call.is_incidental_to(&ready.tool)
        {
            // Money moves only for a call that is still good after the facilitator's first answer.
            let payment = self.hold_payment(attempt, &ready, price, reviewed).await?;
            holds.payment = Some(payment);
            ready = self.load_as_sold(attempt, ready, reviewed, &memory).await?;
            if let Some(payment) = holds.payment.take_if(|payment| payment.is_due_before_run()) {
                holds.payment = Some(self.services.payments.settle_upfront(payment).await?);
                ready = self.load_as_sold(attempt, ready, reviewed, &memory).await?;
            }
        }
        Ok(Reserved {
            ready,
            memory,
            calls_ahead,
            rate,
        })
    }

    /// Loads the tool's code and secrets, and starts over if a newer version has replaced it meanwhile.
    async fn load_newest(
        &self,
        attempt: &Attempt,
        mut tool: Arc<Resolved>,
        reviewed: &Reviewed,
        memory: &Held,
    ) -> Result<Loaded> {
        for _ in 0..MAX_VERSIONS_TRIED {
            // A change destroys secrets and a revocation deletes credentials, so a failure here may have such a cause.
            let loaded = self.load(attempt, &tool, reviewed, memory).await;
            let may_be_stale = match &loaded {
                Ok(loaded) if has_only_org_secrets(&tool, &loaded.prepared) => attempt.has_waited(),
                _ => true,
            };
            if may_be_stale {
                let current = self.check_again(attempt, &tool, reviewed).await?;
                if !runs_the_same(&current, &tool) {
                    tool = current;
                    continue;
                }
            }
            if attempt.call.cancel.is_cancelled() {
                return Err(cancelled());
            }
            return loaded;
        }
        Err(changed_meanwhile(attempt))
    }

    /// Follows each wait for the facilitator. The caller's credential may have changed too, which moves no version.
    #[boxed]
    async fn load_as_sold(
        &self,
        attempt: &Attempt,
        sold: Loaded,
        reviewed: &Reviewed,
        memory: &Held,
    ) -> Result<Loaded> {
        let tool = self.check_again(attempt, &sold.tool, reviewed).await?;
        let current = self.load_newest(attempt, tool, reviewed, memory).await?;
        if !is_sold_the_same(&current.tool, &sold.tool) {
            return Err(changed_meanwhile(attempt));
        }
        Ok(current)
    }

    /// Gives the tool as it is now, once the call has passed every check that a change could have undone.
    /// When nothing has changed this is one read, as a revocation moves the revisions too.
    #[boxed]
    async fn check_again(
        &self,
        attempt: &Attempt,
        before: &Resolved,
        reviewed: &Reviewed,
    ) -> Result<Arc<Resolved>> {
        let lookup = self.resolve(attempt).await?;
        let current = self.check_access(attempt, lookup).await?;
        let is_the_same = runs_the_same(&current, before);
        if !is_the_same {
            self.check_schema(attempt, &current, &reviewed.arguments)
                .await?;
        }
        if !(is_the_same
            && current.rules.are_those_of(&reviewed.tool.rules)
            && reviewed.has_controls_of(&current))
        {
            self.review_again(attempt, &current, reviewed).await?;
        }
        Ok(current)
    }

    async fn take_slot(&self, attempt: &Attempt) -> Result<Slot> {
        let call = &attempt.call;
        let pool = &self.services.slots[call.parent.as_ref().map_or(0, |tree| tree.depth)];
        let max_wait = match &call.parent {
            Some(tree) => tree.time_left(),
            None => pool.max_wait(),
        };
        let slot = call
            .cancel
            .run_until_cancelled(pool.take_within(call.caller.org(), max_wait))
            .await;
        slot.ok_or_else(cancelled)?
    }

    /// The open record is the hold on the budgets, and ends with it.
    async fn take_rate_and_budgets(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
    ) -> Result<Option<RateHold>> {
        let caller = &attempt.call.caller;
        let policy = &self
            .services
            .policies
            .at(caller.org(), tool.revisions)
            .await?
            .policy;
        let rate = self.services.rates.take(
            policy,
            caller.identity(),
            &tool.tool.listed.name,
            Instant::now(),
        )?;
        let budgets: Vec<_> = policy
            .budgets_of(&caller.scope().project)
            .cloned()
            .collect();
        if !budgets.is_empty() && !attempt.call.request.is_completion() {
            attempt.record.hold_budgets(&budgets).await?;
        }
        Ok(rate)
    }

    async fn load(
        &self,
        attempt: &Attempt,
        tool: &Arc<Resolved>,
        reviewed: &Reviewed,
        memory: &Held,
    ) -> Result<Loaded> {
        let services = &self.services;
        let program = services
            .programs
            .of_call(&tool.install, &reviewed.arguments.text)
            .await?;
        let prepared = services.prepared.get(&tool.install, tool.revisions).await?;
        let bytes = program.bytes_at_start(prepared.memory_bytes(&self.limits));
        memory.grow_to(bytes).await?;
        let config_memory = prepared.count_config(&self.job_of(attempt)).await?;
        let secrets = if has_only_org_secrets(tool, &prepared) {
            services.secrets.without_credential(&prepared).await
        } else {
            services
                .secrets
                .for_caller(&prepared, &attempt.call.caller)
                .await
        };
        let secrets =
            secrets.map_err(|error| self.add_sign_in_hint(attempt, &tool.install, error, None))?;
        Ok(Loaded {
            tool: Arc::clone(tool),
            program,
            prepared,
            config_memory,
            secrets,
        })
    }

    #[boxed]
    async fn hold_payment(
        &self,
        attempt: &Attempt,
        ready: &Loaded,
        price: &Price,
        reviewed: &Reviewed,
    ) -> Result<PaymentHold> {
        let request = PaymentRequest {
            caller: &attempt.call.caller,
            tool: &ready.tool.tool.listed,
            price,
            canonical_arguments: &reviewed.arguments.canonical,
            payload: attempt.call.payment.as_deref(),
            timeout: ready.prepared.timeout(&self.limits),
            record: &attempt.record,
        };
        self.services.payments.hold(request).await
    }
}

fn has_only_org_secrets(tool: &Resolved, prepared: &PreparedInstall) -> bool {
    !tool.has_credentials && prepared.needs_no_credential()
}

fn cancelled() -> Error {
    Code::Cancelled.because("the caller cancelled the call before it started")
}

pub fn changed_meanwhile(attempt: &Attempt) -> Error {
    Code::Conflict.because(format!(
        "`{}` was changed while the call waited: nothing ran, so try again",
        attempt.call.name
    ))
}

fn runs_the_same(one: &Resolved, other: &Resolved) -> bool {
    is_sold_the_same(one, other)
        && one.install.runs_as(&other.install)
        && one.has_credentials == other.has_credentials
        && one.tool.listed.fingerprint == other.tool.listed.fingerprint
}

/// Whether a payment for one is good for the other.
fn is_sold_the_same(one: &Resolved, other: &Resolved) -> bool {
    one.install.id == other.install.id && one.tool.listed.price == other.tool.listed.price
}
