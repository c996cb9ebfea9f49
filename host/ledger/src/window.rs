//! Which part of the ledger to read.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{RecordId, Result, bad_cursor};
use toolbay_store::Period;

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
pub struct Window {
    /// Unix seconds. Both ends are included.
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl Window {
    const DEFAULT_SIZE: usize = 100;
    pub const MAX_SIZE: usize = 1000;

    pub(crate) fn size(&self) -> usize {
        self.limit
            .filter(|limit| *limit > 0)
            .unwrap_or(Self::DEFAULT_SIZE)
            .min(Self::MAX_SIZE)
    }

    pub(crate) fn period(&self) -> Result<Period> {
        let to_ms = |seconds: i64| seconds.saturating_mul(1000);
        let before_id = match &self.cursor {
            Some(cursor) => Some(RecordId::parse(cursor).ok_or_else(bad_cursor)?),
            None => None,
        };
        Ok(Period {
            from_ms: self.since.map(to_ms),
            before_ms: self.until.map(|until| to_ms(until.saturating_add(1))),
            before_id,
        })
    }
}
