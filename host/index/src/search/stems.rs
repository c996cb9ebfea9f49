//! From text to the stems that are matched.

use std::collections::HashMap;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};

/// Stemming is quadratic in a word's length.
const MAX_WORD_BYTES: usize = 64;
const STOP_WORDS: &str = "a about also am an and any are as at be been by can did do does for from had has have he her here him his \
    how i if in into is it its just ll me my need of on or our please s she so t that the their them then there these they this those \
    to us want was we were what when where which who will with would you your";

/// Turns text into stems. It remembers them, as a thousand tools use the same few words.
pub(super) struct Stems {
    stemmer: Stemmer,
    stop_words: &'static str,
    known: HashMap<String, String>,
}

impl Stems {
    pub fn new() -> Self {
        Self {
            stemmer: Stemmer::create(Algorithm::English),
            stop_words: STOP_WORDS,
            known: HashMap::new(),
        }
    }

    /// They are part of expressions, such as `get rid of`.
    pub fn with_stop_words() -> Self {
        Self {
            stop_words: "",
            ..Self::new()
        }
    }

    /// The stems of the first `limit` words, each followed by a space.
    pub fn of(&mut self, text: &str, limit: usize) -> String {
        // Chinese and Japanese put no space between words, so each character counts as one.
        let pieces = words_of(text).flat_map(|word| word.split_inclusive(is_unspaced));
        let mut stems = String::new();
        for word in pieces
            .filter(|word| (1..=MAX_WORD_BYTES).contains(&word.len()))
            .take(limit)
        {
            if !self.known.contains_key(word) {
                self.known.insert(word.to_owned(), self.stems(word));
            }
            stems += &self.known[word];
        }
        stems
    }

    /// `JavaScript` gives `java script javascript`, to be found however it is typed.
    fn stems(&self, word: &str) -> String {
        let parts = word.to_snake_case();
        let whole = parts.contains('_').then(|| word.to_lowercase());
        let kept = parts
            .split('_')
            .chain(whole.as_deref())
            .filter(|part| !self.stop_words.split_whitespace().any(|stop| stop == *part));
        kept.map(|part| self.stemmer.stem(part).into_owned() + " ")
            .collect()
    }
}

pub(super) fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}
