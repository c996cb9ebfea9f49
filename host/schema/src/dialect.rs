//! Respells a JavaScript pattern for Rust's engines, which read some of the same text in another way.

use std::iter::Peekable;
use std::str::Chars;

/// The letters that mean the same in both after a backslash. JavaScript reads any other as itself.
const SHARED_ESCAPES: &str = "dDwWsSbBfnrtvcxuk123456789";
const CLASS_ESCAPES: &str = "dDwWsS";

pub fn translated(pattern: &str) -> String {
    let mut written = String::with_capacity(pattern.len());
    let mut rest = pattern.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '\\' => write_escape(&mut rest, &mut written),
            '[' => write_class(&mut rest, &mut written),
            '{' if starts_count(rest.clone()) => copy_through('{', '}', &mut rest, &mut written),
            '{' | '}' | ']' => write_literal(character, &mut written),
            _ => written.push(character),
        }
    }
    written
}

fn write_literal(character: char, written: &mut String) {
    written.push_str(&regex::escape(character.encode_utf8(&mut [0; 4])));
}

fn copy_through(first: char, last: char, rest: &mut Peekable<Chars>, written: &mut String) {
    written.push(first);
    for character in rest {
        written.push(character);
        if character == last {
            return;
        }
    }
}

/// As in `{2}`, `{2,}` and `{2,5}`.
fn starts_count(mut rest: Peekable<Chars>) -> bool {
    let has_minimum = rest.peek().is_some_and(char::is_ascii_digit);
    has_minimum
        && rest.find(|character| !character.is_ascii_digit() && *character != ',') == Some('}')
}

fn write_escape(rest: &mut Peekable<Chars>, written: &mut String) {
    match rest.next() {
        Some(letter @ ('p' | 'P' | 'u')) if rest.peek() == Some(&'{') => {
            written.push('\\');
            copy_through(letter, '}', rest, written);
        }
        Some('0') => written.push_str(r"\x00"),
        // Authors of other languages write these for the start and the end, and their servers read them so.
        Some('A') => written.push('^'),
        Some('z' | 'Z') => written.push('$'),
        Some(letter) if SHARED_ESCAPES.contains(letter) => written.extend(['\\', letter]),
        Some(other) => write_literal(other, written),
        None => written.push('\\'),
    }
}

fn write_class(rest: &mut Peekable<Chars>, written: &mut String) {
    let is_negated = rest.next_if_eq(&'^').is_some();
    if rest.next_if_eq(&']').is_some() {
        written.push_str(if is_negated { r"[\s\S]" } else { r"[^\s\S]" });
        return;
    }
    written.push_str(if is_negated { "[^" } else { "[" });
    let mut may_start_range = false;
    let mut ends_range = false;
    while let Some(character) = rest.next() {
        let next = rest.peek().copied();
        let mut is_single = true;
        match character {
            ']' => return written.push(']'),
            '-' if may_start_range && next != Some(']') && !is_class_escape(rest.clone()) => {
                written.push('-');
                may_start_range = false;
                ends_range = true;
                continue;
            }
            '\\' if rest.next_if_eq(&'b').is_some() => written.push_str(r"\x08"),
            '\\' if matches!(next, Some('A' | 'z' | 'Z' | 'B')) => {}
            '\\' => {
                is_single = !next.is_some_and(|letter| {
                    CLASS_ESCAPES.contains(letter) || matches!(letter, 'p' | 'P')
                });
                write_escape(rest, written);
            }
            _ => write_literal(character, written),
        }
        may_start_range = is_single && !ends_range;
        ends_range = false;
    }
}

fn is_class_escape(mut rest: Peekable<Chars>) -> bool {
    rest.next() == Some('\\')
        && rest
            .next()
            .is_some_and(|letter| CLASS_ESCAPES.contains(letter))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use regex::Regex;

    use super::translated;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn escaped_punctuation_matches_itself(text in "[!-/:-@\\[-`{-~]{1,8}") {
            let pattern: String = text.chars().flat_map(|mark| ['\\', mark]).collect();
            let regex = Regex::new(&translated(&format!("^{pattern}$"))).unwrap();
            prop_assert!(regex.is_match(&text));
        }

        /// Rust would read `[`, `&&` and `~~` in a class as operations on sets.
        #[test]
        fn a_class_holds_just_the_characters_written_in_it(members in "[\\[&~a:{|]{1,6}", is_negated: bool) {
            let negation = if is_negated { "^" } else { "" };
            let regex = Regex::new(&translated(&format!("^[{negation}{members}]$"))).unwrap();
            for character in ' '..='~' {
                prop_assert_eq!(regex.is_match(&character.to_string()), members.contains(character) != is_negated);
            }
        }

        #[test]
        fn a_brace_counts_only_where_it_holds_a_count(count in 1..5usize, word in "[a-z]{0,3}") {
            let regex = Regex::new(&translated(&format!("^x{{{count}}}{{{word}}}$"))).unwrap();
            let text = format!("{}{{{word}}}", "x".repeat(count));
            prop_assert!(regex.is_match(&text));
        }
    }
}
