//! Card numbers: those with an issuer's prefix and length that pass Luhn's checksum.

use std::ops::Range;

use crate::{end_of_run, ends_in_escape};

const MAX_DIGITS: usize = 19;
const SEPARATORS: [&str; 14] = [
    " - ", "  ", " ", "-", ".", "+", "%20", "\u{a0}", "\u{2009}", "\u{202f}", "\u{2010}",
    "\u{2011}", "\u{2013}", "\u{3000}",
];
/// So many hex digits around a run make it a part of a hash.
const HEX_OF_A_HASH: usize = 8;

pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(offset) = text[from..].iter().position(u8::is_ascii_digit) {
        let first = from + offset;
        from = end_of_digits(text, first);
        // The run may begin with the digits of an escape, as in `%20`.
        let mut starts = (first..from)
            .take(5)
            .filter(|start| *start == first || ends_in_escape(&text[..*start]));
        let card = starts.find_map(|start| Some(start..card_at(text, start..from)?));
        if let Some(card) = card.filter(|card| !is_part_of_more(text, card)) {
            from = card.end;
            found.push(card);
        }
    }
    found
}

fn end_of_digits(text: &[u8], start: usize) -> usize {
    end_of_run(text, start, |byte| byte.is_ascii_digit())
}

/// The end of the longest card that starts with that run of digits, which is all of it or its first four.
fn card_at(text: &[u8], first: Range<usize>) -> Option<usize> {
    if first.len() != 4 {
        return is_card(&text[first.clone()]).then_some(first.end);
    }
    let mut digits = text[first.clone()].to_vec();
    let mut end = first.end;
    let mut longest = None;
    while let Some(separator) = SEPARATORS
        .iter()
        .find(|separator| text[end..].starts_with(separator.as_bytes()))
    {
        let start = end + separator.len();
        end = end_of_digits(text, start);
        let length = end - start;
        // A list of decimals has points and spaces.
        let is_decimal = *separator == "." && (length != 4 || text[first.end] != b'.');
        if !(1..=6).contains(&length)
            || digits.len() + length > MAX_DIGITS
            || is_decimal
            || (text[first.end] == b'.' && *separator != ".")
        {
            break;
        }
        digits.extend(&text[start..end]);
        if is_card(&digits) {
            longest = Some(end);
        }
        if length < 4 {
            break;
        }
    }
    longest
}

/// The digits of a fraction, or of a hash.
fn is_part_of_more(text: &[u8], place: &Range<usize>) -> bool {
    let before = &text[..place.start];
    let after = &text[place.end..];
    let is_hex = |byte: &&u8| byte.is_ascii_hexdigit();
    let hex = before
        .iter()
        .rev()
        .take_while(is_hex)
        .chain(after.iter().take_while(is_hex));
    matches!(before, [.., b'0'..=b'9', b'.']) || hex.take(HEX_OF_A_HASH).count() == HEX_OF_A_HASH
}

fn is_card(digits: &[u8]) -> bool {
    let is_issued = match (digits, digits.len()) {
        ([b'4', ..], 13 | 16 | 19)
        | ([b'3', b'4' | b'7', ..], 15)
        | ([b'2', b'2'..=b'7', ..] | [b'5', b'1'..=b'5', ..], 16) => true,
        ([b'3', b'0' | b'6' | b'8' | b'9', ..], 14 | 16) => true,
        ([b'3', b'5', ..] | [b'5', b'0' | b'6'..=b'8', ..] | [b'6', ..], length) => {
            (16..=MAX_DIGITS).contains(&length)
        }
        _ => false,
    };
    let weigh = |(place, digit): (usize, &u8)| match (digit - b'0') << (place % 2) {
        doubled @ 10.. => u32::from(doubled - 9),
        single => u32::from(single),
    };
    is_issued && digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}
