//! The stage that takes what a run needs: a slot, its rate limits, its budgets, its secrets and its payment.
//!
//! Any of that may wait, and meanwhile the key may be revoked or the install changed. So after a wait
//! the call is checked again, and it runs as the version that it was last checked against.

use std::sync::Arc;
use std::time::Instant;

use toolbay_auth::{CallSecrets, PreparedInstall};
use toolbay_ledger::{PaymentHold, PaymentRequest};
use toolbay_limits::Slot;
use toolbay_model::{Code, Error, Price, Result, boxed};
use toolbay_policy::{RateHold, Resolved};
use toolbay_runner::Program;

use crate::Calls;
use crate::arguments::Arguments;
use crate::attempt::{Attempt, Holds};

/// How often a call starts over with a newer version before it gives up.
const MAX_VERSIONS_TRIED: usize = 8;

/// All that a run needs, of one version of its install.
pub struct Reserved {
    pub tool: Arc<Resolved>,
    pub loaded: Loaded,
    pub slot: Slot,
    pub rate: Option<RateHold>,
}

pub struct Loaded {
    pub program: Program,
    pub prepared: Arc<PreparedInstall>,
    pub secrets: Arc<CallSecrets>,
}

impl Calls {
    pub(crate) async fn reserve(
        &self,
        attempt: &Attempt,
        mut tool: Arc<Resolved>,
        arguments: &Arguments,
        holds: &mut Holds,
    ) -> Result<Reserved> {
        let slot = self.take_slot(attempt).await?;
        if attempt.has_waited() {
            tool = self.check_again(attempt, &tool, arguments).await?;
        }
        let rate = self.take_rate_and_budgets(attempt, &tool).await?;

        for _ in 0..MAX_VERSIONS_TRIED {
            let loaded = self.load(attempt, &tool).await;
            let mut current = Arc::clone(&tool);
            // Loading reads secrets and credentials, which a change destroys and a revocation deletes.
            let read_nothing = loaded
                .as_ref()
                .is_ok_and(|loaded| loaded.prepared.has_only_org_secrets());
            if attempt.has_waited() || !read_nothing {
                current = self.check_again(attempt, &tool, arguments).await?;
            }
            if runs_the_same(&current, &tool)
                && let Ok(Loaded { prepared, .. }) = &loaded
                && let Some(price) = &tool.tool.listed.price
                && holds.payment.is_none()
            {
                holds.payment = Some(
                    self.take_payment(attempt, &tool, price, prepared, arguments)
                        .await?,
                );
                current = self.check_again(attempt, &tool, arguments).await?;
            }
            if runs_the_same(&current, &tool) {
                if attempt.call.cancel.is_cancelled() {
                    return Err(cancelled());
                }
                return Ok(Reserved {
                    tool,
                    loaded: loaded?,
                    slot,
                    rate,
                });
            }
            if holds.payment.is_some() && !is_sold_the_same(&current, &tool) {
                break;
            }
            tool = current;
        }
        Err(Code::Conflict.because(format!(
            "`{}` was changed while the call waited: nothing ran, so try again",
            attempt.call.name
        )))
    }

    /// Gives the tool as it is now, once the call has passed every check that a change could have undone.
    /// When nothing has changed this is one read, as a revocation moves the revisions too.
    #[boxed]
    async fn check_again(
        &self,
        attempt: &Attempt,
        before: &Resolved,
        arguments: &Arguments,
    ) -> Result<Arc<Resolved>> {
        let lookup = self.resolve(attempt).await?;
        let current = self.check_access(attempt, lookup).await?;
        if !runs_the_same(&current, before) {
            self.check_schema(&current, arguments).await?;
            self.review(attempt, &current)?;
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
        if !budgets.is_empty() {
            attempt.record.hold_budgets(&budgets).await?;
        }
        Ok(rate)
    }

    async fn load(&self, attempt: &Attempt, tool: &Resolved) -> Result<Loaded> {
        let services = &self.services;
        let program = services.programs.of_install(&tool.install).await?;
        let prepared = services.prepared.get(&tool.install, tool.revisions).await?;
        let secrets = services
            .secrets
            .for_caller(&prepared, &attempt.call.caller)
            .await;
        let secrets =
            secrets.map_err(|error| self.add_sign_in_hint(attempt, &tool.install, error, None))?;
        Ok(Loaded {
            program,
            prepared,
            secrets,
        })
    }

    async fn take_payment(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        price: &Price,
        prepared: &PreparedInstall,
        arguments: &Arguments,
    ) -> Result<PaymentHold> {
        let request = PaymentRequest {
            caller: &attempt.call.caller,
            tool: &tool.tool.listed,
            price,
            canonical_arguments: &arguments.canonical,
            payload: attempt.call.payment.as_deref(),
            timeout: prepared.timeout(&self.limits),
            record: &attempt.record,
        };
        self.services.payments.hold(request).await
    }
}

fn cancelled() -> Error {
    Code::Cancelled.because("the caller cancelled the call before it started")
}

fn runs_the_same(one: &Resolved, other: &Resolved) -> bool {
    is_sold_the_same(one, other)
        && one.install.runs_as(&other.install)
        && one.tool.listed.fingerprint == other.tool.listed.fingerprint
}

/// Whether a payment for one is good for the other.
fn is_sold_the_same(one: &Resolved, other: &Resolved) -> bool {
    one.install.id == other.install.id && one.tool.listed.price == other.tool.listed.price
}
