use toolbay_model::{Code, Error};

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
        Self { next_cursor: items.next().and(page.last()).map(cursor_after), items: page }
    }
}

pub(crate) fn bad_cursor() -> Error {
    Code::InvalidRequest
        .because("`cursor` is not one that this list gave: pass `nextCursor` as it came, or start again")
}
