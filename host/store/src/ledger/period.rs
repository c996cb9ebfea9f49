//! Which rows of the ledger a reading covers.

use toolbay_model::RecordId;

use crate::database::Statement;

/// A row's id is never before its time. It is after it when the clock has been put back, since ids only grow.
#[derive(Debug, Default, Clone, Copy)]
pub struct Period {
    pub from_ms: Option<i64>,
    pub before_ms: Option<i64>,
    /// Where the last page ended.
    pub before_id: Option<RecordId>,
}

impl Period {
    pub(super) fn first_id_at(ms: i64) -> RecordId {
        RecordId::at(ms.saturating_mul(1000))
    }

    /// `time` is the name of the column.
    pub(super) fn narrow(&self, statement: &mut Statement, time: &str) {
        let conditions = [
            ("id", ">=", self.from_ms.map(|ms| Self::first_id_at(ms).0)),
            (time, ">=", self.from_ms),
            (time, "<", self.before_ms),
            ("id", "<", self.before_id.map(|id| id.0)),
        ];
        for (column, comparison, bound) in conditions {
            if let Some(bound) = bound {
                let place = statement.bind(bound);
                statement.append(&format!(" AND {column} {comparison} {place}"));
            }
        }
    }
}
