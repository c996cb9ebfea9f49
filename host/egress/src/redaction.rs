//! Takes secrets out of a reply that echoes them, in any usual encoding and across chunks.

use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::encodings::forms_of;
use crate::secret_parts::telling_parts;

const MARK: &[u8] = b"[redacted]";

pub(crate) struct Redactor {
    forms: Vec<Vec<u8>>,
    longest: usize,
    matcher: AhoCorasick,
    /// Goes over what this one leaves.
    pub next: Option<Arc<Self>>,
}

/// The start of some input, with its secrets taken out.
struct Redacted {
    clean: Vec<u8>,
    /// How many bytes of the input `clean` stands for.
    consumed: usize,
}

impl Redactor {
    /// `None` when there is nothing to look for.
    pub fn new<'a>(
        secrets: impl Iterator<Item = &'a str>,
    ) -> Result<Option<Self>, aho_corasick::BuildError> {
        let forms: BTreeSet<_> = secrets
            .flat_map(telling_parts)
            .flat_map(|part| forms_of(&part))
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

    pub fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        let clean = self.redact_decided(bytes, |_| bytes.len()).clean;
        match &self.next {
            Some(next) => next.redact(&clean),
            None => clean,
        }
    }

    /// Redacts as far as no more input could change the result. `undecided(from)` is the first
    /// place, at or after `from`, where it could.
    fn redact_decided(&self, bytes: &[u8], undecided: impl Fn(usize) -> usize) -> Redacted {
        let mut clean = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        let mut limit = undecided(0);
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
        Redacted {
            clean,
            consumed: limit,
        }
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
        let redacted = self.redactor.redact_decided(&self.held, |from| {
            self.redactor.start_of_possible_secret(&self.held, from)
        });
        self.held.drain(..redacted.consumed);
        match &mut self.next {
            Some(next) => next.push(&redacted.clean),
            None => redacted.clean,
        }
    }

    pub fn finish(self) -> Vec<u8> {
        let redacted = self
            .redactor
            .redact_decided(&self.held, |_| self.held.len());
        let Some(mut next) = self.next else {
            return redacted.clean;
        };
        let mut clean = next.push(&redacted.clean);
        clean.extend(next.finish());
        clean
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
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
                redactor.redact(format!("({echo})").as_bytes()),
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
        fn chunking_changes_nothing(
            secrets in prop::collection::vec("a{6}[ab]{2,7}", 1..4),
            text in "(a{6}|[abc]){0,40}",
            chunk_bytes in 1usize..12,
        ) {
            let redactor = redactor(&secrets.iter().map(String::as_str).collect::<Vec<_>>());
            let mut stream = StreamRedactor::new(Arc::clone(&redactor));
            let mut streamed = Vec::new();
            for chunk in text.as_bytes().chunks(chunk_bytes) {
                streamed.extend(stream.push(chunk));
            }
            streamed.extend(stream.finish());
            prop_assert_eq!(&streamed, &redactor.redact(text.as_bytes()));
            let streamed = String::from_utf8_lossy(&streamed);
            prop_assert!(secrets.iter().all(|secret| !streamed.contains(secret)));
        }

        #[test]
        fn a_secret_is_found_anywhere_in_base64(
            secret in "[!-~]{8,40}",
            before in ".{0,7}",
            after in ".{0,7}",
        ) {
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE] {
                let encoded = engine.encode(format!("{before}{secret}{after}"));
                prop_assert!(redactor(&[&secret]).finds(&encoded));
            }
        }
    }
}
