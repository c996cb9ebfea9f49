//! What people do with money: set prices, read payments, and resolve those that the host cannot.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{
    Admin, Caller, Code, Install, OrgId, Payment, PaymentState as State, Price, ProjectId,
    RecordId, Result, Settle, SuperAdmin, ToolName, excerpt, take_winner, time,
};
use toolbay_store::PaymentFilter;

use crate::installs::check_may_change;
use crate::{Page, Plane, Window};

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

impl Plane {
    /// `None` makes it free. Gives the install that the price belongs to.
    pub async fn set_price(
        &self,
        admin: &Admin,
        name: &ToolName,
        price: Option<&Price>,
    ) -> Result<Install> {
        let claims = self.registry().claims(admin.org(), name).await?;
        let (mut own, others): (Vec<_>, Vec<_>) = claims
            .into_iter()
            .partition(|claim| claim.install.org == *admin.org());
        let Some(claim) = take_winner(&mut own, |claim| claim.install.precedence()) else {
            return Err(match others.is_empty() {
                true => Code::UnknownTool
                    .because(format!("your org has no tool `{name}` to put a price on")),
                false => Code::Forbidden.because(format!(
                    "`{name}` is another org's, and only its owner sets its price"
                )),
            });
        };
        check_may_change(admin, &claim.install)?;
        price.map_or(Ok(()), |price| self.tollgate.vet(price))?;
        self.registry()
            .set_price(&claim.install, name, price)
            .await?;
        Ok(claim.install)
    }

    pub async fn prices(&self, caller: &Caller) -> Result<Vec<(ToolName, Price)>> {
        Ok(self.registry().prices(caller.org()).await?)
    }

    /// Those that the admin's org made or, for a SuperAdmin, that any did. Newest first.
    pub async fn payments(
        &self,
        admin: &Admin,
        query: PaymentQuery,
        window: &Window,
    ) -> Result<Page<Payment>> {
        let org = if admin.is_super_admin() {
            query.org
        } else {
            Some(admin.whose(query.org.as_ref())?.clone())
        };
        let (project, (from, before)) = (admin.visible_project(query.project)?, window.bounds()?);
        let filter = PaymentFilter {
            org,
            project,
            state: query.state,
            from,
            before,
        };
        let payments = self
            .stores
            .ledger
            .payments(&filter, window.size() + 1)
            .await?;
        Ok(Page::cut(payments.into_iter(), window.size(), |last| {
            last.id.to_string()
        }))
    }

    pub async fn resolve_payment(
        &self,
        _: &SuperAdmin,
        id: &str,
        Resolution {
            outcome,
            transaction,
        }: Resolution,
    ) -> Result<Payment> {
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
            .stores
            .ledger
            .payment(RecordId::parse(id).ok_or_else(unknown)?)
            .await?
            .ok_or_else(unknown)?;
        let from = payment.state;
        payment.state = match (from, outcome, payment.price.settle) {
            (State::Pending, Finding::Settled, Settle::Upfront) => State::Unspent,
            // The tool ran, and its result was withheld.
            (State::Pending, Finding::Settled, Settle::OnSuccess) => State::RefundDue,
            (State::Pending, Finding::Failed, _) => State::Failed,
            (State::RefundDue | State::Unspent, Finding::Refunded, _) => State::Refunded,
            _ => {
                return Err(Code::Conflict.because(
                    "only a `pending` payment can be found `settled` or `failed`, and only a `refund_due` or `unspent` one `refunded`",
                ));
            }
        };
        let place = if payment.state == State::Refunded {
            &mut payment.refund_transaction
        } else {
            &mut payment.transaction
        };
        *place = transaction.or(place.take());
        payment.updated_at_ms = time::now_ms();
        if !self.stores.ledger.advance(&payment, from).await? {
            return Err(Code::Conflict.because("the payment changed this instant: read it again"));
        }
        Ok(payment)
    }
}
