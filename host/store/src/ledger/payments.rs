use toolbay_model::{
    Authorization, Digest, OrgId, Payment, PaymentState, ProjectId, RecordId, Scope, time,
};

use super::{Ledger, Whose};
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Json, Row, Rows};

/// Before that, a call like it is taken for a second call, and after that for a retry.
const SETTLING_IS_SLOW_AFTER_MS: i64 = 1000;

macro_rules! columns {
    () => {
        "id, record, created_at, updated_at, org, project, actor, buyer, request, install, tool, price, units,
         network, asset, payer, nonce, state, settlement, refund, reason"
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
    pub from: Option<RecordId>,
    pub before: Option<RecordId>,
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
    })
}

/// A payment's call is in flight from before it is reserved until the reply, so one whose call still is gave no result.
pub(super) fn recover(whose: Whose) -> [Statement; 2] {
    let (divisor, remainder) = whose.divisor_and_remainder();
    let change = "UPDATE payments SET updated_at = $1, reason = 'the host or its store stopped during the call',
                  state = CASE state WHEN 'reserved' THEN 'void' WHEN 'settling' THEN 'pending' ELSE 'refund_due' END";
    // `|| ''` has a planner start from the few records in flight, and not from the many settled payments.
    [
        "state IN ('reserved', 'settling', 'running')",
        "state || '' = 'settled' AND record IN (SELECT id FROM records WHERE in_flight = 1)",
    ]
    .map(|which| {
        sql!(
            format!("{change} WHERE record % $2 = $3 AND {which}"),
            time::now_ms(),
            divisor,
            remainder
        )
    })
}

impl Ledger {
    /// Gives false, and writes nothing, when its authorization is already spoken for.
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
                ") VALUES ($1, $1, $2, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, NULL, NULL, NULL)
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
        Ok(!self.database.write(statement).await?.is_empty())
    }

    /// Stores the payment's new state if it is still in `from`, and gives whether it was.
    pub async fn advance(&self, payment: &Payment, from: PaymentState) -> Result<bool> {
        let statement = sql!(
            "UPDATE payments SET state = $3, record = $4, updated_at = $5, settlement = $6, refund = $7, reason = $8
             WHERE id = $1 AND state = $2 RETURNING id",
            payment.id,
            from,
            payment.state,
            payment.record,
            payment.updated_at_ms,
            payment.transaction,
            payment.refund_transaction,
            payment.reason,
        );
        Ok(!self.database.write(statement).await?.is_empty())
    }

    pub async fn payment(&self, id: RecordId) -> Result<Option<Payment>> {
        self.database
            .lookup(sql!(select!("WHERE id = $1"), id))
            .await?
            .read_first(read)
    }

    /// The payment that has spoken for it.
    pub async fn payment_under(
        &self,
        Authorization {
            network,
            asset,
            payer,
            nonce,
        }: &Authorization,
    ) -> Result<Option<Payment>> {
        let text = select!(
            "WHERE network = $1 AND asset = $2 AND payer = $3 AND nonce = $4 AND state NOT IN ('void', 'failed')"
        );
        self.database
            .lookup(sql!(text, network, asset, payer, nonce))
            .await?
            .read_first(read)
    }

    /// One for this request that was paid and not used or, failing that, may have been paid.
    pub async fn payment_owed_for(&self, request: Digest) -> Result<Option<Payment>> {
        let text = select!(
            "WHERE request = $1 AND state IN ('unspent', 'pending', 'settling') AND (state <> 'settling' OR updated_at < $2) ORDER BY state DESC LIMIT 1"
        );
        self.database
            .lookup(sql!(
                text,
                request,
                time::now_ms() - SETTLING_IS_SLOW_AFTER_MS
            ))
            .await?
            .read_first(read)
    }

    /// Newest first.
    pub async fn payments(&self, filter: &PaymentFilter, limit: usize) -> Result<Vec<Payment>> {
        let (from, before) = (
            filter.from.unwrap_or(RecordId(i64::MIN)),
            filter.before.unwrap_or(RecordId(i64::MAX)),
        );
        let mut statement = sql!(select!("WHERE id >= $1 AND id < $2"), from, before, limit);
        statement.and_equals("org", filter.org.as_ref());
        statement.and_equals("project", filter.project.as_ref());
        statement.and_equals("state", filter.state);
        statement.append(" ORDER BY id DESC LIMIT $3");
        self.database.scan(statement).await?.read_all(read)
    }
}
