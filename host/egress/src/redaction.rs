//! Takes secrets out of a reply that echoes them, in any usual encoding and across chunks.

use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const MARK: &[u8] = b"[redacted]";
/// Anything shorter turns up in every reply by chance, and replacing it would only garble them.
const MIN_BYTES: usize = 4;
const MIN_BASE64_BYTES: usize = 7;

pub(crate) const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const AS_JAVASCRIPT_DOES: &AsciiSet = &UNRESERVED
    .remove(b'!')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

pub(crate) struct Redactor {
    forms: Vec<Vec<u8>>,
    longest: usize,
    matcher: AhoCorasick,
    /// Goes over what this one leaves.
    pub next: Option<Arc<Self>>,
}

impl Redactor {
    /// `None` when there is nothing to look for.
    pub fn new<'a>(
        secrets: impl Iterator<Item = &'a str>,
    ) -> Result<Option<Self>, aho_corasick::BuildError> {
        // Of `Bearer abc`, a reply may well echo `abc` alone.
        let with_tokens = secrets.flat_map(|secret| {
            [
                secret,
                secret.rsplit_once(' ').map_or("", |(_, token)| token),
            ]
        });
        let forms: BTreeSet<_> = with_tokens
            .filter(|secret| secret.len() >= MIN_BYTES)
            .flat_map(forms_of)
            .collect();
        let forms: Vec<_> = forms.into_iter().map(String::into_bytes).collect();
        let Some(longest) = forms.iter().map(Vec::len).max() else {
            return Ok(None);
        };
        let matcher = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(&forms)?;
        Ok(Some(Self {
            forms,
            longest,
            matcher,
            next: None,
        }))
    }

    pub fn finds(&self, text: &str) -> bool {
        self.matcher.is_match(text) || self.next.as_ref().is_some_and(|next| next.finds(text))
    }

    pub fn whole(&self, bytes: &[u8]) -> Vec<u8> {
        let clean = self.redact(bytes, |_| bytes.len()).0;
        self.next
            .iter()
            .fold(clean, |clean, next| next.whole(&clean))
    }

    /// Gives the clean bytes, and how much of `bytes` they stand for. `undecided(from)` is the first
    /// place, at or after `from`, about which more input could change the verdict.
    fn redact(&self, bytes: &[u8], undecided: impl Fn(usize) -> usize) -> (Vec<u8>, usize) {
        let mut clean = Vec::with_capacity(bytes.len());
        let (mut copied, mut limit) = (0, undecided(0));
        for found in self.matcher.find_iter(bytes) {
            if found.start() >= limit {
                break;
            }
            clean.extend_from_slice(&bytes[copied..found.start()]);
            clean.extend_from_slice(MARK);
            copied = found.end();
            if copied > limit {
                limit = undecided(copied);
            }
        }
        clean.extend_from_slice(&bytes[copied..limit]);
        (clean, limit)
    }

    fn start_of_possible_secret(&self, bytes: &[u8], from: usize) -> usize {
        let earliest = from.max(bytes.len().saturating_sub(self.longest));
        let begins_a_form = |tail: &[u8]| {
            self.forms
                .iter()
                .any(|form| form[0] == tail[0] && form.len() > tail.len() && form.starts_with(tail))
        };
        (earliest..bytes.len())
            .find(|&start| begins_a_form(&bytes[start..]))
            .unwrap_or(bytes.len())
    }
}

/// Holds back only what could be the start of a secret, so an event stream is not delayed.
pub(crate) struct StreamRedactor {
    redactor: Arc<Redactor>,
    held: Vec<u8>,
    next: Option<Box<Self>>,
}

impl StreamRedactor {
    pub fn new(redactor: Arc<Redactor>) -> Self {
        Self {
            next: redactor.next.clone().map(Self::new).map(Box::new),
            redactor,
            held: Vec::new(),
        }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        let (clean, used) = self.redactor.redact(&self.held, |from| {
            self.redactor.start_of_possible_secret(&self.held, from)
        });
        self.held.drain(..used);
        self.next
            .iter_mut()
            .fold(clean, |clean, next| next.push(&clean))
    }

    pub fn finish(self) -> Vec<u8> {
        let clean = self.redactor.redact(&self.held, |_| self.held.len()).0;
        self.next.into_iter().fold(clean, |clean, mut next| {
            [next.push(&clean), next.finish()].concat()
        })
    }
}

