//! Part of a list.

use crate::{Code, Error};

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Asks for the rest, when there is more.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The first `limit` items. `cursor_after` is given the last of them.
    pub fn cut(
        mut items: impl Iterator<Item = T>,
        limit: usize,
        cursor_after: impl FnOnce(&T) -> String,
    ) -> Self {
        let page: Vec<T> = items.by_ref().take(limit).collect();
        let next_cursor = match items.next() {
            Some(_) => page.last().map(cursor_after),
            None => None,
        };
        Self {
            items: page,
            next_cursor,
        }
    }
}

pub fn bad_cursor() -> Error {
    Code::InvalidRequest.because(
        "`cursor` is not one that this list gave: pass `nextCursor` as it came, or start again",
    )
}
