//! How well each tool fits a request, by BM25.

use indexmap::IndexMap;

use super::{Posting, WordIndex};
use crate::search::question::is_a_question;
use crate::search::stems::{Stems, words_of};
use crate::search::thesaurus::{MAX_REQUEST_WORDS, Term, terms_of};

/// Of a longer word that the request's last one begins, as that may still be being typed.
const COMPLETION_WEIGHT: f32 = 0.4;
const MIN_BYTES_TO_COMPLETE: usize = 2;
/// BM25's `k1`.
const SATURATION: f32 = 2.0;
/// Below 1, as the rarest word of a request is often a detail, such as somebody's name.
const RARITY_MATTERS: f32 = 0.75;
/// A rare word says less when a common one can stand in for it.
const COMMONEST_FORM_MATTERS: f32 = 0.3;
/// A term counts for each tool in the form that fits it best, and for this much in each other form.
const SHARE_OF_LESSER_FORMS: f32 = 0.25;
/// A large install has more tools that match by chance.
const INSTALL_SIZE_MATTERS: f32 = 0.1;
const MOST_ADDED_FOR_THE_SUBJECT: f32 = 0.5;
const LEANING_TO_A_NAMED_INSTALL: f32 = 1.5;
const LEANING_OF_A_QUESTION: f32 = 1.4;
const LEANING_OF_AN_ORDER: f32 = 0.9;

/// A stem that stands for a term of the request.
struct Form {
    stem: usize,
    weight: f32,
}

impl WordIndex {
    /// By position. Zero for a tool that has no word of the request, and none that stands in for one.
    pub(in crate::search) fn scores(&self, request: &str) -> Vec<f32> {
        let terms = terms_of(&self.with_whole_names(request));
        let last_word = terms.iter().rposition(|term| term.stem.is_some());
        let mut totals = vec![0.0; self.tools.len()];
        let mut best = totals.clone();
        let mut counted = IndexMap::new();
        for (position, term) in terms.iter().enumerate() {
            let mut forms = self.forms_of(term);
            // In `make a new one`, two words stand for `create`, which counts once.
            for form in &mut forms {
                let earlier: &mut f32 = counted.entry(form.stem).or_default();
                form.weight = (form.weight - *earlier).max(0.0);
                *earlier += form.weight;
            }
            for (tool, score) in forms.iter().flat_map(|form| self.scores_of(form)) {
                totals[tool] += SHARE_OF_LESSER_FORMS * score;
                best[tool] = f32::max(best[tool], score);
            }
            let unfinished = term.stem.iter().filter(|_| Some(position) == last_word);
            for form in unfinished.flat_map(|start| self.completions_of(start)) {
                if forms.is_empty() {
                    counted.entry(form.stem).or_insert(form.weight);
                }
                for (tool, score) in self.scores_of(&form) {
                    best[tool] = f32::max(best[tool], score);
                }
            }
            for (total, best) in totals.iter_mut().zip(&mut best) {
                *total += (1.0 - SHARE_OF_LESSER_FORMS) * std::mem::take(best);
            }
        }
        let of_installs = self.factors_of_installs(&counted);
        totals
            .iter()
            .zip(&self.tools)
            .map(|(total, tool)| total * tool.generality * of_installs[tool.install])
            .collect()
    }

    /// With an install `openai`, `OpenAI` is its name, and not also `open` and `AI`.
    fn with_whole_names(&self, request: &str) -> String {
        let mut stems = Stems::new();
        let whole_if_a_name = |word: &str| {
            let lower = word.to_lowercase();
            if self.installs.contains_key(&stems.of(&lower, 1)) {
                lower
            } else {
                word.to_owned()
            }
        };
        let words = words_of(request).take(MAX_REQUEST_WORDS);
        Vec::from_iter(words.map(whole_if_a_name)).join(" ")
    }

    fn scores_of(&self, form: &Form) -> impl Iterator<Item = (usize, f32)> {
        self.postings[form.stem]
            .iter()
            .map(|Posting { tool, count }| {
                (*tool as usize, form.weight * count / (count + SATURATION))
            })
    }

