//! Whether a request asks to read something, by the English words that it uses.

use super::stems::words_of;
use super::thesaurus::MAX_REQUEST_WORDS;

const FIRST_WORDS: &str = "are check did does find get has have how is list look read see show view what when where which who";
/// After `get`, these make an order.
const ORDERS_WITH_GET: &str = "rid out";
/// A sentence that begins so tells its story first, as in `I sent it, and want to see whether it came`.
const FIRST_WORDS_OF_A_STORY: &str = "a an i my our the this we";
const WORDS_OF_WONDERING: &str = "check find know see show what whether which";

pub(super) fn is_a_question(request: &str) -> bool {
    let is_among =
        |list: &str, word: &str| list.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    let words: Vec<_> = words_of(request).take(MAX_REQUEST_WORDS).collect();
    match words[..] {
        [first, second, ..] if is_among("get", first) => !is_among(ORDERS_WITH_GET, second),
        [first, ..] if is_among(FIRST_WORDS_OF_A_STORY, first) => {
            words.iter().any(|word| is_among(WORDS_OF_WONDERING, word))
        }
        [first, ..] => is_among(FIRST_WORDS, first),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_told_from_an_order() {
        for question in ["Which parcels?", "get a parcel", "I want to see a parcel"] {
            assert!(is_a_question(question), "{question}");
        }
        for order in [
            "get rid of a parcel",
            "send one to check it",
            "I lost one",
            "",
        ] {
            assert!(!is_a_question(order), "{order}");
        }
    }
}
