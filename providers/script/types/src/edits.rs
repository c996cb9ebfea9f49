//! Changes to a text, and the way back from a place in the changed text.

use std::borrow::Cow;

/// Both count from 1, and a column counts bytes, as QuickJS's do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn of(text: &str, offset: usize) -> Self {
        Self::START.after(&text[..text.floor_char_boundary(offset)])
    }

    fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((earlier, last)) => Self {
                line: self.line + earlier.matches('\n').count() + 1,
                column: last.len() + 1,
            },
            None => Self {
                column: self.column + text.len(),
                ..self
            },
        }
    }
}

/// Where a piece of one line starts, that is the same in both texts.
#[derive(Debug, Clone, Copy)]
pub struct Stretch {
    pub stripped: Place,
    pub written: Place,
}

#[derive(Debug)]
pub struct Stripped {
    pub code: String,
    /// In order.
    pub stretches: Vec<Stretch>,
}

struct Edit {
    start: u32,
    end: u32,
    text: Cow<'static, str>,
}

/// They must not overlap. What is inserted at one offset stays in the order in which it was given.
#[derive(Default)]
pub(crate) struct Edits(Vec<Edit>);

impl Edits {
    pub fn replace(&mut self, start: u32, end: u32, text: impl Into<Cow<'static, str>>) {
        let text = text.into();
        self.0.push(Edit { start, end, text });
    }

    pub fn insert(&mut self, offset: u32, text: impl Into<Cow<'static, str>>) {
        self.replace(offset, offset, text);
    }

    /// A space stays, so that the words on its two sides do not join.
    pub fn remove(&mut self, start: u32, end: u32) {
        if start < end {
            self.replace(start, end, " ");
        }
    }

    pub fn apply(mut self, source: &str) -> Stripped {
        self.0.sort_by_key(|edit| (edit.start, edit.end));
        let mut code = String::with_capacity(source.len() + 64);
        let mut stretches = Vec::new();
        let mut next = Stretch {
            stripped: Place::START,
            written: Place::START,
        };
        let mut copied = 0;
        for Edit { start, end, text } in self.0 {
            for piece in source[copied..start as usize].split_inclusive('\n') {
                stretches.push(next);
                code.push_str(piece);
                next.stripped = next.stripped.after(piece);
                next.written = next.written.after(piece);
            }
            code.push_str(&text);
            next.stripped = next.stripped.after(&text);
            next.written = next.written.after(&source[start as usize..end as usize]);
            copied = end as usize;
        }
        code.push_str(&source[copied..]);
        Stripped { code, stretches }
    }
}
