//! Which part of the ledger to read.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{RecordId, Result, bad_cursor};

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

    pub(crate) fn first_id(&self) -> Option<RecordId> {
        self.since.map(first_id_of_second)
    }

    /// The id after the last.
    pub(crate) fn end_id(&self) -> Result<Option<RecordId>> {
        let until = self
            .until
            .map(|until| first_id_of_second(until.saturating_add(1)));
        let Some(cursor) = &self.cursor else {
            return Ok(until);
        };
        let cursor = RecordId::parse(cursor).ok_or_else(bad_cursor)?;
        Ok(Some(until.map_or(cursor, |until| until.min(cursor))))
    }
}

fn first_id_of_second(seconds: i64) -> RecordId {
    RecordId::at(seconds.saturating_mul(1_000_000))
}
