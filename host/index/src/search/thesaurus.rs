//! From a request in everyday words to the words that tools use.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;

use super::stems::Stems;

pub(super) const MAX_REQUEST_WORDS: usize = 32;
const MAX_WORDS_A_TERM: usize = 3;
/// The word itself has 1.
const SYNONYM_WEIGHT: f32 = 0.7;
const WEIGHT_FOR_A_WORD: f32 = 0.85;
/// An expression such as `sign out` leaves less doubt than a word does.
const WEIGHT_FOR_AN_EXPRESSION: f32 = 1.1;
const EACH_LESS_LIKELY: f32 = 0.75;

/// Stems with their weights.
type StandIns = IndexMap<String, f32>;

/// By the stems of a term, with spaces between them.
static THESAURUS: LazyLock<HashMap<String, StandIns>> =
    LazyLock::new(|| parse(include_str!("thesaurus.txt")));

/// A word or an expression of a request.
pub(super) struct Term {
    /// An expression has none, and neither has a stop word.
    pub stem: Option<String>,
    stand_ins: Option<&'static StandIns>,
}

impl Term {
    pub fn stand_ins(&self) -> impl Iterator<Item = (&str, f32)> {
        let stand_ins = self.stand_ins.into_iter().flatten();
        stand_ins.map(|(stem, weight)| (stem.as_str(), *weight))
    }
}

/// Each once: the words in their order, and then the expressions.
pub(super) fn terms_of(request: &str) -> Vec<Term> {
    let telling = Stems::new().of(request, MAX_REQUEST_WORDS);
    let all = Stems::with_stop_words().of(request, MAX_REQUEST_WORDS);
    let all: Vec<_> = all.split_whitespace().take(2 * MAX_REQUEST_WORDS).collect();
    let mut terms = IndexMap::new();
    for stems in (1..=MAX_WORDS_A_TERM).flat_map(|length| all.windows(length)) {
        let text = stems.join(" ");
        let term = Term {
            stem: telling
                .split_whitespace()
                .any(|stem| stem == text)
                .then(|| text.clone()),
            stand_ins: THESAURUS.get(&text),
        };
        if term.stem.is_some() || term.stand_ins.is_some() {
            terms.insert(text, term);
        }
    }
    terms.into_values().collect()
}

fn parse(text: &str) -> HashMap<String, StandIns> {
    let mut thesaurus = HashMap::<_, StandIns>::new();
    let mut add = |term: &str, stem: &str, weight: f32| {
        if term != stem {
            let stand_ins = thesaurus.entry(term.to_owned()).or_default();
            let known = stand_ins.entry(stem.to_owned()).or_default();
            *known = known.max(weight);
        }
    };
    let mut of_terms = Stems::with_stop_words();
    let mut of_tools = Stems::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let Some((terms, words)) = line.split_once('>') else {
            let stems = of_tools.of(line, usize::MAX);
            for term in stems.split_whitespace() {
                for stem in stems.split_whitespace() {
                    add(term, stem, SYNONYM_WEIGHT);
                }
            }
            continue;
        };
        let stems = of_tools.of(words, usize::MAX);
        for term in terms.split(',') {
            let term = of_terms.of(term, usize::MAX);
            let term = term.trim_end();
            let mut weight = if term.contains(' ') {
                WEIGHT_FOR_AN_EXPRESSION
            } else {
                WEIGHT_FOR_A_WORD
            };
            for stem in stems.split_whitespace() {
                add(term, stem, weight);
                weight *= EACH_LESS_LIKELY;
            }
        }
    }
    thesaurus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_term_can_be_met_in_a_request() {
        for term in THESAURUS.keys() {
            let words = term.split_whitespace().count();
            assert!((1..=MAX_WORDS_A_TERM).contains(&words), "{term:?}");
        }
    }

    #[test]
    fn a_line_with_an_arrow_reads_one_way() {
        let thesaurus = parse("# a heading\nget rid of, bins > deleting, remove\nbig large");
        let stand_ins = |term: &str| Vec::from_iter(thesaurus[term].keys());
        assert_eq!(stand_ins("get rid of"), ["delet", "remov"]);
        assert!(thesaurus["bin"]["delet"] > thesaurus["bin"]["remov"]);
        assert_eq!(stand_ins("big"), ["larg"]);
        assert_eq!(stand_ins("larg"), ["big"]);
        assert_eq!(thesaurus.len(), 4);
    }
}
