use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{Code, Error, RecordId, Result};

/// Which part of the ledger to read.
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

    /// The first id, and the one after the last.
    pub(crate) fn bounds(&self) -> Result<(Option<RecordId>, Option<RecordId>)> {
        let at_second = |seconds: i64| RecordId::at(seconds.saturating_mul(1_000_000));
        let cursor = self
            .cursor
            .as_deref()
            .map(|cursor| RecordId::parse(cursor).ok_or_else(bad_cursor))
            .transpose()?;
        let end = self.until.map(|until| at_second(until.saturating_add(1)));
        Ok((
            self.since.map(at_second),
            end.into_iter().chain(cursor).min(),
        ))
    }
}

/// Part of a list.
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Asks for the rest, when there is more.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The first `limit` items. `cursor_after` is given the last of them.
    pub(crate) fn cut(
        mut items: impl Iterator<Item = T>,
        limit: usize,
        cursor_after: impl FnOnce(&T) -> String,
    ) -> Self {
        let page: Vec<T> = items.by_ref().take(limit).collect();
        Self {
            next_cursor: items.next().and(page.last()).map(cursor_after),
            items: page,
        }
    }
}

pub(crate) fn bad_cursor() -> Error {
    Code::InvalidRequest.because(
        "`cursor` is not one that this list gave: pass `nextCursor` as it came, or start again",
    )
}