    /// Those that some tool has. A stand-in never counts as rarer than the word that was typed.
    fn forms_of(&self, term: &Term) -> Vec<Form> {
        let number = |stem: &str| self.stems.get_index_of(stem);
        let own = term.stem.as_deref().and_then(number);
        let stand_ins = term
            .stand_ins()
            .filter_map(|(stem, weight)| Some((number(stem)?, weight)));
        let found = Vec::from_iter(stand_ins.chain(own.map(|own| (own, 1.0))));
        let rarest = own.map_or(f32::MAX, |own| self.rarity(own));
        let rarities = found.iter().map(|(stem, _)| self.rarity(*stem));
        let commonest = rarities.fold(f32::MAX, f32::min);
        let form = |(stem, weight): (usize, f32)| {
            let rarity = self.rarity(stem).min(rarest);
            Form {
                stem,
                weight: weight * rarity * (commonest / rarity).powf(COMMONEST_FORM_MATTERS),
            }
        };
        found.into_iter().map(form).collect()
    }

    /// A word that is typed past its stem, as `creati` is past `creat`, has not been stemmed to it yet.
    fn completions_of(&self, start: &str) -> impl Iterator<Item = Form> {
        const MAX_ENDING_BYTES: usize = 3;
        let is_past = move |stem: &str| {
            stem.len() > MAX_ENDING_BYTES
                && start
                    .strip_prefix(stem)
                    .is_some_and(|ending| ending.len() <= MAX_ENDING_BYTES)
        };
        let completes = move |stem: &str| {
            start.len() >= MIN_BYTES_TO_COMPLETE && (stem.starts_with(start) || is_past(stem))
        };
        (0..self.stems.len())
            .filter(move |stem| completes(&self.stems[*stem]))
            .map(|stem| Form {
                stem,
                weight: COMPLETION_WEIGHT * self.rarity(stem),
            })
    }

    fn rarity(&self, stem: usize) -> f32 {
        let having = self.postings[stem].len() as f32;
        (1.0 + (self.tools.len() as f32 - having + 0.5) / (having + 0.5))
            .ln()
            .powf(RARITY_MATTERS)
    }

    /// An install whose tools often have the request's words is about its subject, even where one tool says little.
    fn factors_of_installs(&self, weights_by_stem: &IndexMap<usize, f32>) -> Vec<f32> {
        let mut fits = vec![0.0; self.installs.len()];
        let mut having = fits.clone();
        for (stem, weight) in weights_by_stem {
            for posting in &self.postings[*stem] {
                having[self.tools[posting.tool as usize].install] += 1.0;
            }
            for ((fit, having), size) in
                fits.iter_mut().zip(&mut having).zip(self.installs.values())
            {
                *fit += weight * f32::sqrt(std::mem::take(having) / size);
            }
        }
        let best = fits.iter().copied().fold(f32::EPSILON, f32::max);
        let factor = |(fit, size): (&f32, &f32)| {
            (1.0 + MOST_ADDED_FOR_THE_SUBJECT * fit / best) * size.powf(-INSTALL_SIZE_MATTERS)
        };
        fits.iter()
            .zip(self.installs.values())
            .map(factor)
            .collect()
    }

    /// A factor for each tool. A request leans to an install that it names. A question leans to tools that only
    /// read, and any other request leans a little away from them.
    pub(in crate::search) fn leanings(&self, request: &str) -> Vec<f32> {
        let stems = Stems::new().of(&self.with_whole_names(request), MAX_REQUEST_WORDS);
        let has = |stem: &str| stems.split_whitespace().any(|own| own == stem);
        let is_named: Vec<_> = self
            .installs
            .keys()
            .map(|name| !name.is_empty() && name.split_whitespace().all(has))
            .collect();
        let to_readers = if is_a_question(request) {
            LEANING_OF_A_QUESTION
        } else {
            LEANING_OF_AN_ORDER
        };
        let factor = |applies: bool, leaning: f32| if applies { leaning } else { 1.0 };
        self.tools
            .iter()
            .map(|tool| {
                factor(is_named[tool.install], LEANING_TO_A_NAMED_INSTALL)
                    * factor(tool.only_reads, to_readers)
            })
            .collect()
    }
}
