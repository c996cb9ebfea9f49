//! How two values differ, for a person to read.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use crate::excerpt;

/// How much is shown before the place where two long values part.
const CONTEXT_CHARACTERS: usize = 30;
const SHOWN_CHARACTERS: usize = 120;

/// One line for each member that differs.
pub fn differences(old: &impl Serialize, new: &impl Serialize) -> Vec<String> {
    let mut lines = Vec::new();
    compare("", &json!(old), &json!(new), &mut lines);
    lines
}

fn compare(path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    if old == new {
        return;
    }
    if let (Value::Object(old_members), Value::Object(new_members)) = (old, new) {
        let names: BTreeSet<_> = old_members.keys().chain(new_members.keys()).collect();
        for name in names {
            let inner_path = format!("{path}.{name}");
            compare(
                inner_path.trim_start_matches('.'),
                &old[name],
                &new[name],
                lines,
            );
        }
        return;
    }
    let old = old.to_string();
    let new = new.to_string();
    let same = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count();
    let skipped = same.saturating_sub(CONTEXT_CHARACTERS);
    lines.push(format!(
        "{path}: {} -> {}",
        shorten(&old, skipped),
        shorten(&new, skipped)
    ));
}

fn shorten(text: &str, skipped: usize) -> String {
    let ellipsis = if skipped > 0 { "…" } else { "" };
    let rest: String = text.chars().skip(skipped).collect();
    format!("{ellipsis}{}", excerpt(&rest, SHOWN_CHARACTERS))
}
