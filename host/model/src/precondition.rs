//! Keeps a change that was made from an outdated view from replacing somebody else's.

use std::fmt;

use serde::Serialize;

use crate::{Code, Digest, Result};

/// Stands for one state of something that can be changed, as HTTP's `ETag` does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tag(Digest);

impl Tag {
    pub fn of(state: &impl Serialize) -> Self {
        Self(Digest::of(serde_json::to_vec(state).unwrap_or_default()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Digest::parse(text).map(Self)
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What the maker of a change takes to be there.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Precondition {
    #[default]
    Anything,
    Nothing,
    Exactly(Tag),
}

impl Precondition {
    /// `current` must have been read under the lock, or in the transaction, of the change itself.
    pub fn check(self, what: impl fmt::Display, current: Option<Tag>) -> Result<()> {
        let fault = match (self, current) {
            (Self::Nothing, Some(_)) => "exists already",
            (Self::Exactly(_), None) => "has been deleted since you read it",
            (Self::Exactly(seen), Some(current)) if seen != current => {
                "has been changed since you read it"
            }
            _ => return Ok(()),
        };
        Err(Code::Outdated.because(format!("{what} {fault}, so your change was not made")))
    }
}
