use toolbay_model::{
    Authorization, Digest, OrgId, Payment, PaymentState, ProjectId, RecordId, Scope, boxed, time,
};

use super::LedgerDatabase;
use super::Period;
use crate::database::sql;
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

/// Before that, a call like it is taken for a second call, and after that for a retry.
const SETTLING_IS_SLOW_AFTER_MS: i64 = 1000;

macro_rules! columns {
    () => {
        "id, record, created_at, updated_at, org, project, actor, buyer, request, install, tool, price, units,
         network, asset, payer, nonce, state, settlement, refund, reason, may_have_run, was_cancelled"
    };
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT ", columns!(), " FROM payments ", $rest)
    };
}

/// An empty field matches everything.
#[derive(Debug, Default)]
pub struct PaymentFilter {
    pub org: Option<OrgId>,
    pub project: Option<ProjectId>,
    pub state: Option<PaymentState>,
    pub period: Period,
}

fn read(row: &mut Row) -> Result<Payment> {
    Ok(Payment {
        id: row.take()?,
        record: row.take()?,
        created_at_ms: row.take()?,
        updated_at_ms: row.take()?,
        scope: Scope {
            org: row.take()?,
            project: row.take()?,
        },
        actor: row.take()?,
        buyer: row.take()?,
        request: row.take()?,
        install: row.take()?,
        tool: row.take()?,
        price: row.take_json()?,
        units: row.take()?,
        authorization: Authorization {
            network: row.take()?,
            asset: row.take()?,
            payer: row.take()?,
            nonce: row.take()?,
        },
        state: row.take()?,
        transaction: row.take()?,
        refund_transaction: row.take()?,
        reason: row.take()?,
        may_have_run: row.take()?,
        was_cancelled: row.take()?,
    })
}

handle!(
    /// Payments, and the states that they pass through.
    PaymentStore,
    LedgerDatabase
);

impl PaymentStore {
    /// Gives false, and writes nothing, when its authorization is already spoken for.
    #[boxed]
    pub async fn reserve(&self, payment: &Payment) -> Result<bool> {
        let Authorization {
            network,
            asset,
            payer,
            nonce,
        } = &payment.authorization;
        let statement = sql!(
            concat!(
                "INSERT INTO payments (",
                columns!(),
                ") VALUES ($1, $1, $2, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, NULL, NULL, NULL, 0, 0)
                 ON CONFLICT DO NOTHING RETURNING id"
            ),
            payment.id,
            payment.created_at_ms,
            payment.scope.org,
            payment.scope.project,
            payment.actor,
            payment.buyer,
            payment.request,
            payment.install,
            payment.tool,
            Json(&payment.price),
            payment.units,
            network,
            asset,
            payer,
            nonce,
            payment.state,
        );
        self.store.database.write_any(statement).await
    }

    /// Stores the payment's new state if it is still in `from`, and gives whether it was.
    #[boxed]
    pub async fn advance(&self, payment: &Payment, from: PaymentState) -> Result<bool> {
        let statement = sql!(
            "UPDATE payments SET state = $3, record = $4, updated_at = $5, settlement = $6, refund = $7, reason = $8,
                                 may_have_run = $9, was_cancelled = $10
             WHERE id = $1 AND state = $2 RETURNING id",
            payment.id,
            from,
            payment.state,
            payment.record,
            payment.updated_at_ms,
            payment.transaction,
            payment.refund_transaction,
            payment.reason,
            payment.may_have_run,
            payment.was_cancelled,
        );
        self.store.database.write_any(statement).await
    }

    #[boxed]
    pub async fn payment(&self, id: RecordId) -> Result<Option<Payment>> {
        self.store
            .database
            .lookup(sql!(select!("WHERE id = $1"), id))
            .await?
            .read_first(read)
    }

    /// The payment that has spoken for it.
    #[boxed]
    pub async fn payment_under(&self, authorization: &Authorization) -> Result<Option<Payment>> {
        let Authorization {
            network,
            asset,
            payer,
            nonce,
        } = authorization;
        let text = select!(
            "WHERE network = $1 AND asset = $2 AND payer = $3 AND nonce = $4
             AND (state NOT IN ('void', 'failed') OR may_have_run = 1)"
        );
        self.store
            .database
            .lookup(sql!(text, network, asset, payer, nonce))
            .await?
            .read_first(read)
    }

    /// Those for this request that were paid and not used, and then those that may have been paid.
    #[boxed]
    pub async fn payments_owed_for(&self, request: Digest) -> Result<Vec<Payment>> {
        let text = select!("WHERE request = $1 AND state IN ('unspent', 'pending', 'settling') AND (state <> 'settling' OR updated_at < $2)
             ORDER BY state DESC");
        let slow_since_ms = time::now_ms() - SETTLING_IS_SLOW_AFTER_MS;
        self.store
            .database
            .lookup(sql!(text, request, slow_since_ms))
            .await?
            .read_all(read)
    }

    /// Newest first.
    #[boxed]
    pub async fn payments(&self, filter: &PaymentFilter, limit: usize) -> Result<Vec<Payment>> {
        let mut statement = sql!(select!("WHERE 1 = 1"), limit);
        filter.period.narrow(&mut statement, "created_at");
        statement.and_equals("org", filter.org.as_ref());
        statement.and_equals("project", filter.project.as_ref());
        statement.and_equals("state", filter.state);
        statement.append(" ORDER BY id DESC LIMIT $1");
        self.store.database.scan(statement).await?.read_all(read)
    }
}
