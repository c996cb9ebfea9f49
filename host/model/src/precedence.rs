//! Which install a contested name belongs to. List, call and delete all ask here.

use crate::{InstallId, ItemKind};

/// A source's place in line. The lowest wins.
pub type Rank = u16;

/// Ordered by field: a tool before any other item, then rank, then shared before an org's own, then the older.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Precedence {
    is_no_tool: bool,
    rank: Rank,
    private: bool,
    created_at_ms: i64,
    install: InstallId,
}

impl Precedence {
    #[must_use]
    pub fn of_kind(self, kind: ItemKind) -> Self {
        Self {
            is_no_tool: kind != ItemKind::Tool,
            ..self
        }
    }

    pub fn new(rank: Rank, shared: bool, created_at_ms: i64, install: InstallId) -> Self {
        Self {
            is_no_tool: false,
            rank,
            private: !shared,
            created_at_ms,
            install,
        }
    }
}

/// Removes the winner, and leaves those that it shadows, the next in line first.
pub fn take_winner<T>(candidates: &mut Vec<T>, precedence: impl Fn(&T) -> Precedence) -> Option<T> {
    candidates.sort_by_key(precedence);
    if candidates.is_empty() {
        return None;
    }
    Some(candidates.remove(0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_winner_follows_the_rule_whatever_the_order(candidates in prop::collection::vec((1u16..4, any::<bool>(), 0i64..3), 1..8)) {
            let id = |index: usize| InstallId::parse(&format!("{index:024}")).unwrap();
            let mut forward: Vec<_> =
                candidates.iter().enumerate().map(|(index, &(rank, shared, age))| Precedence::new(rank, shared, age, id(index))).collect();
            let mut backward: Vec<_> = forward.iter().rev().cloned().collect();
            let winner = take_winner(&mut forward, Clone::clone).unwrap();
            prop_assert_eq!(Some(winner.clone()), take_winner(&mut backward, Clone::clone));
            for loser in forward {
                prop_assert!(winner.rank <= loser.rank);
                prop_assert!(winner.rank < loser.rank || loser.private || !winner.private);
                prop_assert!(winner.rank < loser.rank || winner.private != loser.private || winner.created_at_ms <= loser.created_at_ms);
            }
        }
    }
}
