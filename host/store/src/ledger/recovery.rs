//! Closes what a host left in flight, with the payments, the idempotency keys and the tasks of those calls.

use toolbay_model::{RecordId, time};

use crate::Result;
use crate::database::{Database, Statement, sql};

/// Calls that nobody will finish.
#[derive(Debug, Clone, Copy)]
pub enum RecoveryScope {
    Everybody,
    Replica(i64),
    Call(RecordId),
}

impl RecoveryScope {
    /// Keeps the statement to the rows whose `column` names one of these calls.
    fn narrow(self, mut statement: Statement, column: &str) -> Statement {
        match self {
            Self::Everybody => {}
            Self::Replica(number) => {
                statement.and_equals(&format!("{column} % {}", RecordId::REPLICAS), Some(number))
            }
            Self::Call(id) => statement.and_equals(column, Some(id)),
        }
        statement
    }
}

/// Gives how many records it made `unknown`.
pub async fn recover(database: &dyn Database, scope: RecoveryScope) -> Result<usize> {
    let mut statements = vec![
        payments(scope, "state IN ('reserved', 'settling', 'running')"),
        // A call is in flight until its reply, so one that still is gave no result for its payment.
        // `|| ''` has a planner start from the few records in flight, and not from the many settled payments.
        payments(
            scope,
            "state || '' = 'settled' AND record IN (SELECT id FROM records WHERE in_flight = 1)",
        ),
    ];
    // A call whose record was never opened had no effect, and frees its key. A replica may only have stalled, though.
    if !matches!(scope, RecoveryScope::Replica(_)) {
        let free = sql!(
            "DELETE FROM repeats WHERE running = 1 AND NOT EXISTS (SELECT 1 FROM records WHERE id = repeats.record)"
        );
        statements.push(scope.narrow(free, "record"));
    }
    statements.push(scope.narrow(
        sql!("UPDATE repeats SET running = 0 WHERE running = 1"),
        "record",
    ));

    statements.push(scope.narrow(
        sql!(
            "UPDATE tasks SET running = 0, updated_at = $1 WHERE running = 1",
            time::now_ms()
        ),
        "record",
    ));
    let mut records = scope.narrow(
        sql!("UPDATE records SET in_flight = 0 WHERE in_flight = 1"),
        "id",
    );
    records.append(" RETURNING id");
    statements.push(records);
    Ok(database.write_all(statements).await?.len())
}

fn payments(scope: RecoveryScope, condition: &str) -> Statement {
    let text = format!("UPDATE payments SET updated_at = $1, reason = 'the host or its store stopped during the call',
         state = CASE state WHEN 'reserved' THEN 'void' WHEN 'settling' THEN 'pending' ELSE 'refund_due' END
         WHERE {condition}");
    scope.narrow(sql!(text, time::now_ms()), "record")
}
