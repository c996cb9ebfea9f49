//! The forms in which a reply may echo a secret.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const MIN_BASE64_BYTES: usize = 7;

pub const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
pub const AS_JAVASCRIPT_DOES: &AsciiSet = &UNRESERVED
    .remove(b'!')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');
const KEEPING_SLASHES: &AsciiSet = &UNRESERVED.remove(b'/');

pub(crate) fn forms_of(secret: &str) -> Vec<String> {
    let mut forms = vec![secret.to_owned()];
    forms.extend(percent_forms(secret));
    for form in json_forms(secret).into_iter().chain(base64_forms(secret)) {
        // An MCP result often has JSON as the text of a JSON string.
        if form.contains('\\') {
            let escaped_again = escape_json(&form);
            forms.push(escape_slashes(&escaped_again));
            forms.push(escaped_again);
        }
        forms.push(form);
    }
    forms
}

fn percent_forms(secret: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for set in [
        UNRESERVED,
        AS_JAVASCRIPT_DOES,
        KEEPING_SLASHES,
        NON_ALPHANUMERIC,
    ] {
        let upper = utf8_percent_encode(secret, set).to_string();
        let lower = utf8_percent_encode(secret, set).map(|part| {
            if part.starts_with('%') {
                part.to_lowercase()
            } else {
                part.to_owned()
            }
        });
        forms.extend([upper.replace("%20", "+"), lower.collect(), upper]);
    }
    forms
}

#[derive(Clone, Copy)]
enum HexCase {
    Lower,
    Upper,
}

/// As written by encoders that escape the least, `/` too, all beyond ASCII, or HTML's characters.
fn json_forms(secret: &str) -> Vec<String> {
    let least = escape_json(secret);
    let ascii = escape_unicode(&least, HexCase::Lower, |character| !character.is_ascii());
    vec![
        escape_slashes(&least),
        escape_slashes(&ascii),
        escape_unicode(&least, HexCase::Lower, |character| {
            "<>&".contains(character)
        }),
        escape_unicode(&least, HexCase::Lower, |character| {
            "<>&'=".contains(character)
        }),
        escape_unicode(&least, HexCase::Upper, |character| {
            "<>&'+`".contains(character) || !character.is_ascii()
        }),
        ascii,
        least,
    ]
}

/// The inside of a JSON string, with only the escapes that JSON requires.
fn escape_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn escape_slashes(text: &str) -> String {
    text.replace('/', "\\/")
}

fn escape_unicode(text: &str, case: HexCase, needs_escape: fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if !needs_escape(character) {
            escaped.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            escaped += &match case {
                HexCase::Lower => format!("\\u{unit:04x}"),
                HexCase::Upper => format!("\\u{unit:04X}"),
            };
        }
    }
    escaped
}

/// Inside a longer text, such as Basic credentials, a secret can start at any of three offsets.
/// Each form is the characters that depend on the secret alone.
fn base64_forms(secret: &str) -> Vec<String> {
    let mut standard = vec![BASE64_STANDARD_NO_PAD.encode(secret)];
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
        let encoded = BASE64_STANDARD_NO_PAD.encode(shifted);
        let start = (offset * 8).div_ceil(6);
        let end = (offset + secret.len()) * 8 / 6;
        standard.push(encoded[start..end].to_owned());
    }
    let min_bytes = MIN_BASE64_BYTES.min((secret.len() * 8).div_ceil(6));
    let mut forms = Vec::new();
    for form in standard {
        if form.len() >= min_bytes {
            let url_safe = form.replace('+', "-").replace('/', "_");
            forms.extend([url_safe, escape_slashes(&form), form]);
        }
    }
    forms
}