fn forms_of(secret: &str) -> Vec<String> {
    let mut forms = vec![secret.to_owned()];
    for set in [
        UNRESERVED,
        AS_JAVASCRIPT_DOES,
        const { &UNRESERVED.remove(b'/') },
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
    let mut inside_json = json_forms(secret);
    inside_json.extend(base64_forms(secret));
    // An MCP result often has JSON as the text of a JSON string.
    forms.extend(
        inside_json
            .iter()
            .filter(|form| form.contains('\\'))
            .flat_map(|form| json_forms(form).into_iter().take(2)),
    );
    forms.extend(inside_json);
    forms
}

/// As written by encoders that escape the least, `/` too, all beyond ASCII, or HTML's characters.
fn json_forms(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let least = &quoted[1..quoted.len() - 1];
    let escaping = |needs_escape: fn(char) -> bool, upper: bool| -> String {
        let unit = |unit: &u16| {
            if upper {
                format!("\\u{unit:04X}")
            } else {
                format!("\\u{unit:04x}")
            }
        };
        let write = |character: char| match needs_escape(character) {
            true => character
                .encode_utf16(&mut [0; 2])
                .iter()
                .map(unit)
                .collect(),
            false => character.to_string(),
        };
        least.chars().map(write).collect()
    };
    let ascii = escaping(|character| !character.is_ascii(), false);
    vec![
        least.to_owned(),
        least.replace('/', "\\/"),
        ascii.replace('/', "\\/"),
        ascii,
        escaping(|character| "<>&".contains(character), false),
        escaping(|character| "<>&'=".contains(character), false),
        escaping(
            |character| "<>&'+`".contains(character) || !character.is_ascii(),
            true,
        ),
    ]
}

/// Inside a longer text, such as Basic credentials, a secret can start at any of three offsets.
/// Each form is the characters that depend on the secret alone.
fn base64_forms(secret: &str) -> Vec<String> {
    let mut forms = vec![BASE64_STANDARD_NO_PAD.encode(secret)];
    for offset in 0..3 {
        let encoded =
            BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        forms.push(encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned());
    }
    forms.retain(|form| form.len() >= MIN_BASE64_BYTES.min((secret.len() * 8).div_ceil(6)));
    let variants = |form: String| {
        [
            form.replace('+', "-").replace('/', "_"),
            form.replace('/', "\\/"),
            form,
        ]
    };
    forms.into_iter().flat_map(variants).collect()
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
    use proptest::prelude::*;

    use super::*;

    fn redactor(secrets: &[&str]) -> Arc<Redactor> {
        Arc::new(Redactor::new(secrets.iter().copied()).unwrap().unwrap())
    }

    #[test]
    fn the_usual_encodings_are_found() {
        let redactor = redactor(&["Token k/é\"y+<1>"]);
        for echo in [
            "Token k/é\"y+<1>",
            "k/é\"y+<1>",
            "Token+k%2F%C3%A9%22y%2B%3C1%3E",
            "k%2f%c3%a9%22y%2b%3c1%3e",
            r#"k\/\u00e9\"y+<1>"#,
            r#"k/é\"y+\u003c1\u003e"#,
        ] {
            assert_eq!(
                redactor.whole(format!("({echo})").as_bytes()),
                b"([redacted])",
                "{echo}"
            );
        }
    }

    #[test]
    fn the_end_of_an_event_is_not_held_back() {
        let mut stream = StreamRedactor::new(redactor(&["hunter2-hunter2"]));
        assert_eq!(stream.push(b"data: 1\n\n"), b"data: 1\n\n");
        assert_eq!(stream.push(b"data: hunt"), b"data: ");
        assert_eq!(stream.push(b"ing\n\n"), b"hunting\n\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn chunking_changes_nothing(secrets in prop::collection::vec("[ab]{4,9}", 1..4), text in "[abc]{0,60}", piece in 1usize..12) {
            let redactor = redactor(&secrets.iter().map(String::as_str).collect::<Vec<_>>());
            let mut stream = StreamRedactor::new(Arc::clone(&redactor));
            let mut streamed: Vec<u8> = text.as_bytes().chunks(piece).flat_map(|chunk| stream.push(chunk)).collect();
            streamed.extend(stream.finish());
            prop_assert_eq!(&streamed, &redactor.whole(text.as_bytes()));
            prop_assert!(secrets.iter().all(|secret| !String::from_utf8_lossy(&streamed).contains(secret)));
        }

        #[test]
        fn a_secret_is_found_anywhere_in_base64(secret in "[!-~]{8,40}", before in ".{0,7}", after in ".{0,7}") {
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE] {
                let encoded = engine.encode(format!("{before}{secret}{after}"));
                prop_assert!(redactor(&[&secret]).finds(&encoded));
            }
        }
    }
}
