//! Roughly the memory that a schema takes once it is compiled. That can be thousands of times its text.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;
use toolbay_model::MIB;

use super::dialect::translated;

const BYTES_A_SUBSCHEMA: usize = 1600;
const BYTES_A_VALUE: usize = 128;
/// With the cache that matching fills.
const LEAST_PATTERN_BYTES: usize = 32 * 1024;
/// The library refuses an automaton of over 10 MiB, and makes one for each direction.
const MOST_PATTERN_BYTES: usize = 20 * MIB;
const BYTES_A_RANGE: usize = 100;
/// The library for linear patterns reads none of these, and each costs what a plain group does.
const LOOKS_AROUND: [&str; 5] = ["(?=", "(?!", "(?<=", "(?<!", "(?>"];

#[derive(Default)]
pub struct Weight {
    /// With the patterns of `patternProperties`.
    pub structure: usize,
    /// Of each `pattern`.
    pub patterns: usize,
}

impl Weight {
    pub fn of(schema: &Value) -> Self {
        let mut weight = Self::default();
        weight.add(schema);
        weight
    }

    pub fn total(&self) -> usize {
        self.structure + self.patterns
    }

    fn add(&mut self, value: &Value) {
        self.structure += BYTES_A_VALUE;
        match value {
            Value::String(text) => self.structure += 2 * text.len(),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(members) => {
                self.structure += BYTES_A_SUBSCHEMA;
                if let Some(Value::String(pattern)) = members.get("pattern") {
                    self.patterns += pattern_bytes(pattern);
                }
                if let Some(Value::Object(by_pattern)) = members.get("patternProperties") {
                    self.structure += by_pattern
                        .keys()
                        .map(|pattern| pattern_bytes(pattern))
                        .sum::<usize>();
                }
                members.values().for_each(|member| self.add(member));
            }
            _ => {}
        }
    }
}

fn pattern_bytes(pattern: &str) -> usize {
    let plain = LOOKS_AROUND
        .iter()
        .fold(translated(pattern), |pattern, group| {
            pattern.replace(group, "(?:")
        });
    let bytes = match regex_syntax::parse(&plain) {
        Ok(parsed) => ranges_in(&parsed).saturating_mul(BYTES_A_RANGE),
        Err(_) if plain.contains('{') => MOST_PATTERN_BYTES,
        Err(_) => plain.len() * BYTES_A_RANGE,
    };
    LEAST_PATTERN_BYTES + bytes.min(MOST_PATTERN_BYTES)
}

/// A counted repetition is compiled as that many copies.
fn ranges_in(pattern: &Hir) -> usize {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Bytes(class)) => class.ranges().len(),
        HirKind::Class(Class::Unicode(class)) if class.is_ascii() => class.ranges().len(),
        // A range of characters is several ranges of UTF-8.
        HirKind::Class(Class::Unicode(class)) => 10 + class.ranges().len(),
        HirKind::Capture(group) => ranges_in(&group.sub),
        HirKind::Repetition(repeated) => {
            let copies = repeated.max.unwrap_or(repeated.min).max(1);
            ranges_in(&repeated.sub).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(ranges_in).fold(0, usize::saturating_add)
        }
    }
}
