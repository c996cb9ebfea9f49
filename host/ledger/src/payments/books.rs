//! Reading payments, and resolving those that the host cannot.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{
    Admin, Code, OrgId, Page, Payment, PaymentState as State, ProjectId, RecordId, Result, Settle,
    SuperAdmin, boxed, excerpt, time,
};
use toolbay_store::PaymentFilter;

use crate::{Payments, Window};

const MAX_TRANSACTION_BYTES: usize = 200;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct PaymentQuery {
    pub org: Option<OrgId>,
    pub project: Option<ProjectId>,
    pub state: Option<State>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Finding {
    Settled,
    Failed,
    Refunded,
}

/// What the operator found on the chain, or did there.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Resolution {
    outcome: Finding,
    transaction: Option<String>,
}

impl Payments {
    /// Those that the admin's org made or, for a SuperAdmin, that any did. Newest first.
    #[boxed]
    pub async fn list(
        &self,
        admin: &Admin,
        query: PaymentQuery,
        window: &Window,
    ) -> Result<Page<Payment>> {
        let org = if admin.is_super_admin() {
            query.org
        } else {
            Some(admin.org_asked(query.org.as_ref())?.clone())
        };
        let filter = PaymentFilter {
            org,
            project: admin.visible_project(query.project)?,
            state: query.state,
            period: window.period()?,
        };
        let payments = self.store.payments(&filter, window.size() + 1).await?;
        Ok(Page::cut(payments.into_iter(), window.size(), |last| {
            last.id.to_string()
        }))
    }

    #[boxed]
    pub async fn resolve(
        &self,
        _: &SuperAdmin,
        id: &str,
        resolution: Resolution,
    ) -> Result<Payment> {
        let Resolution {
            outcome,
            transaction,
        } = resolution;
        if transaction.as_ref().is_some_and(|hash| {
            hash.len() > MAX_TRANSACTION_BYTES || !hash.bytes().all(|byte| byte.is_ascii_graphic())
        }) {
            return Err(Code::InvalidRequest.because(format!(
                "`transaction` must be a hash, of {MAX_TRANSACTION_BYTES} bytes at most"
            )));
        }
        let unknown =
            || Code::NotFound.because(format!("there is no payment {:?}", excerpt(id, 64)));
        let mut payment = self
            .store
            .payment(RecordId::parse(id).ok_or_else(unknown)?)
            .await?
            .ok_or_else(unknown)?;
        let from = payment.state;
        payment.state = match (from, outcome, payment.price.settle) {
            (State::Pending, Finding::Settled, Settle::Upfront) => State::Unspent,
            // Its caller cancelled after the tool may have run, so no result was owed.
            (State::Pending, Finding::Settled, Settle::OnSuccess) if payment.was_cancelled => {
                State::Settled
            }
            // The tool ran, and its result was withheld.
            (State::Pending, Finding::Settled, Settle::OnSuccess) => State::RefundDue,
            (State::Pending, Finding::Failed, _) => State::Failed,
            (State::RefundDue | State::Unspent, Finding::Refunded, _) => State::Refunded,
            _ => {
                return Err(Code::Conflict
                    .because("only a `pending` payment can be found `settled` or `failed`, and only a `refund_due` or `unspent` one `refunded`"));
            }
        };
        let place = if payment.state == State::Refunded {
            &mut payment.refund_transaction
        } else {
            &mut payment.transaction
        };
        *place = transaction.or(place.take());
        payment.updated_at_ms = time::now_ms();
        if !self.store.advance(&payment, from).await? {
            return Err(Code::Conflict.because("the payment changed this instant: read it again"));
        }
        Ok(payment)
    }
}
